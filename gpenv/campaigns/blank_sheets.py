"""A run sheet to fill in: the proposals, with empty cells for what is measured."""

import codecs
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpenv import disk, tables
from gpenv.campaigns import columns, importing
from gpenv.errors import GpenvError
from gpenv.plants.parts import Signal
from gpenv.runs.replay import Replay
from gpenv.tables.layout import unit_in


def require_writable(replay: Replay, path: Path) -> None:
    """Refuses a file that holds anything but a sheet of this campaign whose readings have all been told."""
    replay.state.require_settings("A run sheet")
    if path.suffix.lower() != ".csv":
        raise GpenvError(f"{path} must end in .csv.")
    if path.exists() and not _is_spent(replay, path):
        raise GpenvError(f"{path} may hold readings that are not stored. Use tell --file first, or name another file.")


def _is_spent(replay: Replay, path: Path) -> bool:
    plant = replay.plant
    try:
        with warnings.catch_warnings(action="ignore"):
            table = importing.read(plant, path, None, ())
            is_empty = (
                np.isnan(columns.values(table, plant.layout.columns)).all() and not columns.failures(plant, table).any()
            )
            is_sheet = table.has(columns.marks(plant)[0])
            return is_sheet and (is_empty or not importing.measurements(replay, table, None, False)[0])
    except GpenvError:
        return False


def _title(signal: Signal) -> str:
    return f"{signal.name} [{signal.unit}]" if signal.unit and not unit_in(signal.name) else signal.name


def write(replay: Replay, proposals: Sequence[dict[str, Any]], path: Path) -> None:
    """Without the mark of the byte order, Excel would misread a unit such as °C."""
    plant = replay.plant
    id, failed = columns.marks(plant)
    titles = [id, *map(_title, plant.inputs), *map(_title, plant.layout.columns), failed]
    blanks = [""] * (plant.layout.width + 1)
    rows = [[float(each["id"]), *each["inputs"].values(), *blanks] for each in proposals]
    with disk.whole_file(path) as file:
        file.write(codecs.BOM_UTF8 + tables.as_text(titles, np.array(rows, dtype=object)).encode())
