"""MDF and TDMS files, whose channels each have their own times. They are paired by those, and never interpolated."""

import importlib
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from gpenv import units
from gpenv.errors import GpenvError, GpenvWarning
from gpenv.numerics import Array, Indices
from gpenv.tables.layout import hits, matching
from gpenv.tables.sheet import BYTES_OF_NUMBER, Sheet, of_columns, within_limits

_CLOCK = "time"
_CUT = "{} is cut short: its last samples were never written. The rest is read."
_SAME_TIME = 1e-3  # of a channel's step
_ALL_INVALID = 1  # a bit of a channel's flags in MDF 4
_MASTERS = ("s", "s", "rad", "m", "index")  # the unit of a master channel that states none, by its sync type


@dataclass(eq=False)
class Channel:
    name: str
    unit: str
    samples: Any
    group: Any
    times: Array
    axis: str  # "s" if the times are seconds. Else they are angles or rows, which agree only on the same axis

    def __str__(self) -> str:
        step = np.ptp(self.times) / max(len(self.times) - 1, 1)
        timing = f"every {step:.6g} s from {self.times[0]:.6g} s on" if self.axis == "s" else "with no times"
        return f"{self.name!r} has {len(self.times)} samples, {timing}"

    def rows_at(self, other: "Channel") -> Indices:
        """For each time of the other, the row of its own sample. -1 if it has none."""
        import pandas

        if self.axis != other.axis:
            return np.full(len(other.times), -1)
        if np.array_equal(times := other.times, self.times):
            return np.arange(len(times))
        own, rows = np.unique(self.times, return_index=True)
        tolerance = _SAME_TIME * np.median(np.diff(own)) if len(own) > 1 else 0.0
        return np.asarray(np.append(rows, -1)[pandas.Index(own).get_indexer(times, "nearest", tolerance=tolerance)])


def _from_extra(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise GpenvError(f'this kind of file needs {module}. Run: pip install "gpenv[bench]"') from None


def of_mdf(path: Path) -> Iterator[Channel]:
    with _from_extra("asammdf").MDF(path) as file:
        for group in file.groups:
            stated, whole = group.channel_group.cycles_nr, _whole_records(group, path.stat().st_size)
            within_limits(stated, size=BYTES_OF_NUMBER * stated * len(group.channels))
            if group.channels and whole < stated:  # asammdf fills the rest with whatever its memory holds
                group.channel_group.cycles_nr = whole
                warnings.warn(_CUT.format(path), GpenvWarning, stacklevel=2)
        for signal in file.iter_channels():
            group, samples = file.groups[signal.group_index], signal.samples
            if samples.ndim != 1 or samples.dtype.kind not in "biufS":
                continue
            own = group.channels[signal.channel_index]
            if samples.dtype.kind == "S":
                samples = np.char.decode(samples, signal.encoding or "utf-8", "replace")
            samples = samples.astype(object if samples.dtype.kind == "U" else float)
            if signal.invalidation_bits is not None:
                samples[np.asarray(signal.invalidation_bits, dtype=bool)] = np.nan
            if getattr(own, "flags", 0) & _ALL_INVALID:  # asammdf leaves this flag to its caller
                samples[:] = np.nan
            times, axis = signal.timestamps[: group.channel_group.cycles_nr].astype(float), str(signal.group_index)
            if (master := file.masters_db.get(signal.group_index)) is not None:
                times, axis = _on_axis(times, _mdf_unit(group.channels[master]) or _MASTERS[signal.master_metadata[1]])
            yield Channel(signal.name, _mdf_unit(own), samples[: len(times)], signal.group_index, times, axis)


def _whole_records(group: Any, file_size: int) -> int:
    blocks, facts = list(group.get_data_blocks()), group.channel_group
    lacking = sum(max(each.address + each.compressed_size - file_size, 0) for each in blocks if not each.location)
    size = facts.samples_byte_nr + (0 if group.uses_ld else getattr(facts, "invalidation_bytes_nr", 0))
    return int((sum(each.original_size for each in blocks) - lacking) // size if size else facts.cycles_nr)


def _mdf_unit(channel: Any) -> str:
    """By the standard a channel's unit overrules that of its conversion. asammdf's `Signal.unit` prefers the latter."""
    return str(channel.unit or getattr(channel.conversion, "unit", ""))


def _on_axis(places: Array, unit: str) -> tuple[Array, str]:
    return (units.converted(places, unit, "s", "The time"), "s") if units.is_time(unit) else (places, unit)


def of_tdms(path: Path) -> Iterator[Channel]:
    with _from_extra("nptdms").TdmsFile.open(path) as file:
        if is_cut := file.file_status.incomplete_final_segment:
            warnings.warn(_CUT.format(path), GpenvWarning, stacklevel=2)
        found = [(channel, channel.properties) for group in file.groups() for channel in group.channels()]
        starts = [facts["wf_start_time"] for _, facts in found if "wf_start_time" in facts]
        for channel, facts in found:
            within_limits(len(channel))
            # With no times, only the channels of one group that are equally long belong together.
            times, axis = np.arange(float(len(channel))), f"{channel.group_name}/{is_cut or len(channel)}"
            if "wf_increment" in facts:
                places = facts.get("wf_start_offset", 0.0) + facts["wf_increment"] * times
                times, axis = _on_axis(places, facts.get("wf_xunit_string") or "s")
            if axis == "s" and "wf_start_time" in facts:
                times = times + (facts["wf_start_time"] - starts[0]) / np.timedelta64(1, "s")
            unit = facts.get("unit_string") or facts.get("NI_UnitDescription", "")
            yield Channel(channel.name, unit, channel[:], channel.group_name, times, axis)


def _of_one_run(channels: list[Channel], expected: Sequence[str]) -> dict[str, Channel]:
    """The channels by name, the groups with most expected names first. One that repeats those is another run."""
    groups: dict[Any, dict[str, Channel]] = {}
    for channel in channels:
        groups.setdefault(channel.group, {}).setdefault(channel.name, channel)
    kept: dict[str, Channel] = {}
    for group in sorted(groups.values(), key=lambda each: -hits(expected, list(each))):
        if not hits(expected, list(group.keys() & kept)):
            kept |= {name: channel for name, channel in group.items() if name not in kept}
    return kept


def _shared_times(wanted: dict[str, Channel], any_of: Collection[str]) -> Channel:
    """The first channel, with only the times at which all have a sample, or of those that are `any_of`, one."""
    first = next(iter(wanted.values()))
    has = {name: channel.rows_at(first) >= 0 for name, channel in wanted.items()}
    has_any = np.any([has[name] for name in has.keys() & any_of or has], axis=0)
    shared = has_any & np.all([has[name] for name in has.keys() - any_of], axis=0)
    if not all(np.any(shared & each) for each in has.values()):
        timings = ", and ".join(map(str, wanted.values()))
        raise GpenvError(f"its channels share no times: {timings}. Resample them to the same times")
    return replace(first, times=first.times[shared])


def paired(found: Iterator[Channel], path: Path, expected: Sequence[str], any_of: Collection[str]) -> Sheet:
    """A row for each time that the expected channels share. Any other is a column if it has a sample in most rows."""
    import pandas

    if not (every := [channel for channel in found if len(channel.times)]):
        raise GpenvError("it is empty, or has no rows of numbers")
    by_name = _of_one_run(every, expected)
    wanted = {name: by_name[match] for name in expected for match in matching(name, list(by_name))[:1]}
    shared = _shared_times(wanted or {"": max(by_name.values(), key=lambda channel: len(channel.times))}, any_of)
    rows = {channel: channel.rows_at(shared) for channel in by_name.values()}
    kept = [channel for channel in rows if np.mean(rows[channel] >= 0) > 0.5 or channel in wanted.values()]
    if cut := [each.name for each in every if each not in kept or np.sum(rows[each] >= 0) < len(each.times)]:
        warnings.warn(f"Samples of {cut[:5]} in {path} are left out, as of other times or runs.", GpenvWarning, 2)
    columns = [(each.name, each.unit, pandas.Series(each.samples).reindex(rows[each]).array) for each in kept]
    has_clock = shared.axis == "s" and not matching(_CLOCK, [channel.name for channel in kept])
    names, own_units, values = zip(*columns, *[(_CLOCK, "s", shared.times)] * has_clock, strict=True)
    return of_columns(names, values, units=own_units, clock=_CLOCK if has_clock else None)
