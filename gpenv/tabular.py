"""Fitting a model to a table on disk, and predicting for one."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpenv import checks, metrics, registry
from gpenv.errors import GpenvError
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
) -> tuple[Model, dict[str, Any]]:
    """A fitted model that knows its columns, and a report of its errors. Both tables are checked first."""
    table, options = Table(data), options or {}
    target = table.name(target)
    names = [table.name(name) for name in inputs] if inputs else [name for name in table.names if name != target]
    if not names or len({target, *names}) <= len(names):
        raise GpenvError(
            f"The inputs are {names}. Name at least one column, none twice, and not the target {target!r}."
        )
    tables = {"train": table} if test is None else {"train": table, "test": Table(test)}
    sets = {role: (each.columns(names), each.columns([target])[:, 0]) for role, each in tables.items()}
    model = model or ("exact" if len(table) <= EXACT_ROWS and "size" not in options else "dtc-me")
    fitted, started = registry.make_model(model, **options), time.perf_counter()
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


def _errors(model: Any, X: Array, y: Array) -> dict[str, float]:
    if model.classifier:
        labels = model.probability(X) >= 0.5
        return {
            f.__name__: f(y, labels) for f in (metrics.classification_error, metrics.sensitivity, metrics.specificity)
        }
    predicted = model.predict(X)
    return {f.__name__: f(y, predicted) for f in (metrics.nmse, metrics.rmse, metrics.max_error)}


def predict_table(model: Any, data: str | Path) -> tuple[list[str], Array]:
    """Names and columns of predictions. A model that knows no column names takes all of the table's, in order."""
    table = Table(data)
    X = table.columns(model.input_names or table.names)
    mean, std = (checks.column("A prediction", np.asarray(part), len(X)) for part in model.predict(X, return_std=True))
    if model.classifier:
        return ["mean", "std", "probability"], np.column_stack([mean, std, model.probability(X)])
    return ["mean", "std"], np.column_stack([mean, std])
