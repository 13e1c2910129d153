"""What people put below their numbers: summary rows, and closing remarks."""

import itertools
import re
from typing import Any

import numpy as np

from gpenv.numerics import Array
from gpenv.tables.cells import is_number, is_text

_SUMMARY = re.compile(
    r"(grand )?(mean|averages?|avg|median|sum|totals?|std|st\.? ?dev|sd|standard deviation|count|variance"
    r"|mittel(wert)?|durchschnitt|summe|gesamt|moyenne|somme|media|promedio|ø|σ)\b.{0,12}|min(imum)?\W*|max(imum)?\W*",
    re.IGNORECASE,
)
_LONGEST_FOOTER = 12  # rows
_FEWEST_TO_ADD = 4  # rows, above one that may be their sum or their mean
_SUM_ROUNDING = 1e-4  # of a sum, as it was printed
_NEAR_MEAN = 0.05  # standard deviations


def _is_remark(row: Any, cells: Any) -> bool:
    """A word that recurs in its column, as a choice called "max" does, is the data's own."""
    filled = row.dropna()
    words = [(k, cell) for k, cell in filled.head(2).items() if _SUMMARY.fullmatch(str(cell).strip())]
    if any((cells[k] == word).sum() == 1 for k, word in words):
        return True
    return len(row) > 1 and len(filled) <= 1 and all(is_text(str(cell)) for cell in filled)


def _is_mean(values: Array) -> bool:
    """Whether the last value is the mean of the others, to the digits that it has."""
    last, others = values[-1], values[:-1]
    digits = len(f"{last:.9f}".rstrip("0").partition(".")[2])
    rounding = 0.501 * 10.0**-digits  # a little over half of the last digit
    return bool(abs(last - np.nanmean(others)) <= min(rounding, _NEAR_MEAN * np.nanstd(others)))


def _sums_up(cells: Any) -> bool:
    """Whether the last row is the sum of those above in two columns, or their mean in all of two or more that vary."""
    columns = [column.to_numpy(float) for _, column in cells.items() if column.dtype.kind in "iuf"]
    columns = [each for each in columns if np.isfinite(each[-1]) and np.isfinite(each).sum() > _FEWEST_TO_ADD]
    sums = [np.isclose(np.nansum(each[:-1]), each[-1], rtol=_SUM_ROUNDING, atol=0) for each in columns if each[-1]]
    means = [_is_mean(each) for each in columns if np.any(each != each[-1])]
    return sum(sums) >= 2 or (len(means) >= 2 and all(means))


def footer(cells: Any) -> int:
    """How many of the last rows sum up the others, or are a closing remark."""
    tail = [row for _, row in cells.tail(_LONGEST_FOOTER + 1).iterrows()][::-1]
    remarks = list(itertools.takewhile(lambda row: _is_remark(row, cells), tail))
    if len(remarks) == len(tail):  # such words are the data's own labels
        return 0
    if any(row.notna().any() for row in remarks):
        return len(remarks)
    label = tail[0].iloc[0]
    return int(not is_number(str(label)) and (cells[0] == label).sum() <= 1 and _sums_up(cells))
