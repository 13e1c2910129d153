"""Getting from one setting to another when `max_step` bounds each change."""

import copy
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from gpenv.agents.state import State
from gpenv.errors import GpenvError
from gpenv.numerics import ROUNDING, Array, Mask
from gpenv.plants import feasible
from gpenv.plants.history import History
from gpenv.plants.plant import Plant

_SLACK = 1.1  # a bench seldom hits a setting exactly, so two measurements may lie a little over a step apart
_SAME_PLACE = 0.01  # of the box

Permits = Callable[[Array], Mask]


class Routes(NamedTuple):
    """The shortest way to each of some targets."""

    steps: Array  # infinite if there is no way
    first_stop: Array


def _in_steps(plant: Plant, X: Array) -> Array:
    return np.asarray(X / plant.max_changes[0])


def share_within_a_step(plant: Plant, changes: Array) -> Array:
    """How much of each change one step can make."""
    return np.asarray(1 / np.maximum(abs(_in_steps(plant, changes)).max(axis=1), 1.0))


def _waypoints(history: History, held: Array) -> Array:
    """The safe start and the healthy measurements, as a bench can set them now.

    One that only looks healthy counts too, since the way to check its sensor, or home, is the way that the plant came.
    """
    plant = history.plant
    looks_healthy = (plant.health(history.readings) >= 0) & (history.labels >= 0)
    is_doubted = history.withheld_since().any(axis=1)
    known = np.vstack([plant.safe_start, history.inputs[history.still_healthy | (is_doubted & looks_healthy)]])
    if not _needs_exact_stops(plant, held):
        return np.asarray(known[plant.allows(known)])
    waypoints = feasible.nearest(plant, known, feasible.box_holding(plant, held))
    is_near = np.all(abs(plant.to_unit(waypoints) - plant.to_unit(known)) <= _SAME_PLACE, axis=1)
    return np.asarray(waypoints[is_near & plant.allows(waypoints)])


def _needs_exact_stops(plant: Plant, held: Array) -> bool:
    """Whether a step that ends short of its waypoint could leave a grid, a mixture or a held value."""
    has_held_input = not np.isnan(held).all()
    return bool(plant.grid.any() or plant.mixtures or has_held_input)


def routes(history: History, position: Array, targets: Array, held: Array, permits: Permits) -> Routes:
    """The ways from the position that stop only at waypoints: the safe start and the healthy measurements.

    `permits` says which of those the user's own guards allow.
    """
    plant = history.plant
    waypoints = _waypoints(history, held)
    if np.isfinite(plant.max_changes).any():  # else every target is one step away
        waypoints = waypoints[permits(waypoints)]
    first_stop = np.vstack([waypoints, targets])
    points = _in_steps(plant, first_stop)
    is_waypoint = np.arange(len(points)) < len(waypoints)
    reach = np.where(is_waypoint & (not _needs_exact_stops(plant, held)), _SLACK, 1 + ROUNDING)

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


def way_back(state: State, permits: Permits) -> Array:
    """The settings from the position to the safe start, in the present conditions. Fixed inputs are let go."""
    plant, walker = state.plant, copy.copy(state)
    held = np.where(plant.settable, np.nan, state.held)
    start = np.where(plant.settable, plant.safe_start, held)
    most_steps = 2 * (len(state.history) + 1)  # two for each waypoint, which may lie a little over a step away
    way: list[Array] = []
    while not np.allclose(plant.to_unit(walker.position), plant.to_unit(start), rtol=0, atol=ROUNDING):
        (steps,), (stop,) = routes(state.history, walker.position, start[None], held, permits)
        if np.isinf(steps) or len(way) > most_steps or not permits(walker.towards(stop)[None])[0]:
            raise GpenvError(
                f"From {state.position.tolist()} no healthy measurements lead back to the safe start within max_step "
                "and the guards."
            )
        walker.position = walker.towards(stop)
        way.append(walker.position)
    return np.reshape(way, (-1, len(start)))
