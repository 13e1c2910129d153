"""A cautious model of one limited response of a dynamic plant.

The response is counted from its level at the start, in units of its least margin there.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from gpenv import checks
from gpenv.dynamics.filters.bank import Memory
from gpenv.dynamics.filters.learned import Filters
from gpenv.guards.learners import Learners
from gpenv.guards.paths.models.direct import RecentInputs
from gpenv.kernels import SE
from gpenv.models.model import Ability, Model
from gpenv.numerics import Array, Indices, expansion
from gpenv.plants.history import History
from gpenv.plants.plant import Plant

_ROWS = 600  # spread over time
_EXTREME_ROWS = 100  # from each of the highest and the lowest tenth
_POINTS = 60  # of a sparse model
_LEAST_SIZE = 0.015  # of the curve: so small that the envelope alone bounds the steps until the response moves
_LEAST_INDEX_SPAN, _LEAST_FEATURE_SPAN = 1e-3, 0.1
_SMOOTHING = 8  # samples
_MOVED = 6  # standard deviations of the smoothed noise, past which the response has moved
_LONGEST_PULSE, _LONGEST_SETTLING = 500, 3000  # samples
_SETTLED = 0.1  # the share of a pulse's effect that may be left

# The prior variances of the model on an index. Each part may grow past what has been seen of it.
_CURVE_GROWTH, _REST_GROWTH = 2, 4  # in amplitude: of the curve, and of what a cubic leaves unexplained
_LEAST_REST, _LEAST_NOISE = 0.02, 1e-3  # of the curve's size
_UNEXPLAINED_AS_NOISE = 0.1  # the share of the unexplained variance that is added to the noise

SMOOTHED_NOISE = _SMOOTHING**-0.5  # the share of the noise that `smoothed` leaves


def smoothed(values: Array) -> Array:
    """Means of neighbouring rows, which keep a model's errors and lose most of the noise."""
    count = min(_SMOOTHING, len(values))
    return np.asarray(np.lib.stride_tricks.sliding_window_view(values, count, axis=0).mean(axis=-1))


def beyond_noise(misfit: float, noise: float) -> float:
    """The part of a root mean square error that the noise does not explain."""
    return float(np.sqrt(max(misfit**2 - noise**2, 0.0)))


class Timing(NamedTuple):
    """How slow a response is, in samples."""

    delays: list[int]  # of each input; empty while the response has not moved
    lag: int  # until an input has begun to show
    turning: int  # for which the response goes on once the inputs are back
    settling: int  # until that has died away


def longest_turning(timings: Iterable[Timing]) -> int:
    """The samples for which the slowest response goes on once the inputs are back."""
    return max((timing.turning for timing in timings), default=0)


class Readings(NamedTuple):
    """What was measured of one response."""

    history: History
    values: Array
    noise: float

    @property
    def known(self) -> Indices:
        """The rows that have a value."""
        return np.flatnonzero(~np.isnan(self.values))

    def features(self, filters: Filters | RecentInputs) -> tuple[Array, Array, Memory]:
        """The features and the values of the known rows, and the filters' memory after the last measurement."""
        recordings = self.history.by_recording(self.history.inputs)
        runs = [filters.run(inputs, filters.at_rest(inputs[0])) for inputs in recordings]
        return np.vstack([features for features, _ in runs])[self.known], self.values[self.known], runs[-1][1]


class ResponseModel:
    """A Gaussian process on `filters` of the inputs. It has no feedback, so its errors do not compound.

    `fit` takes the features and the values, and gives the process and the rows that it was fitted to.
    """

    misfit: float  # the root mean square of what it fails to fit, noise included
    error: float  # the standard deviation of what it fails to fit, beyond the noise
    bias: float  # by how much the last readings exceed it

    def __init__(
        self, readings: Readings, filters: Filters | RecentInputs, fit: Callable[[Array, Array], tuple[Model, Indices]],
        widening: float,
    ) -> None:  # fmt: skip
        self.filters, self._widening = filters, widening
        X, y, self.memory = readings.features(filters)
        self.model, rows = fit(X, y)
        self.misfit = float(np.sqrt(np.mean((y[rows] - self.model.predict(X[rows])) ** 2)))
        self.error = beyond_noise(self.misfit, readings.noise)
        recent = slice(-2 * _SMOOTHING, None)
        self.bias = float(np.mean(y[recent] - self.model.predict(X[recent])))
        own = self.model.expansion() if Ability.EXPANSION in self.model.abilities else None
        self._compiled = own if own is not None and own.has_compiled_std else None

    def mean(self, features: Array) -> Array:
        """What is expected at each row. A shield asks at every sample, so a compiled model skips its checks."""
        if self._compiled is None:
            return np.asarray(self.model.predict(features))
        return expansion.values(features, *self._compiled.arrays)

    def std(self, features: Array) -> Array:
        """The Gaussian process's own uncertainty at each row."""
        if self._compiled is None or self._compiled.variance is None:
            return np.asarray(self.model.predict(features, return_std=True)[1])
        return np.sqrt(self._compiled.variance.at_rows(features))

    def spread(self, std: Array) -> Array:
        """The uncertainty to reckon with, from the Gaussian process's own."""
        return np.hypot(self._widening * std, self.error)

    def covariance(self, features: Array, rows: Indices) -> Array:
        """The square of `spread` among those rows of features, as a covariance matrix."""
        return self._widening**2 * self.model.joint_covariance(features[rows]) + self.error**2


def fitted_on_index(learners: Learners, noise: float, X: Array, y: Array) -> tuple[Model, Indices]:
    """A model on the features of `gpenv.Filters`, and the rows that it was fitted to.

    Its hyperparameters follow from the data by rule, which is quick, and cannot go astray on a short record.
    """
    rows = _training_rows(X[:, 0])
    return _new_model(learners, X[rows], y[rows], noise).fit(X[rows], y[rows]), rows


def timing(readings: Readings, filters: Filters, unseen_lag: int) -> Timing:
    """How slow the response is by its filters. One that has not moved is given `unseen_lag` samples to do so."""
    farthest = np.max(abs(smoothed(readings.values[readings.known])))
    if farthest <= _MOVED * SMOOTHED_NOISE * readings.noise + 1e-9:
        return Timing([], unseen_lag, 0, unseen_lag + 2 * _SMOOTHING)
    lag = int(filters.delays.max())
    turning, settling = _pulse_times(filters, readings.history.plant)
    return Timing(filters.delays.tolist(), lag, turning, max(settling, lag + 2 * _SMOOTHING))


def _pulse_times(filters: Filters, plant: Plant) -> tuple[int, int]:
    """The samples after a pulse on any input until the index has peaked, and until it has lost most of that."""
    turning, settling = 0, 0
    crossing = np.max((plant.high - plant.low) / plant.max_changes.min(axis=0))
    length = int(np.clip(crossing, 1, _LONGEST_PULSE))
    for step in np.diag(filters.scale):
        inwards = np.where(filters.centre + step > plant.high, -step, step)
        pulse = filters.centre + np.outer(np.arange(length + _LONGEST_SETTLING) < length, inwards)
        index = abs(filters.run(pulse, filters.at_rest(filters.centre))[0][:, 0])
        last = int(np.flatnonzero(index >= _SETTLED * index.max())[-1])
        settling = max(settling, last - length)
        turning = max(turning, int(index.argmax()) - length)
    return turning, settling


def _new_model(learners: Learners, X: Array, y: Array, noise: float) -> Model:
    """A smooth curve of the filters' index, plus a function of all features for what that leaves."""
    spans = np.maximum(np.ptp(X, axis=0), _LEAST_INDEX_SPAN)
    spans[1:] = np.maximum(spans[1:], _LEAST_FEATURE_SPAN)
    powers = np.vander((X[:, 0] - X[:, 0].mean()) / spans[0], 4)
    cubic = powers @ np.linalg.lstsq(powers, y)[0]
    unexplained = max(float(np.mean((y - cubic) ** 2)) - noise**2, 0.0)
    size = max(float(np.ptp(cubic)) - 2 * noise, _LEAST_SIZE)
    curve = SE(spans[0], _CURVE_GROWTH**2 * size**2, columns=[0])
    rest = SE(spans, _REST_GROWTH**2 * unexplained + (_LEAST_REST * size) ** 2)
    variance = noise**2 + _UNEXPLAINED_AS_NOISE * unexplained + (_LEAST_NOISE * size) ** 2
    fixed = {"kernel": curve + rest, "mean": "zero", "noise_variance": variance, "optimize": False}
    options = fixed if learners.take_priors else {}
    return learners.new_model(**checks.taken_by(learners.kind, size=_POINTS, **options))


def _training_rows(index: Array) -> Indices:
    """Rows spread over time, and more of them where the index is highest and lowest, since the limits lie there."""
    order, tenth = np.argsort(index), len(index) // 10 + 1
    groups = [(np.arange(len(index)), _ROWS), (order[:tenth], _EXTREME_ROWS), (order[-tenth:], _EXTREME_ROWS)]
    chosen = [rows[np.linspace(0, len(rows) - 1, count).astype(int)] for rows, count in groups]
    return np.unique(np.concatenate(chosen))
