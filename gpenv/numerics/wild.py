"""Which readings are too far from those around them to be believed.

A plant may well surprise, so being far from the others is not enough. A wild reading has another order of magnitude
than all of its neighbours, as a slip of the unit, an overflow or a lost digit gives it.
"""

import numpy as np

from gpenv.numerics import Array, Indices, Mask

OVERFLOW = 1e37  # instruments report 9.9e37 when they are out of range, and single precision ends at 3.4e38
NEIGHBOURS = 5
_FEWEST_OTHERS = 3
_SAME_PLACE = 0.02  # of the box
_ABOVE_NEIGHBOURS = 100  # times the largest of them
_ABOVE_MOST = 10  # times the upper quartile of all sizes
_ABOVE_LIMIT = 3  # times the limit on its side: a response may explode as it gets there
_BELOW_MOST = 10  # times smaller than the median
_BELOW_NEIGHBOURS = 50  # times smaller than the least of them
_STEEPEST_FALL = 6  # a response may fall by the ratio among its neighbours to this power
_STEADY = 1.5  # the ratio among neighbours that makes a sudden 0 or a change of sign unbelievable
_MANY = 12  # readings
_NOISE_OF_FEW, _NOISE_OF_MANY = 0.05, 0.4  # the share of their size by which neighbours differ, past which all is noise


def wild(places: Array, values: Array, low: float | None = None, high: float | None = None, first: int = 0) -> Mask:
    """For each value from `first` on, whether it is wild. `low` and `high` are its limits, and NaN is missing.

    `places` has a row for each value, on the unit box or in time. A like value nearby confirms one that is far off.
    """
    found = abs(values) >= OVERFLOW
    known = np.flatnonzero(abs(values) < OVERFLOW)
    if len(known) > _FEWEST_OTHERS:
        ends = -np.inf if low is None else low, np.inf if high is None else high
        found[known[_far_off(places[known], values[known], *ends, int(np.searchsorted(known, first)))]] = True
    return np.asarray(found[first:])


def _far_off(places: Array, values: Array, low: float, high: float, first: int) -> Indices:
    """The rows of the wild values. Neighbours are sought only for the few that stand out from most."""
    count = len(values)
    median = np.partition(values, count // 2)[count // 2]
    if median < 0:  # the rules are written for a response above zero
        values, median, low, high = -values, -median, -high, -low
    quartile = 3 * (count - 1) // 4
    large = abs(values) > _ABOVE_MOST * np.partition(abs(values), quartile)[quartile]
    small = values < median / _BELOW_MOST
    if np.count_nonzero(small) > count / 3:
        small[:] = False
    rows = first + np.flatnonzero((large | small)[first:])
    if not len(rows):
        return rows

    own, (around, is_amid) = values[rows], _neighbours(places, values, rows)
    limit = np.where(own > 0, high, -low)
    too_large = large[rows] & (abs(own) > _ABOVE_NEIGHBOURS * np.fmax.reduce(abs(around), axis=1))
    too_large &= np.isinf(limit) | (abs(own) > _ABOVE_LIMIT * limit)
    if too_large.any() and _is_noise(places[~large], values[~large]):
        # Noise about zero says nothing of how large the response may become. Only a limit does.
        sizes = [abs(end) for end in (low, high) if 0 < abs(end) < np.inf]
        too_large &= abs(own) > _ABOVE_NEIGHBOURS * max(sizes, default=np.inf)
    return np.asarray(rows[too_large | (small[rows] & _collapsed(own, around, is_amid, low, high))])


def _neighbours(places: Array, values: Array, rows: Indices) -> tuple[Array, Mask]:
    """The values nearest to each of those rows, and whether it is no farther from them than they are spread.

    The very same value at another place is NaN: a code for a missing value must not confirm itself.
    """
    from scipy.spatial import KDTree

    distances, nearest = KDTree(places).query(places[rows], min(NEIGHBOURS + 1, len(values)))
    is_itself = nearest == rows[:, None]
    is_copy = (values[nearest] == values[rows, None]) & (distances > _SAME_PLACE)
    around = np.where(is_itself | is_copy, np.nan, values[nearest])
    mostly_copies = np.count_nonzero(~np.isnan(around), axis=1) < _FEWEST_OTHERS
    around[mostly_copies] = np.nan
    spread = np.linalg.norm(np.ptp(places[nearest[:, 1:]], axis=1), axis=1)
    return around, distances[:, 1] <= spread


def _is_noise(places: Array, values: Array) -> bool:
    """Whether values differ from their nearest neighbours by about as much as from zero."""
    from scipy.spatial import KDTree

    triples = values[KDTree(places).query(places, min(3, len(values)))[1]]
    scatter = np.mean(np.ptp(triples, axis=1)) / 2
    share = _NOISE_OF_MANY if len(values) >= _MANY else _NOISE_OF_FEW
    return bool(scatter >= share * np.mean(abs(values)))


def _collapsed(own: Array, around: Array, is_amid: Mask, low: float, high: float) -> Mask:
    """Whether a value has all but vanished, or changed its sign, where its neighbours are steadily above zero."""
    least, most = np.fmin.reduce(around, axis=1), np.fmax.reduce(around, axis=1)
    with np.errstate(all="ignore"):
        ratio = np.where(least > 0, most / least, np.inf)
        shrunk = (own > 0) & (least / own > np.maximum(_BELOW_NEIGHBOURS, ratio**_STEEPEST_FALL))
    if np.isfinite(low):  # a fall is then a warning, and to hide it would make the place look safer
        return np.asarray(shrunk & ((own < low) | np.isfinite(high)))
    has_dropped_out = (own < 0) | ((own == 0) & np.isfinite(high))
    return np.asarray(shrunk | (has_dropped_out & is_amid & (ratio < _STEADY)))
