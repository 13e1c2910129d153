"""A table's columns by name, as numbers in the units that are wanted."""

import functools
import re
import warnings
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpenv import units
from gpenv.errors import GpenvError, GpenvWarning, unknown
from gpenv.numerics import Array, codes
from gpenv.tables import cells, files, remarks
from gpenv.tables.layout import matching, stem, unit_in
from gpenv.tables.sheet import HEAD, Sheet

_LONGEST_QUOTE = 80  # characters of a file in a message
_MOST_SHARE = 2  # a column of percent that stays below this may hold shares


def _by_stem(names: Sequence[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name in names:
        found.setdefault(stem(name), []).append(name)
    return found


class Table:
    """The columns of a file: text, a workbook, or one of the binary kinds in `files`.

    `expected` are names that it should have, which tell its header from a title or a row of units. `missing` are
    further values that mean a missing one. Where channels have their own times, a row needs only one of `any_of`.
    A `sheet` stands in for the file, whose `path` then only names it.
    """

    def __init__(
        self, path: str | Path, expected: Sequence[str] = (), encoding: str | None = None,
        missing: Collection[Any] = (), any_of: Collection[str] = (), sheet: Sheet | None = None,
    ) -> None:  # fmt: skip
        self.path, self._missing = path, [str(value).strip() for value in missing]
        self._sheet = sheet = sheet or files.read(Path(path), expected, any_of, encoding)
        self._names, self._cells, self.has_header, self.clock = sheet.names, sheet.cells, sheet.has_header, sheet.clock
        self._by_stem = _by_stem(self.names)  # a trace may have thousands of columns, each of which is looked up
        self.choices: dict[str, Sequence[str]] = {}
        """For columns of choices, by their names: the texts, whose indices `columns` gives."""
        if self._cells.empty:
            raise GpenvError(f"{path} is empty: it has no rows of numbers. Give a row of names, then the data.")
        if count := remarks.footer(self._cells):
            self._cells, footer = self._cells.iloc[:-count], self._cells.iloc[-count:].dropna(how="all")
            shown = ", ".join(map(str, footer.iloc[0].dropna()))
            message = f"{path} ends with a summary or a remark, which is left out from line {footer.index[0]} on"
            warnings.warn(f"{message}: {shown[:_LONGEST_QUOTE]}", GpenvWarning, stacklevel=2)

    def __len__(self) -> int:
        return len(self._cells)

    @property
    def names(self) -> list[str]:
        """The columns' names, or 1, 2 and so on with no header. A column without one, such as an index, is left out."""
        return [name for name in self._names if name]

    def line(self, row: int) -> str:
        """Where that row stands, in words."""
        return f"{self.path}, line {self._cells.index[row]}"

    def assume(self, names: Sequence[str]) -> None:
        """Gives these names, in order, to a table that has no header and as many columns."""
        are_its_numbers = set(names) <= set(self._names)
        if not self.has_header and len(names) == len(self._names) and not are_its_numbers:
            warnings.warn(f"{self.path} has no header. Its columns are taken as {list(names)}.", GpenvWarning, 2)
            self._names = list(names)
            self._by_stem = _by_stem(self.names)

    def _matching(self, wanted: str) -> list[str]:
        return matching(wanted, self._by_stem.get(stem(wanted), []))

    def has(self, wanted: str) -> bool:
        """Whether some column has that name, in any spelling that `name` accepts."""
        return bool(self._matching(wanted))

    def name(self, wanted: str) -> str:
        """The column's name as the file spells it: the letter case may differ, and a unit may follow."""
        matches = self._matching(wanted)
        if not matches:
            remark = "" if self.has_header else " It has no header, so its columns go by their numbers."
            raise GpenvError(f"{unknown(f'column of {self.path}:', wanted, self.names)}{remark}")
        if len(matches) > 1:
            raise GpenvError(f"{self.path} has {len(matches)} columns named {wanted!r}. Rename all but one.")
        return matches[0]

    def cells(self, name: str) -> Any:
        """The column as a pandas series of what the reader found."""
        return self._cells[self._names.index(self.name(name))]

    def _spelled(self, name: str) -> Any:
        """The column with the very texts that the file has, where the reader has taken them for numbers."""
        column = self.cells(name)
        return self._sheet.spelled()[column.name].loc[column.index] if self._sheet.spelled else column

    def unit(self, name: str) -> str:
        """The column's unit, from its name or a row of units. If those two differ, it is both."""
        in_name = unit_in(self.name(name))
        in_row = dict(enumerate(self._sheet.units)).get(self.cells(name).name, "")
        if in_name and in_row not in ("", "-", in_name):
            return f"{in_name} or {in_row}"
        return in_name or in_row

    def holds_words(self, name: str) -> bool:
        """Whether the column holds text, and no number or date."""
        is_numeric = self.cells(name).dtype.kind in "biuf"
        return not is_numeric and not any(cells.is_number(text) or cells.is_date(text) for text in self.texts(name))

    def values(self, name: str) -> Array:
        """The column's numbers as they are: NaN where one is missing, and infinity where a cell holds another thing."""
        return cells.numbers(self.cells(name), self._sheet.marks, self._missing)

    def columns(self, names: Sequence[str], wanted_units: Sequence[str] | None = None) -> Array:
        """A `column` for each name."""
        table = np.empty((len(self), len(names)), order="F")
        for k, name in enumerate(names):
            table[:, k] = self.column(name, wanted_units[k] if wanted_units else "")
        return table

    def column(self, wanted: str, unit: str = "", ends: Sequence[float] = ()) -> Array:
        """The values in that unit, or else in the one that follows the name as it is given. NaN is a missing one.

        `ends` are the signal's box or limits, if it has any.
        """
        name = self.name(wanted)
        if wanted in self.choices:
            return self._indices(name, self.choices[wanted])
        values, own, what = self._numbers(name, ends), self.unit(name), f"{name!r} of {self.path}"
        unit = unit or (unit_in(wanted) if name != wanted else "")
        if own != "%" and any(str(cell).endswith("%") for cell in self.cells(name).head(HEAD)):
            own = "%"
            if ends and not unit:
                raise GpenvError(f"{what} shows percent, and the plant states no unit for it. Give it '%', or '1'.")
        if self._sheet.hides_percent and "%" in (own, unit) and 0 < np.nanmax(abs(values), initial=0) < _MOST_SHARE:
            raise GpenvError(f"{what} may show as 10% what it holds as 0.1. Save it as .xlsx or CSV, which tell that.")
        return units.converted(values, own, unit, what, ends)

    def texts(self, name: str) -> list[str]:
        """What a column's cells hold, each once and sorted. An empty cell or a missing value is left out."""
        return cells.choices_among(set(map(cells.as_text, self._spelled(name).dropna().unique())) - set(self._missing))

    def by_cell(self, name: str, number: Callable[[Any], float]) -> Array:
        """The number that this function gives for each cell, which it gets as it is spelled. NaN for an empty one."""
        return np.asarray(self._spelled(name).map(functools.cache(number), na_action="ignore"), dtype=float)

    def _indices(self, name: str, choices: Sequence[str]) -> Array:
        def index(cell: Any) -> float:
            if (found := cells.index_among(cell, choices)) is not None:
                return found
            return np.nan if cells.is_missing(text := cells.as_text(cell)) or text in self._missing else np.inf

        indices = self.by_cell(name, index)
        for row in np.flatnonzero(np.isinf(indices)).tolist():
            text = cells.as_text(self._spelled(name).iloc[row])[:_LONGEST_QUOTE]
            if text in choices:
                raise GpenvError(f"{self.line(row)}: the number {text} may be several of {choices}. Store it as text.")
            raise GpenvError(f"{self.line(row)}: {unknown(f'choice of {name}:', text, choices)}")
        return indices

    def _numbers(self, name: str, ends: Sequence[float]) -> Array:
        column, values = self.cells(name), self.values(name)
        if (wrong := np.isinf(values)).any():
            cell = str(column.iloc[wrong.argmax()])[:_LONGEST_QUOTE]
            remedy = "Correct or empty those cells, name the text with --missing, or leave the column out."
            if cells.is_number(cell) and re.search("[.,]", cell) and "e" not in cell.lower():
                remedy = "Its mark may part thousands or decimals. Save the file with no marks between thousands."
            raise GpenvError(
                f"{self.line(int(wrong.argmax()))}: the column {name!r} holds {cell!r}, which is not plainly a finite "
                f"number ({wrong.sum()} of {len(self)} rows). {remedy}"
            )
        if column.name in self._sheet.undecided and np.nanmax(abs(values), initial=0) < 1000:
            message = f"{name!r} of {self.path} has three digits after each mark, which are read as decimals."
            warnings.warn(f"{message} If the marks part thousands, save the file without them.", GpenvWarning, 3)
        if (code := codes.missing_code(values)) is None:
            return values
        # Beside a limit a high code may be a sensor's overflow, and to take it for missing would hide a violation.
        is_missing = codes.is_customary(code) and (code < 0 or not ends)
        outcome = "It counts as missing, as with" if is_missing else "If that means no value, give"
        message = f"{self.line(int(np.argmax(values == code)))}: the column {name!r} holds {code:.10g}, far from"
        warnings.warn(f"{message} the rest. {outcome} --missing={code:.10g}.", GpenvWarning, 3)
        return np.where(values == code, np.nan, values) if is_missing else values

    def report_missing(self, missing: Any, outcome: str) -> None:
        """Warns if any row is marked as `missing`. `outcome` is a sentence on what becomes of those rows."""
        if np.any(missing):
            line, count = self._cells.index[np.argmax(missing)], np.count_nonzero(missing)
            message = f"{count} of {len(self)} rows of {self.path} have a missing value, the first in line {line}."
            warnings.warn(f"{message} {outcome}", GpenvWarning, stacklevel=2)
