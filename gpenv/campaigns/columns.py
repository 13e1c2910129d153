"""What a table's columns say to a campaign: the plant's signals, the ids of the rows, and which of them failed."""

from collections.abc import Sequence

import numpy as np

from gpenv.campaigns import outputs
from gpenv.errors import GpenvError
from gpenv.numerics import Array, Mask
from gpenv.plants.parts import Signal, ends_of
from gpenv.plants.plant import Plant
from gpenv.tables import Table, cells

_FAILED = {"true", "yes", "y", "x", "failed", "fail", "failure", "nok", "wahr", "ja"}
_NOT_FAILED = {"false", "no", "n", "ok", "pass", "passed", "falsch", "nein"}


def values(table: Table, signals: Sequence[Signal]) -> Array:
    """A column for each signal in its unit, which is all NaN if the table lacks it."""
    found = np.full((len(table), len(signals)), np.nan)
    for column, signal in enumerate(signals):
        if table.has(signal.name):
            found[:, column] = table.column(signal.name, signal.unit, ends_of(signal))
    return found


def marks(plant: Plant) -> list[str]:
    """The names of the columns of ids and of failures."""
    return outputs.marks_of(plant.input_names + plant.response_names)


def is_dump(plant: Plant, table: Table) -> bool:
    """Whether the table ends with the columns that `dump` adds."""
    return table.names[-2:] == marks(plant)


def ids(plant: Plant, table: Table) -> Array:
    """The id of each row. NaN where there is none, and throughout if the column holds other things than numbers."""
    name, _ = marks(plant)
    return _numbers(table, name)


def _numbers(table: Table, name: str) -> Array:
    if not table.has(name):
        return np.full(len(table), np.nan)
    found = table.values(name)
    return np.full(len(table), np.nan) if np.isinf(found).any() else found


def failures(plant: Plant, table: Table) -> Mask:
    """For each row, whether a column `failed` marks it, or a column `label` as an env gives it."""
    _, name = marks(plant)
    failed = np.zeros(len(table), dtype=bool)
    if table.has(name):
        failed |= _marked(table, name)
    if "label" not in map(str.casefold, plant.input_names + plant.response_names):
        labels = _numbers(table, "label")
        if np.isin(np.nan_to_num(labels), (-1, 0, 1)).all():
            failed |= labels < 0
    return failed


def _marked(table: Table, name: str) -> Mask:
    def number(cell: object) -> float:
        word = cells.as_text(cell).casefold()
        return float(word in _FAILED) if word in _FAILED | _NOT_FAILED else cells.typed_number(word)

    found = table.by_cell(name, number)
    remedy = "Write 1 for a failure, and else 0 or nothing."
    if np.isinf(found).any():
        raise GpenvError(f"{table.line(int(np.isinf(found).argmax()))}: {name!r} holds neither yes nor no. {remedy}")
    if np.any(found < 0) and np.any(found > 0):
        raise GpenvError(
            f"{name!r} of {table.path} has numbers above and below 0. As a label 1 is safe, and as a flag it is a "
            f"failure. {remedy}"
        )
    return np.asarray(abs(found) > 0)
