"""The files that a campaign hands out. The journal can make each again."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpenv import tables
from gpenv.agents.agent import Agent
from gpenv.errors import GpenvError
from gpenv.numerics import Array
from gpenv.runs import journal
from gpenv.runs.replay import Replay


def _write(path: Path, names: Sequence[str], rows: Array) -> Path:
    try:
        with path.open("w", encoding="utf-8", newline="") as file:
            tables.write(file, names, rows)
    except OSError as error:
        raise GpenvError(f"Cannot write {path}: {error.strerror}. Nothing is lost: try again.") from None
    return path


def write_plan(directory: Path, answer: dict[str, Any]) -> Path:
    """Writes the trajectory of an answer to `ask` as a table, and gives its path."""
    inputs = answer["inputs"]
    return _write(directory / f"plan-{answer['id']}.csv", list(inputs), np.column_stack(list(inputs.values())))


def measured(agent: Agent) -> list[str]:
    """The responses that have a value."""
    columns = zip(agent.plant.response_names, agent.history.responses.T, strict=True)
    return [name for name, values in columns if np.isfinite(values).any()]


def _unused(name: str, taken: Sequence[str]) -> str:
    while name.casefold() in map(str.casefold, taken):
        name += "_"
    return name


def dump(replay: Replay, out: Path) -> dict[str, Any]:
    """Writes the measurements and the models into a new directory, and names the files."""
    agent, history = replay.agent(), replay.history
    names = replay.plant.input_names + replay.plant.response_names
    models = {name: agent.models[name] for name in measured(agent)}
    journal.claim(out)
    table = np.column_stack([history.inputs, history.responses, replay.notes.ids, history.labels < 0])
    path = _write(out / "measurements.csv", [*names, _unused("id", names), _unused("failed", names)], table)
    stems: dict[str, str] = {}
    for name, model in models.items():
        stems[name] = _unused(re.sub(r"\W", "_", name)[:50], list(stems.values()))
        model.save(out / f"{stems[name]}.gpenv")
    return {"measurements": str(path), "models": {name: str(out / f"{stem}.gpenv") for name, stem in stems.items()}}
