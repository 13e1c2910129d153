"""What a cell holds: a number in one of its spellings, nothing, or text."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from gpenv.numerics import Array

_MISSING = {"", "nan", "-nan", "na", "n/a", "n.a.", "#n/a", "#nv", "<na>", "null", "none", "-", "--", "–", "—", "?"}
_NUMBER = re.compile(r"[-+−]?((\d{1,3}([ \xa0\u202f'’.,]\d{3})+|\d+)([.,]\d*)?|[.,]\d+)([eE][-+−]?\d+)?(\s?%)?")
_SINGLE_PRECISION = 1e-7  # a code for a missing value may have been stored as float32
_SPACED_GROUP = re.compile(r"(?<=\d)[ \xa0\u202f'’](?=\d{3})")


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def is_date(cell: str) -> bool:
    """Whether the cell begins with a date or a time of day."""
    return re.match(r"\s*(\d{4}[-/]\d\d?|\d\d?[-./]\d\d?[-./]\d\d|\d\d?:\d\d)", cell) is not None


def is_text(cell: str) -> bool:
    return not (is_missing(cell) or is_number(cell))


def as_text(cell: Any) -> str:
    """The text of a cell that names a choice, which a reader may have taken for a number."""
    return f"{cell:.15g}" if isinstance(cell, float) else unicodedata.normalize("NFC", str(cell).strip())


def folded(text: str) -> str:
    """A choice without what typing or a spreadsheet may add: letter case, wide letters, an apostrophe or a period."""
    return unicodedata.normalize("NFKC", text).casefold().removeprefix("'").removesuffix(".")


def choices_among(texts: Collection[str]) -> list[str]:
    """The texts without the marks for a missing value. Na and none are no such marks, nor is NA beside EU and US."""
    choices = [text for text in texts if not is_missing(text) or re.fullmatch("(?i:none)|Na|Null", text)]
    are_codes = len(choices) > 0 and all(re.fullmatch("[A-Z]{2}", text) for text in choices)
    return sorted(choices + ["NA"] * (are_codes and "NA" in texts))


def index_among(cell: Any, choices: Sequence[str]) -> int | None:
    """The index of the choice that a cell spells, or None.

    If none is spelled exactly, one alone may match when `folded`, or as a number. A cell that holds a number has no
    spelling, and cannot tell 1.1 from 1.10.
    """
    if (text := as_text(cell)) in choices and isinstance(cell, str):
        return choices.index(text)
    plain, number = folded(text), typed_number(text)
    same = [k for k, each in enumerate(choices) if folded(each) == plain or typed_number(each) == number != np.inf]
    return same[0] if len(same) == 1 and choices_among([text]) else None


def _could_be_groups(text: str, mark: str) -> bool:
    """Whether the mark could part thousands in this number, as the comma could in 1,250 but not in 1,25."""
    return re.fullmatch(rf"[-+−]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([^{mark}\deE]\d*)?", text) is not None


def undecided_columns(rows: Sequence[Sequence[Any]], separator: str = "") -> set[int]:
    """The columns in which 1.250 is read as 1.25, although no cell shows that its mark is a decimal one.

    In a file that commas separate, that reading is the custom. A column then counts only if it has plain numbers too.
    """
    if Marks.shown_by(cell for row in rows for cell in row if isinstance(cell, str)).decimal:
        return set()
    doubtful, plain = set(), set()
    for row in rows:
        for k, cell in enumerate(row):
            if isinstance(cell, str) and any(_could_be_groups(cell.strip(), mark) for mark in ".,"):
                doubtful.add(k)
            elif is_number(str(cell)):
                plain.add(k)
    return doubtful & plain if separator == "," else doubtful - plain


class Marks(NamedTuple):
    """A file's decimal mark, if it shows one, and whether the other mark plainly parts thousands."""

    decimal: str | None
    grouped: bool = False
    semicolons: bool = False

    @classmethod
    def shown_by(cls, texts: Iterable[str], separator: str = "") -> "Marks":
        """The marks that these cells show. 1,234 or 1.234 alone shows nothing, since it can be read in two ways."""
        numbers = [text.strip() for text in texts if is_number(text)]
        semicolons = separator == ";"
        if both := next((text for text in numbers if "," in text and "." in text), None):
            return cls(max(",.", key=both.rfind), grouped=True, semicolons=semicolons)
        for mark in ",.":
            if any(text.count(mark) == 1 and not _could_be_groups(text, mark) for text in numbers):
                return cls(mark, grouped=mark == "." and not semicolons, semicolons=semicolons)
        if separator == "," and any("." in text for text in numbers):
            return cls(".")
        return cls(None, semicolons=semicolons)

    def for_column(self, cells: Collection[Any]) -> "Marks":
        """The marks for one column, which may show a decimal mark where the file's first rows do not.

        If it shows none either, 1.750 counts as 1.75 unless the column has whole numbers too.
        """
        if self.decimal:
            return self
        texts = [cell for cell in cells if isinstance(cell, str)]
        shown = Marks.shown_by(texts)._replace(semicolons=self.semicolons)
        has_whole = len(texts) < len(cells) or any(text.strip(" -+").isdigit() for text in texts)
        if shown.decimal or has_whole:
            return shown
        return shown._replace(decimal="," if self.semicolons else ".")

    def number(self, cell: Any) -> float:
        """The cell's value: NaN if it is missing, and infinity if it is no number or is ambiguous."""
        if cell is None:
            return np.nan
        if isinstance(cell, int | float | Decimal):
            return float(cell)
        if not isinstance(cell, str):
            return np.inf
        if not is_number(cell):
            return np.nan if is_missing(cell) else np.inf
        text = _SPACED_GROUP.sub("", cell.strip()).replace("−", "-").rstrip("%").rstrip()
        other = "." if self.decimal == "," else ","
        if self.decimal is None and _could_be_groups(text, "."):
            return np.inf
        if other in text and not (self.grouped and _could_be_groups(text, other)):
            return np.inf
        text = text.replace(other, "").replace(",", ".")
        return float(text) if text.count(".") <= 1 else np.inf


def numbers(column: Any, marks: Marks, missing: Collection[str] = ()) -> Array:
    """A column's values: infinity for what is no number, and NaN for one of `missing`, as text or as a number."""
    if column.dtype.kind in "biuf":
        values = column.to_numpy(np.float64, na_value=np.nan)
    else:
        codes, distinct = column.factorize()
        cells = [None if str(cell).strip() in missing else cell for cell in distinct.tolist()]
        marks = marks.for_column([cell for cell in cells if cell is not None])
        values = np.array([*map(marks.number, cells), np.nan])[codes]  # an empty cell has the code -1
    for code in map(typed_number, missing):
        values = np.where(np.isclose(values, code, rtol=_SINGLE_PRECISION, atol=0) & np.isfinite(code), np.nan, values)
    return np.asarray(values)


def typed_number(text: str) -> float:
    """A number by itself, as on a command line. NaN if it is missing, and infinity if it is not plainly one."""
    return np.inf if "%" in text else Marks(Marks.shown_by([text]).decimal or ".").number(text)
