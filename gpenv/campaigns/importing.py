"""From a table to a campaign's events: older measurements, or a recording. What is told twice counts once."""

import itertools
import time
import warnings
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from gpenv.agents import readings
from gpenv.agents.state import rows_followed
from gpenv.campaigns import clock, outputs, telling
from gpenv.campaigns.asking import pending
from gpenv.campaigns.telling import Decision, decision, fingerprint
from gpenv.errors import GpenvError, GpenvWarning
from gpenv.numerics import Array
from gpenv.plants import history
from gpenv.plants.plant import Plant
from gpenv.runs import events
from gpenv.runs.events import TOLD, id_of
from gpenv.runs.replay import Replay
from gpenv.tables import Table

_KEPT = "They are kept, with the responses that they have."


def read(plant: Plant, file: str | Path, encoding: str | None, missing: Collection[Any]) -> Table:
    """The table in a file, which must have a column for some response."""
    names = plant.input_names + plant.response_names
    table = Table(file, names, encoding, missing)
    table.assume(names)
    table.choices = {choice.name: choice.choices for choice in plant.choices.values()}
    if not any(map(table.has, plant.response_names)):
        table.name(plant.response_names[0])
    absent = [name for name in plant.response_names if not table.has(name)]
    if absent:
        warnings.warn(f"{file} has no column {absent}, which counts as missing.", GpenvWarning, stacklevel=2)
    return table


def _responses(plant: Plant, table: Table) -> Array:
    responses = np.full((len(table), len(plant.responses)), np.nan)
    for column, response in enumerate(plant.responses):
        if table.has(response.name):
            responses[:, column] = table.columns([response.name], [response.unit])[:, 0]
    return responses


def _inputs(plant: Plant, table: Table, outcome: str) -> Array:
    inputs = table.columns(plant.input_names, [signal.unit for signal in plant.inputs])
    missing = np.isnan(inputs).any(axis=1)
    if missing.all():
        raise GpenvError(f"Each row of {table.path} has a missing input. Give values for {plant.input_names}.")
    table.report_missing(missing, outcome)
    return inputs


def _marks(plant: Plant) -> list[str]:
    return outputs.marks_of(plant.input_names + plant.response_names)


def _labels(plant: Plant, table: Table) -> Array:
    """-1 where a column `failed` marks a failure."""
    _, failed = _marks(plant)
    if not table.has(failed):
        return np.zeros(len(table))
    return np.where(table.columns([failed])[:, 0] > 0, -1.0, 0.0)


def _unless_stored(replay: Replay, told: list[events.Event]) -> tuple[list[bool], int]:
    """For each event whether it is new, as often as it comes; and the id to answer with.

    A discarded one counts as stored, so that a table which is told again does not bring it back.
    """
    earlier = {place: fingerprint(event) for place, event in enumerate(replay.events) if event.kind in TOLD}
    stored, fresh = Counter(earlier.values()), []
    for values in map(fingerprint, told):
        fresh.append(stored[values] <= 0)
        stored[values] -= 1
    if any(fresh):
        return fresh, len(replay.events)
    place = list(earlier)[list(earlier.values()).index(fingerprint(told[0]))]
    return fresh, id_of(place, replay.events[place])


def older(replay: Replay, table: Table, id: int | None, failed: bool) -> Decision:
    """Older measurements of a stationary plant. Rows that the campaign has already are passed over."""
    if id is not None or failed:
        raise GpenvError("A table of older measurements takes no --id or --failed. Mark failures in a column 'failed'.")
    plant = replay.plant
    inputs, responses = _inputs(plant, table, "They lack an input, and are left out."), _responses(plant, table)
    readings.require_usable(plant, inputs, responses, table.line)
    known = ~np.isnan(inputs).any(axis=1)
    table.report_missing(known & np.isnan(responses).any(axis=1), _KEPT)
    inputs, responses, labels = inputs[known], responses[known], _labels(plant, table)[known]
    violated = history.violated(plant, responses, labels)
    rows = zip(inputs, responses, labels, violated, strict=True)
    told = [events.measurement(u, y, {"label": label, "cost": cost}, 0, None, True) for u, y, label, cost in rows]
    fresh, id = _unless_stored(replay, told)
    if not any(fresh):
        return decision([], id, violated)
    telling.warn_of_strays(plant, inputs[fresh])
    return decision(list(itertools.compress(told, fresh)), id, violated[fresh])


def _dumped(replay: Replay, table: Table) -> Decision:
    """What `dump` wrote for a dynamic plant: an older recording for each id."""
    plant = replay.plant
    inputs, responses = table.columns(plant.input_names), _responses(plant, table)
    readings.require_usable(plant, inputs, responses, table.line)
    ids, labels = table.columns(_marks(plant)[:1])[:, 0], _labels(plant, table)
    # A run has an id for each sample, and a campaign for each recording.
    parts = np.split(np.arange(len(table)), np.flatnonzero(np.diff(ids)) + 1)
    as_told = [events.recording(inputs[rows], responses[rows], labels[rows[-1]], None, 0, 0.0) for rows in parts]
    fresh, id = _unless_stored(replay, as_told)
    recordings: list[Any] = []
    follows_a_sample = False
    for rows in itertools.compress(parts, fresh):
        if len(rows) == 1 and follows_a_sample:
            recordings[-1].append(rows[0])
        else:
            recordings.append(list(rows))
        follows_a_sample = len(rows) == 1 and labels[rows[0]] == 0
    told = [events.recording(inputs[r], responses[r], labels[r[-1]], None, 0, time.time()) for r in recordings]
    if told:
        fresh, id = _unless_stored(replay, told)
    new = list(itertools.compress(told, fresh))
    return decision(new, id, history.violated(plant, responses, labels))


def recording(replay: Replay, table: Table, id: int | None, failed: bool) -> Decision:
    """A recording of a dynamic plant: the answer to that id or to the pending plan, or else an older one.

    With no inputs, and a row for each of the plan's, it has the plan's inputs.
    """
    plant, answered = replay.plant, id or next(iter(pending(replay)), None)
    if id is None and not failed and table.names[-2:] == _marks(plant):
        return _dumped(replay, table)
    gaps = clock.gaps(plant, table, plant.dt or 0.0)
    last_answered = replay.events[-1].data["proposal"] if telling.last_id(replay) else None
    source = answered or last_answered
    planned = telling.proposed(replay, source) if source else np.empty((0, len(plant.inputs)))
    if len(planned) == len(table) and not any(map(table.has, plant.input_names)):
        inputs = planned
    else:
        inputs = _inputs(plant, table, "They lack an input, so the recording is split there.")
    responses = _responses(plant, table)
    readings.require_usable(plant, inputs, responses, table.line)
    table.report_missing(np.isnan(responses).any(axis=1), _KEPT)
    violated = history.violated(plant, responses, 0.0)
    violated[-1] |= failed
    if len(gaps):
        warnings.warn(f"{table.line(gaps[0])}: the time jumps, so the recording is split there.", GpenvWarning, 2)
        inputs, responses = np.insert(inputs, gaps, np.nan, axis=0), np.insert(responses, gaps, np.nan, axis=0)
    followed = rows_followed(plant, planned, inputs) if answered else 0
    new = events.recording(inputs, responses, -float(failed), answered, followed, time.time())

    if id is not None and telling.is_repeat(replay, id, new):
        return decision([], id, violated)
    same = [] if answered else [id_of(place, told) for place, told in replay.told.items() if telling.same(told, new)]
    if same:
        return decision([], same[0], violated)
    if answered and followed < len(planned):
        message = f"{table.path} follows the plan for {followed} of {len(planned)} samples. It is learned from,"
        warnings.warn(f"{message} but the targets from there on are still open.", GpenvWarning, stacklevel=2)
    return decision([new], answered or len(replay.events), violated)
