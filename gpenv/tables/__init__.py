"""Tables of numbers, as people and programs save them. What is ambiguous is refused, not guessed."""

import csv
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from gpenv.errors import GpenvError, GpenvWarning, unknown
from gpenv.numerics import Array
from gpenv.tables import cells, files
from gpenv.tables.layout import FORMULA, matching


class Table:
    """A text file, perhaps gzipped, or an xlsx, parquet or npz file.

    `expected` are names that it should have, which tell its header from a title or a row of units.
    """

    def __init__(self, path: str | Path, expected: Sequence[str] = (), encoding: str | None = None) -> None:
        self.path = path
        self._names, self._cells, self._marks, self.has_header = files.read(Path(path), expected, encoding)
        self._filled = np.logical_or.reduce([cells.filled(self._cells[column]) for column in self._cells])
        if not np.any(self._filled):
            raise GpenvError(f"{path} is empty: it has no rows of numbers. Give a row of names, then the data.")

    def __len__(self) -> int:
        return int(np.count_nonzero(self._filled))

    @property
    def names(self) -> list[str]:
        """A column without a name, such as a saved row index, is left out. With no header they are 1, 2 and so on."""
        return [name for name in self._names if name]

    def assume(self, names: Sequence[str]) -> None:
        """Gives these names, in order, to a table that has no header and as many columns."""
        if not self.has_header and len(names) == len(self._names) and not set(names) <= set(self._names):
            warnings.warn(f"{self.path} has no header. Its columns are taken as {list(names)}.", GpenvWarning, 2)
            self._names = list(names)

    def has(self, wanted: str) -> bool:
        return bool(matching(wanted, self.names))

    def name(self, wanted: str) -> str:
        """The column's name as the file spells it: the letter case may differ, and a unit may follow."""
        if not (matches := matching(wanted, self.names)):
            remark = "" if self.has_header else " It has no header, so its columns go by their numbers."
            raise GpenvError(f"{unknown(f'column of {self.path}:', wanted, self.names)}{remark}")
        if len(matches) > 1:
            raise GpenvError(f"{self.path} has {len(matches)} columns named {wanted!r}. Rename all but one.")
        return matches[0]

    def holds_dates(self, name: str) -> bool:
        first = self._cells[self._names.index(self.name(name))].dropna().head(20)
        return len(first) > 0 and all(cells.is_date(str(cell)) for cell in first)

    def columns(self, names: Sequence[str]) -> Array:
        """A column for each name, with NaN where a value is missing. Blank rows are left out."""
        table = np.empty((len(self), len(names)))
        for k, name in enumerate(map(self.name, names)):
            column = self._cells[self._names.index(name)]
            values, wrong = cells.numbers(column, self._marks)
            if wrong.any():
                raise GpenvError(
                    f"{self.path}, line {column.index[wrong.argmax()]}: the column {name!r} holds "
                    f"{str(column.iloc[wrong.argmax()])!r}, which is not plainly a finite number ({wrong.sum()} of "
                    f"{len(self)} rows). Correct or empty those cells, or leave the column out."
                )
            table[:, k] = values[self._filled]
        return table

    def report_missing(self, missing: Any, outcome: str) -> None:
        """A warning, if any of its rows is marked."""
        if np.any(missing):
            line, count = self._cells.index[self._filled][np.argmax(missing)], np.count_nonzero(missing)
            message = f"{count} of {len(self)} rows of {self.path} have a missing value, the first in line {line}."
            warnings.warn(f"{message} {outcome}", GpenvWarning, stacklevel=2)


def write(file: TextIO, names: Sequence[str], rows: Array) -> None:
    """As CSV, with every digit."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow([f"'{name}" if re.match(FORMULA, name) else name for name in names])
    writer.writerows([int(x) if x.is_integer() and abs(x) < 1e15 else x for x in row] for row in rows.tolist())
