"""Recordings: inputs and outputs, with a row for each sample."""

import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.numerics import Array, Indices, Mask

LEAST_SAMPLES = 100  # with fewer, a held-out stretch says nothing
_LONG_GAP = 10  # samples
_WINDOWS = 4  # that stand for a long recording


class Recording(NamedTuple):
    u: Array  # (samples, inputs)
    y: Array  # (samples, outputs)


class Loop(NamedTuple):
    """How a controller made the inputs of some recordings. By default none did."""

    is_closed: bool = False  # whether the inputs answer the outputs so much that a free run would mislead
    least_delay: int = 0  # 1 if a row's inputs answer that row's outputs, and so cannot have caused them
    is_excited: bool = True  # whether the inputs do anything but answer the outputs


def all_inputs(data: Sequence[Recording]) -> Array:
    """The inputs of the recordings, end to end."""
    return np.concatenate([recording.u for recording in data])


def all_outputs(data: Sequence[Recording]) -> Array:
    """The outputs of the recordings, end to end."""
    return np.concatenate([recording.y for recording in data])


def longest_recording(data: Sequence[Recording], most_samples: int | None = None) -> Recording:
    """The longest of the recordings, cut off after `most_samples`."""
    u, y = max(data, key=lambda recording: len(recording.y))
    return Recording(u[:most_samples], y[:most_samples])


def input_rows(u: Any, inputs: int | None, samples: int, name: str = "u", gaps: bool = False) -> Array:
    """The checked inputs, with a row for each sample. With `gaps` they may hold NaN.

    A series with no input has rows of no columns. For it, u may be None or the number of samples.
    """
    if not inputs and u is None:
        return np.zeros((samples, 0))
    if inputs == 0 and isinstance(u, numbers.Integral):
        return np.zeros((checks.whole(name, u, least=0), 0))
    rows = _numbers(name, u, gaps)
    if not inputs and rows.shape[-1:] == (0,):
        return np.zeros((len(rows) if rows.ndim == 2 else samples, 0))
    if inputs == 0:
        raise GpenvError(f"This model has no input. In place of {name}, give None or the number of samples.")
    return checks.shaped(name, rows if rows.size else rows.reshape(0, inputs or 1), inputs)


def output_rows(y: Any, outputs: int | None, name: str = "y", gaps: bool = False) -> Array:
    """The checked outputs, with a row for each sample. With `gaps` they may hold NaN."""
    rows = _numbers(name, () if y is None else y, gaps)
    if outputs == 1 and rows.ndim == 2 and len(rows) == 1:
        return rows.T
    return checks.shaped(name, rows if rows.size else rows.reshape(0, outputs or 1), outputs)


def _numbers(name: str, values: Any, gaps: bool) -> Array:
    array = checks.floats(name, values)
    checks.finite(name, np.where(np.isnan(array), 0.0, array) if gaps else array)
    return array


def is_list_of_recordings(u: Any, y: Any) -> bool:
    """Whether y is a list of recordings. A list of single values is one recording, unless u has a table for each."""
    if not isinstance(y, list | tuple):
        return False
    if all(np.size(part) <= 1 for part in y):
        return isinstance(u, list | tuple) and any(np.ndim(part) > 1 for part in u)
    holds_rows = u is not None and not isinstance(u, list | tuple) and np.shape(u)[:1] == (len(y),)
    return not holds_rows


def recordings(
    u: Any, y: Any, inputs: int | None = None, outputs: int | None = None, skip_missing: bool = False
) -> list[Recording]:
    """The checked recordings, from the arrays of one, or from two lists with an array for each.

    With `skip_missing` a NaN in y stays, and one in u splits its recording.
    """
    if not is_list_of_recordings(u, y):
        u, y = [u], [y]
    elif u is None:
        u = [None] * len(y)
    elif not isinstance(u, list | tuple) or len(u) != len(y):
        raise GpenvError(f"y is a list of {len(y)} recordings. Give u as a list of as many.")
    checked: list[Recording] = []
    for given_u, given_y in zip(u, y, strict=True):
        own_y = output_rows(given_y, outputs, gaps=skip_missing)
        own_u = input_rows(given_u, inputs, len(own_y), gaps=skip_missing)
        if len(own_u) != len(own_y):
            raise GpenvError(f"y has shape {np.shape(given_y)}, and u has {len(own_u)} samples. Give one y for each.")
        inputs, outputs = own_u.shape[1], own_y.shape[1]
        parts = stretches(~np.isnan(own_u).any(axis=1))
        if len(own_u) and not parts:
            raise GpenvError("Each sample of u has a missing value. Leave out the column that is empty.")
        checked += [Recording(own_u[part], own_y[part]) for part in parts or [slice(None)]]
    return checked


def stretches(usable: ArrayLike) -> list[slice]:
    """The unbroken stretches of usable rows."""
    edges = np.flatnonzero(np.diff(usable, prepend=False, append=False))
    return [slice(start, end) for start, end in edges.reshape(-1, 2)]


def unbroken(data: Sequence[Recording], least: int, most: int) -> list[Recording]:
    """Pieces in which the outputs have no long gap. Each has the `least` samples, and all about the `most`."""
    pieces = []
    for u, y in data:
        usable: Mask = np.asarray(~np.isnan(y).all(axis=1))
        for gap in stretches(~usable):
            usable[gap] = gap.stop - gap.start < _LONG_GAP
        pieces += [Recording(u[part], y[part]) for part in stretches(usable) if part.stop - part.start >= least]
    total, width = sum(len(y) for _, y in pieces), max(most // _WINDOWS, 2 * least)
    if total <= most:
        return pieces
    windows: list[Recording] = []
    for u, y in pieces:
        count = max(len(y) // width, 1)
        windows += map(Recording, np.array_split(u, count), np.array_split(y, count))
    return [windows[k] for k in spread_out(len(windows), max(len(windows) * most // total, 1))]


def moments(rows: Array) -> tuple[Array, Array]:
    """The mean and the std of each column. One that is constant counts from its value, in its own unit."""
    varies = np.nanmax(rows, axis=0) > np.nanmin(rows, axis=0)
    centre = np.where(varies, np.nanmean(rows, axis=0), np.nanmax(rows, axis=0))
    return centre, np.where(varies, np.nanstd(rows, axis=0), 1.0)


def held_over_gaps(y: Array) -> Array:
    """The outputs with the last known value in each gap, or 0 before the first. A line would tell of the next one."""
    last_known = np.maximum.accumulate(np.where(np.isnan(y), 0, np.arange(len(y))[:, None]), axis=0)
    return np.asarray(np.nan_to_num(np.take_along_axis(y, last_known, axis=0)))


def after_last_gap(rows: Array) -> Array:
    gaps = np.flatnonzero(np.isnan(rows).any(axis=1))
    return rows[gaps[-1] + 1 :] if len(gaps) else rows


def spread_out(count: int, most: int | None) -> Indices:
    """At most `most` of `count` places, evenly spaced."""
    return np.linspace(0, count - 1, min(count, most or count)).round().astype(np.intp)


def delayed(u: Array, delays: Indices) -> Array:
    """Each input after its delay. Before the recording it counts as held."""
    if not delays.any():
        return u
    return np.take_along_axis(u, np.maximum(np.arange(len(u))[:, None] - delays, 0), axis=0)


def latest(rows: Array, count: int) -> Array:
    """The last `count` rows, oldest first. Before the first row, it counts as held."""
    return rows[np.maximum(np.arange(len(rows) - count, len(rows)), 0)]


def as_increments(recording: Recording) -> Recording:
    """With each output's change since the sample before, which is not known at the first."""
    return Recording(recording.u, np.diff(recording.y, axis=0, prepend=np.nan))
