"""The choice of a kernel and of a warp of the target for a table, by cross-validation."""

import contextlib
import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.fitting import validation
from gpenv.fitting.validation import HeldOut
from gpenv.models.log_target import LogTarget
from gpenv.models.making import make_model, model_class, starting_from
from gpenv.models.model import Model
from gpenv.numerics import Array
from gpenv.numerics.scaling import column_scales

EXACT_ROWS = 2000  # with more, the default model is sparse
_LEAST_ROWS = 20  # with fewer, nothing is chosen
_FEW_ROWS = 200  # up to which there are five folds, in place of three
_INSPECTED_ROWS = 5000  # in which an input must show more than two values, to get a curve
_SEARCHED_ROWS, _STEPS = 600, 40  # of a trial's search for hyperparameters
_CONDITIONED_ROWS, _JUDGED_ROWS = 2500, 3000  # that a trial predicts from, and is judged on
_ENOUGH_JUDGED = 700  # rows, after which no further fold is tried
_FINAL_SEARCHED_ROWS = 1000
_MOST_ADDITIVE = 14  # inputs that get a curve each
_HOPELESS = 1.5  # a recipe with so many times the best RMSE so far drops out
_PLAIN_BONUS, _WARP_PENALTY = 0.98, 1.03  # factors on the RMSE, so that another model must be clearly better
_MANY_ROWS, _DOUBLING_BONUS = 5000, 0.95  # a further factor for each doubling of the rows past so many
_SKEWED = 0.5  # a target's skewness, from which on its logarithm is tried
_ROUGH_SIZES = ((50_000, 2000), (np.inf, 1000))  # up to so many rows, a sparse model of a rough kernel has that size


class Recipe(NamedTuple):
    """How a model is made. With no options it is the default one."""

    name: str
    options: dict[str, Any]
    log_shift: float | None = None

    def around(self, model: Model) -> Model:
        return model if self.log_shift is None else LogTarget(model, self.log_shift)

    def targets(self, y: Array) -> Array:
        return y if self.log_shift is None else np.log(y + self.log_shift)


PLAIN = Recipe("SE", {})


def _recipes(X: Array, y: Array) -> list[Recipe]:
    from gpenv.kernels import Linear, Matern12, Matern32, Matern52

    recipes = [
        PLAIN,
        Recipe("Matern52", {"kernel": Matern52(), "shrink": 1.0}),
        Recipe("Matern12 + Linear", {"kernel": Matern12() + Linear(), "shrink": 1.0}),
    ]
    curves = [Matern12(columns=[k]) for k, column in enumerate(X.T) if len(np.unique(column[:_INSPECTED_ROWS])) > 2]
    if 1 < len(curves) <= _MOST_ADDITIVE:
        kernel = sum(curves, Matern32() + Linear())
        recipes.append(Recipe("Matern32 + Linear + a curve of each input", {"kernel": kernel, "shrink": 2.0}))
    if y.min() >= 0 and np.mean((y - y.mean()) ** 3) > _SKEWED * y.std() ** 3:
        shift = 0.0 if y.min() > 0 else float(y[y > 0].min())
        # The kernel has no Linear part, whose exponential would run away.
        recipes.append(Recipe("Matern32, of the target's logarithm", {"kernel": Matern32(), "shrink": 1.0}, shift))
    return recipes


def _searched(X: Array, y: Array, recipe: Recipe, count: int, seed: int) -> Model:
    """An exact model of so many rows. Of a large table half are neighbours, which alone show the short scales.

    Of very many rows the plain recipe takes all at random, as its final model does.
    """
    order = np.random.default_rng(seed).permutation(len(X))
    is_as_final = recipe is PLAIN and len(X) > _MANY_ROWS
    if len(X) > EXACT_ROWS and not is_as_final:
        distances = np.linalg.norm((X - X[order[0]]) / column_scales(X), axis=1)
        order = np.union1d(order[: count // 2], np.argsort(distances, kind="stable")[: count // 2])
    model = make_model("exact", starts=1, steps=_STEPS, seed=seed, **recipe.options)
    return model.fit(X[order[:count]], recipe.targets(y[order[:count]]))


def _trial(recipe: Recipe, seed: int, X: Array, y: Array) -> Model:
    model = _searched(X, y, recipe, _SEARCHED_ROWS, seed)
    if len(X) > _SEARCHED_ROWS:
        rows = np.random.default_rng(seed).permutation(len(X))[:_CONDITIONED_ROWS]
        model = make_model("exact", **starting_from(model, optimize=False)).fit(X[rows], recipe.targets(y[rows]))
    return recipe.around(model)


def _cost(rows: int, tried: tuple[Recipe, list[HeldOut]]) -> float:
    """The plain recipe gains most from many rows, since its final model alone learns from more than its trial does."""
    recipe, parts = tried
    error = float(np.nan_to_num(validation.joined(parts).rmse, nan=np.inf))
    if recipe is PLAIN:
        doublings = max(math.log2(rows / _MANY_ROWS), 0.0)
        return _PLAIN_BONUS * math.pow(_DOUBLING_BONUS, doublings) * error
    return error if recipe.log_shift is None else _WARP_PENALTY * error


def choose(X: Array, y: Array, seed: int, report: Callable[[], object]) -> tuple[Recipe, HeldOut | None]:
    """The recipe with the least error on rows that were held out, and its predictions of those."""
    folds = validation.folds(X, y, 5 if len(X) <= _FEW_ROWS else 3, seed)
    if len(X) < _LEAST_ROWS or not folds or not np.ptp(y):
        return PLAIN, None
    standing, judged = [(recipe, list[HeldOut]()) for recipe in _recipes(X, y)], 0
    cost = partial(_cost, len(X))
    for is_held in folds:
        judged += int(is_held.sum())
        before, standing = standing, []
        for recipe, parts in before:
            with contextlib.suppress(GpenvError):  # one that cannot be fitted drops out
                found = validation.held_out(partial(_trial, recipe, seed), X, y, is_held, _JUDGED_ROWS)
                standing.append((recipe, [*parts, found]))
            report()
        if not standing:
            return PLAIN, None
        standing.sort(key=cost)
        if judged >= _FEW_ROWS / 2:
            standing = [pair for pair in standing if cost(pair) <= _HOPELESS * cost(standing[0])]
        if judged >= _ENOUGH_JUDGED:
            break
    recipe, parts = standing[0]
    return recipe, validation.joined(parts)


def final_options(recipe: Recipe, X: Array, y: Array, seed: int, is_sparse: bool) -> dict[str, Any]:
    """The recipe's options for the model of all rows, which is `dtc-me` if it `is_sparse`, and else `exact`."""
    if recipe is PLAIN:
        return {}
    if not is_sparse:
        return recipe.options | {"starts": 1, "steps": 2 * _STEPS, "search_rows": _FINAL_SEARCHED_ROWS}
    found = starting_from(_searched(X, y, recipe, _FINAL_SEARCHED_ROWS, seed), optimize=False)
    size = next(size for rows, size in _ROUGH_SIZES if len(X) <= rows)
    return checks.taken_by(model_class("dtc-me"), **found, size=size)  # `exact` has options that it lacks
