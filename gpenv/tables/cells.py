"""What a cell holds: a number in one of its spellings, nothing, or text."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from gpenv.numerics import Array, Mask

_MISSING = {"", "nan", "-nan", "na", "n/a", "n.a.", "#n/a", "#nv", "<na>", "null", "none", "-", "--", "–", "—", "?"}
_NUMBER = re.compile(r"[-+−]?((\d{1,3}([ \xa0\u202f'’.,]\d{3})+|\d+)([.,]\d*)?|[.,]\d+)([eE][-+−]?\d+)?")
_SPACED_GROUP = re.compile(r"(?<=\d)[ \xa0\u202f'’](?=\d{3})")


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def is_date(cell: str) -> bool:
    """Or a time of day."""
    return re.match(r"\s*(\d{4}[-/]\d\d?|\d\d?[-./]\d\d?[-./]\d\d|\d\d?:\d\d)", cell) is not None


def is_text(cell: str) -> bool:
    return not (is_missing(cell) or is_number(cell))


def _could_be_groups(text: str, mark: str) -> bool:
    return re.fullmatch(rf"[-+−]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([^{mark}]\d*)?", text) is not None


class Marks(NamedTuple):
    """A file's decimal mark, if it shows one, and whether the other mark plainly parts thousands."""

    decimal: str | None
    grouped: bool = False
    semicolons: bool = False

    @classmethod
    def shown_by(cls, texts: Iterable[str], semicolons: bool = False) -> "Marks":
        """1,234 alone shows nothing, except between semicolons."""
        numbers = [text.strip() for text in texts if is_number(text)]
        if both := next((text for text in numbers if "," in text and "." in text), None):
            return cls(max(",.", key=both.rfind), True, semicolons)
        for mark in ",.":
            marked = [text for text in numbers if text.count(mark) == 1]
            if any(not _could_be_groups(text, mark) for text in marked) or (marked and semicolons):
                return cls(mark, mark == "." and not semicolons, semicolons)
        return cls(None, False, semicolons)

    def number(self, cell: Any) -> float:
        """NaN if it is missing, and infinity if it is no number or is ambiguous."""
        if not isinstance(cell, str):
            return float(cell) if isinstance(cell, int | float) else np.nan if cell is None else np.inf
        if not is_number(cell):
            return np.nan if is_missing(cell) else np.inf
        text, other = _SPACED_GROUP.sub("", cell.strip()).replace("−", "-"), ".,"[self.decimal != ","]
        if other in text and not (self.grouped and _could_be_groups(text, other)):
            return np.inf
        text = text.replace(other, "").replace(",", ".")
        return float(text) if text.count(".") <= 1 else np.inf


def filled(column: Any) -> Mask:
    """False where a cell is blank. One that says NaN is filled."""
    known = column.notna()
    return np.asarray(known if column.dtype.kind in "biuf" else known & (column.astype(str).str.strip() != ""))


def numbers(column: Any, marks: Marks) -> tuple[Array, Mask]:
    """Its values, and where it holds something else."""
    if column.dtype.kind in "biuf":
        values = column.to_numpy(np.float64, na_value=np.nan)
    else:
        codes, distinct = column.factorize()
        cells = distinct.tolist()
        marks = marks if marks.decimal else Marks.shown_by(map(str, cells), marks.semicolons)
        values = np.array([*map(marks.number, cells), np.nan])[codes]
    return values, np.isinf(values)
