"""Which column of a table is its clock, and what that says of the samples. Every command goes by this rule."""

import re
import warnings
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from gpenv import units
from gpenv.errors import GpenvError, GpenvWarning
from gpenv.numerics import Array, Indices
from gpenv.tables import Table, cells

_TIME = (
    r"(date ?)?time( ?stamps?)?|date|datum|clock|elapsed|epoch|seconds?|secs?|millis"
    r"|(uhr|mess|lauf)?zeit( ?stempel)?|temps|tiempo|x (value|axis)"
)
_QUALIFIER = r"elapsed|rel|relative|abs|absolute|test|run|log|sample|sim|simulation|system|local|unix|utc|epoch"
_UNIT = r"[mnuµ]?s|m?sec|(milli|micro)?seconds|min|minutes|h|hours"
# A name of other words, such as "dwell time", is a signal's. So is T, which is a temperature.
_NAME = re.compile(
    rf"(?:(?i:(?:(?:{_QUALIFIER}) ?)?(?:{_TIME})(?: ?(?:{_QUALIFIER}))?)|ts?)(?i:(?: in)? (?P<unit>{_UNIT}))?"
)
_LETTERS = ("t", "ts")  # which may name other things too
_COUNTER = re.compile(r"(?i)samples?( n[or])?")
_STEADY = 0.75  # the share of a clock's steps that go its way
_GAP = 1.75  # usual steps: one this long has lost a sample
_TOLERANCE = 0.05  # of dt
_EVEN = 1e-3  # of dt: the usual step of a clock with fine ticks is so near the mean one
_DATES_TESTED = 20  # cells at the top of a column, which show whether it holds dates
_DAY = 86_400.0


class Clock(NamedTuple):
    """A column of times, by the `steps` between its rows. Their `unit` is "s", "sample", or empty if none is stated."""

    name: str
    steps: Array
    unit: str

    @property
    def is_steady(self) -> bool:
        """Whether it moves, and mostly one way."""
        moves = self.steps[abs(self.steps) > 0]
        return len(moves) > 0 and bool(max(np.mean(moves > 0), np.mean(moves < 0)) >= _STEADY)

    @property
    def is_shuffled(self) -> bool:
        """Whether it is plainly a time, and yet goes to and fro."""
        is_time = self.unit == "s" or (self.unit == "" and self.name not in _LETTERS)
        return is_time and bool(np.any(self.steps < 0)) and not self.is_steady

    @property
    def jumps(self) -> Indices:
        """The rows before which samples are missing, or at which the time starts anew."""
        usual = np.median(self.steps[self.steps > 0])
        return np.flatnonzero((self.steps > _GAP * usual) | (self.steps < 0)) + 1

    @property
    def dt(self) -> float | None:
        """The seconds of a sample: the usual step or, if the clock is too coarse for that, the mean one."""
        usual, mean = np.nanmedian(self.steps), np.nanmean(np.delete(self.steps, self.jumps - 1))
        seconds = usual if abs(usual - mean) < _EVEN * mean else mean
        return None if self.unit == "sample" else float(f"{seconds:.6g}")


def holds_dates(table: Table, name: str) -> bool:
    """Whether the column holds dates or times of day."""
    first = table.cells(name).dropna().head(_DATES_TESTED)
    return len(first) > 0 and all(cells.is_date(str(cell)) for cell in first)


def _steps_of_dates(table: Table, name: str) -> Array:
    """The seconds between dates or times of day.

    01/03/2024 has two readings. They differ only where the date changes, and the right one then moves less.
    """
    import pandas

    stamps = table.cells(name).astype(str).str.replace(",", ".")

    def steps(is_day_first: bool) -> Array:
        times = pandas.to_datetime(stamps, errors="coerce", format="mixed", dayfirst=is_day_first, utc=True)
        return np.asarray(times.diff().dt.total_seconds(), dtype=float)[1:]

    first = str(stamps.dropna().iloc[0])
    if re.match(r"\s*\d\d?:", first):  # a time of day starts anew at midnight
        found = steps(False)
        return np.where(found < -_DAY / 2, found + _DAY, found)
    orders = (False,) if re.match(r"\s*\d{4}", first) else (True, False)
    return min(map(steps, orders), key=lambda each: np.nansum(abs(each)))


def _as_clock(table: Table, name: str) -> Clock | None:
    """The column as a clock, if its cells, its name or its unit say that it is one."""
    if holds_dates(table, name):
        return Clock(name, _steps_of_dates(table, name), "s")
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z][a-z])", " ", re.sub(r"\s*[\[(].*", "", name)).strip()
    if _COUNTER.fullmatch(words):
        return Clock(name, _steps(table, name), "sample")
    unit = table.unit(name) if units.is_stated(table.unit(name)) else ""
    found = _NAME.fullmatch("t" if words == "T" and unit else words)
    if not found:
        return None
    unit = unit or ("ms" if words.lower() == "millis" else (found["unit"] or "").lower())
    if unit and units.is_time(unit):
        return Clock(name, units.converted(_steps(table, name), unit, "s", repr(name)), "s")
    return None if unit and words.lower() in _LETTERS else Clock(name, _steps(table, name), "")


def _steps(table: Table, name: str) -> Array:
    values = table.values(name)
    return np.diff(np.where(np.isinf(values), np.nan, values))


def _named(table: Table, signals: Collection[str]) -> list[Clock]:
    others = [name for name in table.names if name not in signals and table.names.count(name) == 1]
    return list(filter(None, (_as_clock(table, name) for name in others)))


def clocks(table: Table, signals: Collection[str] = ()) -> list[Clock]:
    """The columns beside the `signals` that hold dates or are named as a time, and are steady. The finest is first."""
    steady = [clock for clock in _named(table, signals) if clock.is_steady]
    return sorted(steady, key=lambda clock: (clock.unit == "sample", -np.count_nonzero(abs(clock.steps) > 0)))


def _ruling(table: Table, signals: Collection[str]) -> Clock | None:
    """The clock that counts. One that is out of order is refused."""
    signals = [table.name(name) for name in signals if table.has(name)]
    found = clocks(table, signals) or [each for each in _named(table, signals) if each.is_shuffled]
    if not found:
        return None
    clock = found[0]
    if clock.is_shuffled or np.sum(clock.steps < 0) > np.sum(clock.steps > 0):
        raise GpenvError(f"{clock.name!r} of {table.path} runs backwards. Sort the rows by time, the oldest first.")
    return clock


def sample_time(tables: Iterable[Table], signals: Collection[str], dt: float | None = None) -> float | None:
    """The given `dt`, or else the first that a table's clock shows. A table at another rate is refused."""
    for table in tables:
        clock = _ruling(table, signals)
        if clock is not None and clock.dt is not None:
            dt = dt or clock.dt
            _jumps_at_rate(table, clock, dt)
    return dt


def jumps(table: Table, signals: Collection[str], dt: float | None = None) -> Indices:
    """The rows at which a recording must be split. One that is out of order, or has another rate than `dt`, is refused.

    `signals` are the columns that are in use, by any name that the table takes.
    """
    clock = _ruling(table, signals)
    if clock is None:
        return np.zeros(0, np.intp)
    rows = clock.jumps if dt is None or clock.unit == "sample" else _jumps_at_rate(table, clock, dt)
    if len(rows):
        more = f", here and in {len(rows) - 1} more places" if len(rows) > 1 else ""
        message = f"{table.line(rows[0])}: the time jumps in {clock.name!r}{more}, so the recording is split there."
        warnings.warn(message, GpenvWarning, stacklevel=2)
    return rows


def _jumps_at_rate(table: Table, clock: Clock, dt: float) -> Indices:
    def is_dt(step: float) -> bool:
        return abs(step - dt) <= _TOLERANCE * dt

    usual, unbroken = float(np.nanmedian(clock.steps)), float(np.nanmean(np.delete(clock.steps, clock.jumps - 1)))
    if is_dt(usual) or is_dt(unbroken):  # the latter, if the clock is coarser than the samples
        return clock.jumps
    if is_dt(float(np.nanmean(clock.steps))):  # its ticks are uneven, and cannot show a gap
        return np.zeros(0, np.intp)
    remedy = "correct the column's unit" if clock.unit else f"state the column's unit, as in '{clock.name} [ms]'"
    raise GpenvError(
        f"{table.path} has a sample every {usual or unbroken:.6g} s by its column {clock.name!r}, and the plant's dt "
        f"is {dt:g} s. Record at that rate, resample the recording, or {remedy}."
    )
