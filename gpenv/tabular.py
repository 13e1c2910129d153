"""Fitting a model to a table on disk, and predicting for one."""

import math
import time
import warnings
from collections.abc import Sequence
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


def fit_table(
    data: str | Path,
    target: str,
    inputs: Sequence[str] | None = None,
    model: str | None = None,
    test: str | Path | None = None,
    options: dict[str, Any] | None = None,
    progress: bool = False,
) -> tuple[Model | Narx, dict[str, Any]]:
    """A fitted model that knows its columns, and a report of its errors. Both tables are checked first.

    With lags or filters among the options it is a `Narx`, and each table is one recording.
    """
    table, options = Table(data), options or {}
    target = table.name(target)
    names = [table.name(name) for name in inputs] if inputs else [name for name in table.names if name != target]
    if not names or len({target, *names}) <= len(names):
        raise GpenvError(
            f"The inputs are {names}. Name at least one column, none twice, and not the target {target!r}."
        )
    tables = {"train": table} if test is None else {"train": table, "test": Table(test)}
    sets = {role: (each.columns(names), each.columns([target])[:, 0]) for role, each in tables.items()}
    model = model or ("exact" if len(table) <= EXACT_ROWS and not options.keys() & {"size", "error"} else "dtc-me")
    options = checks.taken_by(registry.model_class(model), progress=progress) | options
    fitted: Model | Narx
    if options.keys() & {"output_lags", "input_lags", "filters"}:
        fitted = Narx(model, **{"output_lags": 0, "input_lags": 0, **options})
        if short := [each for each in tables.values() if len(each) <= fitted.order]:
            raise GpenvError(
                f"{short[0].path} has {len(short[0])} rows, which is too short for lags up to {fitted.order}. "
                "Give a longer recording, or shorter lags."
            )
    else:
        fitted = registry.make_model(model, **options)
    started = time.perf_counter()
    fitted.fit(*sets["train"])
    fitted.input_names, fitted.target_name = names, target
    report = {
        "model": model,
        "rows": len(table),
        "inputs": names,
        "target": target,
        "seconds": time.perf_counter() - started,
    }
    return fitted, {**report, **{role: _errors(fitted, X, y) for role, (X, y) in sets.items()}}


def _errors(model: Any, X: Array, y: Array) -> dict[str, Any]:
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


def _dynamic_errors(model: Narx, u: Array, y: Array) -> dict[str, Any]:
    """Of a free run from the first samples. If it diverges, the model is still of use one step ahead, and is kept."""
    first = model.order
    one_step = _sizes(y[first:], model.predict(u, y)[first:])
    try:
        return {**_sizes(y[first:], model.simulate(u, y[:first])[first:]), "diverged": False, "one_step": one_step}
    except DivergenceError as error:
        warnings.warn(str(error), GpenvWarning, stacklevel=2)
        return {**dict.fromkeys(one_step, math.nan), "diverged": True, "one_step": one_step}


def predict_table(model: Any, data: str | Path) -> tuple[list[str], Array]:
    """Names and columns of predictions. A model that knows no column names takes all of the table's, in order."""
    table = Table(data)
    if isinstance(model, Narx):
        return ["mean", "std"], np.column_stack(_free_run(model, table))
    X = table.columns(model.input_names or table.names)
    if isinstance(model, MultiOutput):
        targets = model.target_names or range(1, len(model.models) + 1)
        return [f"{part}_{name}" for part in ("mean", "std") for name in targets], np.hstack(model.predict(X, True))
    mean, std = (checks.column("A prediction", np.asarray(part), len(X)) for part in model.predict(X, return_std=True))
    if model.classifier:
        return ["mean", "std", "probability"], np.column_stack([mean, std, model.probability(X)])
    return ["mean", "std"], np.column_stack([mean, std])


def _free_run(model: Narx, table: Table) -> Any:
    """With output lags it starts from the target's first values. Without names, the target is the last column."""
    if not model.lags.output_order:
        return model.simulate(table.columns(model.input_names or table.names), return_std=True)
    u = table.columns(model.input_names or table.names[:-1] or table.names)
    return model.simulate(u, table.columns([model.target_name or table.names[-1]], model.order), return_std=True)
