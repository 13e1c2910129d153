"""The time column of a recording, held against the plant's sample time."""

import re
import warnings

import numpy as np

from gpenv.errors import GpenvError, GpenvWarning
from gpenv.numerics import Array, Indices
from gpenv.plants.plant import Plant
from gpenv.tables import Table, units

_NAME = re.compile(  # of a time column, such as "t", "time_ms" or "Timestamp (s)"
    r"(t|time([ _]?stamps?)?|zeit|x_value|seconds)([ _](?P<unit>s|ms))?(\s*[\[(].*[\])])?", re.IGNORECASE
)
_TOLERANCE = 0.05  # of dt
_GAP = 1.75  # times dt: a step this long has lost a sample
_MILLISECOND = 1e-3


def _seconds(table: Table, name: str, unit: str) -> Array:
    if table.holds_dates(name):
        return table.seconds(name)
    return units.converted(table.columns([name])[:, 0], unit, "s", f"{name!r} of {table.path}")


def gaps(plant: Plant, table: Table, dt: float) -> Indices:
    """The rows before which samples are missing. A recording at another rate than `dt` is refused."""
    signals = [table.name(name) for name in plant.input_names + plant.response_names if table.has(name)]
    matches = (_NAME.fullmatch(name) for name in table.names if name not in signals)
    found = next(filter(None, matches), None)
    if found is None:
        return np.zeros(0, np.intp)
    column = found[0]
    unit = table.unit(column) or (found["unit"] or "").lower()
    steps = np.diff(_seconds(table, column, unit))
    if np.isnan(steps).all():
        return np.zeros(0, np.intp)

    def is_dt(step: float) -> bool:
        return abs(step - dt) <= _TOLERANCE * dt

    usual, mean = float(np.nanmedian(steps)), float(np.nanmean(steps))
    if not unit and not is_dt(usual) and is_dt(usual * _MILLISECOND):
        warnings.warn(f"{column!r} of {table.path} has no unit, and is taken as milliseconds.", GpenvWarning, 2)
        steps, usual = steps * _MILLISECOND, usual * _MILLISECOND
    if is_dt(usual):
        return np.flatnonzero((steps > _GAP * dt) | (steps < 0)) + 1
    if is_dt(mean):  # the clock is coarser than the samples, and cannot show a gap
        return np.zeros(0, np.intp)
    raise GpenvError(
        f"{table.path} has a sample every {usual or mean:.6g} s by its column {column!r}, and the plant's dt is "
        f"{dt:g} s. Record at that rate, resample the recording, or correct the column's unit."
    )
