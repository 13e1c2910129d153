"""The files that a campaign hands out. The journal can make each again."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpenv import disk, tables
from gpenv.errors import GpenvError, GpenvWarning
from gpenv.numerics import Array
from gpenv.runs import journal
from gpenv.runs.answers import measured
from gpenv.runs.events import Event, id_of
from gpenv.runs.replay import Replay

_TABLE = "measurements.csv"
_LONGEST_STEM = 50  # characters


def _write(path: Path, names: Sequence[str], rows: Any) -> None:
    content = tables.as_text(names, rows).encode()
    with disk.explained(path):
        if path.is_file() and path.read_bytes() == content:  # Windows cannot replace a file that a bench has open
            return
    with disk.whole_file(path) as file:
        file.write(content)


def write_plan(directory: Path, answer: dict[str, Any]) -> Path:
    """Writes the trajectory of an answer to `ask` as a table, and gives its path."""
    inputs, path = answer["inputs"], directory / f"plan-{answer['id']}.csv"
    _write(path, list(inputs), np.column_stack(list(inputs.values())))
    return path


def _unused(name: str, taken: Sequence[str]) -> str:
    while name.casefold() in map(str.casefold, taken) or disk.is_reserved(name):
        name += "_"
    return name


def marks_of(names: Sequence[str]) -> list[str]:
    """What a dump calls its columns of ids and of failures, beside signals with these names."""
    return [_unused("id", names), _unused("failed", names)]


def _rows_of(id: int, told: Event) -> Array:
    inputs, responses = (np.atleast_2d(np.array(told.data[key], dtype=float)) for key in ("inputs", "responses"))
    failed = np.zeros(len(inputs))
    failed[-1] = told.data["label"] < 0
    return np.column_stack([inputs, responses, np.full(len(inputs), id), failed])


def _save(replay: Replay, models: dict[str, Any], out: Path) -> dict[str, Any]:
    """Writes the models, and every reading as it was told. A sample that lacks an input stays, since it marks a gap."""
    names = replay.plant.input_names + replay.plant.layout.names
    with replay.fitting_together():
        parts = [_rows_of(id_of(place, told), told) for place, told in replay.told.items()]
        table = np.vstack([np.empty((0, len(names) + 2)), *parts])
        if replay.plant.choices:
            table = table.astype(object)
        for column, choice in replay.plant.choices.items():
            table[:, column] = list(map(choice.value, table[:, column]))
    stems: dict[str, str] = {}
    for name in models:
        stems[name] = _unused(re.sub(r"\W", "_", name)[:_LONGEST_STEM], list(stems.values()))
    with disk.whole_files(out) as staging:
        _write(staging / _TABLE, [*names, *marks_of(names)], table)
        for name, model in models.items():
            model.save(staging / f"{stems[name]}.gpenv")
    return {"measurements": str(out / _TABLE), "models": {name: str(out / f"{stems[name]}.gpenv") for name in models}}


def dump(directory: Path, out: Path) -> dict[str, Any]:
    """Writes the measurements and the models into a new directory, and names the files.

    If the journal is damaged or its agent cannot be made, it writes the measurements alone, and says so.
    """
    try:
        replay = Replay(journal.read(directory), directory)
    except journal.Damaged:
        return _dump_damaged(directory, out)
    disk.require_new(out)
    try:
        agent = replay.agent()
        models = {name: agent.models[name] for name in measured(agent) if name not in agent.plant.layout.traces}
    except GpenvError as error:
        files = _save(replay, {}, out)
        warnings.warn(f"The measurements are saved, but no model is. {error}", GpenvWarning, stacklevel=3)
        return files
    return _save(replay, models, out)


def _dump_damaged(directory: Path, out: Path) -> dict[str, Any]:
    events = journal.salvage(directory)
    disk.require_new(out)
    replay = Replay(events)
    files = _save(replay, {}, out)
    warnings.warn(
        f"The journal in {directory} is damaged. The {len(replay.told)} measurements or recordings that are whole are "
        f"saved, and no model. {events.count(journal.LOST)} of its first {len(events)} events are lost, and any after "
        "those. Check the table, since a discard may be among them, and tell it to a new campaign.",
        GpenvWarning,
        stacklevel=4,
    )
    return files
