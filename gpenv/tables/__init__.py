"""Tables of numbers, as people and programs save them. What is ambiguous is refused, not guessed."""

import re
import warnings
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpenv.errors import GpenvError, GpenvWarning, unknown
from gpenv.numerics import Array
from gpenv.tables import cells, files, remarks, units
from gpenv.tables.layout import matching, unit_in
from gpenv.tables.writing import as_text, write

__all__ = ["Table", "as_text", "write"]

_LONGEST_QUOTE = 80  # characters of a file in a message
_DATES_TESTED = 20  # cells at the top of a column, which show whether it holds dates


class Table:
    """The columns of a file: text, a workbook, or one of the binary kinds in `files`.

    `expected` are names that it should have, which tell its header from a title or a row of units. `missing` are
    further values that mean a missing one.
    """

    def __init__(
        self, path: str | Path, expected: Sequence[str] = (), encoding: str | None = None, missing: Collection[Any] = ()
    ) -> None:
        self.path, self._missing = path, [str(value).strip() for value in missing]
        sheet = files.read(Path(path), expected, encoding)
        self._names, self._cells, self._marks, self.has_header, self._units, self.clock, self._undecided = sheet
        self.choices: dict[str, Sequence[str]] = {}
        """For columns of choices, by their names: the texts, whose indices `columns` gives."""
        if self._cells.empty:
            raise GpenvError(f"{path} is empty: it has no rows of numbers. Give a row of names, then the data.")
        self._drop_footer()

    def _drop_footer(self) -> None:
        count = remarks.footer(self._cells)
        if count:
            footer = self._cells.iloc[-count:].dropna(how="all")
            self._cells = self._cells.iloc[:-count]
            shown = ", ".join(map(str, footer.iloc[0].dropna()))
            message = f"{self.path} ends with a summary or a remark, which is left out from line {footer.index[0]} on"
            warnings.warn(f"{message}: {shown[:_LONGEST_QUOTE]}", GpenvWarning, stacklevel=3)
        elif remarks.ends_with_mean(self._cells):
            message = f"{self.line(-1)} holds the mean of the rows above it, and is read as data."
            warnings.warn(f"{message} If it is a summary, remove it.", GpenvWarning, stacklevel=3)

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

    def has(self, wanted: str) -> bool:
        """Whether some column has that name, in any spelling that `name` accepts."""
        return bool(matching(wanted, self.names))

    def name(self, wanted: str) -> str:
        """The column's name as the file spells it: the letter case may differ, and a unit may follow."""
        matches = matching(wanted, self.names)
        if not matches:
            remark = "" if self.has_header else " It has no header, so its columns go by their numbers."
            raise GpenvError(f"{unknown(f'column of {self.path}:', wanted, self.names)}{remark}")
        if len(matches) > 1:
            raise GpenvError(f"{self.path} has {len(matches)} columns named {wanted!r}. Rename all but one.")
        return matches[0]

    def _column(self, name: str) -> Any:
        return self._cells[self._names.index(self.name(name))]

    def unit(self, name: str) -> str:
        """The column's unit, from its name or a row of units. If those two differ, it is both."""
        column = self._names.index(self.name(name))
        in_name = unit_in(self._names[column])
        in_row = self._units[column] if column < len(self._units) else ""
        if in_name and in_row not in ("", "-", in_name):
            return f"{in_name} or {in_row}"
        return in_name or in_row

    def holds_dates(self, name: str) -> bool:
        """Whether the column holds dates or times of day."""
        first = self._column(name).dropna().head(_DATES_TESTED)
        return len(first) > 0 and all(cells.is_date(str(cell)) for cell in first)

    def holds_words(self, name: str) -> bool:
        """Whether the column holds text, and no number or date."""
        column = self._column(name)
        if column.dtype.kind in "biuf":
            return False
        return not any(cells.is_number(text) or cells.is_date(text) for text in self.texts(name))

    def is_empty(self, name: str) -> bool:
        """Whether every value of the column is missing."""
        return bool(np.isnan(cells.numbers(self._column(name), self._marks, self._missing)[0]).all())

    def seconds(self, name: str) -> Array:
        """A column of dates or times of day, as seconds since the first. NaN where a cell is none."""
        import pandas

        stamps = self._column(name).astype(str).str.replace(",", ".")
        times = pandas.to_datetime(stamps, errors="coerce", format="mixed", utc=True)
        return np.asarray((times - times.min()).dt.total_seconds(), dtype=float)

    def columns(self, names: Sequence[str], wanted_units: Sequence[str] | None = None) -> Array:
        """A column for each name, with NaN where a value is missing.

        Each is converted to its wanted unit, or else to the one that follows the name as it is given.
        """
        table = np.empty((len(self), len(names)), order="F")
        for k, wanted in enumerate(names):
            name = self.name(wanted)
            if wanted in self.choices:
                table[:, k] = self._indices(name, self.choices[wanted])
                continue
            unit = wanted_units[k] if wanted_units else ""
            if not unit and name != wanted:
                unit = unit_in(wanted)
            table[:, k] = units.converted(self._numbers(name), self.unit(name), unit, f"{name!r} of {self.path}")
        return table

    def texts(self, name: str) -> list[str]:
        """What a column's cells hold, each once and sorted. An empty cell or a missing value is left out."""
        found = map(cells.as_text, self._column(name).dropna().unique())
        return sorted({text for text in found if not cells.is_no_choice(text) and text not in self._missing})

    def _indices(self, name: str, choices: Sequence[str]) -> Array:
        codes, distinct = self._column(name).factorize()
        indices = []
        for code, text in enumerate(map(cells.as_text, distinct)):
            index = cells.index_among(text, choices)
            if index is None and not cells.is_missing(text) and text not in self._missing:
                problem = unknown(f"choice of {name}:", text[:_LONGEST_QUOTE], choices)
                raise GpenvError(f"{self.line(int(np.argmax(codes == code)))}: {problem}")
            indices.append(np.nan if index is None else index)
        return np.asarray(np.array([*indices, np.nan])[codes])  # an empty cell has the code -1

    def _numbers(self, name: str) -> Array:
        column = self._column(name)
        values, wrong = cells.numbers(column, self._marks, self._missing)
        if wrong.any():
            cell = str(column.iloc[wrong.argmax()])[:_LONGEST_QUOTE]
            remedy = "Correct or empty those cells, name the text with --missing, or leave the column out."
            if cells.is_number(cell) and re.search("[.,]", cell) and "e" not in cell.lower():
                remedy = "Its mark may part thousands or decimals. Save the file with no marks between thousands."
            raise GpenvError(
                f"{self.line(int(wrong.argmax()))}: the column {name!r} holds {cell!r}, which is not plainly a finite "
                f"number ({wrong.sum()} of {len(self)} rows). {remedy}"
            )
        if self._names.index(name) in self._undecided and np.nanmax(abs(values), initial=0) < 1000:
            message = (
                f"The column {name!r} of {self.path} has three digits after each mark, which are read as decimals."
            )
            warnings.warn(f"{message} If the marks part thousands, save the file without them.", GpenvWarning, 3)
        code = remarks.missing_code(values)
        if code is not None:
            message = f"{self.line(int(np.argmax(values == code)))}: the column {name!r} holds {code:.10g}, far from"
            warnings.warn(f"{message} the rest. If that means no value, give --missing={code:.10g}.", GpenvWarning, 3)
        return values

    def report_missing(self, missing: Any, outcome: str) -> None:
        """Warns if any row is marked as `missing`. `outcome` is a sentence on what becomes of those rows."""
        if np.any(missing):
            line, count = self._cells.index[np.argmax(missing)], np.count_nonzero(missing)
            message = f"{count} of {len(self)} rows of {self.path} have a missing value, the first in line {line}."
            warnings.warn(f"{message} {outcome}", GpenvWarning, stacklevel=2)
