"""The traces of one measurement, from tables with a column for each trace and a row for each point."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from gpenv.errors import GpenvError
from gpenv.numerics import Array
from gpenv.plants.parts import Response, ends_of
from gpenv.plants.plant import Plant
from gpenv.tables import Table


def read(
    plant: Plant, files: Iterable[str | Path], encoding: str | None, missing: Collection[Any], failed: bool
) -> dict[str, Array]:
    """The points of each trace that the files have, in its unit. Those of a measurement that `failed` may end early."""
    traces, found = plant.layout.traces, dict[str, Array]()
    for file in files:
        if not traces:
            raise GpenvError(f"The plant has no trace for {file}. Give a response a length, or use --file.")
        table = Table(file, list(traces), encoding, missing, any_of=traces)
        table.assume(list(traces))
        names = list(filter(table.has, traces))
        if not names:
            table.name(next(iter(traces)))  # raises, with the names that the table has
        for name in names:
            if name in found:
                raise GpenvError(f"{name!r} is in two of the tables. Give it once.")
            found[name] = _points(table, traces[name], failed)
    return found


def _points(table: Table, trace: Response, may_end_early: bool) -> Array:
    """Beside a longer trace, its column ends in empty cells."""
    assert trace.length is not None
    values = table.column(trace.name, trace.unit, ends_of(trace))
    count = int(np.flatnonzero(~np.isnan(values)).max(initial=-1)) + 1
    if count > trace.length:
        raise GpenvError(
            f"{table.path} has {count:,} points of {trace.name!r}, whose length is {trace.length}. "
            "Cut or resample the table, and keep the worst value of the rows that you merge."
        )
    if len(values) < trace.length and not may_end_early:
        raise GpenvError(
            f"{table.path} has {len(values):,} rows, and {trace.name!r} has length = {trace.length}. "
            "Give a row for each point, with nan for a missing one, or --failed if the measurement was cut short."
        )
    return np.append(values[:count], np.full(trace.length - count, np.nan))
