"""The best setting for each operating point, as a table for a controller."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from gpenv.numerics import Array, Indices
from gpenv.optima.goal import Goal
from gpenv.optima.search import Cost, Search
from gpenv.plants.history import History

if TYPE_CHECKING:
    import pandas

_SAMPLES, _STARTS = 700, 2  # for each cell, which its neighbours help too
_SMOOTHING_COST = 0.005  # of the objective's spread: the most that smoothness may cost a cell
_JUMP = 0.1  # of the box: a cell pays that much to avoid lying so far from a smooth table
_BENDING, _SLOPING = 2.0, 0.02  # how a smooth table weighs its second and its first differences, beside the cells
_SWEEPS = 3


def _runs(goal: Goal, length: int) -> Indices:
    """The cells' numbers, with a row for each `length` of them in a line."""
    numbers = np.arange(len(goal.cells())).reshape([len(levels) for levels in goal.over.values()])
    runs = [np.empty((0, length), dtype=np.intp)]
    for axis, levels in enumerate(goal.over.values()):
        ordered = numbers.take(np.argsort(levels), axis)
        if len(levels) >= length:
            runs.append(np.lib.stride_tricks.sliding_window_view(ordered, length, axis).reshape(-1, length))
    return np.vstack(runs)


def _smooth(goal: Goal, U: Array) -> Array:
    """The table near this one that bends least, by Whittaker's smoother. An empty cell has NaN, and no say."""
    filled, system = ~np.isnan(U[:, 0]), sparse.eye_array(len(U), format="csc")
    for weight, stencil in ((_SLOPING, [1.0, -1.0]), (_BENDING, [1.0, -2.0, 1.0])):
        runs = _runs(goal, len(stencil))
        runs = runs[filled[runs].all(axis=1)]
        places = np.repeat(np.arange(len(runs)), len(stencil)), runs.ravel()
        differences = sparse.csc_array((np.tile(stencil, len(runs)), places), shape=(len(runs), len(U)))
        system = system + weight * differences.T @ differences
    return np.where(filled[:, None], splu(system.tocsc()).solve(np.nan_to_num(U)), np.nan)


def _drawn_to(search: Search, cost: Cost, penalty: float, target: Array) -> Cost:
    """The cost, plus a quadratic term that is `penalty` at a distance of `_JUMP` from the target."""
    return lambda X: cost(X) + penalty * np.sum(((search.plant.to_unit(X) - target) / _JUMP) ** 2, axis=1)


def _settings(search: Search, goal: Goal) -> Array:
    """A row of inputs for each cell, or NaN."""
    name, sign = goal.objective
    cost, cells = search.cost(name, sign), goal.cells()
    pairs = _runs(goal, 2)  # of neighbouring cells
    X = np.full((len(cells), len(search.plant.inputs)), np.nan)
    for k, cell in enumerate(cells):
        X[k] = search.least(cost, cell, search.safe_samples(cell, _SAMPLES), _STARTS)

    filled = np.flatnonzero(~np.isnan(X[:, 0])).tolist()
    penalty = _SMOOTHING_COST * search.spread(name)
    ceilings = {k: cost(X[[k]])[0] + penalty for k in filled}
    for _ in range(_SWEEPS):
        targets = _smooth(goal, search.plant.to_unit(X))
        for k in filled:
            nearby = np.union1d(pairs[np.any(pairs == k, axis=1)], k)
            starts = search.safe_near(X[np.intersect1d(nearby, filled)], search.box(cells[k]))
            found = search.least(_drawn_to(search, cost, penalty, targets[k]), cells[k], starts, starts=1)
            if found is not None and cost(found[None])[0] <= ceilings[k]:
                X[k] = found
    return X


def table(history: History, models: Mapping[str, Any], X: Array) -> "pandas.DataFrame":
    """Rows of inputs, choices as texts, with the predicted responses. What is NaN or was never measured is NaN.

    A trace has its worst value.
    """
    import pandas

    plant, filled = history.plant, ~np.isnan(X[:, 0])
    responses = np.full((len(X), plant.layout.width), np.nan)
    for name, part in zip(plant.response_names, plant.layout.parts(responses), strict=True):
        if filled.any() and history.has_measured(name):
            part[filled] = np.reshape(models[name].predict(X[filled]), (-1, part.shape[1]))
    rows = pandas.DataFrame(
        np.hstack([X, plant.layout.worst(responses)]), columns=plant.input_names + plant.response_names
    )
    for choice in plant.choices.values():
        rows[choice.name] = rows[choice.name].map(choice.value, na_action="ignore")
    return rows


def best_map(search: Search, goal: Goal) -> "pandas.DataFrame":
    """A row for each cell: the `over` columns, the other inputs and the predicted responses."""
    rows = table(search.history, search.models, _settings(search, goal)).drop(columns=list(goal.over))
    for place, name in enumerate(goal.over):
        rows.insert(place, name, [goal.shown(name, cell[name].low) for cell in goal.cells()])
    return rows
