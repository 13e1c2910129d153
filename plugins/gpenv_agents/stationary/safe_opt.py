"""The agent that seeks an optimum, a map or a front."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import gpenv
from gpenv.numerics import SMALL, Array, Mask
from gpenv.safety import SafeSet
from gpenv_agents.stationary import walk
from gpenv_agents.stationary.bold import bolder, quietness
from gpenv_agents.stationary.cells import Cells
from gpenv_agents.stationary.prospects import Prospects
from gpenv_agents.stationary.rays import Rays
from gpenv_agents.stationary.safe_al import SafeActiveLearner
from gpenv_agents.stationary.surrogates import Surrogates

if TYPE_CHECKING:
    import pandas

_USUAL = SafeSet.settings
_USUAL_WARNING = 0.1
_SHORT_FOR_EACH_INPUT, _SHORT_BESIDES = 15, 5  # measurements in a short budget
_SHORT_MAP = 2  # times that, since a map has a long way to go
_LEAST_KNOWN = 4  # healthy measurements, before a model of the objective says anything
_HORIZON, _HORIZON_A_STEP = 0.3, 0.04  # of the box: how far it looks ahead, and no farther than the budget can take it
_MAP_HORIZON = 3.5  # times that: a map needs all its cells, however far they are
_POLISHING = 16  # measurements for each input that the nearest optimum needs; any more are spare
_AMBITION, _MOST_AMBITION = 0.003, 0.05  # of the objective's spread, for each spare one and in all
_EXPLORING = 5  # times the ambition: the weight of exploring beside progress
_SPENT = 0.002  # of the objective's spread: once no aim is worth this, it explores
_CLOSING, _ANSWERING = 4, 2  # the last measurements, in which it explores no more, and in which it measures its answer
_AT_LIMIT = 2.0  # a measurement with less clearance than this could not have been much nearer
_WORTH_NEARING = 0.005  # of the objective's spread: what an answer must gain to lie nearer, and so be unmeasured
_FALLBACKS = 4  # measurements near the answer, which are moved within the conditions in case the guards refuse it
_FIRST_RISK = 0.01  # the chance of failure that a step may have after the first failure
_TIE = 1e-9  # the weight of exploring, which decides where no step makes progress
_MISS, _UNFIT = 10, 1000  # beside an answer's cost: the weight of a condition's miss, and of not being surely safe

Names = str | Sequence[str] | None


class _Strategy(NamedTuple):
    """The points that the next measurement heads for, and the score of its candidates."""

    aims: Array
    score: Callable[[Array], Array]


class SafeOptimizer(SafeActiveLearner):
    """Goes for the optimum, explores once no improvement is in sight, and ends by measuring its answer.

    minimize, maximize: a response; or two or three in all, for a front.
    where: holds inputs or responses to a value, or to (low, high) with None for an open end.
    over: the values of the inputs or responses that a map runs over.
    """

    takes_goal = True

    def __init__(
        self, plant: gpenv.Plant, *, minimize: Names = None, maximize: Names = None,
        where: Mapping[str, Any] | None = None, over: Mapping[str, Iterable[float]] | None = None, **options: Any,
    ) -> None:  # fmt: skip
        super().__init__(plant, **options)
        self.goal = gpenv.Goal(plant, minimize, maximize, where=where, over=over).require_in_box()
        self.given_options |= self.goal.arguments()  # a journal can store these, whatever types they came as
        self._surrogates, self._smooth_surrogates = Surrogates(self), Surrogates(self, walk.LENGTH)
        self._strategies: dict[tuple[Any, ...], _Strategy] = {}  # only the present one

    def _safe_set_terms(self) -> dict[str, Any]:
        """Adds bolder settings, unless a user has given any.

        A short run has few steps near a limit, so each may take more of the risk. A longer one must spread it.
        """
        if self.safe_set_class.settings is not _USUAL:
            return super()._safe_set_terms()
        short = _SHORT_FOR_EACH_INPUT * len(self.plant.inputs) + _SHORT_BESIDES
        if self.goal.kind == "map":
            short *= _SHORT_MAP
        short *= self.playback.batch_size * math.prod(len(each.choices) for each in self.plant.choices.values())
        haste = min(short / (self._pace * self.budget), 1.0)
        return super()._safe_set_terms() | {"settings": bolder(quietness(self), haste, self._pace)}

    @property
    def _pace(self) -> float:
        """A short warning shortens the steps, so that a measurement counts for only this share of one."""
        return min(self._warning / _USUAL_WARNING, 1.0)

    def points_of_interest(self) -> Array:
        return self._strategy.aims

    def score(self, X: Array) -> Array:
        """High where it makes progress towards a place that may improve on all measurements."""
        is_worthwhile = (self._clearance(X) >= 1) & self._surrogates.may_have_values(self.goal.responses, X)
        return np.where(is_worthwhile & self._risks_little(X), self._strategy.score(X), -np.inf)

    def _risks_little(self, X: Array) -> Mask:
        """Each failure makes it warier, so that a whole run has few. The least risky row always passes."""
        failures = np.count_nonzero(self.history.labels < 0)
        if not failures:
            return np.ones(len(X), dtype=bool)
        chances = self.failure_chance(X)
        return ~(chances > max(_FIRST_RISK / failures**2, chances.min()))

    def _clearance(self, X: Array) -> Array:
        """The least predicted margin, in ν std of the noise. Under 1, a reading may be over a limit by chance."""
        if not any(branch.is_ready for branch in self.branches):
            return np.full(len(X), np.inf)
        evidence = self.evidence_on(X)
        in_noise = np.min(evidence.mean / np.maximum(evidence.noise, SMALL), axis=1)
        return np.asarray(in_noise / self.branches.first.safe_set.terms.nu())

    @property
    def _left(self) -> int:
        """The measurements that the budget has left, and at least 1."""
        return max(self.budget - self.spent - len(self.playback.others), 1)

    @property
    def _ambition(self) -> float:
        """The least improvement that counts. While budget is spare, it seeks a better valley and polishes none."""
        spare = max(self._pace * self._left / len(self.plant.inputs) - _POLISHING, 0.0)
        return min(_AMBITION * spare, _MOST_AMBITION) if self.goal.kind == "best" else 0.0

    @property
    def _strategy(self) -> _Strategy:
        basis = len(self.history), self.history.revisions, self._left, self.delta, self.playback.held.tobytes()
        if basis not in self._strategies:
            self._strategies = {basis: self._new_strategy()}
        return self._strategies[basis]

    def _new_strategy(self) -> _Strategy:
        goal, explore = self.goal, super().score
        has_varied = all(self._surrogates.spread(name) for name in goal.responses)
        if self.history.healthy.sum() < _LEAST_KNOWN or not has_varied:
            return _Strategy(super().points_of_interest(), explore)
        if goal.kind == "best" and self._left <= _ANSWERING:
            answering = self._answering()
            if answering is not None:
                return answering

        if walk.suits(self, goal) and not self._ambition:
            way = walk.Walk(self, goal, self._smooth_surrogates, (self._left - _ANSWERING) / self.budget)
            if len(steps := way.aims()):
                return _Strategy(steps, way.score)

        horizon = min(_HORIZON, _HORIZON_A_STEP * self._pace * self._left)
        if goal.kind == "map":
            horizon *= _MAP_HORIZON
        prospects = Prospects(self, goal, self._surrogates, horizon, self._ambition, self.random())
        holds_a_value = any(goal.cells()[0][name].is_value for name in goal.held_responses)
        has_cells = goal.kind == "map" or (goal.kind == "best" and holds_a_value)
        source = Cells(prospects) if has_cells else Rays(prospects)
        aims = source.aims()
        if aims.worth.max() < _SPENT and self._left > _CLOSING:
            return _Strategy(aims.X, explore)

        exploring = _TIE + _EXPLORING * prospects.ambition

        def score(X: Array) -> Array:
            return np.asarray(source.worth(aims, X) / np.sqrt(self.steps_to(X)) + exploring * explore(X))

        return _Strategy(aims.X, score)

    def _answering(self) -> _Strategy | None:
        """The strategy that measures as near to the best point as is allowed. None if no safe point meets the goal."""
        goal, search = self.goal, self._search_for(self.goal)
        name, sign = goal.objective
        cost = search.cost(name, sign)
        answer = search.least(cost, goal.where, search.safe_samples(goal.where))
        if answer is None:
            return None

        def score(X: Array) -> Array:
            is_fit = search.is_safe(X) & goal.admits(X) & (self.steps_to(X) <= self._left)
            faults = _MISS * search.misses(goal.where, X) + _UNFIT * ~is_fit
            return np.asarray(-cost(X) / search.spread(name) - faults)

        known = self.history.inputs[self.history.healthy]
        nearest = known[np.argsort(np.linalg.norm(self.plant.to_unit(known) - self.plant.to_unit(answer), axis=1))]
        fallbacks = np.clip(nearest[:_FALLBACKS], *search.box(goal.where))
        return _Strategy(np.vstack([answer, fallbacks]), score)

    def best(
        self, minimize: str | None = None, maximize: str | None = None, at: Mapping[str, Any] | None = None,
        where: Mapping[str, Any] | None = None,
    ) -> Array:  # fmt: skip
        """`Agent.best`, which by default answers this agent's own goal.

        Once the budget is spent that is a measured point, unless noise, drift or held inputs barred a better one.
        """
        goal = self.goal.asked("best", minimize, maximize, at=at, where=where)
        found = super().best(**goal.arguments())
        if self.spent < self.budget or goal.arguments() != self.goal.arguments() or goal.held_responses:
            return found
        X, search = self.history.inputs[self.history.healthy], self._search_for(goal)
        low, high = search.box(goal.where)
        X = X[search.is_safe(X) & np.all((low <= X) & (high >= X) & ~self.plant.off_grid(X), axis=1)]
        if not len(X):
            return found
        name, sign = goal.objective
        cost = search.cost(name, sign)
        measured = X[[np.argmin(cost(X))]]
        gain = (cost(measured) - cost(found[None]))[0] / search.spread(name)
        is_at_limit = self._clearance(measured)[0] < _AT_LIMIT
        was_hindered = is_at_limit or self.drifting or self.playback.holds_an_input or self.plant.tolerances.any()
        return found if gain > _WORTH_NEARING and was_hindered else measured[0]

    def front(
        self, minimize: Names = None, maximize: Names = None, at: Mapping[str, Any] | None = None,
        where: Mapping[str, Any] | None = None,
    ) -> Array:  # fmt: skip
        """`Agent.front`, which by default answers this agent's own goal."""
        return super().front(**self.goal.asked("front", minimize, maximize, at=at, where=where).arguments())

    def map(
        self, minimize: str | None = None, maximize: str | None = None, at: Mapping[str, Any] | None = None,
        where: Mapping[str, Any] | None = None, over: Mapping[str, Iterable[float]] | None = None,
    ) -> "pandas.DataFrame":  # fmt: skip
        """`Agent.map`, which by default answers this agent's own goal."""
        return super().map(**self.goal.asked("map", minimize, maximize, at=at, where=where, over=over).arguments())
