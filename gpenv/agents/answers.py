"""What the answers of an agent rest on: its verdict on points, and the search for optima among the safe ones."""

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

import numpy as np

from gpenv.errors import GpenvWarning
from gpenv.numerics import Array, Mask
from gpenv.plants.history import History

if TYPE_CHECKING:
    from gpenv.optima.search import Search

_MISCALIBRATED = "This run is miscalibrated: a measurement was far worse than forecast. Approach this point with care."
_SAME_PLACE = 1e-3  # of the box


class Answerer(Protocol):
    """What an answer needs of an agent."""

    @property
    def miscalibrated(self) -> bool: ...
    def new_search(self) -> "Search": ...


def narrowed(safe: Mask, X: Array, rule: Callable[[Array], Mask]) -> Mask:
    """For each row, whether it is `safe` and passes the rule too. The rule sees only the rows that are `safe`."""
    safe = np.array(safe, dtype=bool)
    if safe.any():
        safe[safe] = rule(X[safe])
    return safe


def search_for_user(agent: Answerer) -> "Search":
    """The search behind `best`, `front` and `map`. It warns their caller if the run is miscalibrated."""
    if agent.miscalibrated:
        warnings.warn(_MISCALIBRATED, GpenvWarning, stacklevel=3)
    return agent.new_search()


def was_measured(history: History, x: Array) -> bool:
    """Whether there is a healthy measurement at the one row of `x`, and no violation."""
    plant = history.plant
    (point,) = plant.to_unit(x)
    here = np.all(abs(plant.to_unit(history.inputs) - point) <= _SAME_PLACE, axis=1)
    return bool(history.healthy[here].any() and not history.violated_since()[here].any())
