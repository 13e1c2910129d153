"""Reading the tables of a fit: which columns are its inputs, its targets and its choices."""

import itertools
import warnings
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpenv import checks
from gpenv.dynamics import clock
from gpenv.errors import GpenvError, GpenvWarning
from gpenv.numerics import Array, Mask, wild
from gpenv.plants.parts import MOST_CHOICES, Choice
from gpenv.tables import Table
from gpenv.tables.cells import folded, typed_number

_ROWS_A_CHOICE = 3  # on average: with fewer, the words are notes or names
_SCREENED_ROWS = 20_000  # with more, the search for neighbours would take longer than the reading

Files = str | Path | Sequence[str | Path]


class Data(NamedTuple):
    """The columns of a fit.

    `parts` has the tables for "train" and any "test", each with its rows of the inputs and then the targets.
    """

    parts: dict[str, list[tuple[Table, Array]]]
    inputs: list[str]
    targets: list[str]
    choices: dict[str, Sequence[str]]


def _choices(tables: list[Table], names: list[str], declared: Collection[str]) -> dict[str, Sequence[str]]:
    """The texts of the columns that are declared as choices, or that hold only a few words, which recur."""
    most_texts = min(MOST_CHOICES, sum(map(len, tables)) / _ROWS_A_CHOICE)
    choices: dict[str, Sequence[str]] = {}
    for name in names:
        if name in declared or tables[0].holds_words(name):
            texts = _plainest({text for table in tables for text in table.texts(name)})
            if name in declared or 1 < len(texts) <= most_texts:
                choices[name] = Choice(name, texts).choices
                _require_distinct(tables[0], name, texts)
    return choices


def _plainest(texts: set[str]) -> list[str]:
    """The texts in order. 1.0 is how programs write a 1 among fractions, unless the spelling tells choices apart."""
    numbers = [number for number in map(typed_number, texts) if np.isfinite(number)]
    if len(set(numbers)) < len(texts):
        return sorted(texts)
    return sorted(text.removesuffix(".0") for text in texts)


def _require_distinct(table: Table, name: str, texts: list[str]) -> None:
    for first, second in itertools.combinations(texts, 2):
        if folded(first) == folded(second):
            raise GpenvError(
                f"{name!r} of {table.path} holds both {first!r} and {second!r}. Spell each choice one way."
            )


def _other_columns(table: Table, targets: list[str], in_time: bool) -> list[str]:
    """The inputs if none are named: all columns but the targets, the clock, dates, and those that say nothing.

    Where the rows are no samples `in_time`, a time that repeats is a setting, and one with no other column the input.
    """
    names = [name for name in table.names if name not in (*targets, table.clock)]
    clocks = [each.name for each in clock.clocks(table, targets) if in_time or np.all(each.steps > 0)]
    if in_time:
        names = [name for name in names if name not in clocks]
    reasons: dict[str, Callable[[str], bool]] = {
        "hold dates or times": lambda name: clock.holds_dates(table, name),
        "are empty": lambda name: bool(np.isnan(table.values(name)).all()),
        "hold one text throughout": lambda name: table.holds_words(name) and len(table.texts(name)) == 1,
        "are the clock": lambda name: name in clocks and not set(names) <= set(clocks),
    }
    for reason, is_useless in reasons.items():
        if useless := list(filter(is_useless, names)):
            warnings.warn(f"The columns {useless} {reason}, and are left out.", GpenvWarning, stacklevel=3)
        names = [name for name in names if name not in useless]
    return names


def _wild_among_settings(X: Array, y: Array) -> Mask:
    """A high value that sound ones elsewhere reach too is a rare event, though all around it are near zero."""
    ranges = np.ptp(X, axis=0)
    found = wild.wild(X / np.where(ranges > 0, ranges, 1.0), y)
    sound = y[~found]
    is_reached = (sound.min(initial=np.inf) <= y) & (y <= sound.max(initial=-np.inf))
    is_high = abs(y) > np.median(abs(y))
    return np.asarray(found & ~(is_high & is_reached))


def _drop_wild(table: Table, rows: Array, target: str, in_time: bool) -> None:
    """Makes each wild target missing. One has more squared error than all others together, and would ruin the fit."""
    complete = np.flatnonzero(~np.isnan(rows).any(axis=1))
    X, y = rows[complete, :-1], rows[complete, -1]
    found = abs(y) >= wild.OVERFLOW
    if len(y) <= _SCREENED_ROWS and len(np.unique(y)) > 2:  # of two classes, neither is wild
        found = wild.wild(complete[:, None] / 1.0, y) if in_time else _wild_among_settings(X, y)
    if found.any():
        rows[complete[found], -1] = np.nan
        message = f"{table.line(complete[found.argmax()])}: {target} = {y[found.argmax()]:g} is wild, and far from the"
        remedy = "It counts as missing until a like value nearby confirms it."
        warnings.warn(f"{message} rows around it ({found.sum()} of {len(table)} rows). {remedy}", GpenvWarning, 3)


def read(
    data: Files, targets: Sequence[str], inputs: Sequence[str] | None, test: str | Path | None,
    choices: Collection[str] | None = None, needs_inputs: bool = True, in_time: bool = False, **reading: Any,
) -> Data:  # fmt: skip
    """Reads the training tables and any `test` table, with the names and the units of the first.

    If `choices` is None, no column may be a choice. `in_time` says that the rows are samples in time. `reading` has
    the options of a `Table`.
    """
    first_path, *more = [data] if isinstance(data, str | Path) else data
    first = Table(first_path, [*targets, *(inputs or [])], **reading)
    targets = [first.name(target) for target in targets]
    names = [first.name(name) for name in inputs] if inputs else _other_columns(first, targets, in_time)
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
    return Data(parts, names, targets, texts)


def read_screened(data: Files, target: str, *arguments: Any, **options: Any) -> Data:
    """`read` for one target, without the values that are far from those at similar inputs, or beside them in time."""
    found = read(data, [target], *arguments, **options)
    for table, rows in found.parts["train"]:
        _drop_wild(table, rows, found.targets[0], options.get("in_time", False))
    return found
