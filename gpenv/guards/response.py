"""A cautious model of one limited response of a dynamic plant.

The response is counted from its level at the start, in units of its least margin there.
"""

import numpy as np

from gpenv import checks
from gpenv.dynamics.filters import Filters
from gpenv.guards.learners import Learners
from gpenv.guards.settings import Settings
from gpenv.kernels import SE
from gpenv.models.model import Model
from gpenv.numerics import Array, Indices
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

SMOOTHED_NOISE = _SMOOTHING**-0.5  # the share of the noise that `smoothed` leaves


def smoothed(values: Array) -> Array:
    """Means of neighbouring rows, which keep a model's errors and lose most of the noise."""
    count = min(_SMOOTHING, len(values))
    return np.asarray(np.lib.stride_tricks.sliding_window_view(values, count, axis=0).mean(axis=-1))


class ResponseModel:
    """A Gaussian process on `gpenv.Filters` of the inputs. It has no feedback, so its errors do not compound.

    Its hyperparameters follow from the data by rule, which is quick, and cannot go astray on a short record.
    `like` lends the filters their delays and resonances.
    """

    error: float  # the standard deviation of what it fails to fit, beyond the noise
    bias: float  # by how much the last readings exceed it
    lag: int  # the samples until an input has begun to show
    settling: int  # the samples until that has died away

    def __init__(
        self,
        history: History,
        learners: Learners,
        settings: Settings,
        values: Array,
        noise: float,
        like: Filters | None,
    ) -> None:
        self._widening = settings.path_widening
        recordings = history.by_recording(history.inputs)
        self.filters = Filters.learn(recordings, history.by_recording(values), like)
        runs = [self.filters.run(inputs, self.filters.at_rest(inputs[0])) for inputs in recordings]
        features, self.memory = np.vstack([part for part, _ in runs]), runs[-1][1]

        known = np.flatnonzero(~np.isnan(values))
        rows = known[_training_rows(features[known, 0])]
        X, y = features[rows], values[rows]
        self.model = _new_model(learners, X, y, noise).fit(X, y)
        self.error = float(np.sqrt(max(np.mean((y - self.model.predict(X)) ** 2) - noise**2, 0.0)))
        recent = known[-2 * _SMOOTHING :]
        self.bias = float(np.mean(values[recent] - self.model.predict(features[recent])))

        has_moved = np.nanmax(abs(smoothed(values[known]))) > _MOVED * SMOOTHED_NOISE * noise + 1e-9
        self.lag = int(self.filters.delays.max()) if has_moved else settings.unseen_lag
        self.settling = max(self._settling(history.plant) if has_moved else 0, self.lag + 2 * _SMOOTHING)

    def spread(self, std: Array) -> Array:
        """The uncertainty to reckon with, from the Gaussian process's own."""
        return np.hypot(self._widening * std, self.error)

    def covariance(self, features: Array, rows: Indices) -> Array:
        """The same among those rows of features, as a covariance."""
        return self._widening**2 * self.model.joint_covariance(features[rows]) + self.error**2

    def _settling(self, plant: Plant) -> int:
        """The samples until the index has lost most of what a pulse on any input gave it."""
        filters, longest = self.filters, 0
        crossing = np.max((plant.high - plant.low) / plant.max_changes.min(axis=0))
        length = int(np.clip(crossing, 1, _LONGEST_PULSE))
        for step in np.diag(filters.scale):
            inwards = np.where(filters.centre + step > plant.high, -step, step)
            pulse = filters.centre + np.outer(np.arange(length + _LONGEST_SETTLING) < length, inwards)
            index = abs(filters.run(pulse, filters.at_rest(filters.centre))[0][:, 0])
            last = int(np.flatnonzero(index >= _SETTLED * index.max())[-1])
            longest = max(longest, last - length)
        return longest


def _new_model(learners: Learners, X: Array, y: Array, noise: float) -> Model:
    """A smooth curve of the filters' index, plus a function of all features for what that leaves."""
    spans = np.maximum(np.ptp(X, axis=0), _LEAST_INDEX_SPAN)
    spans[1:] = np.maximum(spans[1:], _LEAST_FEATURE_SPAN)
    powers = np.vander((X[:, 0] - X[:, 0].mean()) / spans[0], 4)
    cubic = powers @ np.linalg.lstsq(powers, y)[0]
    unexplained = max(float(np.mean((y - cubic) ** 2)) - noise**2, 0.0)
    size = max(float(np.ptp(cubic)) - 2 * noise, _LEAST_SIZE)
    # Each part may grow past what has been seen of it: the curve to twice its size, and the rest to four times.
    curve = SE(spans[0], 4 * size**2, columns=[0])
    rest = SE(spans, 16 * unexplained + (0.02 * size) ** 2)
    variance = noise**2 + 0.1 * unexplained + (1e-3 * size) ** 2
    fixed = {"kernel": curve + rest, "mean": "zero", "noise_variance": variance, "optimize": False}
    options = fixed if learners.take_priors else {}
    return learners.new_model(**checks.taken_by(learners.kind, size=_POINTS, **options))


def _training_rows(index: Array) -> Indices:
    """Rows spread over time, and more of them where the index is highest and lowest, since the limits lie there."""
    order, tenth = np.argsort(index), len(index) // 10 + 1
    groups = [(np.arange(len(index)), _ROWS), (order[:tenth], _EXTREME_ROWS), (order[-tenth:], _EXTREME_ROWS)]
    chosen = [rows[np.linspace(0, len(rows) - 1, count).astype(int)] for rows, count in groups]
    return np.unique(np.concatenate(chosen))
