"""Whether repeated measurements have moved, and by how much each response has changed since each measurement.

A repeat reads its place's own level, plus a drift g(t) that is the same everywhere, plus noise. The drift is a line, a
line with a random walk, or a warm-up that settles, at one of several sizes beside the noise. Averaging over those, and
over the unknown noise, gives the odds for a drift against none. On a steady plant such odds ever reach k with a chance
of at most about 1 / k, however often they are looked at.
"""

from typing import NamedTuple

import numpy as np

from gpenv.numerics import Array, Indices, Mask
from gpenv.plants.plant import Plant

LEAST_AGE = 6  # measurements: repeats that span fewer show noise, and no drift
_SAME_SETTING, _SAME_CONDITIONS = 1e-5, 0.01  # of the box, for inputs that are settable and that are not
_BREAK = 4  # usual gaps between measurements: a shorter one counts as usual, so that the clock's jitter changes nothing
_LONGEST_BREAK = 10  # and a break counts for no more than these, since a plant at rest does not go on as it did
_MOST_REPEATS = 60  # of more, so many are judged, evenly spaced
_SIZES = (2.0, 5.0, 12.0, 30.0, 80.0)  # of the drift over all repeats, in std of the noise
_LEAST_NOISE = 0.004  # of a response's scale: a change of that order is harmless, however exact the sensor
_SUSPECTED, _SHOWN = 3.0, 100.0  # the odds from which a drift is suspected, and from which it counts as shown
_WITHOUT_ANY_ONE = 10.0  # the odds that must remain if any one reading is left out, since it may be an outlier
_UNEVEN = 0.3  # of a drift that is shown: the std by which it may differ from one place to another
_UNPROVEN = 0.5  # of a drift that is only suspected: it corrects nothing, and counts as a std


def places_of(plant: Plant, X: Array) -> Array:
    """X rounded to a grid, so that rows which count as repeats of one place become equal."""
    return np.asarray(np.round(plant.to_unit(X) / np.where(plant.settable, _SAME_SETTING, _SAME_CONDITIONS)))


def _clock(times: Array) -> Array:
    """The times from the first, in usual gaps between measurements."""
    order = np.argsort(times, kind="stable")
    ticks = np.zeros(len(times))
    gaps = np.diff(times[order])
    if gaps.any():
        gaps = gaps / np.quantile(gaps[gaps > 0], 0.5, method="lower")
    ticks[order[1:]] = np.cumsum(np.where(gaps < _BREAK, 1.0, np.minimum(gaps, _LONGEST_BREAK)))
    return ticks


class _Course(NamedTuple):
    """One way to drift, over times that go from 0 to 1 at the last repeat."""

    walk: float = 0.0  # the variance of a random walk, beside that of the trend
    settling: float = 0.0  # the time constants that the trend goes through. With none it is a line

    def _trend(self, times: Array) -> Array:
        return np.expm1(-self.settling * times) / np.expm1(-self.settling) if self.settling else times

    def covariance(self, first: Array, second: Array) -> Array:
        """The covariance of the drift between two sets of times."""
        return np.outer(self._trend(first), self._trend(second)) + self.walk * np.minimum.outer(first, second)

    def variance_until(self, times: Array, now: Array) -> Array:
        """The variance of the drift from each of the times until now."""
        return np.asarray((self._trend(now) - self._trend(times)) ** 2 + self.walk * (now - times))


_COURSES = (_Course(), _Course(walk=1.0), _Course(settling=3.0))


class _Hypothesis(NamedTuple):
    """One kind and size of drift, given the readings. Its arrays are in the eigenvectors of their covariance."""

    log_odds: float
    course: _Course
    variance: float  # of the drift, as a multiple of the noise variance
    basis: Array
    precisions: Array
    readings: Array
    noise_variance: float


def _hypotheses(places: Indices, times: Array, values: Array) -> list[_Hypothesis]:
    """Each course and size of drift, with its odds against none.

    They rest on the differences within each place alone, which do not depend on its level.
    """
    is_same = np.equal.outer(places, places)
    shares, vectors = np.linalg.eigh(is_same / is_same.sum(axis=1))
    # Averaging within places is a projection. Its eigenvalues are 1 for the levels, and 0 for the differences.
    differences = vectors[:, shares < 0.5]
    count = differences.shape[1]
    found: list[_Hypothesis] = []
    if not count:
        return found
    floor = count * _LEAST_NOISE**2
    steady = np.sum((values @ differences) ** 2) + floor
    for course in _COURSES:
        spreads, rotation = np.linalg.eigh(differences.T @ course.covariance(times, times) @ differences)
        basis = differences @ rotation
        readings = values @ basis
        for size in _SIZES:
            precisions = 1 / (1 + size**2 * spreads)
            left = precisions @ readings**2 + floor
            log_odds = (np.log(precisions).sum() + count * np.log(steady / left)) / 2
            found.append(_Hypothesis(log_odds, course, size**2, basis, precisions, readings, left / count))
    return found


def _odds(hypotheses: list[_Hypothesis]) -> float:
    """The odds for any of these drifts against none."""
    if not hypotheses:
        return 1.0
    return float(np.mean([np.exp(each.log_odds) for each in hypotheses]))


def _changes(hypotheses: list[_Hypothesis], repeated: Array, times: Array, now: float) -> tuple[Array, Array]:
    """The mean and the std of g(now) - g(t) at each of the times, given the repeats at the times `repeated`."""
    present = np.array([now])
    means, variances = [], []
    for _, course, variance, basis, precisions, readings, noise_variance in hypotheses:
        cross = variance * (course.covariance(present, repeated) - course.covariance(times, repeated)) @ basis
        means.append(cross @ (precisions * readings))
        variances.append(noise_variance * (variance * course.variance_until(times, present) - cross**2 @ precisions))
    weights = np.exp([each.log_odds for each in hypotheses])
    mean = np.average(means, axis=0, weights=weights)
    spread = np.average(np.add(variances, (means - mean) ** 2), axis=0, weights=weights)
    return mean, np.sqrt(np.maximum(spread, 0.0))


def _changes_of_points(
    hypotheses: list[_Hypothesis], repeated: Array, times: Array, now: float, points: Array
) -> Array:
    """The mean of `_changes` for each column of `points`, which drift as the hypotheses say, each by its own size."""
    present, weights = np.array([now]), np.exp([each.log_odds for each in hypotheses])
    smoother = np.zeros((len(times), len(repeated)))
    for weight, (_, course, variance, basis, precisions, *_) in zip(weights / weights.sum(), hypotheses, strict=True):
        cross = variance * (course.covariance(present, repeated) - course.covariance(times, repeated)) @ basis
        smoother += weight * (cross * precisions) @ basis.T
    return np.asarray(smoother @ points)


class Drift:
    """The drift that the repeats among these measurements show. NaN in `responses` leaves a reading out.

    `shifts` has what to add to each reading to bring it up to date, and `stds` the uncertainty of that. Both are 0 on
    a steady plant. Whether a trace drifts is judged by its worst value, and each of its points then has its own shift.
    """

    def __init__(self, plant: Plant, inputs: Array, responses: Array, times: Array) -> None:
        self.plant, self.inputs, self.clock = plant, inputs, _clock(times)
        self.places: Indices = np.unique(places_of(plant, inputs), axis=0, return_inverse=True)[1].ravel()
        """For each measurement, the number of its place."""
        self.ages: Indices = np.argsort(np.argsort(-self.clock))
        """For each measurement, how many are later."""
        oldest = np.zeros(len(times), np.intp)
        np.maximum.at(oldest, self.places, self.ages)
        self.place_ages: Indices = oldest[self.places]
        """For each measurement, the age of the first one in its place."""
        self.is_check: Mask = self.place_ages - self.ages >= LEAST_AGE
        """For each measurement, whether it repeats one that is old enough to show a drift."""
        self.shifts, self.stds = np.zeros((2, *responses.shape))
        self.shown: list[str] = []
        """The responses whose repeats have moved."""
        self.is_suspected = False
        is_start = self.place_ages == len(times) - 1  # its readings show the noise, which a single repeat cannot
        is_repeat = is_start | np.isin(self.places, self.places[self.is_check])
        self._responses = responses
        for column, values in enumerate(plant.layout.gauges(responses).T):
            rows = np.flatnonzero(is_repeat & ~np.isnan(values))
            if len(rows) > _MOST_REPEATS:
                rows = rows[np.linspace(0, len(rows) - 1, _MOST_REPEATS).round().astype(int)]
            if self.is_check[rows].any():
                self._judge(column, rows, values)

    def _scale(self, column: int, rows: Indices, values: Array) -> float:
        """The distance from the repeats to the nearest limit, or with no limit the range of all readings."""
        level = np.median(values[rows])
        distances = [abs(level - limit.bound) for limit in self.plant.limits if limit.column == column]
        span = np.nanmax(values) - np.nanmin(values)
        return float(min(distances, default=0.0) or span or 1.0)

    def _judge(self, column: int, rows: Indices, values: Array) -> None:
        """Sets the shifts and the stds of one response, from its `values` in the `rows` that are repeats."""
        scale = self._scale(column, rows, values)
        span = self.clock[rows].max()
        places = self.places[rows]
        times = self.clock[rows] / span
        scaled = (values[rows] - values[rows[0]]) / scale
        hypotheses = _hypotheses(places, times, scaled)
        if _odds(hypotheses) < _SUSPECTED:
            return
        self.is_suspected = True
        next_measurement = (self.clock.max() + 1) / span
        shift, std = _changes(hypotheses, times, self.clock / span, now=next_measurement)
        name = self.plant.response_names[column]
        place = self.plant.layout.places[name]
        if name in self.plant.layout.traces:
            points = (self._responses[rows, place] - self._responses[rows[0], place]) / scale
            shift, std = (
                _changes_of_points(hypotheses, times, self.clock / span, next_measurement, points),
                std[:, None],
            )
        all_but_one = (_hypotheses(places[k], times[k], scaled[k]) for k in ~np.eye(len(rows), dtype=bool))
        if _odds(hypotheses) >= _SHOWN and all(_odds(each) >= _WITHOUT_ANY_ONE for each in all_but_one):
            self.shown.append(name)
            self.shifts[:, place] = scale * shift
            self.stds[:, place] = scale * np.hypot(std, _UNEVEN * shift)
        else:
            self.stds[:, place] = scale * _UNPROVEN * abs(shift)

    def __str__(self) -> str:
        """The changes since the first measurement. Of a trace it is the largest."""
        parts = zip(self.plant.response_names, self.plant.layout.parts(self.shifts[self.clock.argmin()]), strict=True)
        changes = {name: part[abs(part).argmax()] for name, part in parts}
        units = {response.name: response.unit for response in self.plant.responses}
        return " and ".join(f"{name} by {changes[name]:+.3g} {units[name]}".rstrip() for name in self.shown)
