"""The points among which the next measurement is chosen."""

import numpy as np
from scipy.spatial.distance import cdist

from gpenv.agents.routes import share_within_a_step
from gpenv.agents.state import State
from gpenv.guards.points.steps import Steps
from gpenv.numerics import SMALL, Array, Indices
from gpenv.plants import feasible

_COUNT = 500  # candidates of each kind
_OUTWARDS = 250  # of those around the measurements, which head for the frontier
_ON_GRID = 400  # further ones, which take a single step of a grid
_SCATTER = 0.5  # around an outward direction, as a share of its length
_SHORTEST = 0.03  # of a step: near a limit only a short one may pass the guards
_ORIGINS = 3  # measurements from which an aim is approached
_LEAST_WAY = 0.01  # of the box: the scatter around an aim that has been measured
_SKEW = 3  # the power of a uniform number, which leaves most candidates nearly a whole step away


class Candidates:
    """Points up to a step from the healthy measurements, with inputs at the values that are `held`."""

    def __init__(self, steps: Steps, held: Array, random: np.random.Generator) -> None:
        plant, healthy, margins = steps.history.plant, steps.history.healthy, steps.models
        self._steps, self._random, self._plant = steps, random, plant
        self._is_free = np.isnan(held)
        self._box = feasible.box_holding(plant, held)
        known, longest = steps.history.inputs[healthy], steps.longest[healthy]
        if plant.mixtures:
            self._origins = feasible.nearest(plant, known, self._box)
        else:
            self._origins = np.where(self._is_free, known, held)

        # Getting to the held values takes a part of each step, and may take more than all of it.
        offsets = plant.to_unit(self._origins) - plant.to_unit(known)
        self._gaps = np.linalg.norm(offsets, axis=1)
        stretched = np.linalg.norm(offsets * margins.stretch, axis=1)
        self._lengths = np.sqrt(np.maximum(longest**2 - stretched**2, 0.0)) if stretched.any() else longest
        self._usable = np.flatnonzero(stretched <= np.maximum(longest, stretched.min()))

        # What moves neither a held input nor the sum of a mixture, on the unit box.
        sums = [plant.weights_of(mixture) * (plant.high - plant.low) for mixture in plant.mixtures]
        barred = np.vstack([np.eye(len(held))[~self._is_free], *sums])
        self._projection = np.eye(len(held)) - np.linalg.pinv(barred) @ barred

    def around_measurements(self) -> Array:
        """Candidates that go outwards from the farthest measurements, as many at random, and any steps of a grid."""
        random, frontier, d = self._random, self._steps.frontier, len(self._plant.inputs)
        rows = self._usable[random.integers(len(self._usable), size=_COUNT)]
        directions = random.normal(size=(_COUNT, d))
        outwards = random.integers(len(frontier.leaders), size=_OUTWARDS)
        rows[:_OUTWARDS] = self._leaders()[outwards]
        directions[:_OUTWARDS] = frontier.directions.T[outwards] + _SCATTER * directions[:_OUTWARDS] / np.sqrt(d)
        X = self._moved(rows, directions, np.inf)
        if not self._is_free.all():
            X = np.vstack([X, self._origins[self._usable[-_OUTWARDS:]]])
        return np.vstack([X, self._grid_steps()])

    def _leaders(self) -> Indices:
        """For each of the frontier's directions, the measurement that leads farthest in it at the held values."""
        frontier = self._steps.frontier
        if self._is_free.all():
            return frontier.leaders
        heights = self._plant.to_unit(self._origins[self._usable]) @ frontier.directions
        reach = np.minimum(self._lengths, self._steps.outwards)[self._usable]
        return np.asarray(self._usable[np.argmax(heights + reach[:, None], axis=0)])

    def _grid_steps(self) -> Array:
        """Candidates in which one input takes one step of its grid. In a mixture, one other input makes up for it."""
        plant, random = self._plant, self._random
        columns = np.flatnonzero(plant.grid * self._is_free)
        if not len(columns):
            return self._origins[:0]
        X, every = self._origins[random.choice(self._usable, _ON_GRID)], np.arange(_ON_GRID)
        stepping = random.choice(columns, _ON_GRID)
        changes = random.choice([-1, 1], _ON_GRID) * plant.grid[stepping]
        X[every, stepping] += changes
        for weights in map(plant.weights_of, plant.mixtures):
            partners = np.flatnonzero(weights * self._is_free)
            if len(partners):
                partner = random.choice(partners, _ON_GRID)
                X[every, partner] -= changes * weights[stepping] / weights[partner]
        return np.asarray(X)

    def towards(self, aims: Array) -> Array:
        """The aims, and points up to a step towards them from the healthy measurements that can get nearest."""
        plant, random = self._plant, self._random
        U, targets = plant.to_unit(self._origins), plant.to_unit(aims)
        shortfalls = cdist(targets, U[self._usable]) - self._steps.outwards[self._usable]
        nearest = self._usable[np.argsort(shortfalls, axis=1)[:, :_ORIGINS]]
        chosen = random.integers(len(aims), size=_COUNT)
        rows = nearest[chosen, random.integers(nearest.shape[1], size=_COUNT)]

        ways = targets[chosen] - U[rows]
        distances = np.maximum(np.linalg.norm(ways, axis=1), _LEAST_WAY)
        scatter = (distances * random.random(_COUNT))[:, None] * random.normal(size=ways.shape)
        directions = ways + scatter / np.sqrt(len(plant.inputs))
        return np.vstack([aims, self._moved(rows, directions, np.linalg.norm(directions, axis=1))])

    def _share_within(self, rows: Indices, U: Array, moves: Array) -> Array:
        """How much of each move, from the origin in that row, the steps allow."""
        shares, settable = self._steps.frontier.share_within(U, moves), self._plant.settable
        if settable.all():
            return shares
        left = np.sqrt(np.maximum(self._steps.radii[rows] ** 2 - self._gaps[rows] ** 2, 0.0)) * (1 - SMALL)
        near = left / np.maximum(np.linalg.norm(moves, axis=1), SMALL)
        near = np.minimum(near, self._steps.settable_frontier.share_within(U * settable, moves))
        return np.asarray(np.maximum(shares, near))

    def _moved(self, rows: Indices, directions: Array, most: Array | float) -> Array:
        """Points in these directions from those measurements: most a whole step away, and none farther than `most`."""
        plant, origins = self._plant, self._origins[rows]
        directions = directions @ self._projection
        lengths = np.minimum(self._lengths[rows], most)
        directions = directions * (lengths / np.maximum(np.linalg.norm(directions, axis=1), SMALL))[:, None]
        U = plant.to_unit(origins)
        moves = np.clip(U + directions / self._steps.models.stretch, 0.0, 1.0) - U
        if plant.mixtures:
            moves = plant.to_unit(feasible.nearest(plant, plant.from_unit(U + moves), self._box, on_grid=False)) - U
        changes = plant.from_unit(U + self._share_within(rows, U, moves)[:, None] * moves) - origins

        proved = self._steps.slope_bounds.share_proved(rows, changes)
        possible = np.minimum(share_within_a_step(plant, changes), proved)
        shortening = _SHORTEST ** (self._random.random(_COUNT) ** _SKEW)
        return np.asarray(origins + (possible * shortening)[:, None] * changes)


def anywhere(state: State, aims: Array, random: np.random.Generator) -> Array:
    """The position, the aims and points all over the box, or as far towards them as one step goes."""
    plant, position = state.plant, state.position
    all_over = plant.spread(random.random((_COUNT, len(position))))
    changes = state.nearest(np.vstack([aims, all_over])) - position
    jumps_on_grid = ~np.isfinite(plant.max_changes[0]) & (plant.grid != 0)
    shares = np.where(jumps_on_grid, 1.0, share_within_a_step(plant, changes)[:, None])
    return state.nearest(np.vstack([position, position + shares * changes]))
