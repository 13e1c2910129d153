"""Which rows of a long history a model learns, so that its cost does not grow with rows that tell it nothing new.

A model that leaves rows out is less sure than one of all, and never surer.
"""

from typing import Any, Protocol, Self, TypeVar

import numpy as np

from gpenv.numerics import TINY, Array, Indices
from gpenv.numerics.normal import STD_IN_MEDIANS

MOST_ROWS = 600  # that a model learns, beside those which it would else get wrong
_ROUNDS = 2  # in which it takes them: the second fills the gaps that the first has left
_OFFERED = 5  # the most rows that it is asked about, for each that it takes
_WRONG = 3.0  # std of a reading: a miss that chance gives about once in 400


class Learner(Protocol):
    def predict(self, X: Array, return_std: bool = False) -> Any: ...
    def update(self, X: Array, y: Array) -> Self: ...


M = TypeVar("M", bound=Learner)


def _spread_by(weights: Array, count: int) -> Indices:
    """At most so many rows, each as often in its stretch of the history as its weight says."""
    heights = np.cumsum(weights + TINY)
    return np.unique(np.searchsorted(heights, (np.arange(count) + 0.5) / count * heights[-1]))


def _std(model: Learner, U: Array) -> Array:
    return np.ravel(model.predict(U, return_std=True)[1])


def taught(model: M, learned: int, U: Array, values: Array) -> M:
    """The model, which has `learned` so many rows, once it has been updated with these or with enough of them.

    It takes rows where it is unsure, and then every row that it still misses by more than its doubt and the
    usual error allow.
    """
    if learned + len(U) <= MOST_ROWS:
        return model.update(U, values) if len(U) else model
    left, count = np.arange(len(U)), (MOST_ROWS - learned) // _ROUNDS
    for _ in range(_ROUNDS):
        offered = left[:: 1 + len(left) // (_OFFERED * count)]
        chosen = offered[_spread_by(_std(model, U[offered]) ** 2, count)]
        model, left = model.update(U[chosen], values[chosen]), np.setdiff1d(left, chosen)
    errors = abs(np.ravel(model.predict(U)) - values)
    wrong = left[errors[left] > _WRONG * STD_IN_MEDIANS * np.median(errors[left])]
    if len(wrong):
        wrong = wrong[errors[wrong] > _WRONG * _std(model, U[wrong])]
    return model.update(U[wrong], values[wrong]) if len(wrong) else model
