"""A model of one limited response that is fed its own past, for plants whose state drives itself.

A reactor that heats itself is one: no curve of filtered inputs foresees that it runs away. The response is counted as
in `response`, and an input from the safe start, as a share of its range.
"""

import itertools
from typing import NamedTuple

import numpy as np

from gpenv.numerics import Array, Indices, recursions
from gpenv.plants.history import History

_POLES = np.exp(-1 / np.array([1e-3, 2, 6, 18, 54, 162, 486]))  # from time constants; the first passes a signal through
_DRAWS = 15  # from the posterior of the weights, whose spread is the model's uncertainty
_PAIRED_INPUTS = 4  # with more, their products would be too many to learn
_LINEAR_PRIOR, _PRODUCT_PRIOR, _LEAST_PRIOR = 10.0, 1.0, 1e-3  # bounds on the std of a weight
_ROUNDS = 8  # of the evidence's fixed point, after which the priors hardly move
_LEAST_VARIANCE = 1e-6  # of the noise: with less, large weights cancel each other and a free run diverges
_FREE_RUN = 32  # samples without a reading, over which the model's error is measured
_ROOM = 3.0  # times the largest reading and the margin: a run that gets there has run away
_MOST_ROWS = 4000  # spread over time
_Y_POWERS = 4  # the first signals are 1, y, y² and y³, and the inputs follow
_NO_READINGS = np.zeros(0)


class LoopMemory(NamedTuple):
    """All that the model needs of the past. It has a place for each set of weights that is run."""

    inputs: Array  # the last ones, for the delays
    states: Array  # (poles, signals × sets of weights)
    last: Array  # the latest response

    def with_draws(self) -> "LoopMemory":
        """This memory of the mean model, for it and for each draw."""
        return LoopMemory(self.inputs, self.states.repeat(1 + _DRAWS, axis=-1), self.last.repeat(1 + _DRAWS))


class FeedbackModel:
    """y[t] is a weighted sum of low-passes of y, y² and y³ at t - 1, of the inputs, and of their products.

    It is a Gaussian process with a linear kernel on those. Each signal's prior is learned by the evidence.
    """

    misfit: float  # the root mean square error of short free runs, noise included
    memory: LoopMemory  # of the mean model, after the last measurement
    range: tuple[float, float]  # of the readings
    bound: float  # at which a run that diverges is held

    def __init__(self, history: History, values: Array, delays: Indices) -> None:
        plant = history.plant
        self._home, self._width, self._delays = np.array(plant.safe_start), plant.high - plant.low, delays
        count = len(self._home)
        self._input_powers, self._powers = _signals(count)
        self.range = float(np.nanmin(values)), float(np.nanmax(values))
        self.bound = _ROOM * max(-self.range[0], self.range[1], 1.0)

        stride = len(values) // _MOST_ROWS + 1
        recordings = list(zip(history.by_recording(history.inputs), history.by_recording(values), strict=True))
        features = np.vstack([self._features(inputs, y, stride) for inputs, y in recordings])
        targets = np.concatenate([y[::stride] for _, y in recordings])
        widest = np.full(len(self._powers), _PRODUCT_PRIOR)
        linear_signals = [1, *range(_Y_POWERS, _Y_POWERS + count)]  # y, and each input
        widest[linear_signals] = _LINEAR_PRIOR
        known = ~np.isnan(targets)
        weights = _posterior(features[known], targets[known], widest).reshape(len(widest), len(_POLES), -1)
        self._weights = weights.transpose(1, 0, 2).reshape(len(_POLES), -1)
        self._mean_weights = weights[:, :, 0].T.copy()

        errors = []
        for inputs, y in recordings:
            start = self.at_rest(inputs[0], _first_level(inputs, y))
            is_free = np.arange(len(y))[::-1] // _FREE_RUN % 2 == 0
            simulated, _ = self.run(inputs, start, np.where(is_free, np.nan, y))
            errors.append((simulated[:, 0] - y)[is_free])
            self.memory = self.run(inputs, start, y)[1]
        squares = np.concatenate(errors) ** 2
        self.misfit = np.inf if np.isnan(squares).all() else float(np.sqrt(np.nanmean(squares)))

    def _drives(self, actions: Array, past: Array) -> tuple[Array, Array]:
        """What multiplies the power of y in each signal, and the inputs to remember after these."""
        return recursions.delayed_products(actions, past, self._home, self._width, self._delays, self._input_powers)

    def at_rest(self, inputs: Array, level: float = 0.0) -> LoopMemory:
        """The mean model's memory after these inputs have held the response at that level for ever."""
        past = np.tile((inputs - self._home) / self._width, (self._delays.max(), 1))
        signals = self._drives(inputs[None], past)[0][0] * level**self._powers
        return LoopMemory(past, np.tile(signals, (len(_POLES), 1)), np.full(1, level))

    def _features(self, inputs: Array, y: Array, stride: int) -> Array:
        """The low-passes at every `stride`-th row of a recording. A missing reading counts as the one before it."""
        level = _first_level(inputs, y)
        start, before = self.at_rest(inputs[0], level), np.append(level, y[:-1])
        latest_known = np.maximum.accumulate(np.where(np.isnan(before), 0, np.arange(len(y))))
        powers = np.vander(before[latest_known], _Y_POWERS, increasing=True)
        signals = self._drives(inputs, start.inputs)[0] * powers[:, self._powers]
        sources = np.arange(len(self._powers)).repeat(len(_POLES))
        poles, states = np.tile(_POLES, len(self._powers)).astype(complex), start.states.T.astype(complex).ravel()
        return np.asarray(recursions.low_passes(signals, sources, poles, states, np.arange(0, len(y), stride)).real)

    def run(self, actions: Array, memory: LoopMemory, measured: Array | None = None) -> tuple[Array, LoopMemory]:
        """The response at each row, and the memory after them. It runs free, but for rows with a `measured` response.

        The first column is the mean model's. The draws follow, if the memory is `with_draws`.
        """
        drives, past = self._drives(actions, memory.inputs)
        states, last = memory.states.copy(), memory.last.copy()
        weights = self._mean_weights if len(last) == 1 else self._weights
        fed = _NO_READINGS if measured is None else np.ascontiguousarray(measured)
        y = recursions.closed_loop(drives, self._powers, _POLES, weights, states, last, fed, self.bound)
        return y, LoopMemory(past, states, last)


def _signals(inputs: int) -> tuple[Indices, Indices]:
    """For each signal, the power of each input and that of y. They are 1, y, y², y³, u, u y, u² and u u'."""
    unit = np.eye(inputs, dtype=np.intp)
    pairs = [a + b for a, b in itertools.combinations(unit, 2)] if inputs <= _PAIRED_INPUTS else []
    of_inputs = np.vstack([np.zeros((_Y_POWERS, inputs), np.intp), unit, unit, 2 * unit, *pairs])
    of_y = [*range(_Y_POWERS)] + [0] * inputs + [1] * inputs + [0] * (inputs + len(pairs))
    return of_inputs, np.array(of_y, np.intp)


def _first_level(inputs: Array, y: Array) -> float:
    """The mean response until the inputs first move, or that of the safe start if there is none."""
    before_first_move = np.logical_and.accumulate(np.all(inputs == inputs[0], axis=1))
    resting = y[before_first_move & ~np.isnan(y)]
    return float(resting.mean()) if len(resting) else 0.0


def _posterior(features: Array, y: Array, widest: Array) -> Array:
    """The mean of the weights, and draws of them, as columns. The low-passes of one signal share a prior.

    The priors and the noise follow MacKay's fixed point: variance = Σ weight² / Σ (1 - posterior / prior variance).
    """
    gram, moments = features.T @ features, y @ features
    priors, noise = widest**2, max(float(np.var(np.diff(y))), _LEAST_VARIANCE)
    for _ in range(_ROUNDS):
        stds = np.sqrt(priors).repeat(len(_POLES))
        eigenvalues, vectors = np.linalg.eigh(gram * np.outer(stds, stds) / noise)
        root = stds[:, None] * vectors / np.sqrt(1 + np.maximum(eigenvalues, 0.0))  # of the posterior's covariance
        mean = root @ (moments @ root) / noise
        determined = (1 - np.sum(root**2, axis=1) / stds**2).reshape(len(priors), -1).sum(axis=1)
        sizes = np.sum(mean.reshape(len(priors), -1) ** 2, axis=1)
        priors = np.clip(sizes / np.maximum(determined, 1e-12), _LEAST_PRIOR**2, widest**2)
        noise = max(np.sum((y - features @ mean) ** 2) / max(len(y) - determined.sum(), 1.0), _LEAST_VARIANCE)
    normal = np.random.default_rng(len(y)).standard_normal((len(mean), _DRAWS))
    return np.column_stack([mean, mean[:, None] + root @ (vectors.T @ normal)])  # whatever signs the vectors have
