"""The search of a safe set for the least cost under conditions: samples show where to start, and a solver descends."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpenv.errors import GpenvError
from gpenv.numerics import Array, Mask
from gpenv.numerics.sampling import log_uniform
from gpenv.optima.descent import Problem, Terms, descend
from gpenv.optima.goal import Conditions, Goal, Range, box_of, in_words
from gpenv.plants import feasible
from gpenv.plants.history import History
from gpenv.plants.plant import Plant

SAMPLES, STARTS = 3000, 4
_RADII = (0.003, 0.3)  # of the samples around the measurements, as shares of the box
_APART = 0.1  # of the box: two starts that are nearer would end in one minimum
_MISS_WEIGHT = 10  # in choosing a start, of a condition's miss beside the cost
_ROUNDINGS = 60  # ways to put a minimum onto the grids
_TOLERANCE = 1e-4  # of a response's spread, by which it may miss a single value

Cost = Callable[[Array], Array]


def _scale(values: Array) -> float:
    return float(np.ptp(values)) or 1.0


def constraint_slacks(plant: Plant, X: Array) -> list[Array]:
    slacks = []
    for constraint in plant.constraints:
        if constraint.is_mixture:
            continue
        weights = plant.weights_of(constraint)
        span = abs(weights) @ (plant.high - plant.low) or 1.0
        ends = [(end, sign) for end, sign in ((constraint.low, 1), (constraint.high, -1)) if end is not None]
        slacks += [sign * (X @ weights - end) / span for end, sign in ends]
    return slacks


@dataclass
class Search:
    """The search of one safe set. `is_safe` decides on a point, and `room` is its smooth part: columns kept ≥ 0."""

    history: History
    models: Mapping[str, Any]
    is_safe: Callable[[Array], Mask]
    room: Callable[[Array], Array]
    random: np.random.Generator
    held: Array  # the value of each input that the conditions leave out, or NaN if it is free
    _samples: dict[bytes, Array] = field(default_factory=dict)  # the safe ones, for each box of inputs

    @property
    def plant(self) -> Plant:
        return self.history.plant

    def _with_held(self, conditions: Conditions) -> Conditions:
        pairs = zip(self.plant.input_names, self.held.tolist(), strict=True)
        return {**{name: Range(value, value) for name, value in pairs if not np.isnan(value)}, **conditions}

    def box(self, conditions: Conditions) -> Array:
        """The lowest and the highest inputs, as two rows."""
        return box_of(self.plant, self._with_held(conditions))

    def safe_near(self, X: Array, box: Array) -> Array:
        """Those of the rows that are safe once they are in the box, on their grids and in their mixtures."""
        X = feasible.nearest(self.plant, X, box)
        X = X[np.all((box[0] <= X) & (box[1] >= X), axis=1)]
        return np.asarray(X[self.is_safe(X)]) if len(X) else X

    def predict(self, name: str, X: Array) -> Array:
        return np.ravel(self.models[name].predict(X))

    def cost(self, name: str, sign: float) -> Cost:
        """A response to minimise, or with a negative sign to maximise."""
        self.models[name]  # one that has no measurement is refused now
        return lambda X: sign * self.predict(name, X)

    def spread(self, name: str) -> float:
        """The range of a response's measurements."""
        values = self.plant.values_of(name, self.history.responses)
        return _scale(values[~np.isnan(values)])

    def safe_samples(self, conditions: Conditions, count: int = SAMPLES) -> Array:
        """Safe inputs within those conditions that are on inputs: measured ones, some near them, and some anywhere."""
        plant, box = self.plant, self.box(conditions)
        if np.any(box[0] > box[1]):
            return box[:0]
        if box.tobytes() not in self._samples:
            known = np.vstack([plant.safe_start, self.history.inputs])
            radii = log_uniform(self.random, *_RADII, count)
            near = plant.to_unit(self.random.choice(known, count))
            near += radii * self.random.normal(size=near.shape)
            anywhere = self.random.uniform(plant.to_unit(box[0]), plant.to_unit(box[1]), near.shape)
            X = np.vstack([known, plant.from_unit(near), plant.from_unit(anywhere)])
            self._samples[box.tobytes()] = self.safe_near(X, box)
        return self._samples[box.tobytes()]

    def _gaps(self, conditions: Conditions, X: Array) -> tuple[list[Array], list[Array]]:
        """The conditions on responses in shares of their spreads: the terms that must be 0, and those at least 0."""
        zeros, slacks = [], []
        for name, held in conditions.items():
            if name in self.plant.response_names:
                values, spread = self.predict(name, X), self.spread(name)
                if held.is_value:
                    zeros.append((values - held.low) / spread)
                else:
                    ends = [(end, sign) for end, sign in zip(held, (1, -1), strict=True) if np.isfinite(end)]
                    slacks += [sign * (values - end) / spread for end, sign in ends]
        return zeros, slacks

    def misses(self, conditions: Conditions, X: Array) -> Array:
        """By how much the predictions for each row miss the conditions, in shares of their spreads; or 0."""
        zeros, slacks = self._gaps(conditions, X)
        beyond = [abs(gap) - _TOLERANCE for gap in zeros] + [-slack for slack in slacks]
        return np.asarray(np.max([np.zeros(len(X)), *beyond], axis=0))

    def _starts(self, X: Array, merits: Array, count: int) -> Array:
        """The rows with the least merit that lie apart."""
        X = X[np.argsort(merits)]
        starts: list[Array] = []
        while len(X) and len(starts) < count:
            starts.append(X[0])
            X = X[np.linalg.norm(self.plant.to_unit(X) - self.plant.to_unit(X[0]), axis=1) > _APART]
        return np.array(starts)

    def _descent(self, cost: Cost, conditions: Conditions, start: Array, box: Array, moves: Mask) -> Array:
        """Safe points on the way down, on which only those inputs move. They may lie between the steps of a grid."""
        plant, box = self.plant, np.where(moves, box, start)
        low, high = plant.to_unit(box)
        free = low < high
        if not free.any():
            return box[:0]
        has_free_input = [free @ abs(plant.weights_of(mixture)) > 0 for mixture in plant.mixtures]

        def inputs(V: Array) -> Array:
            """Rows of all inputs, from rows of the free ones on the unit box."""
            U = np.tile(low, (len(V), 1))
            U[:, free] = V
            return np.where(free, plant.from_unit(U), box[0])

        def settled(V: Array) -> Array:
            return feasible.nearest(plant, inputs(V), box, on_grid=False)

        def terms(V: Array) -> Terms:
            X = inputs(V)
            zeros, slacks = self._gaps(conditions, X)
            mixtures = feasible.mixture_gaps(plant, X)[:, has_free_input]
            slacks = [self.room(X), *slacks, *constraint_slacks(plant, X)]
            return Terms(cost(X), np.column_stack([mixtures, *zeros]), np.column_stack(slacks))

        problem = Problem(terms, lambda V: self.is_safe(settled(V)), low[free], high[free])
        found = list(descend(problem, plant.to_unit(start)[free], self.random))
        return settled(np.array(found)) if found else box[:0]

    def _descents(self, cost: Cost, conditions: Conditions, start: Array) -> Array:
        """Safe points on the way down from a start, whose choices stay as they are.

        Inputs on a grid first move freely. They are then fixed at the best steps nearby, and the rest descend again.
        """
        plant, box = self.plant, self.box(conditions)
        on_grid, is_choice = plant.grid > 0, np.isin(np.arange(len(start)), list(plant.choices))
        X = self._descent(cost, conditions, start, box, ~is_choice)
        if not np.any(on_grid & ~is_choice):
            return X
        nudges = (plant.grid * ~is_choice) * self.random.uniform(-1, 1, (_ROUNDINGS, 1, len(start)))
        X = np.vstack([start, self.safe_near((X + nudges).reshape(-1, len(start)), box)])
        best = X[np.argmin(cost(X) + _MISS_WEIGHT * self.misses(conditions, X))]
        return np.vstack([X, self._descent(cost, conditions, best, box, ~on_grid)])

    def least(self, cost: Cost, conditions: Conditions, among: Array, starts: int = STARTS) -> Array | None:
        """The safe inputs with the least cost that meet the conditions. It starts from the best `among` safe ones."""
        if not len(among):
            return None
        costs = cost(among)
        among, costs = among[np.isfinite(costs)], costs[np.isfinite(costs)]
        if not len(among):
            return None
        misses = self.misses(conditions, among)
        scale = _scale(np.append(costs, cost(self.history.inputs)))
        first = self._starts(among, costs / scale + _MISS_WEIGHT * misses, starts)
        best_sample = among[np.lexsort([costs, misses])[:1]]
        descents = [self._descents(lambda X: cost(X) / scale, conditions, start) for start in first]
        X = np.vstack([best_sample, *descents])
        X = X[self.misses(conditions, X) == 0]
        return np.asarray(X[np.nanargmin(cost(X))]) if len(X) else None

    def best(self, goal: Goal) -> Array:
        """The optimum of a goal with one objective."""
        return self.optimum(self.cost(*goal.objective), goal.where)

    def optimum(self, cost: Cost, conditions: Conditions) -> Array:
        """The `least` from all samples, or an error that says why there is none."""
        X = self.safe_samples(conditions)
        found = self.least(cost, conditions, X)
        if found is not None:
            return found
        on_responses = {name: held for name, held in conditions.items() if name in self.plant.response_names}
        if not len(X) or not on_responses:
            conditions = self._with_held(conditions)
            on_inputs = {name: held for name, held in conditions.items() if name not in on_responses}
            at = f" at {in_words(self.plant, on_inputs)}" if on_inputs else ""
            remedy = "Measure more, or fix other values."
            if self.history.suspect:
                remedy = f"The sensor of {self.history.suspect[0]} has failed, and too little was measured before that."
            raise GpenvError(f"The agent holds no point safe{at}. {remedy}")
        predicted = {name: self.predict(name, X) for name in on_responses}
        reach = [f"{name} from {values.min():.4g} to {values.max():.4g}" for name, values in predicted.items()]
        raise GpenvError(
            f"No point that the agent holds safe meets where: {in_words(self.plant, conditions)}. The safe points have "
            f"about {' and '.join(reach)}. Measure more, or ask for other values."
        )
