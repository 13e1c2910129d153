"""Fitting a model to a table on disk, and predicting for one."""

import math
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpenv import checks, metrics, registry
from gpenv.dynamics.narx import Narx
from gpenv.errors import DivergenceError, GpenvError, GpenvWarning
from gpenv.multi_output import MultiOutput
from gpenv.numerics import Array
from gpenv.protocols.model import Model
from gpenv.storage.tables import Table

EXACT_ROWS = 2000  # with more, the default model is sparse


def _tables(
    data: str | Path, target: str, inputs: Sequence[str] | None, test: str | Path | None, encoding: str | None
) -> tuple[dict[str, Table], list[str], str]:
    """By role; and the inputs' and the target's names, as the first one spells them."""
    table = Table(data, [target, *(inputs or [])], encoding)
    target = table.name(target)
    names = [table.name(name) for name in inputs] if inputs else [name for name in table.names if name != target]
    if not inputs and (dates := [name for name in names if table.holds_dates(name)]):
        warnings.warn(f"The columns {dates} hold dates or times, and are left out.", GpenvWarning, stacklevel=3)
        names = [name for name in names if name not in dates]
    if not names or len({target, *names}) <= len(names):
        raise GpenvError(
            f"The inputs are {names}. Name at least one column, none twice, and not the target {target!r}."
        )
    tables = {"train": table} if test is None else {"train": table, "test": Table(test, [target, *names], encoding)}
    tables.get("test", table).assume(table.names)
    return tables, names, target


def frames(
    data: str | Path, target: str, inputs: Sequence[str] | None = None, test: str | Path | None = None,
    encoding: str | None = None,
) -> dict[str, tuple[Any, Any]]:  # fmt: skip
    """The complete rows for "train" and any "test", each as a DataFrame of inputs and a Series."""
    import pandas

    tables, names, target = _tables(data, target, inputs, test, encoding)
    sets = {role: _usable(None, table, table.columns([*names, target])) for role, table in tables.items()}
    return {role: (pandas.DataFrame(X, columns=names), pandas.Series(y, name=target)) for role, (X, y) in sets.items()}


def fit_table(
    data: str | Path,
    target: str,
    inputs: Sequence[str] | None = None,
    model: str | None = None,
    test: str | Path | None = None,
    options: dict[str, Any] | None = None,
    progress: bool = False,
    encoding: str | None = None,
) -> tuple[Model | Narx, dict[str, Any]]:
    """A fitted model that knows its columns, and a report of its errors. Both tables are checked first.

    With lags or filters among the options it is a `Narx`, and each table is a recording, split at missing values.
    """
    (tables, names, target), options = _tables(data, target, inputs, test, encoding), options or {}
    table = tables["train"]
    rows = {role: each.columns([*names, target]) for role, each in tables.items()}
    model = model or ("exact" if len(table) <= EXACT_ROWS and not options.keys() & {"size", "error"} else "dtc-me")
    options = checks.taken_by(registry.model_class(model), progress=progress) | options
    fitted: Model | Narx
    if options.keys() & {"output_lags", "input_lags", "filters"}:
        fitted = Narx(model, **{"output_lags": 0, "input_lags": 0, **options})
    else:
        fitted = registry.make_model(model, **options)
    sets = {role: _usable(fitted, tables[role], rows[role]) for role in tables}
    started = time.perf_counter()
    fitted.fit(*sets["train"])
    fitted.input_names, fitted.target_name = names, target
    missing = int(np.isnan(rows["train"]).any(axis=1).sum())
    report = {"model": model, "rows": len(table) - missing, "missing": missing, "inputs": names, "target": target}
    report["seconds"] = time.perf_counter() - started
    return fitted, {**report, **{role: _errors(fitted, X, y) for role, (X, y) in sets.items()}}


def stretches(usable: Any) -> list[slice]:
    """The runs of usable rows."""
    return [slice(*ends) for ends in np.flatnonzero(np.diff(usable, prepend=False, append=False)).reshape(-1, 2)]


def _usable(model: Any, table: Table, rows: Array) -> tuple[Any, Any]:
    """The inputs and the target of the complete rows: for a `Narx`, as lists of recordings."""
    complete, dynamic = ~np.isnan(rows).any(axis=1), isinstance(model, Narx)
    if not complete.any():
        raise GpenvError(f"Each row of {table.path} has a missing value. Choose the filled columns with --inputs.")
    table.report_missing(~complete, "The recording is split there." if dynamic else "They are left out.")
    if not dynamic:
        rows = rows if complete.all() else rows[complete]
        return rows[:, :-1], rows[:, -1]
    if not (parts := [rows[part] for part in stretches(complete) if part.stop - part.start > max(model.order, 1)]):
        raise GpenvError(
            f"{table.path} has {len(table)} rows, whose complete stretches are too short for lags up to "
            f"{model.order}. Give a longer recording, or shorter lags."
        )
    return [part[:, :-1] for part in parts], [part[:, -1] for part in parts]


def _errors(model: Any, X: Any, y: Any) -> dict[str, Any]:
    if isinstance(model, Narx):
        return _dynamic_errors(model, X, y)
    if model.classifier:
        labels = model.probability(X) >= 0.5
        return {
            f.__name__: f(y, labels) for f in (metrics.classification_error, metrics.sensitivity, metrics.specificity)
        }
    return _sizes(y, model.predict(X))


def _sizes(y: Array, predicted: Array) -> dict[str, float]:
    return {f.__name__: f(y, predicted) for f in (metrics.nmse, metrics.rmse, metrics.max_error)}


def _dynamic_errors(model: Narx, inputs: list[Array], outputs: list[Array]) -> dict[str, Any]:
    """Of free runs from the first samples. If one diverges, the model is still of use one step ahead, and is kept."""
    first = model.order

    def errors(predict: Callable[[Array, Array], Array]) -> dict[str, float]:
        pairs = [np.array([y, predict(u, y)])[:, first:] for u, y in zip(inputs, outputs, strict=True)]
        return _sizes(*np.hstack(pairs))

    one_step = errors(model.predict)
    try:
        return {**errors(lambda u, y: model.simulate(u, y[:first])), "diverged": False, "one_step": one_step}
    except DivergenceError as error:
        warnings.warn(str(error), GpenvWarning, stacklevel=2)
        return {**dict.fromkeys(one_step, math.nan), "diverged": True, "one_step": one_step}


def predict_table(model: Any, data: str | Path, encoding: str | None = None) -> tuple[list[str], Array]:
    """Names and columns of predictions, with a row for each of the table's: NaN where an input is missing.

    A model that knows no column names takes all of the table's, in order.
    """
    table = Table(data, known := model.input_names or [], encoding)
    table.assume(known)
    table.assume([*known, getattr(model, "target_name", None) or ""])
    if isinstance(model, Narx):
        return ["mean", "std"], _free_runs(model, table)
    X = table.columns(known or table.names)
    if not (complete := ~np.isnan(X).any(axis=1)).any():
        raise GpenvError(f"Each row of {data} has a missing input. Give values for {known or table.names}.")
    table.report_missing(~complete, "Their predictions are nan.")
    names, columns = _predictions(model, X[complete])
    rows = np.full((len(X), len(names)), np.nan)
    rows[complete] = np.column_stack(columns)
    return names, rows


def _predictions(model: Any, X: Array) -> tuple[list[str], Any]:
    if isinstance(model, MultiOutput):
        targets = model.target_names or range(1, len(model.models) + 1)
        return [f"{part}_{name}" for part in ("mean", "std") for name in targets], model.predict(X, True)
    columns = [checks.column("A prediction", np.asarray(part), len(X)) for part in model.predict(X, return_std=True)]
    if model.classifier:
        return ["mean", "std", "probability"], [*columns, model.probability(X)]
    return ["mean", "std"], columns


def _free_runs(model: Narx, table: Table) -> Array:
    """One for each stretch with inputs. Output lags start from the target, which without names is the last column."""
    first = model.order if model.lags.output_order else 0
    u = table.columns(model.input_names or table.names[: -1 if first else None] or table.names)
    y = table.columns([model.target_name or table.names[-1]])[:, 0] if first else np.zeros(len(u))
    rows = np.full((len(u), 2), np.nan)
    for part in stretches(~np.isnan(u).any(axis=1)):
        if np.isfinite(y[part][:first]).sum() == first:
            rows[part] = np.column_stack(model.simulate(u[part], y[part][:first], return_std=True))
    if np.isnan(rows).all():
        raise GpenvError(
            f"A free run needs the inputs, and the target's first {first} values. {table.path} lacks them."
        )
    table.report_missing(np.isnan(rows[:, 0]), "Their predictions are nan, and the free run starts anew after them.")
    return rows
