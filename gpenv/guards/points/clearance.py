"""How far an answer keeps from the measurements that failed.

A failure gives no value, so nothing shows how near to it trouble begins, and a healthy measurement beside it may have
been luck. An answer keeps a `warning` from it. A failure at the edge of the measurements also marks a wall, which goes
on sideways, and an answer keeps half a `warning` behind that. Neither asks for more room than the safe start has.
"""

import numpy as np
from scipy.spatial.distance import cdist

from gpenv.numerics import Array, Mask
from gpenv.plants.history import History

_WALL_ROWS = 8  # measurements for each input that show which way a wall faces


def _outwards(U: Array, is_failure: Mask, failure: Array) -> Array:
    """The unit vector along which failures become likelier, among the points nearest to this one."""
    rows = np.argsort(np.linalg.norm(U - failure, axis=1))[: _WALL_ROWS * len(failure)]
    slopes = np.linalg.lstsq(U[rows] - U[rows].mean(axis=0), is_failure[rows].astype(float))[0]
    return np.asarray(slopes / (np.linalg.norm(slopes) or 1.0))


class Clearance:
    """The balls around the failures of a history, and the walls that they mark, on the unit box."""

    def __init__(self, history: History, warning: float) -> None:
        plant, is_failure = history.plant, history.labels < 0
        U, start = plant.to_unit(history.inputs), plant.to_unit(np.array(plant.safe_start))
        self.rows = len(history)
        self._failures = U[is_failure]
        self._radii = np.minimum(np.linalg.norm(self._failures - start, axis=1), warning)

        is_judged = is_failure | history.healthy
        normals = [_outwards(U[is_judged], is_failure[is_judged], failure) for failure in self._failures]
        outwards = np.reshape(normals, self._failures.shape)
        heights = np.sum(self._failures * outwards, axis=1)
        farthest_healthy = np.max(U[history.healthy] @ outwards.T, axis=0, initial=-np.inf)
        is_wall = outwards.any(axis=1) & (farthest_healthy < heights + warning / 2)
        self._outwards = outwards[is_wall]
        self._heights = np.maximum(heights - warning / 2, outwards @ start)[is_wall]

    def room(self, U: Array) -> Array:
        """For each point, its room to the nearest ball and to the nearest wall. It is clear if neither is negative."""
        to_balls = cdist(U, self._failures) - self._radii
        to_walls = self._heights - U @ self._outwards.T
        return np.column_stack([room.min(axis=1, initial=1.0) for room in (to_balls, to_walls)])
