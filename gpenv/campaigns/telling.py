"""From what a bench reports to a campaign's events. What is told twice counts once."""

import itertools
import math
import time
import warnings
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gpenv import checks
from gpenv.agents.state import rows_followed
from gpenv.campaigns.asking import pending, proposal_kind
from gpenv.errors import GpenvError, GpenvWarning, unknown
from gpenv.numerics import Array, Mask
from gpenv.plants import history
from gpenv.plants.plant import Plant
from gpenv.plants.start import NEAR
from gpenv.runs import events
from gpenv.runs.events import Event, id_of
from gpenv.runs.replay import Replay
from gpenv.tables import Table
from gpenv.tables.layout import matching

Decision = tuple[list[Event], dict[str, Any]]


def _decision(new: list[Event], id: int, violated: Mask) -> Decision:
    return new, {"id": id, "rows": violated.size, "new": bool(new), "violations": int(violated.sum())}


def _proposed(replay: Replay, id: int) -> Array:
    if id >= len(replay.events) or replay.events[id].kind != proposal_kind(replay.plant):
        standing = "none is pending" if pending(replay) is None else f"the pending one is {pending(replay)}"
        raise GpenvError(f"No proposal has the id {id}: {standing}. Give an id that ask gave.")
    return np.array(replay.events[id].data["inputs"])


def _is_repeat(replay: Replay, id: int, event: Event) -> bool:
    """Whether that id has been told. If it has, with other values, that is an error."""
    earlier = [told for place, told in replay.told.items() if id_of(place, told) == id]
    if earlier and not _same(earlier[0], event):
        raise GpenvError(f"The id {id} was told with other values. To replace them, first use amend --discard {id}.")
    return bool(earlier)


def _values(told: Event) -> str:
    return repr([told.data["inputs"], told.data["responses"], told.data["label"] + 0.0])


def _same(first: Event, second: Event) -> bool:
    return _values(first) == _values(second)


def _last_id(replay: Replay) -> int | None:
    """The id of the last event, if that was told. With no id and nothing pending, a bench may be telling it again."""
    last = len(replay.events) - 1
    return id_of(last, replay.told[last]) if last in replay.told else None


def _by_name(plant: Plant, values: Mapping[str, Any]) -> dict[str, float]:
    names, given = plant.input_names + plant.response_names, dict[str, float]()
    for key, value in values.items():
        found = [key] if key in names else matching(str(key), names)
        if len(found) != 1:
            raise unknown("input or response", key, names)
        if found[0] in given:
            raise GpenvError(f"{found[0]!r} is given twice. Give it once.")
        missing = found[0] in plant.response_names and (value is None or value != value)
        given[found[0]] = math.nan if missing else checks.number(found[0], value)
    return given


def measurement(replay: Replay, values: Mapping[str, Any], id: int | None, failed: bool) -> Decision:
    """One measurement of a stationary plant: the answer to that id or to the pending proposal, or the user's own."""
    plant, given = replay.plant, _by_name(replay.plant, values)
    if plant.dt is not None:
        raise GpenvError("A dynamic plant is told a recording, up to the failure if there was one. Give --file.")
    if not failed and not given.keys() & set(plant.response_names):
        raise GpenvError(
            f"No response is given. Give NAME=VALUE for {plant.response_names}, nan for none, or --failed."
        )
    responses = np.array([given.get(name, math.nan) for name in plant.response_names])
    violated = history.violated(plant, responses, -failed)

    def event(defaults: Any, proposal: int | None) -> Event:
        inputs = [given.get(name, default) for name, default in zip(plant.input_names, defaults, strict=True)]
        info = {"label": -failed, "cost": violated, "time": time.time()}
        return events.measurement(inputs, responses, info, 0, proposal)

    id, last = id or pending(replay), _last_id(replay)
    if id is not None:
        new = event(_proposed(replay, id), id)
        if _is_repeat(replay, id, new):
            return _decision([], id, violated)
    elif last and _same(replay.events[-1], event(replay.events[-1].data["inputs"], None)):
        return _decision([], last, violated)
    elif given.keys() >= set(plant.input_names):
        new = event(plant.safe_start, None)
    else:
        remedy = f" To correct the last measurement, first use amend --discard {last}." if last else ""
        raise GpenvError(f"No proposal is pending. Use ask first, give an --id, or give all inputs too.{remedy}")
    absent = [name for name in plant.response_names if name not in given]
    if absent and not failed:
        warnings.warn(f"No value is given for {absent}, which counts as missing.", GpenvWarning, stacklevel=2)
    _warn_of_strays(plant, np.array([new.data["inputs"]]))
    inputs = np.array([new.data["inputs"]])
    if id is None or not rows_followed(plant, _proposed(replay, id)[None], inputs):
        new = events.with_forecast(new, _forecast(replay, inputs[0]))
    return _decision([new], id or len(replay.events), violated)


def _forecast(replay: Replay, inputs: Array) -> Array | None:
    """What the agent expects at a point that it did not ask for. A measurement is kept even if it cannot say."""
    try:
        return replay.agent().forecast(inputs)
    except GpenvError:
        return None


def _warn_of_strays(plant: Plant, inputs: Array) -> None:
    strays = np.any(abs(plant.to_unit(inputs) - 0.5) > 0.5 + NEAR, axis=1)
    if strays.any():
        message = f"The inputs {inputs[strays][0].tolist()} are outside the box. They are kept: discard them if wrong."
        warnings.warn(message, GpenvWarning, stacklevel=2)


def read(plant: Plant, file: str | Path, encoding: str | None) -> Table:
    names = plant.input_names + plant.response_names
    table = Table(file, names, encoding)
    table.assume(names)
    if not any(map(table.has, plant.response_names)):
        table.name(plant.response_names[0])
    if absent := [name for name in plant.response_names if not table.has(name)]:
        warnings.warn(f"{file} has no column {absent}, which counts as missing.", GpenvWarning, stacklevel=2)
    return table


def _responses(plant: Plant, table: Table) -> Array:
    blank = np.full((len(table), 1), np.nan)
    return np.hstack([table.columns([name]) if table.has(name) else blank for name in plant.response_names])


def _inputs(plant: Plant, table: Table, outcome: str) -> Array:
    inputs = table.columns(plant.input_names)
    if (missing := np.isnan(inputs).any(axis=1)).all():
        raise GpenvError(f"Each row of {table.path} has a missing input. Give values for {plant.input_names}.")
    table.report_missing(missing, outcome)
    return inputs


def older(replay: Replay, table: Table, id: int | None, failed: bool) -> Decision:
    """A column `failed` may mark failures with 1. Rows that an earlier table had are passed over."""
    if id is not None or failed:
        raise GpenvError("A table of older measurements takes no --id or --failed. Mark failures in a column 'failed'.")
    plant = replay.plant
    marked = table.has("failed") and not matching("failed", plant.input_names + plant.response_names)
    labels = 0.0 - (table.columns(["failed"])[:, 0] > 0) if marked else np.zeros(len(table))
    inputs, responses = _inputs(plant, table, "They lack an input, and are left out."), _responses(plant, table)
    known = ~np.isnan(inputs).any(axis=1)
    table.report_missing(known & np.isnan(responses).any(axis=1), "They are kept, with the responses that they have.")
    inputs, responses, labels = inputs[known], responses[known], labels[known]
    violated = history.violated(plant, responses, labels)
    rows = zip(inputs, responses, labels, violated, strict=True)
    told = [events.measurement(u, y, {"label": label, "cost": cost}, 0, None, True) for u, y, label, cost in rows]
    earlier = {place: _values(event) for place, event in enumerate(replay.events) if event.data.get("imported")}
    stored, fresh = Counter(earlier.values()), np.zeros(len(told), bool)
    for row, values in enumerate(map(_values, told)):
        fresh[row], stored[values] = stored[values] <= 0, stored[values] - 1
    if not fresh.any():
        return _decision([], list(earlier)[list(earlier.values()).index(_values(told[0]))], violated)
    _warn_of_strays(plant, inputs[fresh])
    return _decision(list(itertools.compress(told, fresh)), len(replay.events), violated[fresh])


def recording(replay: Replay, table: Table, id: int | None, failed: bool) -> Decision:
    """A recording of a dynamic plant: the answer to that id or to the pending plan, or else an older one.

    With no inputs, and a row for each of the plan's, it has the plan's inputs.
    """
    plant, answered = replay.plant, id or pending(replay)
    last_answered = replay.events[-1].data["proposal"] if _last_id(replay) else None
    source = answered or last_answered
    planned = _proposed(replay, source) if source else np.empty((0, len(plant.inputs)))
    has_plans_inputs = len(planned) == len(table) and not any(map(table.has, plant.input_names))
    inputs = (
        planned if has_plans_inputs else _inputs(plant, table, "They lack an input, so the recording is split there.")
    )
    responses = _responses(plant, table)
    table.report_missing(np.isnan(responses).any(axis=1), "They are kept, with the responses that they have.")
    followed = rows_followed(plant, planned, inputs) if answered else 0
    new = events.recording(inputs, responses, -float(failed), answered, followed, time.time())
    violated = history.violated(plant, responses, 0.0)
    violated[-1] |= failed

    if id is not None and _is_repeat(replay, id, new):
        return _decision([], id, violated)
    same = [] if answered else [id_of(place, told) for place, told in replay.told.items() if _same(told, new)]
    if same:
        return _decision([], same[0], violated)
    if answered and followed < len(planned):
        message = f"{table.path} follows the plan for {followed} of {len(planned)} samples. It is learned from,"
        warnings.warn(f"{message} but the targets from there on are still open.", GpenvWarning, stacklevel=2)
    return _decision([new], answered or len(replay.events), violated)
