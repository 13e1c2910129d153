"""A model of one limited response for plants that no single index of filtered inputs explains.

An injection rail is one: its pressure is a rough surface over the last few samples of its inputs.
"""

from typing import Any, NamedTuple

import numpy as np

from gpenv import checks, kernels
from gpenv.dynamics.filters.bank import Memory
from gpenv.guards.learners import Learners
from gpenv.models.model import Model
from gpenv.numerics import Array, Indices, recursions
from gpenv.plants.plant import Plant

MOST_INPUTS = 3  # with more, there are too many length scales to learn from one run
_LAGS = 3  # samples
_POLES = np.exp(-1 / np.array([8.0, 64.0]))  # from time constants, for what is older than the lags
_SEARCH_ROWS = 200  # from which the length scales are learned
_ROWS, _DENSE_ROWS = 1500, 500  # that a sparse model is fitted to, and any other
_POINTS = 200  # the active points of a sparse model
_FIRST_LENGTH, _LONGEST = 1.0, 10.0  # in spans of a feature; the longest keeps what was never seen from looking known
_FIRST_NOISE = 0.3  # of the variance: from less, the search overshoots and takes all for noise
_BLOCK, _FOLDS = 16, 5  # every fifth block of samples is held out, since neighbouring samples say nearly the same
_FINEST_CELL = 0.05  # length scales: rows that are nearer to each other say the same
_CELL_GROWTH = 1.2  # until few enough rows are left
_LEAST_SPAN = 1e-6  # of a feature that has never moved


class RecentInputs(NamedTuple):
    """Features of the inputs, as shares of their ranges: each one now, at the last samples, and low-passed."""

    plant: Plant

    def at_rest(self, inputs: Array) -> Memory:
        """After these inputs have been held for ever."""
        row = self.plant.to_unit(inputs)
        return Memory(np.tile(row, (_LAGS, 1)), np.tile(row, len(_POLES)).astype(complex))

    def run(self, u: Array, memory: Memory, rows: Indices | None = None) -> tuple[Array, Memory]:
        """The features at the sorted `rows` of u, or at all, and the memory after all of u."""
        rows = np.arange(len(u)) if rows is None else rows
        now, states, count = self.plant.to_unit(u), memory.states.copy(), u.shape[1]
        inputs = np.vstack([memory.inputs, now])
        lagged = [inputs[rows + _LAGS - lag] for lag in range(_LAGS + 1)]
        sources, poles = np.tile(np.arange(count), len(_POLES)), _POLES.repeat(count).astype(complex)
        low_passes = recursions.low_passes(now, sources, poles, states, rows).real
        return np.hstack([*lagged, low_passes]), Memory(inputs[len(u) :], states)


def search(learners: Learners, X: Array, y: Array) -> dict[str, Any]:
    """The hyperparameters that the evidence favours, as JSON values."""
    spans = np.maximum(np.ptp(X, axis=0), _LEAST_SPAN)
    rows = _distinct(X / spans, _SEARCH_ROWS)
    variance = float(np.mean(y[rows] ** 2))
    first = {"kernel": kernels.SE(_FIRST_LENGTH * spans, variance), "noise_variance": _FIRST_NOISE * variance}
    learned: Any = learners.learning_from(roughly=False, **first, mean="zero").fit(X[rows], y[rows])
    return {
        "lengths": np.minimum(learned.kernel.lengthscale, _LONGEST * spans).tolist(),
        "variance": float(learned.kernel.variance),
        "noise_variance": float(learned.noise_variance),
    }


def held_out_misfit(learners: Learners, X: Array, y: Array, found: dict[str, Any]) -> float:
    """The root mean square error on stretches of time that a model with these hyperparameters has not seen."""
    held_out = np.arange(len(y)) // _BLOCK % _FOLDS == _FOLDS - 1
    if not held_out.any():
        return np.inf
    model, _ = fitted(learners, X[~held_out], y[~held_out], found)
    return float(np.sqrt(np.mean((y[held_out] - model.predict(X[held_out])) ** 2)))


def fitted(learners: Learners, X: Array, y: Array, found: dict[str, Any]) -> tuple[Model, Indices]:
    """A model with the hyperparameters that a `search` has found, and the rows that it was fitted to."""
    kernel = kernels.SE(found["lengths"], found["variance"])
    options = {"kernel": kernel, "mean": "zero", "noise_variance": found["noise_variance"], "optimize": False}
    sparse = checks.taken_by(learners.kind, size=_POINTS)
    rows = _distinct(X / found["lengths"], _ROWS if sparse else _DENSE_ROWS)
    return learners.new_model(**options, **sparse).fit(X[rows], y[rows]), rows


def _distinct(points: Array, most: int) -> Indices:
    """At most so many rows, one from each cell of a grid, so that a rare move counts as much as a long rest."""
    rows, cell = np.arange(len(points)), _FINEST_CELL
    hashing = np.sqrt(np.arange(points.shape[1]) + np.pi)  # no two cells have the same sum
    while len(rows) > most:
        cells = np.floor((points[rows] - points.min(axis=0)) / cell) @ hashing
        rows = rows[np.unique(cells, return_index=True)[1]]
        cell *= _CELL_GROWTH
    return np.sort(rows)
