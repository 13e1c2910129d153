"""The time in pandas objects. An index or a column is a clock by the same rule as in a table."""

import itertools
from collections.abc import Collection
from typing import Any

from gpenv import checks
from gpenv.dynamics import clock
from gpenv.dynamics.recordings import is_list_of_recordings
from gpenv.tables import Table
from gpenv.tables.sheet import of_columns

_SECONDS = "time [s]"  # the name that an index of dates or durations goes by


def _table(name: str, values: Any) -> Table | None:
    """The index and the columns of a DataFrame, or the index of a Series. None for anything else."""
    if not hasattr(values, "iloc") or len(values) < 2:
        return None
    index, columns = values.index, list(values.items()) if hasattr(values, "columns") else []
    if index.dtype.kind in "mM":
        columns.append((_SECONDS, (index - index[0]).total_seconds()))
    elif index.name is not None and index.name not in dict(columns):
        columns.append((index.name, index))
    if not columns:
        return None
    return Table(name, sheet=of_columns([title for title, _ in columns], [each.to_numpy() for _, each in columns]))


def _tables(name: str, values: Any) -> list[Table]:
    parts = values if isinstance(values, list | tuple) else [values]
    return [table for part in parts if (table := _table(name, part)) is not None]


def require_rate(values: Any, signals: Collection[str], dt: float | None) -> None:
    """Refuses a DataFrame or a Series whose clock has another rate."""
    if dt is not None and hasattr(values, "iloc"):
        clock.sample_time(_tables("The table", values), signals, dt)


def timed(u: Any, y: Any, signals: Collection[str] = (), dt: float | None = None) -> tuple[Any, Any, float | None]:
    """The recordings without their clocks and split where those jump, and the seconds of a sample."""
    dt = None if dt is None else checks.positive("dt", dt)
    if is_list_of_recordings(u, y):
        inputs = [None] * len(y) if u is None else u
        pairs = list(zip(inputs, y, strict=True)) if isinstance(inputs, list | tuple) and len(inputs) == len(y) else []
    else:
        pairs = [(u, y)]
    tables = [_tables("u", [own_u]) + _tables("y", [own_y]) for own_u, own_y in pairs]
    dt = clock.sample_time(itertools.chain(*tables), signals, dt)
    clocks = [[(table, each.name) for table in own for each in clock.clocks(table, signals)] for own in tables]
    if not any(clocks):
        return u, y, dt
    pieces = []
    for pair, own in zip(pairs, clocks, strict=True):
        times = [name for _, name in own]
        edges = [0, *(clock.jumps(own[0][0], signals, dt) if own else ()), None]
        pieces += [[_piece(part, slice(*ends), times) for part in pair] for ends in itertools.pairwise(edges)]
    inputs, outputs = map(list, zip(*pieces, strict=True))
    if len(pieces) == 1:
        return inputs[0], outputs[0], dt
    return None if inputs[0] is None else inputs, outputs, dt


def _piece(values: Any, rows: slice, times: list[str]) -> Any:
    """Those rows, without the columns of the time. None if there is no other column."""
    if not hasattr(values, "iloc"):
        return None if values is None else values[rows]
    piece = values.iloc[rows].drop(columns=times, errors="ignore") if hasattr(values, "columns") else values.iloc[rows]
    return piece if piece.size else None
