"""Wild values in the outputs of a recording."""

import warnings

import numpy as np

from gpenv.dynamics.recordings import Recording, all_outputs, stretches
from gpenv.errors import GpenvWarning
from gpenv.numerics import Array, Mask

_WILD = 5.0  # a value is wild if it lies outside the usual ones of its output by so many times their range


def _spikes(y: Array, low: float, high: float) -> Mask:
    """The values far outside `low` and `high` that an output jumps to and back from. A true peak fades."""
    reach, found = _WILD * (high - low), np.zeros(len(y), dtype=bool)
    for part in stretches(np.maximum(y - high, low - y) > reach) if reach > 0 else ():
        edges = [np.ptp(y[row - 1 : row + 1]) for row in (part.start, part.stop) if 0 < row < len(y)]
        found[part] = not any(edge < reach for edge in edges)
    return found


def without_spikes(data: list[Recording], low: Array, high: Array) -> list[Recording]:
    """The recordings with NaN for each wild output, which has more squared error than all others together."""
    marks = [np.column_stack(list(map(_spikes, y.T, low, high))) for _, y in data]
    found = all_outputs(data)[np.concatenate(marks)]
    if not len(found):
        return data
    message = f"y holds {len(found)} wild values, such as {found[0]:g}. They count as missing."
    warnings.warn(message, GpenvWarning, stacklevel=4)
    return [Recording(u, np.where(wild, np.nan, y)) for (u, y), wild in zip(data, marks, strict=True)]
