"""What the nearest measurements say of a point, whatever a model believes."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from gpenv.numerics import Array, Indices, Mask
from gpenv.plants.history import History


class Neighbours(NamedTuple):
    """For each point, on the nearest measurement that has a verdict: one that is healthy, or else is a violation."""

    distance: Array
    row: Indices  # in the history
    healthy: Mask  # and no violation is as near, since one may share its place
    behind_missing: Mask  # two measurements without a verdict are nearer


def neighbours(history: History, U: Array, stretch: Array | float = 1.0) -> Neighbours:
    """For points on the unit box. `stretch` multiplies the distances along each input."""
    known, points = stretch * history.plant.to_unit(history.inputs), stretch * U
    violated = history.violated_since()
    judged = history.healthy | violated
    distance, nearest = KDTree(known[judged]).query(points)
    row = np.flatnonzero(judged)[nearest]
    to_violation = KDTree(known[violated]).query(points)[0]
    to_second_missing = KDTree(known[~judged]).query(points, k=2)[0][:, 1]
    return Neighbours(distance, row, history.healthy[row] & (distance < to_violation), to_second_missing < distance)
