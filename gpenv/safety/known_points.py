"""The measurements that are not chosen by a score: starts, safe points and repeats."""

from collections.abc import Iterator

import numpy as np

from gpenv.agents.routes import share_within_a_step
from gpenv.agents.state import State
from gpenv.guards.branches import Branch, Branches
from gpenv.guards.guard import passing
from gpenv.numerics import Array, Mask
from gpenv.plants import drift
from gpenv.plants.start import NEAR, rows_near

_TRIED = 20  # places, among which one to repeat is sought
_CLOSING = 2  # the last measurements, which are left to the agent
_CONFIRMING = 2  # measurements before those, so that even a short run has a repeat, and can confirm it
_SOONER_IF_DRIFTING, _SOONER_IF_SUSPECTED = 2, 5  # what the gap between two repeats is divided by
_ROUNDING = 1e-12


def start_now(state: State, branches: Branches, branch: Branch) -> Array | None:
    """The branch's start in the present conditions, if that is vouched for. Once steps begin, the guards decide."""
    reach = NEAR if branch.is_ready else branches.reach
    return state.history.start_at(branch.start).under(state.held, reach)


def _lacks_readings(state: State, branch: Branch) -> bool:
    """Whether a branch's start needs more readings. One that went wrong, or keeps giving none, is given up."""
    history, settings = branch.safe_set.history, branch.safe_set.settings
    visits, planned = history.start.visits, int(branch.has(state.others).sum())
    is_given_up = history.violated_since()[visits].any() or visits.sum() >= settings.start_tries
    return not is_given_up and len(history.start.rows(settings.start_readings)) + planned < settings.start_readings


def _unmeasured_starts(state: State, branches: Branches) -> list[Array]:
    starts = [start_now(state, branches, branch) for branch in branches if _lacks_readings(state, branch)]
    return [start for start in starts if start is not None]


def _unchanged(state: State, points: Array) -> Array:
    """The points, moved to the present conditions. Any that this would move too far to count as the same is dropped."""
    plant, moved = state.plant, state.nearest(points)
    tolerance = np.where(plant.settable & ~np.isnan(state.held), 0.0, NEAR) + _ROUNDING
    is_same = np.all(abs(plant.to_unit(moved) - plant.to_unit(points)) <= tolerance, axis=1)
    return np.asarray(moved[is_same & plant.allows(moved)])


def _surprise(state: State, branches: Branches) -> Array:
    """The last measurement, if its reading surprised."""
    last = state.history.inputs[-1:]
    branch = branches.of(last[0]) if len(last) else None
    wants_repeat = branch is not None and branch.is_ready and branch.safe_set.self_check.wants_repeat()
    return _unchanged(state, last if wants_repeat and not len(state.others) else last[:0])


def _unmeasured_safe_points(state: State) -> Array:
    plant, history = state.plant, state.history
    known = np.vstack([history.inputs[history.limits_measured_from :], state.others])
    points = [point for point in plant.safe_points if not rows_near(plant, known, point).any()]
    return _unchanged(state, np.reshape(points, (-1, len(plant.inputs))))


def _repeat_is_due(state: State, branches: Branches, budget: int) -> bool:
    """Whether to repeat an old measurement now.

    Repeats come at regular gaps. These are shorter during a drift, and shorter still while one is only suspected. A
    first sign of one is checked at once.
    """
    found, settings, count = state.history.drift, branches.settings, len(state.history)
    old_places = drift.places_of(state.plant, found.inputs[found.ages >= drift.LEAST_AGE])
    is_planned = any(np.all(old_places == place, axis=1).any() for place in drift.places_of(state.plant, state.others))
    if is_planned or budget - state.spent - len(state.others) <= _CLOSING:
        return False
    last = np.flatnonzero(found.is_check).max(initial=settings.start_readings - 1)
    gap = np.clip(budget / settings.repeats, *settings.repeat_gaps)
    gap = min(gap, max(budget - settings.start_readings - _CLOSING - _CONFIRMING, 2 * drift.LEAST_AGE))
    since_last = count + len(state.others) - last
    if not found.is_suspected:
        return bool(since_last > gap)
    if found.shown:
        return bool(since_last > gap / _SOONER_IF_DRIFTING)
    is_first_sign = found.is_check[-2:].tolist() == [False, True]
    return bool(is_first_sign or since_last > gap / _SOONER_IF_SUSPECTED)


def _has_room(branches: Branches, X: Array) -> Mask:
    """For each row, whether the guards admit it, with so much margin that a drift cannot have used it up."""
    if not branches.plant.limits:
        return np.ones(len(X), dtype=bool)
    evidence = branches.step_evidence(X)
    if evidence is None:
        return np.zeros(len(X), dtype=bool)
    is_start = np.any([np.all(branch.start == X, axis=1) for branch in branches], axis=0)
    is_admitted = passing(branches.step_guards, evidence) | (is_start & evidence.nearest_is_healthy)
    return np.asarray(is_admitted & (evidence.mean.min(axis=1) >= branches.settings.repeated_margin))


def repeat(state: State, branches: Branches, budget: int) -> Array:
    """One row or none: if a repeat is due, the place that would show a drift best and is a single step away."""
    plant, found = state.plant, state.history.drift
    if not len(found.clock) or not _repeat_is_due(state, branches, budget):
        return state.others[:0]
    X, ages = state.nearest(found.inputs), found.place_ages + 1
    is_same = np.all(drift.places_of(plant, X) == drift.places_of(plant, found.inputs), axis=1)
    in_reach = (share_within_a_step(plant, X - state.position) == 1) & state.may_join(X) & plant.allows(X)
    usable = is_same & in_reach & state.history.still_healthy & (ages >= drift.LEAST_AGE)
    places, rows = np.unique(found.places[usable], return_index=True)
    worth = np.bincount(found.places)[places] * ages[usable][rows]
    X = X[usable][rows[np.argsort(-worth, kind="stable")[:_TRIED]]]
    if not len(X):
        return np.asarray(X)
    return np.asarray(X[_has_room(branches, X)][:1])


def known_points(state: State, branches: Branches, budget: int) -> Iterator[Array]:
    """Sets of rows, the most urgent first. Any one row of a set will do."""
    yield _surprise(state, branches)
    yield np.reshape(_unmeasured_starts(state, branches), (-1, len(state.plant.inputs)))
    yield _unmeasured_safe_points(state)
    yield repeat(state, branches, budget)
