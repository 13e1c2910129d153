"""The changes that a campaign can take on its way."""

import warnings
from typing import Any

import numpy as np

from gpenv import checks, units
from gpenv.errors import GpenvError, GpenvWarning
from gpenv.optima.goal import Goal
from gpenv.plants.parts import Signal, ends_of
from gpenv.plants.plant import Plant
from gpenv.runs import events, rescaling
from gpenv.runs.events import Event, id_of
from gpenv.runs.replay import Replay

_ENDS = ("low", "high")
_SPANS = ("max_step", "max_rate", "step", "tolerance", "max_slope")
_GOAL = ("minimize", "maximize", "where", "over")


def amend(replay: Replay, plant: Plant | None, options: dict[str, Any], discard: list[int]) -> list[Event]:
    """The events of those changes, if the campaign can go on with them."""
    new = plant or replay.plant
    _require_same_signals(replay.plant, new)
    _require_convertible(replay, new)
    options = options | _new_goal(replay, new, options)
    changes = [events.amendment(new, options)] if plant or options else []
    spent = replay.state.spent
    if "budget" in options and checks.whole("budget", options["budget"]) < spent:
        warnings.warn(f"The budget is the total, and {spent} are spent, so this ends it.", GpenvWarning, 2)
    if changes:
        Replay([replay.events[0], *changes]).agent()  # refuses what the agent cannot take
    known_ids = [id_of(*each) for each in replay.told.items()]
    for id in dict.fromkeys(discard):
        if id not in known_ids:
            raise GpenvError(f"No measurement has the id {id}, or it is discarded. dump lists the ids.")
        changes.append(events.discard(id))
    if plant is not None:
        _require_usable(Replay([*replay.events, *changes]))
        _warn_of_unmeasured_limits(replay, plant)
    return changes


def _new_goal(replay: Replay, plant: Plant, options: dict[str, Any]) -> dict[str, Any]:
    """The options of the goal that these state. With an objective it is wholly new; else it keeps what is not given."""
    given = {word: options[word] for word in _GOAL if word in options}
    if not given:
        return {}
    agent: Any = replay.new_agent()
    if not agent.takes_goal:
        raise GpenvError(f"The agent {agent.name} has no goal to amend. Give best, front or map the goal as you ask.")
    is_new = "minimize" in given or "maximize" in given
    if not is_new and rescaling.changes_between(replay.plant, plant):
        raise GpenvError("A unit changes, and so does a part of the goal. Give the whole goal, or amend one at a time.")
    goal = Goal(plant, **({} if is_new else agent.goal.arguments()) | given)
    return dict.fromkeys(_GOAL) | goal.arguments()


def _require_same_signals(old: Plant, new: Plant) -> None:
    """Refuses a plant with other signals. Responses may be added, and so may choices at the end of an input's list."""
    kept = [name for name in new.response_names if name in old.response_names]
    if (old.input_names, old.response_names, old.dt) != (new.input_names, kept, new.dt):
        raise GpenvError(
            f"The plant must keep its dt and its signals in order: {old.input_names + old.response_names}. Only "
            "responses may be added. For others, start a new campaign, and tell it the measurements so far as a table."
        )
    lengths = {response.name: response.length for response in new.responses}
    for response in old.responses:
        if lengths[response.name] != response.length:
            was = "one number" if response.length is None else f"a trace of {response.length} points"
            raise GpenvError(f"{response.name!r} must stay {was}. For another length, add a response with a new name.")
    for before, after in zip(old.inputs, new.inputs, strict=True):
        texts, now = getattr(before, "choices", ()), getattr(after, "choices", ())
        if now[: len(texts)] != texts or bool(now) != bool(texts):
            raise GpenvError(f"{before.name!r} must keep its choices {list(texts)}. Add new ones at their end.")
    if new.dt is not None and any(limit.name not in old.response_names for limit in new.limits):
        raise GpenvError(
            "A response that is added to a dynamic plant can have no limit. Start a new campaign for that."
        )


def _require_convertible(replay: Replay, new: Plant) -> None:
    """Refuses a change of unit, unless it is plain what becomes of each number so far."""
    old = replay.plant
    has_begun = any(event.kind not in ("started", "amendment") for event in replay.events)
    has_numbers = has_begun or any(map(replay.options.get, ("where", "over", "prior", "model_options")))
    for before, after in rescaling.signal_pairs(old, new) if has_numbers else ():
        was, now = _sizes(old, before), _sizes(new, after)
        if units.is_stated(before.unit) and units.is_stated(after.unit):
            _require_rewritten(before, after, was, now)
            if not ends_of(before):  # then only its readings can show that degrees are a difference
                readings = old.values_of(before.name, replay.history.readings).ravel()
                units.conversion_of(readings, before.unit, after.unit, repr(before.name))
        elif was != now:
            raise GpenvError(
                f"{before.name!r} goes from the unit {before.unit!r} to {after.unit!r}, and its numbers change too. "
                "Nothing shows how the measurements so far convert. First amend the unit alone, to the one they are in."
            )
    for option, name in rescaling.fixed_in_old_units(replay.options, old, rescaling.changes_between(old, new)):
        raise GpenvError(
            f"The campaign's {option} for {name!r} holds only in the old units. Keep those: tell converts a value that "
            'names its unit, as in "exhaust [K]=954".'
        )


def _sizes(plant: Plant, signal: Signal) -> dict[str, Any]:
    """The numbers of a plant that are stated in this signal's unit, by what they are."""
    sizes = {field: getattr(signal, field, None) for field in (*_ENDS, *_SPANS)}
    if signal.name in plant.input_names:
        column = plant.input_names.index(signal.name)
        sizes["safe_start"] = plant.safe_start[column]
        sizes["safe_points"] = [point[column] for point in plant.safe_points]
        sizes["max_slope"] = [
            np.broadcast_to(each.max_slope, len(plant.inputs))[column] for each in plant.responses if each.max_slope
        ]
        sizes["constraints"] = [
            number for each in plant.constraints if signal.name in each.weights
            for number in (*each.weights.values(), each.low or 0.0, each.high or 0.0)
        ]  # fmt: skip
    return {what: np.ravel(size).tolist() for what, size in sizes.items() if size is not None}


def _require_rewritten(before: Signal, after: Signal, was: dict[str, Any], now: dict[str, Any]) -> None:
    """Refuses a number that stays while its unit changes. It was forgotten, or else only the label was wrong."""
    point = units.conversion(before.unit, after.unit, repr(before.name))
    span = units.Conversion(point.factor)
    for what, numbers in was.items():
        change = point if what in (*_ENDS, "safe_start", "safe_points", "constraints") else span
        if numbers == now.get(what) and not np.allclose(change(np.array(numbers)), numbers, atol=0):
            raise GpenvError(
                f"{before.name!r} goes from {before.unit!r} to {after.unit!r}, and its {what} has the same number as "
                "before. Convert that too. If the numbers were right and only the unit was not, amend to no unit first."
            )
    rescaling.conversion(before, after)  # refuses degrees that have two readings


def _require_usable(replay: Replay) -> None:
    """Refuses a plant by which a measurement so far has a logarithmic input at 0 or below."""
    plant, inputs, ids = replay.plant, replay.history.inputs, replay.notes.ids
    faulty = (inputs <= 0) & [signal.log for signal in plant.inputs]
    if faulty.any():
        row, column = np.argwhere(faulty)[0]
        raise GpenvError(
            f"{plant.input_names[column]!r} cannot be logarithmic: the measurement with id {ids[row]} has it at "
            f"{inputs[row, column]:g}. First use amend --discard {ids[row]}."
        )


def _warn_of_unmeasured_limits(replay: Replay, new: Plant) -> None:
    added = [str(limit) for limit in new.limits if limit.name not in replay.plant.response_names]
    if added and len(replay.history):
        message = f"No measurement so far shows that {added[0]} is kept, so exploring begins again at the safe start."
        warnings.warn(f"{message} The models of the other responses keep all measurements.", GpenvWarning, 2)
