"""The aims for a map, or for a response that is held to one value: for each cell, a place within its conditions."""

import numpy as np

from gpenv.numerics import Array
from gpenv.numerics.sampling import log_uniform
from gpenv_agents.stationary import gains
from gpenv_agents.stationary.prospects import Aims, Prospects

_MOST_CELLS, _POINTS = 30, 600  # of a larger map each step looks at some cells, which share the points
_RADII, _REFINING_RADII = (0.02, 0.5), (0.01, 0.1)  # of the points around the measurements, and around the best
_NEWTON_STEPS, _LONGEST_STEP, _DIFFERENCE = 3, 0.3, 1e-3
_EMPTY = 10.0  # of the objective's spread: what it is worth to fill a cell that has no safe setting yet
_DEARER = 0.1  # of that spread: a setting for it that costs so much more counts for 1 / e
_REACHING = 1.0  # likewise, to take a response all the way to a cell's value
_LIKELY = 0.5
_NEAR = 0.01  # of a response's spread: a prediction so near to a value has met it


class Cells:
    """Finds an aim for each cell of a goal. Its arrays have a row for each cell, with an entry for each point."""

    def __init__(self, prospects: Prospects) -> None:
        self._prospects, self._plant, goal = prospects, prospects.agent.plant, prospects.goal
        cells = goal.cells()
        cells = [cells[k] for k in prospects.random.permutation(len(cells))[:_MOST_CELLS]]
        self._shape = len(cells), _POINTS // len(cells)

        def for_each_point(values: list[object]) -> Array:
            return np.repeat(np.array(values, dtype=float), self._shape[1], axis=0)

        self._low, self._high = for_each_point([goal.box(cell) for cell in cells]).transpose(1, 0, 2)
        self._held = {name: for_each_point([cell[name] for cell in cells]).T for name in goal.held_responses}
        self._values = {name: low for name, (low, high) in self._held.items() if np.array_equal(low, high)}

    def worth(self, aims: Aims, X: Array) -> Array:
        """The worth of a measurement at each row, which is its progress towards all cells."""
        reaching = sum(self._reaching(name, X) for name in self._values)
        return np.asarray(self._prospects.progress(aims, X).sum(axis=1) + _REACHING * reaching)

    def _reaching(self, name: str, X: Array) -> Array:
        """How far each row takes a response towards the cells' values that lie beyond all its measurements.

        A model cannot place those yet. It is a sum over the cells, in shares of the whole way.
        """
        surrogates = self._prospects.surrogates
        wanted = self._values[name][:: self._shape[1]] / surrogates.spread(name)
        known, expected = surrogates.in_spreads(name, self._prospects.known)[0], surrogates.in_spreads(name, X)[0]
        above = np.maximum(np.minimum.outer(expected, wanted) - known.max(), 0.0)
        below = np.maximum(known.min() - np.maximum.outer(expected, wanted), 0.0)
        return np.asarray((above + below).sum(axis=1) / max(np.ptp(np.append(wanted, known)), 1.0))

    def _gaps(self, U: Array) -> Array:
        """By how much each point misses its cell's value of each response, in shares of the response's spread."""
        X, surrogates = self._plant.from_unit(U), self._prospects.surrogates
        gaps = [
            surrogates.in_spreads(name, X)[0] - value / surrogates.spread(name) for name, value in self._values.items()
        ]
        return np.column_stack(gaps)

    def _scattered(self, centres: Array, radii: tuple[float, float]) -> Array:
        """Inputs around points of the unit box, moved by Newton's method to where each keeps its cell's values."""
        random, (low, high) = self._prospects.random, self._plant.to_unit(np.array([self._low, self._high]))
        lengths = log_uniform(random, *radii, len(centres))
        U = np.clip(centres + lengths * random.normal(size=centres.shape) / np.sqrt(centres.shape[1]), low, high)
        newton_steps = _NEWTON_STEPS if self._values else 0
        for _ in range(newton_steps):
            gaps, nudges = self._gaps(U), np.where(U < 0.5, _DIFFERENCE, -_DIFFERENCE)
            changes = [self._gaps(U + nudges * along) - gaps for along in np.eye(U.shape[1])]
            slopes = np.stack(changes, axis=2) * ((low < high) / nudges)[:, None]
            steps = (np.linalg.pinv(slopes) @ gaps[..., None])[..., 0]
            shares = _LONGEST_STEP / np.maximum(np.linalg.norm(steps, axis=1, keepdims=True), _LONGEST_STEP)
            U = np.clip(U - shares * steps, low, high)
        return self._prospects.agent.playback.nearest(np.clip(self._plant.from_unit(U), self._low, self._high))

    def _facts(self, X: Array) -> Array:
        """Five arrays with an entry for each point of each cell.

        They are the cost, its std, the chance that the point is safe and keeps the ranges, how well it may keep the
        values, and whether it serves its cell now.
        """
        prospects, surrogates = self._prospects, self._prospects.surrogates
        cost, std = np.squeeze(gains.costs(prospects.goal, surrogates, X), axis=2)
        within, fit = np.all(self._low <= self._high, axis=1).astype(float), np.ones(len(X))
        for name, (low, high) in self._held.items():
            if name in self._values:
                value, value_std = surrogates.in_spreads(name, X)
                gap = np.maximum(abs(value - low / surrogates.spread(name)) - _NEAR, 0.0)
                fit /= 1 + gap / value_std  # a long tail, since a model knows little of values far away
                std = np.hypot(std, value_std)
            else:
                within *= gains.chance_within(surrogates, name, X, low, high)
        serves = (fit == 1) & (within > _LIKELY) & prospects.is_in_reach(X)
        return np.reshape([cost, std, within * prospects.chance_of_safety(X), fit, serves], (5, *self._shape))

    def _best_of_each(self, X: Array, facts: Array) -> Aims:
        """A cell that is served aims at its best improvement. An empty one aims at a likely point with a low cost."""
        cost, std, chance, fit, serves = facts
        is_empty = ~serves.any(axis=1, keepdims=True)
        promise = chance * fit
        rivals = np.where(is_empty, promise >= _LIKELY * promise.max(axis=1, keepdims=True), serves)
        gain = np.where(rivals, cost, np.inf).min(axis=1, keepdims=True) - cost
        filling = _EMPTY * promise * np.exp(np.minimum(gain, 0.0) / _DEARER)
        worth = np.where(is_empty, filling, chance * (fit == 1) * gains.expected_improvement(gain, std))
        merit = self._prospects.merit(Aims(X.reshape(-1, X.shape[2]), worth.ravel())).reshape(worth.shape)
        chosen = np.arange(len(X)), merit.argmax(axis=1)
        return Aims(X[chosen], worth[chosen])

    def aims(self) -> Aims:
        """The aim of each cell: the best of some points near the measurements, and then of more points near that."""
        prospects, (cells, points) = self._prospects, self._shape
        first = self._scattered(prospects.random.choice(prospects.tree.data, cells * points), _RADII)
        facts, first = self._facts(first), first.reshape(cells, points, -1)
        centres = np.repeat(self._plant.to_unit(self._best_of_each(first, facts).X), points, axis=0)
        second = self._scattered(centres, _REFINING_RADII)
        X = np.concatenate([first, second.reshape(first.shape)], axis=1)
        return self._best_of_each(X, np.concatenate([facts, self._facts(second)], axis=2))
