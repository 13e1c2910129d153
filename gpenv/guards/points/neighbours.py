"""What the nearest measurements say of a point, whatever a model believes."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from gpenv.numerics import SMALL, Array, Indices, Mask
from gpenv.plants.history import History


class Neighbours(NamedTuple):
    """For each point, on the nearest measurement that has a verdict: one that is healthy, or else is a violation."""

    distance: Array
    row: Indices  # in the history
    is_clear: Mask  # it is healthy, no violation is as near, and no two measurements without a verdict are nearer


def towards_violation(history: History, U: Array, warning: float) -> Mask:
    """For each point, whether it is nearer to a violation than any healthy measurement is, and within a `warning`."""
    known = history.plant.to_unit(history.inputs)
    violations = known[history.violated_since()]
    radii = np.minimum(KDTree(known[history.healthy]).query(violations)[0], warning)
    return np.asarray(np.any(cdist(U, violations) < radii - SMALL, axis=1))


def neighbours(history: History, U: Array, stretch: Array | float = 1.0) -> Neighbours:
    """The nearest measurement to each point of the unit box. `stretch` multiplies the distances along each input."""
    known, points = stretch * history.plant.to_unit(history.inputs), stretch * U
    violated = history.violated_since()
    judged = history.healthy | violated
    distance, nearest = KDTree(known[judged]).query(points)
    row = np.flatnonzero(judged)[nearest]
    to_violation = KDTree(known[violated]).query(points)[0]
    to_second_missing = KDTree(known[~judged]).query(points, k=2)[0][:, 1]  # one may be chance
    return Neighbours(distance, row, history.healthy[row] & (distance < to_violation) & (distance <= to_second_missing))
