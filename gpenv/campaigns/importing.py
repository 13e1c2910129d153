"""From a table to events: a run sheet, older measurements, or a recording. What is told twice counts once."""

import itertools
import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from gpenv.agents import readings
from gpenv.agents.state import rows_followed
from gpenv.campaigns import columns, run_sheets, telling
from gpenv.campaigns.pending import pending
from gpenv.campaigns.telling import Decision, decision, fingerprint
from gpenv.dynamics import clock
from gpenv.errors import GpenvError, GpenvWarning
from gpenv.numerics import Array, Indices
from gpenv.plants import history
from gpenv.plants.layout import point_names
from gpenv.plants.parts import Response
from gpenv.plants.plant import Plant
from gpenv.runs import events
from gpenv.runs.events import TOLD, id_of
from gpenv.runs.replay import Replay
from gpenv.tables import Table

_SPLIT = "They lack an input, so the recording is split there."
_KEPT = "They are kept, with the responses that they have."


def read(plant: Plant, file: str | Path, encoding: str | None, missing: Collection[Any]) -> Table:
    """The table in a file, which must have a column for some response. A trace has one for each point."""
    firsts = {response.name: point_names(response)[0] for response in plant.responses}
    table = Table(file, [*plant.input_names, *firsts.values()], encoding, missing, any_of=list(firsts.values()))
    table.assume(plant.input_names + plant.layout.names)
    table.choices = {choice.name: choice.choices for choice in plant.choices.values()}
    for trace in plant.layout.traces.values():
        _require_whole_trace(table, trace)
    if not any(map(table.has, firsts.values())):
        table.name(plant.layout.names[0])  # raises, with the names that the table has
    absent = [name for name, first in firsts.items() if not table.has(first)]
    if absent:
        warnings.warn(f"{file} has no column {absent}, which counts as missing.", GpenvWarning, stacklevel=2)
    return table


def _require_whole_trace(table: Table, trace: Response) -> None:
    """Refuses a table that has the trace in another shape, since a point that is passed over may be over a limit."""
    name, names = trace.name, point_names(trace)
    wanted = f"The trace {name!r} needs the columns {names[0]} to {names[-1]}"
    if table.has(name) and not table.has(names[0]):
        raise GpenvError(f"{wanted}, and {table.path} has one column of that name. For one measurement, use --trace.")
    for beyond in (f"{name}_0", f"{name}_{len(names) + 1}"):
        if table.has(beyond) and table.has(names[0]):
            raise GpenvError(f"{wanted}, and {table.path} has {beyond} too. Correct the table, or the trace's length.")
    if table.has(names[0]) or table.has(names[-1]):
        for lacking in itertools.filterfalse(table.has, names):
            raise GpenvError(f"{wanted}, and {table.path} lacks {lacking}. Correct the table, or the trace's length.")


def _inputs(plant: Plant, table: Table, outcome: str) -> Array:
    for name in plant.input_names:
        table.name(name)  # refuses a table that lacks it
    inputs = columns.values(table, plant.inputs)
    missing = np.isnan(inputs).any(axis=1)
    if missing.all():
        raise GpenvError(f"Each row of {table.path} has a missing input. Give values for {plant.input_names}.")
    table.report_missing(missing, outcome)
    return inputs


def _labels(plant: Plant, table: Table) -> Array:
    return np.where(columns.failures(plant, table), -1.0, 0.0)


def _stored(replay: Replay) -> dict[str, list[int]]:
    """The ids of all that was ever told, by its values: in the present units, and in those that it was told in."""
    ids = defaultdict(list)
    for place, (event, as_told) in enumerate(zip(replay.events, replay.as_told, strict=True)):
        if event.kind in TOLD:
            for values in set(map(fingerprint, [event] if event is as_told else [event, as_told])):
                ids[values].append(id_of(place, event))
    return ids


def _unless_stored(replay: Replay, told: list[events.Event]) -> tuple[list[bool], int]:
    """For each event whether it is new, and the id to answer with.

    Of three equal events, one is new if the journal has two. A discarded event counts as stored, so that a table
    which is told again does not bring it back.
    """
    earlier = _stored(replay)
    stored = Counter({values: len(ids) for values, ids in earlier.items()})
    fresh = []
    for values in map(fingerprint, told):
        fresh.append(stored[values] <= 0)
        stored[values] -= 1
    return fresh, len(replay.events) if any(fresh) else earlier[fingerprint(told[0])][0]


def measurements(replay: Replay, table: Table, id: int | None, failed: bool) -> Decision:
    """A table for a stationary plant: the answers to the proposals that it names, or else older measurements."""
    if id is not None or failed:
        raise GpenvError("A table takes no --id or --failed. Give those in the columns 'id' and 'failed'.")
    if run_sheets.is_run_sheet(replay, table):
        return run_sheets.answers(replay, table, _stored(replay))
    return _older(replay, table)


def _older(replay: Replay, table: Table) -> Decision:
    """Older measurements of a stationary plant. Rows that the campaign has already are passed over."""
    plant = replay.plant
    inputs = _inputs(plant, table, "They lack an input, and are left out.")
    responses = columns.values(table, plant.layout.columns)
    readings.require_usable(plant, inputs, responses, table.line)
    known = ~np.isnan(inputs).any(axis=1)
    table.report_missing(known & np.isnan(responses).any(axis=1), _KEPT)
    inputs, responses, labels = inputs[known], responses[known], _labels(plant, table)[known]
    violated = history.violated(plant, responses, labels)
    told = [
        events.measurement(u, y, {"label": label, "cost": cost}, recording=0, proposal=None, imported=True)
        for u, y, label, cost in zip(inputs, responses, labels, violated, strict=True)
    ]
    fresh, id = _unless_stored(replay, told)
    if not any(fresh):
        return decision([], id, violated)
    telling.warn_if_outside_box(plant, inputs[fresh])
    return decision(list(itertools.compress(told, fresh)), id, violated[fresh])


def _joined(parts: Iterable[Indices], labels: Array) -> list[list[int]]:
    """The rows of each recording. Parts of one row each are a run's samples, which belong together until one fails."""
    recordings: list[list[int]] = []
    follows_a_sample = False
    for rows in parts:
        if len(rows) == 1 and follows_a_sample:
            recordings[-1].append(rows[0])
        else:
            recordings.append(list(rows))
        follows_a_sample = len(rows) == 1 and labels[rows[0]] == 0
    return recordings


def _dumped(replay: Replay, table: Table) -> Decision:
    """What `dump` wrote for a dynamic plant: an older recording for each id."""
    plant = replay.plant
    inputs, responses = _inputs(plant, table, _SPLIT), columns.values(table, plant.responses)
    readings.require_usable(plant, inputs, responses, table.line)
    ids, labels = columns.ids(plant, table), _labels(plant, table)

    def event(rows: Any) -> events.Event:
        label = labels[rows[-1]]
        return events.recording(inputs[rows], responses[rows], label, proposal=None, followed=0, time=time.time())

    # A run has an id for each sample, and a campaign for each recording.
    parts = np.split(np.arange(len(table)), np.flatnonzero((np.diff(np.nan_to_num(ids)) != 0) | (labels[:-1] < 0)) + 1)
    fresh, id = _unless_stored(replay, list(map(event, parts)))
    told = list(map(event, _joined(itertools.compress(parts, fresh), labels)))
    if told:
        fresh, id = _unless_stored(replay, told)
    new = list(itertools.compress(told, fresh))
    return decision(new, id, history.violated(plant, responses, labels))


def _plan_named(replay: Replay, table: Table) -> int | None:
    """The plan that a column `id` names throughout. A dump may name another campaign's, so its plan must be due."""
    ids = set(columns.ids(replay.plant, table).tolist())
    plans = set(pending(replay)) if columns.is_dump(replay.plant, table) else run_sheets.proposal_ids(replay)
    return int(*ids) if len(ids) == 1 and ids <= plans else None


def _ends_in_failure(plant: Plant, table: Table) -> bool:
    failed = columns.failures(plant, table)
    if failed[:-1].any():
        raise GpenvError(
            f"{table.line(int(failed.argmax()))} marks a failure, and the recording goes on. Tell it up to that line."
        )
    return bool(failed[-1])


def recording(replay: Replay, table: Table, id: int | None, failed: bool) -> Decision:
    """A recording of a dynamic plant: the answer to that id or to the pending plan, or else an older one.

    A table that has no column of inputs and as many rows as the plan is taken to have the plan's inputs.
    """
    plant = replay.plant
    id = id or _plan_named(replay, table)
    answered = id or next(iter(pending(replay)), None)
    if id is None and not failed and columns.is_dump(plant, table):
        return _dumped(replay, table)
    failed |= _ends_in_failure(plant, table)
    gaps = clock.jumps(table, plant.input_names + plant.response_names, plant.dt)
    last_answered = replay.events[-1].data["proposal"] if telling.last_id(replay) else None
    source = answered or last_answered
    planned = telling.proposed(replay, source) if source else np.empty((0, len(plant.inputs)))
    if len(planned) == len(table) and not any(map(table.has, plant.input_names)):
        inputs = planned
    else:
        inputs = _inputs(plant, table, _SPLIT)
    responses = columns.values(table, plant.responses)
    readings.require_usable(plant, inputs, responses, table.line)
    table.report_missing(np.isnan(responses).any(axis=1), _KEPT)
    violated = history.violated(plant, responses, 0.0)
    violated[-1] |= failed
    if len(gaps):
        inputs, responses = np.insert(inputs, gaps, np.nan, axis=0), np.insert(responses, gaps, np.nan, axis=0)
    followed = rows_followed(plant, planned, inputs) if answered else 0
    new = events.recording(inputs, responses, -float(failed), answered, followed, time.time())

    if id is not None and telling.is_repeat(replay, id, new):
        return decision([], id, violated)
    if not answered:
        for place, told in replay.told.items():
            if telling.same(told, new):
                return decision([], id_of(place, told), violated)
    if answered and followed < len(planned):
        message = f"{table.path} follows the plan for {followed} of {len(planned)} samples. It is learned from,"
        warnings.warn(f"{message} but the targets from there on are still open.", GpenvWarning, stacklevel=2)
    return decision([new], answered or len(replay.events), violated)
