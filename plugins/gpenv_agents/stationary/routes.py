"""Getting from one setting to another when `max_step` bounds each change."""

import numpy as np
from scipy.spatial import KDTree

import gpenv
from gpenv.numerics import Array

_SLACK = 1.1  # a bench seldom hits a setting exactly, so two measurements may lie a little over a step apart


def _in_steps(plant: gpenv.Plant, X: Array) -> Array:
    return np.asarray(X / plant.max_changes[0])


def share_within_a_step(plant: gpenv.Plant, changes: Array) -> Array:
    """How much of each change one step can make."""
    return np.asarray(1 / np.maximum(abs(_in_steps(plant, changes)).max(axis=1), 1.0))


def routes(plant: gpenv.Plant, position: Array, stones: Array, targets: Array) -> tuple[Array, Array]:
    """For each target, the fewest steps to it over the `stones` alone, and where the first of them leads.

    It takes infinitely many if there is no such way.
    """
    points, first = _in_steps(plant, np.vstack([stones, targets])), np.vstack([stones, targets])
    is_stone = np.arange(len(points)) < len(stones)
    reach = np.where(is_stone, _SLACK, 1 + 1e-9)
    steps = np.where(abs(points - _in_steps(plant, position)).max(axis=1) <= reach, 1.0, np.inf)
    frontier = np.flatnonzero(is_stone & (steps == 1))
    while len(frontier) and len(left := np.flatnonzero(np.isinf(steps))):
        distance, nearest = KDTree(points[frontier]).query(points[left], p=np.inf)
        reached, before = left[distance <= reach[left]], frontier[nearest[distance <= reach[left]]]
        steps[reached], first[reached] = steps[before] + 1, first[before]
        frontier = reached[is_stone[reached]]
    return steps[len(stones) :], first[len(stones) :]
