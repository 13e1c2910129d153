"""From what a bench reports to a campaign's events. What is told twice counts once."""

import math
import time
import warnings
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from gpenv import checks, units
from gpenv.agents import readings
from gpenv.agents.state import rows_followed
from gpenv.campaigns.pending import is_waiting_for_tell, pending
from gpenv.errors import GpenvError, GpenvWarning, unknown
from gpenv.numerics import Array, Mask
from gpenv.plants import history
from gpenv.plants.layout import points_of
from gpenv.plants.parts import Choice, Response, ends_of, signals_by_name
from gpenv.plants.plant import Plant
from gpenv.plants.start import NEAR
from gpenv.runs import events
from gpenv.runs.events import PROPOSED, Event, id_of
from gpenv.runs.replay import Replay
from gpenv.tables import cells
from gpenv.tables.layout import matching, unit_in

Decision = tuple[list[Event], dict[str, Any]]


def decision(new: list[Event], id: int, violated: Mask) -> Decision:
    """The events to store, and the answer to `tell`."""
    return new, {"id": id, "rows": violated.size, "new": bool(new), "violations": int(violated.sum())}


def noted(decided: Decision, note: str) -> Decision:
    """The decision, with a note on each new measurement."""
    new, answer = decided
    return [events.with_note(event, note) for event in new], answer


def _standing(replay: Replay) -> str:
    ids = pending(replay)
    if len(ids) > 1:
        return f"the pending ones are {ids}"
    return f"the pending one is {ids[0]}" if ids else "none is pending"


def _answered(replay: Replay, given: Mapping[str, Any]) -> int | None:
    """The proposal that a measurement with no id answers: the only one, or the one of a batch that has its inputs."""
    plant, ids = replay.plant, pending(replay)
    if len(ids) == 1 and is_waiting_for_tell(replay):
        return ids[0]
    if not ids:
        return None
    if not given.keys() >= set(plant.input_names):
        raise GpenvError(f"Say which proposal this answers: {_standing(replay)}. Give an --id, or all inputs too.")
    inputs = np.array([given[name] for name in plant.input_names])
    last = replay.events[-1]
    told = inputs.tolist(), events.numbers(plant.layout.joined("The values", given))
    if last.kind == "measurement" and (last.data["inputs"], last.data["responses"]) == told:
        return None  # it is told again, as after a crash
    gaps = [np.max(abs(plant.to_unit(proposed(replay, id)) - plant.to_unit(inputs))) for id in ids]
    return ids[int(np.argmin(gaps))] if min(gaps) <= NEAR else None


def proposed(replay: Replay, id: int) -> Array:
    """The inputs that the proposal with that id asked for."""
    if id >= len(replay.events) or replay.events[id].kind not in PROPOSED:
        raise GpenvError(f"No proposal has the id {id}: {_standing(replay)}. Give an id that ask gave.")
    return np.array(replay.events[id].data["inputs"])


def is_repeat(replay: Replay, id: int, event: Event) -> bool:
    """Whether this id has been told before. It raises if that was with other values."""
    earlier = [told for place, told in replay.told.items() if id_of(place, told) == id]
    if earlier and not same(earlier[0], event):
        raise GpenvError(f"The id {id} was told with other values. To replace them, first use amend --discard {id}.")
    return bool(earlier)


def fingerprint(told: Event) -> str:
    """The event's values as text, to the 11 digits that survive a table and a spreadsheet. Adding 0.0 turns -0 to 0."""
    parts = (np.array(told.data[key], dtype=float).ravel() for key in ("inputs", "responses", "label"))
    return " ".join(f"{value + 0.0:.11g}" for part in parts for value in part.tolist())


def same(first: Event, second: Event) -> bool:
    """Whether two measurements or recordings hold the same values."""
    return fingerprint(first) == fingerprint(second)


def last_id(replay: Replay) -> int | None:
    """The id of the last event if that is a measurement or a recording, which a bench may be telling again."""
    last = len(replay.events) - 1
    return id_of(last, replay.told[last]) if last in replay.told else None


def _is_missing(value: Any, codes: Collection[Any]) -> bool:
    """Whether a value is None, masked or NaN, or is one of the codes as a text or as a number."""
    if value is None or value is np.ma.masked or value != value:
        return True
    texts = [str(code).strip() for code in codes]
    numbers = filter(math.isfinite, map(cells.typed_number, texts))
    return str(value).strip() in texts or value in numbers


def _trace(trace: Response, value: Any, codes: Collection[Any]) -> Array:
    """The points of one measurement's trace, with NaN for a missing one."""
    if np.isscalar(value) or value is None:
        if _is_missing(value, codes):
            return points_of(trace.name, trace, None)
        raise GpenvError(f"{trace.name!r} is a trace of {trace.length} points. Give a list of them, or --trace FILE.")
    points = points_of(repr(trace.name), trace, value)
    if points.ndim > 1:
        raise GpenvError(f"{trace.name!r} has shape {points.shape}. Tell one measurement at a time.")
    return np.where([_is_missing(point, codes) for point in points.tolist()], np.nan, points)


def by_name(plant: Plant, values: Mapping[str, Any], missing: Collection[Any]) -> dict[str, Any]:
    """The values by the plant's own names and in its units, with NaN for a missing response."""
    signals = signals_by_name(plant.inputs, plant.responses)
    names, given = plant.input_names + plant.response_names, dict[str, Any]()
    for key, value in values.items():
        found = [key] if key in names else matching(str(key), names)
        if len(found) != 1:
            raise unknown("input or response", key, names)
        name = found[0]
        if name in given:
            raise GpenvError(f"{name!r} is given twice. Give it once.")
        if name in plant.input_names and isinstance(plant.input(name), Choice):
            given[name] = plant.input(name).number(value)
            continue
        if name in plant.layout.traces:
            given[name] = _trace(plant.layout.traces[name], value, missing)
        elif name in plant.response_names and _is_missing(value, missing):
            given[name] = math.nan
        else:
            given[name] = checks.number(name, value)
        if key != name:
            wanted, ends = signals[name].unit or unit_in(name), ends_of(signals[name])
            converted = units.converted(np.atleast_1d(given[name]), unit_in(str(key)), wanted, repr(key), ends)
            given[name] = converted if name in plant.layout.traces else converted.item()
    return given


def measurement(replay: Replay, given: Mapping[str, Any], id: int | None, failed: bool) -> Decision:
    """One measurement of a stationary plant: the answer to that id or to the pending proposal, or the user's own."""
    plant = replay.plant
    if not failed and not given.keys() & set(plant.response_names):
        raise GpenvError(
            f"No response is given. Give NAME=VALUE for {plant.response_names}, nan for none, or --failed."
        )
    responses = plant.layout.joined("The values", given)
    label = -1.0 if failed else 0.0
    violated = history.violated(plant, responses, label)

    def event(defaults: Any, proposal: int | None) -> Event:
        inputs = [given.get(name, default) for name, default in zip(plant.input_names, defaults, strict=True)]
        info = {"label": label, "cost": violated, "time": time.time()}
        return events.measurement(inputs, responses, info, 0, proposal)

    id = id or _answered(replay, given)
    last = last_id(replay)
    if id is not None:
        new = event(proposed(replay, id), id)
        if is_repeat(replay, id, new):
            return decision([], id, violated)
    elif last and same(replay.events[-1], event(replay.events[-1].data["inputs"], None)):
        return decision([], last, violated)
    elif given.keys() >= set(plant.input_names):
        new = event(plant.safe_start, None)
    else:
        remedy = f" To correct the last measurement, first use amend --discard {last}." if last else ""
        raise GpenvError(f"No proposal is pending. Use ask first, give an --id, or give all inputs too.{remedy}")
    inputs = np.array([new.data["inputs"]])
    readings.require_usable(plant, inputs, responses[None], lambda _: "Nothing is stored")
    absent = [name for name in plant.response_names if name not in given]
    if absent and not failed:
        warnings.warn(f"No value is given for {absent}, which counts as missing.", GpenvWarning, stacklevel=2)
    if not failed:
        _warn_of_gaps(plant, responses)
    warn_if_outside_box(plant, inputs)
    if id is None or not rows_followed(plant, proposed(replay, id)[None], inputs):
        new = events.with_forecast(new, _forecast(replay, inputs[0]))
    return decision([new], id or len(replay.events), violated)


def _warn_of_gaps(plant: Plant, responses: Array) -> None:
    for name, trace in plant.layout.traces.items():
        gaps = np.flatnonzero(np.isnan(plant.values_of(name, responses)))
        if ends_of(trace) and 0 < len(gaps) != trace.length:
            message = f"{name!r} lacks {len(gaps)} of its {trace.length} points, first point {gaps[0] + 1}."
            warnings.warn(f"{message} It is kept, but a trace with a gap shows nothing to be safe.", GpenvWarning, 2)


def _forecast(replay: Replay, inputs: Array) -> Array | None:
    """What the agent expects at a point that it did not ask for. A measurement is kept even if it cannot say."""
    try:
        return replay.agent().forecast(inputs)
    except GpenvError:
        return None


def warn_if_outside_box(plant: Plant, inputs: Array) -> None:
    """Warns of the first row of inputs that is farther outside the box than a bench may miss a setting by."""
    outside = np.any(abs(plant.to_unit(inputs) - 0.5) > 0.5 + NEAR, axis=1)
    if outside.any():
        message = f"The inputs {inputs[outside][0].tolist()} are outside the box. They are kept: discard them if wrong."
        warnings.warn(message, GpenvWarning, stacklevel=2)
