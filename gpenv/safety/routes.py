"""Getting from one setting to another when `max_step` bounds each change."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from gpenv.numerics import Array
from gpenv.plants.history import History
from gpenv.plants.plant import Plant

_SLACK = 1.1  # a bench seldom hits a setting exactly, so two measurements may lie a little over a step apart
_ROUNDING = 1e-9


class Routes(NamedTuple):
    """The shortest way to each of some targets."""

    steps: Array  # infinite if there is no way
    first_stop: Array


def _in_steps(plant: Plant, X: Array) -> Array:
    return np.asarray(X / plant.max_changes[0])


def share_within_a_step(plant: Plant, changes: Array) -> Array:
    """How much of each change one step can make."""
    return np.asarray(1 / np.maximum(abs(_in_steps(plant, changes)).max(axis=1), 1.0))


def routes(history: History, position: Array, targets: Array) -> Routes:
    """The ways from the position that stop only at waypoints: the safe start and the healthy measurements."""
    plant = history.plant
    waypoints = np.vstack([plant.safe_start, history.inputs[history.healthy]])
    waypoints = waypoints[plant.allows(waypoints)]
    first_stop = np.vstack([waypoints, targets])
    points = _in_steps(plant, first_stop)
    is_waypoint = np.arange(len(points)) < len(waypoints)
    reach = np.where(is_waypoint, _SLACK, 1 + _ROUNDING)

    # A breadth-first search, whose frontier is the waypoints that the last round has reached.
    steps = np.where(abs(points - _in_steps(plant, position)).max(axis=1) <= reach, 1.0, np.inf)
    frontier = np.flatnonzero(is_waypoint & (steps == 1))
    while len(frontier) and np.isinf(steps).any():
        left = np.flatnonzero(np.isinf(steps))
        distance, nearest = KDTree(points[frontier]).query(points[left], p=np.inf)
        in_reach = distance <= reach[left]
        reached, before = left[in_reach], frontier[nearest[in_reach]]
        steps[reached], first_stop[reached] = steps[before] + 1, first_stop[before]
        frontier = reached[is_waypoint[reached]]
    return Routes(steps[~is_waypoint], first_stop[~is_waypoint])
