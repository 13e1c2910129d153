"""Writing a table as CSV."""

import csv
import io
import re
from collections.abc import Sequence

from gpenv.numerics import Array
from gpenv.tables.layout import FORMULA

_LARGEST_WHOLE = 1e15  # a larger number is written with an exponent


def _cell(value: float | str) -> float | str:
    """A value as it is written: a whole number with no decimals, and an apostrophe before what looks like a formula."""
    if isinstance(value, str):
        return f"'{value}" if re.match(FORMULA, value) else value
    return int(value) if value.is_integer() and abs(value) < _LARGEST_WHOLE else value


def as_text(names: Sequence[str], rows: Array) -> str:
    """The CSV text of a table, with every digit. A cell may be a text."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in [names, *rows.tolist()])
    return text.getvalue()
