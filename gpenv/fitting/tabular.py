"""Fitting a model to a table on disk, and predicting for one."""

import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpenv import checks
from gpenv.dynamics.narx import Narx
from gpenv.errors import GpenvError, GpenvWarning
from gpenv.models.making import make_model, model_class
from gpenv.models.model import Model
from gpenv.models.predictor import Predictor, complete_rows
from gpenv.numerics import Array
from gpenv.tables import Table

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
    sets = {}
    for role, table in tables.items():
        rows = table.columns([*names, target])
        rows = rows[complete_rows(table, rows, "They are left out.")]
        sets[role] = pandas.DataFrame(rows[:, :-1], columns=names), pandas.Series(rows[:, -1], name=target)
    return sets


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
    options = checks.taken_by(model_class(model), progress=progress) | options
    fitted: Any
    if options.keys() & {"output_lags", "input_lags", "filters"}:
        fitted = Narx(model, **{"output_lags": 0, "input_lags": 0, **options})
    else:
        fitted = make_model(model, **options)
    sets = {role: fitted.training_data_of(tables[role], rows[role]) for role in tables}
    started = time.perf_counter()
    fitted.fit(*sets["train"])
    fitted.input_names, fitted.target_name = names, target
    missing = int(np.isnan(rows["train"]).any(axis=1).sum())
    report = {"model": model, "rows": len(table) - missing, "missing": missing, "inputs": names, "target": target}
    report["seconds"] = time.perf_counter() - started
    return fitted, {**report, **{role: fitted.errors_on(X, y) for role, (X, y) in sets.items()}}


def predict_table(model: Predictor, data: str | Path, encoding: str | None = None) -> tuple[list[str], Array]:
    """Names and columns of predictions, with a row for each of the table's: NaN where an input is missing.

    A model that knows no column names takes all of the table's, in order.
    """
    known = model.input_names or []
    table = Table(data, known, encoding)
    table.assume(known)
    table.assume([*known, getattr(model, "target_name", None) or ""])
    return model.predict_table(table)
