"""From a table to events: a run sheet, older measurements, or a recording. What is told twice counts once."""

import itertools
import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpenv.agents import readings
from gpenv.agents.state import rows_followed
from gpenv.campaigns import sheets, telling
from gpenv.campaigns.pending import pending, proposal_kind
from gpenv.campaigns.telling import Decision, decision, fingerprint
from gpenv.dynamics import clock
from gpenv.errors import GpenvError, GpenvWarning
from gpenv.numerics import Array, Indices
from gpenv.plants import history
from gpenv.plants.parts import Signal, ends_of
from gpenv.plants.plant import Plant
from gpenv.plants.start import NEAR
from gpenv.runs import events
from gpenv.runs.events import TOLD, id_of
from gpenv.runs.replay import Replay
from gpenv.tables import Table

_SPLIT = "They lack an input, so the recording is split there."
_KEPT = "They are kept, with the responses that they have."


def read(plant: Plant, file: str | Path, encoding: str | None, missing: Collection[Any]) -> Table:
    """The table in a file, which must have a column for some response."""
    names = plant.input_names + plant.response_names
    table = Table(file, names, encoding, missing, any_of=plant.response_names)
    table.assume(names)
    table.choices = {choice.name: choice.choices for choice in plant.choices.values()}
    if not any(map(table.has, plant.response_names)):
        table.name(plant.response_names[0])  # raises, with the names that the table has
    absent = [name for name in plant.response_names if not table.has(name)]
    if absent:
        warnings.warn(f"{file} has no column {absent}, which counts as missing.", GpenvWarning, stacklevel=2)
    return table


def _values(table: Table, signals: Sequence[Signal]) -> Array:
    """A column for each signal in its unit, which is all NaN if the table lacks it."""
    values = np.full((len(table), len(signals)), np.nan)
    for column, signal in enumerate(signals):
        if table.has(signal.name):
            values[:, column] = table.column(signal.name, signal.unit, ends_of(signal))
    return values


def _inputs(plant: Plant, table: Table, outcome: str) -> Array:
    for name in plant.input_names:
        table.name(name)  # refuses a table that lacks it
    inputs = _values(table, plant.inputs)
    missing = np.isnan(inputs).any(axis=1)
    if missing.all():
        raise GpenvError(f"Each row of {table.path} has a missing input. Give values for {plant.input_names}.")
    table.report_missing(missing, outcome)
    return inputs


def _labels(plant: Plant, table: Table) -> Array:
    return np.where(sheets.failures(plant, table), -1.0, 0.0)


def _fingerprints(replay: Replay) -> dict[str, list[int]]:
    """The places of all that was ever told, by its values: in the present units, and in those that it was told in."""
    places = defaultdict(list)
    for place, (event, as_told) in enumerate(zip(replay.events, replay.as_told, strict=True)):
        if event.kind in TOLD:
            for values in set(map(fingerprint, [event] if event is as_told else [event, as_told])):
                places[values].append(place)
    return places


def _unless_stored(replay: Replay, told: list[events.Event]) -> tuple[list[bool], int]:
    """For each event whether it is new, and the id to answer with.

    Of three equal events, one is new if the journal has two. A discarded event counts as stored, so that a table
    which is told again does not bring it back.
    """
    earlier = _fingerprints(replay)
    stored = Counter({values: len(places) for values, places in earlier.items()})
    fresh = []
    for values in map(fingerprint, told):
        fresh.append(stored[values] <= 0)
        stored[values] -= 1
    if any(fresh):
        return fresh, len(replay.events)
    place = earlier[fingerprint(told[0])][0]
    return fresh, id_of(place, replay.events[place])


def measurements(replay: Replay, table: Table, id: int | None, failed: bool) -> Decision:
    """A table for a stationary plant: the answers to the proposals that it names, or else older measurements."""
    if id is not None or failed:
        raise GpenvError("A table takes no --id or --failed. Give those in the columns 'id' and 'failed'.")
    ids = sheets.ids(replay.plant, table)
    return _run_sheet(replay, table, ids) if _is_run_sheet(replay, table, ids) else _older(replay, table)


def _proposals(replay: Replay) -> set[int]:
    return {place for place, event in enumerate(replay.events) if event.kind == proposal_kind(replay.plant)}


def _told_ids(replay: Replay) -> set[int]:
    """The ids that were ever told, discarded ones too."""
    return {id_of(place, event) for place, event in enumerate(replay.events) if event.kind in TOLD}


def _is_run_sheet(replay: Replay, table: Table, ids: Array) -> bool:
    """Whether the ids are this campaign's. A logger numbers its rows too, and so does the dump of another campaign."""
    plant, proposals = replay.plant, _proposals(replay)
    given = set(ids[~np.isnan(ids)].tolist())
    if not given or not all(map(table.has, plant.input_names)):
        return bool(given)
    are_all_known = given <= proposals | _told_ids(replay)
    if sheets.is_dump(plant, table):
        answered = {id_of(place, told) for place, told in replay.told.items()}
        return are_all_known and bool(given & (proposals - answered))

    def is_as_proposed(id: int, inputs: Array) -> bool:
        gaps = abs(plant.to_unit(telling.proposed(replay, id)) - plant.to_unit(inputs))
        return not np.any(gaps > NEAR)

    rows = zip(ids.tolist(), _values(table, plant.inputs), strict=True)
    return are_all_known or any(is_as_proposed(int(id), inputs) for id, inputs in rows if id in proposals)


def _run_sheet(replay: Replay, table: Table, ids: Array) -> Decision:
    """Each row that is filled in, as if it were told by itself. One with no id is a measurement of the user's own."""
    plant = replay.plant
    inputs, responses, failed = _values(table, plant.inputs), _values(table, plant.responses), _labels(plant, table) < 0
    filled = np.flatnonzero(failed | ~np.isnan(responses).all(axis=1))
    if not len(filled):
        raise GpenvError(f"No row of {table.path} is filled in. Give values for {plant.response_names}.")
    earlier, new, answers = _fingerprints(replay), list[events.Event](), []
    for row in filled:
        id = None if np.isnan(ids[row]) else ids[row].item()
        try:
            told = _row_event(replay, id, inputs[row], responses[row], failed[row])
            same = [id_of(place, replay.events[place]) for place in earlier.get(fingerprint(told), ())]
            same = [each for each in same if id in (None, each)]
            if not same:
                so_far = Replay([*replay.events, *new])
                found, answer = telling.measurement(so_far, _by_name(plant, told), told.data["proposal"], failed[row])
                new += found
        except GpenvError as error:
            raise GpenvError(f"{table.line(row)}: {error}") from None
        answers.append((not same and answer["new"], same[0] if same else answer["id"], row))
    counted = [answer for answer in answers if answer[0]] or answers
    rows = [row for *_, row in counted]
    return decision(new, counted[0][1], history.violated(plant, responses[rows], -1.0 * failed[rows]))


def _row_event(replay: Replay, id: float | None, inputs: Array, responses: Array, failed: bool) -> events.Event:
    """A run sheet's row, in which an empty input is as it was proposed."""
    if id in _proposals(replay):
        inputs = np.where(np.isnan(inputs), telling.proposed(replay, int(id or 0)), inputs)
    elif id is not None and id not in _told_ids(replay):
        raise GpenvError(f"No proposal has the id {id:g}. Correct it, or empty the cell for a measurement of your own.")
    if np.isnan(inputs).any():
        raise GpenvError("The row lacks an input, and the id of a proposal. Give one of the two.")
    return events.measurement(inputs, responses, {"label": -1.0 * failed}, 0, None if id is None else int(id))


def _by_name(plant: Plant, told: events.Event) -> dict[str, float]:
    values = np.array(told.data["inputs"] + told.data["responses"], dtype=float)
    return dict(zip(plant.input_names + plant.response_names, values.tolist(), strict=True))


def _older(replay: Replay, table: Table) -> Decision:
    """Older measurements of a stationary plant. Rows that the campaign has already are passed over."""
    plant = replay.plant
    inputs = _inputs(plant, table, "They lack an input, and are left out.")
    responses = _values(table, plant.responses)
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
    inputs, responses = _inputs(plant, table, _SPLIT), _values(table, plant.responses)
    readings.require_usable(plant, inputs, responses, table.line)
    ids, labels = sheets.ids(plant, table), _labels(plant, table)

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
    ids = set(sheets.ids(replay.plant, table).tolist())
    plans = set(pending(replay)) if sheets.is_dump(replay.plant, table) else _proposals(replay)
    return int(*ids) if len(ids) == 1 and ids <= plans else None


def _ends_in_failure(plant: Plant, table: Table) -> bool:
    failed = sheets.failures(plant, table)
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
    if id is None and not failed and sheets.is_dump(plant, table):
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
    responses = _values(table, plant.responses)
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
