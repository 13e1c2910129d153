"""The settings at which no objective can gain unless another loses."""

import itertools

import moocore
import numpy as np

from gpenv.numerics import Array
from gpenv.optima.goal import Goal, Range
from gpenv.optima.search import Search

_LEVELS = {2: 21, 3: 6}  # at which each other objective is capped, by the number of objectives
_TIE = 1e-5  # of an objective's extent: the room that the tightest cap leaves the solver
_SAME = 1e-3  # of an objective's spread: values that differ by less count as equal


def _capped(held: Range | None, sign: float, cap: float) -> Range:
    low, high = held or (-np.inf, np.inf)
    return Range(low, min(high, cap)) if sign > 0 else Range(max(low, -cap), high)


def _levels(costs: Array, count: int) -> Array:
    """The caps to try on a cost: from just over its least, where other objectives must break ties, to its most."""
    return np.linspace(costs.min() + _TIE * np.ptp(costs), costs.max(), count)


def front(search: Search, goal: Goal) -> Array:
    """The Pareto front as rows of inputs, sorted by the first objective. Each is minimised under caps on the rest."""
    costs = {name: search.cost(name, sign) for name, sign in goal.signs.items()}
    X = np.array([search.optimum(cost, goal.where) for cost in costs.values()])
    levels = {name: _levels(cost(X), _LEVELS[len(costs)]) for name, cost in costs.items()}
    for name, cost in costs.items():
        others = [other for other in costs if other != name]
        for caps in itertools.product(*(levels[other] for other in others)):
            conditions = dict(goal.where)
            for other, cap in zip(others, caps, strict=True):
                conditions[other] = _capped(goal.where.get(other), goal.signs[other], cap)
            found = search.least(cost, conditions, np.vstack([X, search.safe_samples(goal.where)]), starts=1)
            if found is not None:
                X = np.vstack([X, found])

    values = np.column_stack([cost(X) / search.spread(name) for name, cost in costs.items()])
    values, distinct = np.unique(np.round(values / _SAME), axis=0, return_index=True)  # which sorts them
    return np.asarray(X[distinct][moocore.is_nondominated(values)])
