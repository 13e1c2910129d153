"""A run sheet: a table whose column `id` names the proposals that its rows answer."""

from collections.abc import Mapping

import numpy as np

from gpenv.campaigns import columns, telling
from gpenv.campaigns.telling import Decision
from gpenv.errors import GpenvError
from gpenv.numerics import Array
from gpenv.plants.history import violated
from gpenv.plants.start import NEAR
from gpenv.runs import events
from gpenv.runs.events import PROPOSED, TOLD, Event, id_of
from gpenv.runs.replay import Replay
from gpenv.tables import Table


def proposal_ids(replay: Replay) -> set[int]:
    return {place for place, event in enumerate(replay.events) if event.kind in PROPOSED}


def _known_ids(replay: Replay) -> set[int]:
    """Those of the proposals, and of all that was ever told."""
    told = {id_of(place, event) for place, event in enumerate(replay.events) if event.kind in TOLD}
    return told | proposal_ids(replay)


def is_run_sheet(replay: Replay, table: Table) -> bool:
    """Whether the ids are this campaign's. A logger numbers its rows too, and so does the dump of another campaign."""
    plant, proposals = replay.plant, proposal_ids(replay)
    ids = columns.ids(plant, table)
    given = set(ids[~np.isnan(ids)].tolist())
    if not given or not all(map(table.has, plant.input_names)):
        return bool(given)
    are_all_known = given <= _known_ids(replay)
    if columns.is_dump(plant, table):
        unanswered = proposals - {id_of(place, told) for place, told in replay.told.items()}
        return are_all_known and not given.isdisjoint(unanswered)

    def is_as_proposed(id: int, inputs: Array) -> bool:
        gaps = abs(plant.to_unit(telling.proposed(replay, id)) - plant.to_unit(inputs))
        return not np.any(gaps > NEAR)

    if are_all_known or given.isdisjoint(proposals):
        return are_all_known
    rows = zip(ids.tolist(), columns.values(table, plant.inputs), strict=True)
    return any(is_as_proposed(int(id), inputs) for id, inputs in rows if id in proposals)


def answers(replay: Replay, table: Table, stored: Mapping[str, list[int]]) -> Decision:
    """Each row that is filled in, as if it were told by itself. One with no id is a measurement of the user's own.

    `stored` has the ids of all that was ever told, by its fingerprint. Those rows are passed over, even if discarded.
    """
    plant = replay.plant
    ids, failed = columns.ids(plant, table), columns.failures(plant, table)
    inputs, responses = columns.values(table, plant.inputs), columns.values(table, plant.layout.columns)
    filled = np.flatnonzero(failed | ~np.isnan(responses).all(axis=1)).tolist()
    if not filled:
        raise GpenvError(f"No row of {table.path} is filled in. Give values for {plant.response_names}.")
    new: list[Event] = []
    found = []
    for row in filled:
        try:
            id, reached = _id_and_inputs(replay, ids[row], inputs[row])
            told = events.measurement(reached, responses[row], {"label": -1.0 * failed[row]}, 0, id)
            added, answer = _answer(Replay([*replay.events, *new]), told, stored)
        except GpenvError as error:
            raise GpenvError(f"{table.line(row)}: {error}") from None
        new += added
        found.append(answer)
    counted = [answer for answer in found if answer["new"]] or found
    return new, counted[0] | {"rows": len(counted), "violations": sum(answer["violations"] for answer in counted)}


def _id_and_inputs(replay: Replay, id: float, inputs: Array) -> tuple[int | None, Array]:
    """Those of a row, in which an empty input is as it was proposed."""
    if id in proposal_ids(replay):
        inputs = np.where(np.isnan(inputs), telling.proposed(replay, int(id)), inputs)
    elif not np.isnan(id) and id not in _known_ids(replay):
        raise GpenvError(f"No proposal has the id {id:g}. Correct it, or empty the cell for a measurement of your own.")
    if np.isnan(inputs).any():
        raise GpenvError("The row lacks an input, and the id of a proposal. Give one of the two.")
    return None if np.isnan(id) else int(id), inputs


def _answer(replay: Replay, told: Event, stored: Mapping[str, list[int]]) -> Decision:
    plant, id, label = replay.plant, told.data["proposal"], told.data["label"]
    inputs, responses = (np.array(told.data[key], dtype=float) for key in ("inputs", "responses"))
    for earlier in stored.get(telling.fingerprint(told), ()):
        if id in (None, earlier):
            return telling.decision([], earlier, violated(plant, responses, label))
    values = dict(zip(plant.input_names, inputs, strict=True)) | plant.layout.split(responses)
    return telling.measurement(replay, values, id, label < 0)
