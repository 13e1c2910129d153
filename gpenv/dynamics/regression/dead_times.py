"""The dead time of each input: how long it takes before any output shows it."""

from collections.abc import Sequence

import numpy as np

from gpenv.dynamics.lags import MOST_LAGS
from gpenv.dynamics.recordings import Recording, delayed, held_over_gaps, spread_out
from gpenv.dynamics.regression.arx import lagged, residuals
from gpenv.numerics import SMALL, Array, Indices

_ROWS = 3000
_ORDER = 6  # lags of each signal
_REPEATS = 8  # a recording must be so many times as long as a dead time
_AS_GOOD = 0.02  # of the squared error: with an input that repeats, a whole period more fits about as well


def dead_times(data: Sequence[Recording], least: int) -> tuple[Indices, Indices]:
    """In samples: the shortest that fit about as well as any, and those that fit best.

    Each input's lags slide back in an ARX model, for as long as that costs no more than chance.
    """
    inputs = data[0].u.shape[1]
    sure, bold = np.full((2, inputs), least, np.intp)
    for column in [*range(inputs), *range(inputs - 1)]:  # again, once the others' are known
        losses, rows = _losses(data, sure, column, least)
        price = np.log(rows)  # of a weight
        sure[column] = least + _last_as_good(losses, price, max(_ORDER * price, _AS_GOOD * rows), _ORDER * price)
        bold[column] = least + _last_as_good(losses, price, 0.0, 2 * price)
    return sure, bold


def _last_as_good(losses: Array, price: float, slack: float, least_gain: float) -> int:
    """The end of the first valley that is within the `slack` of the deepest. 0 unless that has the `least_gain`."""
    if np.median(losses) - losses.min() <= least_gain:
        return 0
    first = int(np.argmax(losses <= losses.min() + slack))
    near = losses[first : first + 3 * _ORDER]
    return first + int(np.flatnonzero(near <= near.min() + price)[-1])


def _losses(data: Sequence[Recording], delays: Indices, column: int, least: int) -> tuple[Array, int]:
    """Twice the negative log likelihood for each dead time of that input from the least on, and the number of rows."""
    longest = min(max(len(u) for u, _ in data) // _REPEATS, MOST_LAGS)
    lags, share = np.arange(least, longest + _ORDER + 1), _ROWS / sum(len(u) for u, _ in data)
    parts = []
    for u, y in data:
        known = _ORDER + np.flatnonzero(np.isfinite(y[_ORDER:]).all(axis=1))
        rows = known[spread_out(len(known), 1 + int(share * len(u)))]
        others = lagged(np.delete(delayed(u, delays), column, axis=1), range(_ORDER + 1))[rows]
        base = np.column_stack([np.ones(len(rows)), others, lagged(held_over_gaps(y), range(1, _ORDER + 1))[rows]])
        parts.append((base, y[rows], u[np.maximum(rows[:, None] - lags, 0), column]))
    base, y, slid = map(np.concatenate, zip(*parts, strict=True))
    if len(y) <= base.shape[1] + 2 * _ORDER:
        return np.zeros(1), 1
    y, slid = residuals(base, y), np.asfortranarray(residuals(base, slid))
    windows = (slid[:, first : first + _ORDER + 1] for first in range(len(lags) - _ORDER))
    variances = np.array([np.mean(residuals(window, y) ** 2, axis=0) for window in windows])
    return len(y) * np.log(variances + SMALL).sum(axis=1), len(y)
