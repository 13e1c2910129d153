"""What people put among their numbers: summary rows below them, and codes for a missing value."""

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
_NINES = re.compile(r"-?9{3,}(\.9*)?|-99(\.9*)?|-32768|32767|65535")
_FEWEST_LEVELS = 5  # of the other values: an input that takes a few levels has no code among them
_LEVELS_TESTED = 1000  # values, among which those levels are counted
_FARTHEST_GAP = 10  # times the range of the others


def _is_remark(row: Any, width: int) -> bool:
    texts = [str(cell).strip() for cell in row.dropna()]
    if any(_SUMMARY.fullmatch(text) for text in texts[:2]):
        return True
    return width > 1 and len(texts) <= 1 and all(map(is_text, texts))


def _is_sum(cells: Any) -> bool:
    """Whether in two columns or more the last row is the sum of those above."""
    columns = [column.to_numpy(float) for _, column in cells.items() if column.dtype.kind in "iuf"]
    sums = [np.isclose(np.nansum(each[:-1]), each[-1], rtol=_SUM_ROUNDING, atol=0) for each in columns if each[-1]]
    return len(cells) > _FEWEST_TO_ADD and sum(sums) >= 2


def _is_mean(values: Array) -> bool:
    """Whether the last value is the mean of the others, to the digits that it has."""
    last, others = values[-1], values[:-1][np.isfinite(values[:-1])]
    digits = len(f"{last:.9f}".rstrip("0").partition(".")[2])
    rounding = 0.501 * 10.0**-digits  # a little over half of the last digit
    return len(others) >= _FEWEST_TO_ADD and abs(last - others.mean()) <= min(rounding, _NEAR_MEAN * others.std())


def ends_with_mean(cells: Any) -> bool:
    """Whether the last row is the mean of those above, in all of at least two columns that vary."""
    columns = (column.to_numpy(float) for _, column in cells.items() if column.dtype.kind in "iuf")
    count = 0
    for values in columns:
        if np.isfinite(values[-1]) and np.any(values != values[-1]):
            if not _is_mean(values):
                return False
            count += 1
    return count >= 2


def footer(cells: Any) -> int:
    """How many of the last rows sum up the others, or are a closing remark."""
    tail = [row for _, row in cells.tail(_LONGEST_FOOTER + 1).iterrows()]
    count = 0
    while count < len(tail) and _is_remark(tail[-1 - count], cells.shape[1]):
        count += 1
    if count == len(tail):  # such words are the data's own labels
        return 0
    holds_something = any(row.notna().any() for row in tail[len(tail) - count :])
    if holds_something:
        return count
    has_label = not is_number(str(tail[-1].iloc[0]))
    return int(has_label and _is_sum(cells))


def missing_code(values: Array) -> float | None:
    """The least or the greatest value, if it looks like a logger's code for a missing one."""
    if np.isnan(values).all():
        return None
    for code in (float(np.nanmin(values)), float(np.nanmax(values))):
        is_customary = _NINES.fullmatch(f"{code:.10g}") is not None
        if not (is_customary or (code and code.is_integer())):
            continue
        others = values[(values != code) & ~np.isnan(values)]
        if len(np.unique(others[:_LEVELS_TESTED])) < _FEWEST_LEVELS:
            continue
        gap, span = np.min(abs(others - code)), np.ptp(others)
        repeats = np.count_nonzero(values == code) > 1
        is_alone_below_zero = code < -1 and others.min() >= 0
        if is_customary and (gap > span or is_alone_below_zero):
            return code
        if repeats and (gap > _FARTHEST_GAP * span or is_alone_below_zero):
            return code
    return None
