"""What every reader gives, and the limits that it keeps to."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from gpenv.errors import GpenvError
from gpenv.tables.cells import Marks

MOST_ROWS, MOST_COLUMNS, MOST_BYTES = 10_000_000, 16_384, 2_000_000_000
BYTES_OF_NUMBER = 8
HEAD = 300  # rows that show the layout


class Sheet(NamedTuple):
    """A table as a reader found it, before its cells are taken as numbers.

    `cells` is a pandas frame with the columns 0, 1, ..., indexed by line, with NaN for an empty cell.
    """

    names: list[str]
    cells: Any
    has_header: bool = True
    units: Sequence[str] = ()  # of the first columns, where the file has them apart from the names
    undecided: Collection[int] = ()  # the columns whose marks are taken for decimal ones, though nothing shows it
    marks: Marks = Marks(None)
    clock: str | None = None  # the column of sample times that the format adds to the channels
    spelled: Callable[[], Any] | None = None  # reads the cells of a text file again, with each number as its text
    hides_percent: bool = False  # whether a cell may show as 10% what it holds as 0.1


def within_limits(rows: int = 0, columns: int = 0, size: int = 0) -> None:
    """Refuses a table with too many rows, columns or bytes."""
    counts = (rows, MOST_ROWS, "rows"), (columns, MOST_COLUMNS, "columns"), (size, MOST_BYTES, "bytes")
    for count, most, what in counts:
        if count > most:
            raise GpenvError(f"it passes the limit of {most:,} {what}. Give a part of it")


def under(names: list[str], cells: Any) -> Any:
    """The cells without the empty columns past the last name."""
    for column in cells.columns[len(names) :]:
        line = cells.pop(column).first_valid_index()
        if line is not None:
            raise GpenvError(f"line {line} has more cells than the {len(names)} names. Name each column")
    return cells


def without_empty_ends(cells: Any) -> Any:
    """The cells from their first to their last row that holds something."""
    filled = cells.notna().any(axis=1).to_numpy()
    if not filled.any():
        return cells[:0]
    return cells.iloc[filled.argmax() : len(filled) - filled[::-1].argmax()]


def of_columns(names: Sequence[Any], columns: Sequence[Any], **facts: Any) -> Sheet:
    import pandas

    cells = pandas.DataFrame(dict(enumerate(columns)))
    within_limits(*cells.shape)
    return Sheet([str(name).strip() for name in names], cells.set_axis(range(1, len(cells) + 1)), **facts)
