"""Which earlier measurement to repeat, and when. A repeat tests the sensors, and shows a drift."""

import numpy as np

from gpenv.agents.routes import share_within_a_step
from gpenv.agents.state import State
from gpenv.guards.guard import passing
from gpenv.guards.points.branches import Branches
from gpenv.numerics import Array, Indices, Mask
from gpenv.plants import drift
from gpenv.plants.sensors.sensor import Sensor
from gpenv.safety import stalls

_REPEATS, _LONGEST_GAP = 6, 40  # in a run, and between two: a drift is then found before it has used up a buffer
_LEAST_MARGIN = 0.5  # of a place that is repeated, so that a drift cannot have used it up
_TRIED = 20  # places, among which one to repeat is sought
_CLOSING = 2  # the last measurements, which are left to the agent unless a sensor is in doubt
_CONFIRMING = 2  # measurements before those, so that even a short run has a repeat, and can confirm it
_SOONER_IF_DRIFTING, _SOONER_IF_SUSPECTED = 2, 5  # what the gap between two repeats is divided by
_GRADES = 4  # of a repeat's merit. Within one, the place that shows a drift best is taken
_CHECKS_IN_BATCH = 2


def _is_closing(state: State, budget: int) -> bool:
    return budget - state.spent - len(state.others) <= _CLOSING


def _are_among(state: State, X: Array, known: Array) -> Mask:
    """For each row, whether it has the setting of one of the `known` rows, in whatever conditions."""
    places, others = (drift.places_of(state.plant, rows)[:, state.plant.settable] for rows in (X, known))
    return np.asarray(np.all(places[:, None] == others, axis=2).any(axis=1))


def is_due(state: State, branches: Branches, budget: int) -> bool:
    """Whether to repeat an old measurement now, though no sensor is in doubt.

    Repeats come at regular gaps. These are shorter during a drift, and shorter still while one is only suspected. A
    first sign of one is checked at once.
    """
    found, settings, count = state.history.drift, branches.settings, len(state.history)
    is_planned = _are_among(state, state.others, found.inputs[found.ages >= drift.LEAST_AGE]).any()
    if not count or is_planned or _is_closing(state, budget):
        return False
    last = np.flatnonzero(found.is_check).max(initial=settings.start_readings - 1)
    gap = max(min(budget / _REPEATS, _LONGEST_GAP), settings.repeat_gap)
    gap = min(gap, max(budget - settings.start_readings - _CLOSING - _CONFIRMING, 2 * drift.LEAST_AGE))
    since_last = count + len(state.others) - last
    if not found.is_suspected:
        return bool(since_last > gap)
    if found.shown:
        return bool(since_last > gap / _SOONER_IF_DRIFTING)
    is_first_sign = found.is_check[-2:].tolist() == [False, True]
    return bool(is_first_sign or since_last > gap / _SOONER_IF_SUSPECTED)


def _repeatable(state: State) -> tuple[Array, Mask]:
    """The setting of each measurement in the present conditions, and whether a bench can go there once more."""
    plant, settings = state.plant, state.history.settings
    X = state.nearest(settings)
    is_same = np.all((drift.places_of(plant, X) == drift.places_of(plant, settings))[:, plant.settable], axis=1)
    is_free = state.may_join(X) & ~_are_among(state, X, state.others)
    return X, is_same & is_free & plant.allows(X) & state.history.still_healthy


def _is_start(branches: Branches, X: Array) -> Mask:
    return np.asarray(np.any([np.all(branch.start == X, axis=1) for branch in branches], axis=0))


def _is_start_by_now(branches: Branches, X: Array) -> Mask:
    """For each row, whether it is a start, in conditions that have hardly changed since the last measurement.

    The weather moves on while a sensor is in doubt, and nothing else may then be left to repeat.
    """
    plant = branches.plant
    changes = (plant.to_unit(X) - plant.to_unit(branches.history.inputs[-1]))[:, ~plant.settable]
    is_start = [np.all((branch.start == X)[:, plant.settable], axis=1) for branch in branches]
    return np.asarray(np.any(is_start, axis=0) & (np.linalg.norm(changes, axis=1) <= branches.reach))


def _has_room(branches: Branches, X: Array) -> Mask:
    """For each row, whether the guards admit it, with so much margin that a drift cannot have used it up."""
    if not branches.plant.limits:
        return branches.permits(X)
    evidence = branches.step_evidence(X)
    if evidence is None:
        return np.zeros(len(X), dtype=bool)
    is_admitted = passing(branches.step_guards, evidence) | _is_start_by_now(branches, X)
    return np.asarray(is_admitted & (evidence.mean.min(axis=1) >= _LEAST_MARGIN))


def _ranked(state: State, branches: Branches, usable: Mask, sensors: list[Sensor]) -> Indices:
    """A row for each usable place that has read with room, by how well it tests these sensors, and then by age."""
    history, found = state.history, state.history.drift
    margins = state.plant.margins(history.responses)
    first_margins = margins[history.healthy.argmax()]
    usable = usable & np.all(margins >= _LEAST_MARGIN * first_margins, axis=1)
    merits = np.reshape([sensor.merits() for sensor in sensors], (len(sensors), len(history)))
    drift_worth = np.bincount(found.places)[found.places] * (found.place_ages + 1)
    order = np.lexsort([-drift_worth, -np.ceil(_GRADES * merits).sum(axis=0), -np.count_nonzero(merits, axis=0)])
    order = order[usable[order]]
    _, firsts = np.unique(found.places[order], return_index=True)
    return np.asarray(order[np.sort(firsts)][:_TRIED])


def _with_room(branches: Branches, X: Array) -> Array:
    return np.asarray(X[_has_room(branches, X)]) if len(X) else X


def checks(state: State, branches: Branches) -> Array:
    """While a sensor is in doubt: the earlier settings that would test it, the best first."""
    history, sensors = state.history, state.history.screen.in_doubt
    if not sensors or _are_among(state, state.others, history.settings).sum() >= _CHECKS_IN_BATCH:
        return state.others[:0]
    X, usable = _repeatable(state)
    usable &= np.any([sensor.merits() > 0 for sensor in sensors], axis=0)
    starts = X[usable & _is_start(branches, X) & (stalls.unsafe_start(history) is None)][:1]
    if history.violated_since(len(history) - 1).any() and len(starts):  # the plant itself may have changed
        return np.asarray(starts)
    return np.vstack([_with_room(branches, X[_ranked(state, branches, usable, sensors)]), starts])


def second_opinions(state: State, branches: Branches, budget: int) -> Array:
    """The agent's own measurements that have a lone reading, and may be taken once more to see if it was a slip."""
    history, screen = state.history, state.history.screen
    lone = sorted({row for sensor in screen.sensors for row in sensor.lone})
    unrepeated = [row for row in lone if screen.places[row] not in screen.places[row + 1 :]]
    rows = [row for row in unrepeated if not np.isnan(history.asked[row]).any()]
    if not rows or _is_closing(state, budget):
        return state.others[:0]
    X = state.nearest(history.settings[rows])
    X = X[_are_among(state, X, history.settings[rows]) & ~_are_among(state, X, state.others)]
    return np.asarray(X[[not branches.why_not(x) for x in X]])


def routine(state: State, branches: Branches, budget: int) -> Array:
    """If a repeat is due: the old settings that are a single step away, the best first."""
    plant, found = state.plant, state.history.drift
    if not is_due(state, branches, budget):
        return state.others[:0]
    X, usable = _repeatable(state)
    in_same_conditions = np.all(drift.places_of(plant, X) == drift.places_of(plant, found.inputs), axis=1)
    in_reach = share_within_a_step(plant, X - state.position) == 1
    usable &= in_same_conditions & in_reach & (found.place_ages + 1 >= drift.LEAST_AGE)
    limited = [state.history.screen.sensors[column] for column in {limit.column for limit in plant.limits}]
    return _with_room(branches, X[_ranked(state, branches, usable, limited)])
