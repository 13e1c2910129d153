"""The measurements that are not chosen by a score: starts, safe points and repeats."""

from collections.abc import Iterator

import numpy as np

from gpenv.agents.state import State
from gpenv.guards.points.branches import Branch, Branches
from gpenv.numerics import SMALL, Array
from gpenv.plants.start import NEAR, rows_near
from gpenv.safety import repeats, stalls


def start_now(state: State, branches: Branches, branch: Branch) -> Array | None:
    """The branch's start in the present conditions, if that is vouched for. Once steps begin, the guards decide."""
    reach = NEAR if branch.is_ready else branches.reach
    return state.history.start_at(branch.start).under(state.held, reach)


def _lacks_readings(state: State, branch: Branch) -> bool:
    """Whether a branch's start needs more readings. One that went wrong, or keeps giving none, is given up."""
    history, settings = branch.safe_set.history, branch.safe_set.settings
    visits, planned = history.start.visits, int(branch.has(state.others).sum())
    is_given_up = history.violated_since()[visits].any() or visits.sum() >= stalls.START_TRIES
    return not is_given_up and len(history.start.rows(settings.start_readings)) + planned < settings.start_readings


def _unmeasured_starts(state: State, branches: Branches) -> list[Array]:
    starts = [start_now(state, branches, branch) for branch in branches if _lacks_readings(state, branch)]
    return [start for start in starts if start is not None]


def _unchanged(state: State, points: Array) -> Array:
    """The points, moved to the present conditions. Any that this would move too far to count as the same is dropped."""
    plant, moved = state.plant, state.nearest(points)
    tolerance = np.where(plant.settable & ~np.isnan(state.held), 0.0, NEAR) + SMALL
    is_same = np.all(abs(plant.to_unit(moved) - plant.to_unit(points)) <= tolerance, axis=1)
    return np.asarray(moved[is_same & plant.allows(moved)])


def _unmeasured_safe_points(state: State) -> Array:
    plant, history = state.plant, state.history
    known = np.vstack([history.inputs[history.limits_measured_from :], state.others])
    points = [point for point in plant.safe_points if not rows_near(plant, known, point).any()]
    return _unchanged(state, np.reshape(points, (-1, len(plant.inputs))))


def known_points(state: State, branches: Branches, budget: int) -> Iterator[Array]:
    """Sets of rows, the most urgent first. Any one row of a set will do."""
    yield from repeats.checks(state, branches)[:, None]
    yield repeats.second_opinions(state, branches, budget)
    yield np.reshape(_unmeasured_starts(state, branches), (-1, len(state.plant.inputs)))
    yield _unmeasured_safe_points(state)
    yield repeats.routine(state, branches, budget)[:1]
