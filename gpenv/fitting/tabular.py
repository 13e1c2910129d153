"""Fitting a model to a table on disk, and predicting for one."""

import itertools
import time
import warnings
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpenv import checks
from gpenv.dynamics.narx import Narx
from gpenv.errors import GpenvError, GpenvWarning
from gpenv.fitting.recipes import EXACT_ROWS
from gpenv.fitting.static import StaticFit
from gpenv.models.making import model_class
from gpenv.models.model import Model
from gpenv.models.predictor import Predictor, complete_rows
from gpenv.numerics import Array, wild
from gpenv.plants.parts import MOST_CHOICES, Choice
from gpenv.tables import Table

_ROWS_A_CHOICE = 3  # on average: with fewer, the words are notes or names
_SCREENED_ROWS = 20_000  # with more, the search for neighbours would take longer than the reading

Files = str | Path | Sequence[str | Path]


class _Data(NamedTuple):
    """The tables for "train" and any "test", each with its rows of the inputs and then the targets."""

    parts: dict[str, list[tuple[Table, Array]]]
    inputs: list[str]
    targets: list[str]
    choices: dict[str, Sequence[str]]


def _choices(tables: list[Table], names: list[str], declared: Collection[str]) -> dict[str, Sequence[str]]:
    """The texts of the columns that are declared as choices, or that hold only a few words, which come back."""
    choices: dict[str, Sequence[str]] = {}
    for name in names:
        if name in declared or tables[0].holds_words(name):
            texts = sorted({text for table in tables for text in table.texts(name)})
            if name in declared or 1 < len(texts) <= min(MOST_CHOICES, sum(map(len, tables)) / _ROWS_A_CHOICE):
                choices[name] = Choice(name, texts).choices
                _require_distinct(tables[0], name, texts)
    return choices


def _require_distinct(table: Table, name: str, texts: list[str]) -> None:
    for first, second in itertools.combinations(texts, 2):
        if first.casefold() == second.casefold():
            raise GpenvError(
                f"{name!r} of {table.path} holds both {first!r} and {second!r}. Spell each choice one way."
            )


def _other_columns(table: Table, targets: list[str]) -> list[str]:
    names = [name for name in table.names if name not in (*targets, table.clock)]
    for is_useless, reason in ((table.holds_dates, "hold dates or times"), (table.is_empty, "are empty")):
        useless = list(filter(is_useless, names))
        if useless:
            warnings.warn(f"The columns {useless} {reason}, and are left out.", GpenvWarning, stacklevel=3)
        names = [name for name in names if name not in useless]
    return names


def _warn_of_wild(table: Table, rows: Array, target: str) -> None:
    complete = np.flatnonzero(~np.isnan(rows).any(axis=1))
    X, y = rows[complete, :-1], rows[complete, -1]
    found = abs(y) >= wild.OVERFLOW
    if 0 < len(y) <= _SCREENED_ROWS:
        found = wild.wild(X / np.where(np.ptp(X, axis=0) > 0, np.ptp(X, axis=0), 1.0), y)
    if found.any():
        value = y[found.argmax()]
        message = f"{table.line(complete[found.argmax()])}: {target} = {value:g} is wild, and far from the rows around"
        remedy = f"It is learned from. If it is wrong, correct it or give --missing={value:.10g}."
        warnings.warn(f"{message} it ({found.sum()} of {len(table)} rows). {remedy}", GpenvWarning, stacklevel=3)


def read(
    data: Files, targets: Sequence[str], inputs: Sequence[str] | None, test: str | Path | None,
    choices: Collection[str] | None = None, needs_inputs: bool = True, **reading: Any,
) -> _Data:  # fmt: skip
    """The names and the units are those of the first table. With no list of `choices`, no column may be one."""
    first_path, *more = [data] if isinstance(data, str | Path) else data
    first = Table(first_path, [*targets, *(inputs or [])], **reading)
    targets = [first.name(target) for target in targets]
    names = [first.name(name) for name in inputs] if inputs else _other_columns(first, targets)
    columns = [*names, *targets]
    if (needs_inputs and not names) or len(set(columns)) < len(columns):
        named = ", ".join(map(repr, targets))
        raise GpenvError(f"The inputs are {names}. Name at least one column, none twice, and not the target {named}.")
    units = list(map(first.unit, columns))

    def further(path: str | Path) -> Table:
        table = Table(path, columns, **reading)
        table.assume(first.names)
        return table

    def numbers(table: Table) -> tuple[Table, Array]:
        table.choices = texts
        return table, table.columns(columns, None if table is first else units)

    tables = [first, *map(further, more)]
    declared = [checks.choice("input", first.name(name), names) for name in choices or ()]
    texts = {} if choices is None else _choices(tables, names, declared)
    parts = {"train": list(map(numbers, tables))}
    if test is not None:
        parts["test"] = [numbers(further(test))]
    return _Data(parts, names, targets, texts)


def _read_screened(data: Files, target: str, *arguments: Any, **options: Any) -> _Data:
    """For one target, with a warning of values that are far from those at similar inputs."""
    found = read(data, [target], *arguments, **options)
    for table, rows in found.parts["train"]:
        _warn_of_wild(table, rows, found.targets[0])
    return found


def frames(
    data: str | Path, target: str, inputs: Sequence[str] | None = None, test: str | Path | None = None,
    encoding: str | None = None, missing: Collection[Any] = (),
) -> dict[str, tuple[Any, Any]]:  # fmt: skip
    """The complete rows for "train" and any "test", each as a DataFrame of inputs and a Series."""
    import pandas

    parts, names, (target,), _ = _read_screened(data, target, inputs, test, encoding=encoding, missing=missing)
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

    With lags or filters among the options it is a `Narx`, and each table is a recording, split at missing values.
    Else a column of words is a choice, as is each that `choices` names. With no model and no option but a seed, it
    chooses the kernel and a warp of the target.
    """
    options = options or {}
    is_dynamic = bool(options.keys() & {"output_lags", "input_lags", "filters"})
    if is_dynamic and choices:
        raise GpenvError("A model with lags takes no choices. Fit one for each choice.")
    declared = None if is_dynamic else choices
    reading = {"encoding": encoding, "missing": missing}
    parts, names, (target,), texts = _read_screened(data, target, inputs, test, declared, **reading)
    count = sum(len(table) for table, _ in parts["train"])
    chooses = model is None and not is_dynamic and options.keys() <= {"seed"}
    model = model or ("exact" if count <= EXACT_ROWS and not options.keys() & {"size", "error"} else "dtc-me")
    fitted: Any
    fitting: Narx | StaticFit
    if is_dynamic:
        shown = checks.taken_by(model_class(model), progress=progress)
        fitting = fitted = Narx(model, **{"output_lags": 0, "input_lags": 0, **shown, **options})
    else:
        signals = [Choice(name, texts[name]) if name in texts else name for name in names]
        fitting = StaticFit(model, options, signals, chooses, progress)
        fitted = fitting.model
    sets = {}
    for role, tables in parts.items():
        Xs, ys = zip(*(fitted.training_data_of(table, rows) for table, rows in tables), strict=True)
        sets[role] = fitted.joined(Xs), fitted.joined(ys)
    started = time.perf_counter()
    fitted = fitting.fit(*sets["train"])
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
    table.assume([*known, *(getattr(model, "target_names", None) or [getattr(model, "target_name", None) or ""])])
    return model.predict_table(table, noisy=True) if noisy else model.predict_table(table)
