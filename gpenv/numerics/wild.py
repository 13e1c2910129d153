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
_SLOPING = 3  # the ratio among neighbours from which their trend may lead to 0
_STEADY = 1.5  # the ratio among neighbours that makes a sudden 0 or a change of sign unbelievable
_LEAST_DROP = 0.5  # of the room to an upper limit: a shorter drop to 0 is a clipped or a coarse signal
_DROP_IN_SCATTER = 6  # times the usual scatter among neighbours, which chance does not explain
_FEW, _MANY = 4, 12  # readings
_NOISE_OF_FEW, _NOISE_OF_MANY = 0.05, 0.4  # the share of their size by which neighbours differ, past which all is noise
_UNRELATED = 0.5  # the scatter among neighbours, as a share of the std of all. Pure noise has 0.85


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


def towards_limit(values: Array, is_wild: Mask, low: float | None, high: float | None) -> Mask:
    """Of the last values, which `is_wild` marks: the wild ones that are over a limit, or are off in its direction.

    To take one of these for missing would make its place look safer than it may be.
    """
    alarming = np.zeros_like(is_wild)
    if is_wild.any():
        judged, usual = values[-len(is_wild) :], np.nanmedian(values)
        if low is not None:
            alarming |= judged < max(low, usual)
        if high is not None:
            alarming |= judged > min(high, usual)
    return alarming & is_wild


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
    too_small = small[rows] & _collapsed(own, around, is_amid, low, high)
    if too_small.any():  # a noisy response may come to zero by chance
        drops = np.fmin.reduce(around, axis=1) - own
        too_small &= drops > _DROP_IN_SCATTER * np.median(_scatters(places[~small], values[~small]))
    return np.asarray(rows[too_large | too_small])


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


def _scatters(places: Array, values: Array) -> Array:
    """Half the range of each value and its two nearest neighbours."""
    from scipy.spatial import KDTree

    triples = values[KDTree(places).query(places, min(3, len(values)))[1]]
    return np.asarray(np.ptp(triples, axis=1) / 2)


def _is_noise(places: Array, values: Array) -> bool:
    """Whether values differ from their nearest neighbours by about as much as from zero, and as from any others."""
    scatter = np.mean(_scatters(places, values))
    share = np.interp(len(values), (_FEW, _MANY), (_NOISE_OF_FEW, _NOISE_OF_MANY))
    return bool(scatter >= share * np.mean(abs(values)) and scatter >= _UNRELATED * np.std(values))


def _collapsed(own: Array, around: Array, is_amid: Mask, low: float, high: float) -> Mask:
    """Whether a value has all but vanished, or changed its sign, where its neighbours are steadily above zero."""
    least, most = np.fmin.reduce(around, axis=1), np.fmax.reduce(around, axis=1)
    with np.errstate(all="ignore"):
        ratio = np.where(least > 0, most / least, np.inf)
        is_far_below = least / own > np.maximum(_BELOW_NEIGHBOURS, ratio**_STEEPEST_FALL)
    shrunk = (own > 0) & is_far_below & (ratio < _SLOPING)
    is_sudden = is_amid & (ratio < _STEADY)
    if np.isfinite(low):  # exploring takes a response down to its limit, so only a sudden fall is in doubt there
        return np.asarray(shrunk & ((own < low) | is_sudden))
    has_dropped_out = own < 0
    if np.isfinite(high):
        has_dropped_out = (own <= 0) & (least - own > _LEAST_DROP * (high - most))
    return np.asarray(shrunk | (has_dropped_out & is_sudden))
