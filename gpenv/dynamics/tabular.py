"""Tables as recordings: their rows are samples in time, and a missing value or a jump of the clock splits them."""

import itertools
import math
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from gpenv import metrics
from gpenv.dynamics import clock
from gpenv.dynamics.recordings import stretches
from gpenv.errors import DivergenceError, GpenvError, GpenvWarning
from gpenv.models.predictor import complete_rows
from gpenv.numerics import Array, Mask
from gpenv.tables import Table


def _stretches(known: Mask, jumps: Iterable[int]) -> list[slice]:
    """The stretches of rows that are known, and within which the clock does not jump."""
    parts = itertools.pairwise([0, *jumps, len(known)])
    return [
        slice(first + each.start, first + each.stop) for first, end in parts for each in stretches(known[first:end])
    ]


def recordings_of(model: Any, table: Table, rows: Array) -> tuple[list[Array], list[Array]]:
    """The inputs and the output, which is the last column, of each stretch that is longer than the lags."""
    order, jumps = model.order, clock.jumps(table, model.signal_names, model.dt)
    complete = complete_rows(table, rows, "The recording is split there.")
    parts = [rows[part] for part in _stretches(complete, jumps) if part.stop - part.start > max(order, 1)]
    if not parts:
        raise GpenvError(
            f"{table.path} has {len(table)} rows, whose complete stretches are too short for lags up to "
            f"{order}. Give a longer recording, or shorter lags."
        )
    return [part[:, :-1] for part in parts], [part[:, -1] for part in parts]


def errors(model: Any, inputs: list[Array], outputs: list[Array]) -> dict[str, Any]:
    """A dynamic model's errors in free runs, and one step ahead, which it has even if its free run diverges."""
    first = model.order

    def errors_of(predict: Callable[[Array, Array], Array]) -> dict[str, float]:
        pairs = [np.array([y, predict(u, y)])[:, first:] for u, y in zip(inputs, outputs, strict=True)]
        return metrics.regression_errors(*np.hstack(pairs))

    one_step = errors_of(model.predict)
    try:
        return {**errors_of(lambda u, y: model.simulate(u, y[:first])), "diverged": False, "one_step": one_step}
    except DivergenceError as error:
        warnings.warn(str(error), GpenvWarning, stacklevel=2)
        return {**dict.fromkeys(one_step, math.nan), "diverged": True, "one_step": one_step}


def free_runs(model: Any, table: Table, first: int, outputs: int) -> Array:
    """The means and the stds of a free run over each stretch that has its inputs.

    A run starts from the `first` values of the targets, which without names are the last columns.
    """
    signals = model.signal_names
    times = [] if signals else [each.name for each in clock.clocks(table)]
    names = [name for name in table.names if name not in times]
    unnamed_inputs = names[: -outputs if first else None] or names
    u = np.zeros((len(table), 0))
    if model.inputs:
        u = table.columns(model.input_names or unnamed_inputs)
    y = np.zeros((len(u), outputs))
    if first:
        y = table.columns(model.output_names() or names[-outputs:])
    rows = np.full((len(u), 2 * outputs), np.nan)
    for part in _stretches(np.asarray(~np.isnan(u).any(axis=1)), clock.jumps(table, signals, model.dt)):
        initial = y[part][:first]
        if np.isfinite(initial).sum() == first * outputs:
            rows[part] = np.column_stack(model.simulate(u[part], initial, return_std=True))
    if np.isnan(rows).all():
        raise GpenvError(
            f"A free run needs the inputs, and the target's first {first} values. {table.path} lacks them."
        )
    table.report_missing(np.isnan(rows[:, 0]), "Their predictions are nan, and the free run starts anew after them.")
    return rows
