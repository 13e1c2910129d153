"""What the answers of an agent rest on: its verdict on points, and what it has measured."""

from collections.abc import Callable

import numpy as np

from gpenv.numerics import Array, Mask
from gpenv.plants.history import History

_SAME_PLACE = 1e-3  # of the box


def narrowed(safe: Mask, X: Array, rule: Callable[[Array], Mask]) -> Mask:
    """For each row, whether it is `safe` and passes the rule too. The rule sees only the rows that are `safe`."""
    safe = np.array(safe, dtype=bool)
    if safe.any():
        safe[safe] = rule(X[safe])
    return safe


def was_measured(history: History, x: Array) -> bool:
    """Whether there is a healthy measurement at the one row of `x`, and no violation."""
    plant = history.plant
    (point,) = plant.to_unit(x)
    here = np.all(abs(plant.to_unit(history.inputs) - point) <= _SAME_PLACE, axis=1)
    return bool(history.healthy[here].any() and not history.violated_since()[here].any())
