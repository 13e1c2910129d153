"""Text tables of numbers under a row of names. What is ambiguous is refused, not guessed."""

import csv
import gzip
import itertools
import re
import warnings
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from gpenv.errors import GpenvError, unknown
from gpenv.numerics import Array

_SEPARATORS = "\t;,"  # in order of precedence: a comma may also be a decimal mark, or part of a name
_SAMPLE_LINES = 1000  # that show the decimal mark
_FORMULA = r"'*[=+\-@]"  # a spreadsheet would run a name that starts so, unless an apostrophe comes first


class Table:
    """A UTF-8 file, perhaps gzipped, whose cells are parted by tabs, semicolons, commas or spaces."""

    def __init__(self, path: str | Path) -> None:
        self.path = path
        opener: Any = gzip.open if Path(path).suffix.lower() == ".gz" else open
        try:
            with opener(path, "rt", encoding="utf-8-sig") as file:
                self._read(file)
        except UnicodeError:
            raise GpenvError(f"{path} is not UTF-8 text. Save it as CSV, in UTF-8.") from None
        except (OSError, EOFError, zlib.error, csv.Error) as error:
            raise GpenvError(
                f"Cannot read {path}: {getattr(error, 'strerror', None) or error}. Check the file."
            ) from None

    def _read(self, file: TextIO) -> None:
        import pandas

        skipped, header = next(
            ((n, line) for n, line in enumerate(file, 1) if line.strip(_SEPARATORS + " \n")), (0, "")
        )
        separator = next((mark for mark in _SEPARATORS if mark in "".join(header.split('"')[::2])), " ")
        sample = "".join(itertools.islice(file, _SAMPLE_LINES))
        self._names = self._parse_names(header, separator)
        self._decimal = self._decimal_mark(sample, separator) if len(self._names) > 1 else "."
        file.seek(0)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", pandas.errors.DtypeWarning)
                warnings.simplefilter("error", pandas.errors.ParserWarning)
                cells = pandas.read_csv(
                    file, sep=r"\s+" if separator == " " else separator, decimal=self._decimal, skiprows=skipped,
                    header=None, names=range(len(self._names) + 1), index_col=False, skipinitialspace=True,
                    skip_blank_lines=False, keep_default_na=False, na_values=[""],
                )  # fmt: skip
            if cells.pop(len(self._names)).notna().any():
                raise pandas.errors.ParserError
        except (pandas.errors.ParserError, pandas.errors.ParserWarning):
            raise GpenvError(
                f"{self.path} has rows with more cells than the {len(self._names)} names in line {skipped}, or an "
                "unclosed quote. Make its first row name every column, and remove any title above that."
            ) from None
        self._cells = cells.set_axis(cells.index + skipped + 1).dropna(how="all")  # indexed by line
        if self._cells.empty:
            raise GpenvError(f"{self.path} is empty: it has no rows of numbers. Give a row of names, then the data.")

    def _parse_names(self, header: str, separator: str) -> list[str]:
        cells = next(csv.reader([header.strip(" \n")], delimiter=separator, skipinitialspace=True), [])
        if (
            any(cells)
            and all(re.fullmatch(r"\s*([-+]?[\d.,]+([eE][-+]?\d+)?)?\s*", cell) for cell in cells)
            and re.search(r"\d[.,]\d", "|".join(cells))
        ):
            raise GpenvError(f"{self.path} starts with numbers. Add a first row that names its columns.")
        return [re.sub(f"^'(?={_FORMULA})", "", cell.strip()) for cell in cells]

    def _decimal_mark(self, sample: str, separator: str) -> str:
        with_commas = [] if separator == "," else re.findall(r"[\d.]+,\d+", sample)
        if separator != ";" and with_commas and all(re.fullmatch(r"[1-9]\d{0,2},\d{3}", n) for n in with_commas):
            raise GpenvError(
                f"In {self.path} the comma of {with_commas[0]} may mark decimals or thousands. "
                "Save it with decimal points and no thousands separators."
            )
        return "," if with_commas else "."

    def __len__(self) -> int:
        return len(self._cells)

    @property
    def names(self) -> list[str]:
        """A column without a name, such as a saved row index, is left out."""
        return [name for name in self._names if name]

    def name(self, wanted: str) -> str:
        """The column's name as the file spells it: the letter case may differ."""
        matches = [name for name in self.names if name == wanted.strip()]
        matches = matches or [name for name in self.names if name.casefold() == wanted.strip().casefold()]
        if not matches:
            raise unknown(f"column of {self.path}:", wanted, self.names)
        if len(matches) > 1:
            raise GpenvError(f"{self.path} has {len(matches)} columns named {wanted!r}. Rename all but one.")
        return matches[0]

    def columns(self, names: Sequence[str], rows: int | None = None) -> Array:
        """A column for each name, of all rows or of the first `rows`. Every value is finite."""
        return np.column_stack([self._numbers(self.name(name), rows) for name in names])

    def _numbers(self, name: str, rows: int | None) -> Array:
        import pandas

        cells = values = self._cells[self._names.index(name)].iloc[:rows]
        if not pandas.api.types.is_numeric_dtype(cells):
            swapped = str.maketrans(",.", ".,") if self._decimal == "," else {}
            texts = cells.map(lambda cell: cell.strip().translate(swapped) if isinstance(cell, str) else cell)
            values = pandas.to_numeric(texts, errors="coerce")
        numbers: Array = values.to_numpy(dtype=np.float64)
        if len(bad := np.flatnonzero(~np.isfinite(numbers))):
            cell = cells.iloc[bad[0]]
            found = "has no value" if pandas.isna(cell) else f"holds {str(cell)!r}, which is not a finite number"
            raise GpenvError(
                f"{self.path}, line {cells.index[bad[0]]}: the column {name!r} {found} ({len(bad)} of {len(self)} rows "
                "are NaN, infinite or text). Correct or delete those rows, or leave the column out."
            )
        return numbers


def write(file: TextIO, names: Sequence[str], rows: Array) -> None:
    """As CSV, with every digit."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow([f"'{name}" if re.match(_FORMULA, name) else name for name in names])
    writer.writerows(rows.tolist())
