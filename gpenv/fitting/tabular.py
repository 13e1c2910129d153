"""Fitting a model to a table on disk, and predicting for one."""

import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpenv import checks
from gpenv.dynamics import clock
from gpenv.dynamics.narx.model import Narx
from gpenv.errors import GpenvError
from gpenv.fitting.reading import Files, read_screened
from gpenv.fitting.recipes import EXACT_ROWS
from gpenv.fitting.static import StaticFit
from gpenv.models.making import model_class
from gpenv.models.model import Model
from gpenv.models.predictor import Predictor, complete_rows
from gpenv.numerics import Array
from gpenv.plants.parts import Choice
from gpenv.tables import Table


def frames(
    data: str | Path, target: str, inputs: Sequence[str] | None = None, test: str | Path | None = None,
    encoding: str | None = None, missing: Collection[Any] = (),
) -> dict[str, tuple[Any, Any]]:  # fmt: skip
    """The complete rows for "train" and any "test", each as a DataFrame of inputs and a Series."""
    import pandas

    parts, names, (target,), _ = read_screened(data, target, inputs, test, encoding=encoding, missing=missing)
    sets = {}
    for role, [(table, rows)] in parts.items():
        rows = rows[complete_rows(table, rows, "They are left out.")]
        sets[role] = pandas.DataFrame(rows[:, :-1], columns=names), pandas.Series(rows[:, -1], name=target)
    return sets


def fit_table(
    data: Files,
    target: str,
    inputs: Sequence[str] | None = None,
    model: str | None = None,
    test: str | Path | None = None,
    options: dict[str, Any] | None = None,
    progress: bool = False,
    encoding: str | None = None,
    missing: Collection[Any] = (),
    choices: Collection[str] = (),
) -> tuple[Model | Narx, dict[str, Any]]:
    """A fitted model that knows its columns, and a report of its errors. All tables are checked first.

    With lags or filters among the options it is a `Narx`, and each table is a recording, split at missing values
    and where its clock jumps.
    Else a column of words is a choice, as is each that `choices` names. With no model and no option but a seed, it
    chooses the kernel and a warp of the target.
    """
    options = options or {}
    is_dynamic = bool(options.keys() & {"output_lags", "input_lags", "filters"})
    if is_dynamic and choices:
        raise GpenvError("A model with lags takes no choices. Fit one for each choice.")
    declared = None if is_dynamic else choices
    reading = {"encoding": encoding, "missing": missing}
    parts, names, (target,), texts = read_screened(data, target, inputs, test, declared, in_time=is_dynamic, **reading)
    count = sum(len(table) for table, _ in parts["train"])
    chooses = model is None and not is_dynamic and options.keys() <= {"seed"}
    if not model:
        is_sparse = count > EXACT_ROWS or bool(options.keys() & {"size", "error"})
        model = "dtc-me" if is_sparse else "exact"
    fitted: Any
    fitting: Narx | StaticFit
    if is_dynamic:
        shown = checks.taken_by(model_class(model), progress=progress)
        fitting = fitted = Narx(model, **{"output_lags": 0, "input_lags": 0, **shown, **options})
        fitted.input_names, fitted.target_name = names, target  # so that neither is taken for the clock
        fitted.dt = clock.sample_time([table for table, _ in parts["train"]], [*names, target])
    else:
        signals = [Choice(name, texts[name]) if name in texts else name for name in names]
        fitting = StaticFit(model, options, signals, chooses, progress)
        fitted = fitting.model
    sets = {}
    for role, tables in parts.items():
        Xs, ys = zip(*(fitted.training_data_of(table, rows) for table, rows in tables), strict=True)
        sets[role] = fitted.joined(Xs), fitted.joined(ys)
    started = time.perf_counter()
    fitted = fitting.fit(*sets["train"], **{"dt": fitted.dt} if is_dynamic else {})
    fitted.input_names, fitted.target_name = names, target
    lacking = sum(int(np.isnan(rows).any(axis=1).sum()) for _, rows in parts["train"])
    report = {"model": model, "rows": count - lacking, "missing": lacking, "inputs": names, "target": target}
    if texts:
        report["choices"] = {name: list(each) for name, each in texts.items()}
    report["seconds"] = time.perf_counter() - started
    report |= {role: fitted.errors_on(X, y) for role, (X, y) in sets.items()}
    if isinstance(fitting, StaticFit):
        if chooses:
            report["kernel"] = fitting.recipe.name
        errors = fitting.cross_validated(*sets["train"]) if test is None else None
        if errors is not None:
            report["cross_validated"] = errors
    return fitted, report


def predict_table(
    model: Predictor, data: str | Path, encoding: str | None = None, missing: Collection[Any] = (), noisy: bool = False
) -> tuple[list[str], Array]:
    """Names and columns of predictions, with a row for each of the table's: NaN where an input is missing.

    A model that knows no column names takes all of the table's, in order.
    """
    known = model.input_names or []
    table = Table(data, known, encoding, missing)
    table.assume(known)
    targets = getattr(model, "target_names", None) or [getattr(model, "target_name", None) or ""]
    table.assume([*known, *targets])
    return model.predict_table(table, noisy=True) if noisy else model.predict_table(table)
