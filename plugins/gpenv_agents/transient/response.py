"""A cautious model of one limited response. It is counted from its level at the start, in units of its least margin."""

import numpy as np

import gpenv
from gpenv import checks
from gpenv.kernels import SE
from gpenv.numerics import Array, Indices
from gpenv_agents.transient.tour import path_covariance

_ROWS, _EXTREME_ROWS = 600, 200
_POINTS = 60
_LEAST_SIZE = 0.015  # of the curve: so small that the envelope alone bounds the steps until the response moves
_WIDENING = 1.5  # of the model's std
_SMOOTHING = 8  # samples
_UNSEEN_LAG = 600  # samples to wait for a response that has not moved yet
_LONGEST_SETTLING = 3000


def smoothed(values: Array) -> Array:
    """Means of neighbouring rows, which keep a model's errors and lose most of the noise."""
    count = min(_SMOOTHING, len(values))
    return np.asarray(np.lib.stride_tricks.sliding_window_view(values, count, axis=0).mean(axis=-1))


SMOOTHED_NOISE = _SMOOTHING**-0.5


class ResponseModel:
    """A Gaussian process on `gpenv.Filters` of the inputs. It has no feedback, so its errors do not compound.

    Its hyperparameters follow from the data by rule, which is quick, and cannot go astray on a short record.
    """

    def __init__(self, agent: gpenv.Agent, values: Array, noise: float, like: "gpenv.Filters | None") -> None:
        history = agent.history
        self.filters = gpenv.Filters.learn(history.by_recording(history.inputs), history.by_recording(values), like)
        parts = []
        for inputs in history.by_recording(history.inputs):
            part, self.memory = self.filters.run(inputs, self.filters.at_rest(inputs[0]))
            parts.append(part)
        self.resting = self.filters.at_rest(agent.plant.safe_start)
        if history.recordings[-1] != agent.playback.recording:
            self.memory = self.resting
        features, known = np.vstack(parts), np.flatnonzero(~np.isnan(values))
        rows = _training_rows(features[known, 0])
        X, y = features[known[rows]], values[known[rows]]
        self.model = self._new_model(agent, X, y, noise).fit(X, y)
        self.error = float(np.sqrt(max(np.mean((y - self.model.predict(X)) ** 2) - noise**2, 0.0)))
        """The standard deviation of what it fails to fit, beyond the noise."""
        recent = known[-2 * _SMOOTHING :]
        self.bias = float(np.mean(values[recent] - self.model.predict(features[recent])))
        moved = np.nanmax(abs(smoothed(values[known]))) > 6 * SMOOTHED_NOISE * noise + 1e-9
        self.lag = int(self.filters.delays.max()) if moved else _UNSEEN_LAG
        """The samples until an input has begun to show."""
        self.settling = max(self._settling(agent.plant) if moved else 0, self.lag + 2 * _SMOOTHING)

    def spread(self, std: Array) -> Array:
        """The uncertainty to reckon with, from the Gaussian process's own."""
        return np.hypot(_WIDENING * std, self.error)

    def covariance(self, features: Array, rows: Indices) -> Array:
        return _WIDENING**2 * path_covariance(self.model, features[rows]) + self.error**2

    def _new_model(self, agent: gpenv.Agent, X: Array, y: Array, noise: float) -> gpenv.Model:
        """A smooth curve of the filters' index, plus a function of all features for what that leaves."""
        spans = np.maximum(np.ptp(X, axis=0), 1e-3)
        spans[1:] = np.maximum(spans[1:], 0.1)
        powers = np.vander((X[:, 0] - X[:, 0].mean()) / spans[0], 4)
        curve = powers @ np.linalg.lstsq(powers, y)[0]
        unexplained = max(float(np.mean((y - curve) ** 2)) - noise**2, 0.0)
        size = max(float(np.ptp(curve)) - 2 * noise, _LEAST_SIZE)
        kernel = SE(spans[0], 4 * size**2, columns=[0]) + SE(spans, 16 * unexplained + (0.02 * size) ** 2)
        variance = noise**2 + 0.1 * unexplained + (1e-3 * size) ** 2
        fixed = {"kernel": kernel, "mean": "zero", "noise_variance": variance, "optimize": False}
        options = fixed if gpenv.Ability.PRIORS in agent.model_class.abilities else {}
        return agent.new_model(**checks.taken_by(agent.model_class, size=_POINTS, **options))

    def _settling(self, plant: gpenv.Plant) -> int:
        """The samples until the index has lost nine tenths of what a pulse on any input gave it."""
        longest = 0
        for step in np.diag(self.filters.scale):
            length = int(np.clip(np.max((plant.high - plant.low) / plant.max_changes.min(axis=0)), 1, 500))
            inwards = np.where(self.filters.centre + step > plant.high, -step, step)
            pulse = self.filters.centre + np.outer(np.arange(length + _LONGEST_SETTLING) < length, inwards)
            index = abs(self.filters.run(pulse, self.filters.at_rest(self.filters.centre))[0][:, 0])
            longest = max(longest, int(np.flatnonzero(index >= 0.1 * index.max())[-1]) - length)
        return longest


def _training_rows(index: Array) -> Indices:
    """Spread over time, and more of them where the index is highest and lowest, since the limits lie there."""
    order, tenth = np.argsort(index), len(index) // 10 + 1
    groups = [(np.arange(len(index)), _ROWS), (order[:tenth], _EXTREME_ROWS // 2), (order[-tenth:], _EXTREME_ROWS // 2)]
    return np.unique(np.concatenate([rows[np.linspace(0, len(rows) - 1, count).astype(int)] for rows, count in groups]))
