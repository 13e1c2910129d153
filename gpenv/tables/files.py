"""The cells of each kind of file, as a pandas frame with the columns 0, 1, ... and indexed by line."""

import csv
import gzip
import itertools
import warnings
import zipfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpenv.errors import GpenvError, GpenvWarning
from gpenv.tables import layout
from gpenv.tables.cells import Marks, is_number

MOST_ROWS, MOST_COLUMNS, MOST_BYTES = 10_000_000, 2000, 2_000_000_000
_LONGEST_LINE = 100 * MOST_COLUMNS
_HEAD = 300  # lines that show the layout
_SEPARATORS = "\t;|, "  # in order of precedence: a comma may also be a decimal mark, or part of a name


class Sheet(NamedTuple):
    names: list[str]
    cells: Any
    marks: Marks = Marks(None)
    has_header: bool = True


def read(path: Path, expected: Sequence[str], encoding: str | None) -> Sheet:
    try:
        _within_limits(size=path.stat().st_size)
        match path.suffix.lower():
            case ".xlsx" | ".xlsm":
                return _workbook(path, expected)
            case ".parquet":
                return _parquet(path)
            case ".npz":
                return _arrays(path)
        return _text(path, expected, encoding or "utf-8")
    except UnicodeError:
        raise GpenvError(
            f"{path} is not {encoding or 'UTF-8'} text. Name its encoding, such as --encoding cp1252 or utf-16."
        ) from None
    except Exception as error:  # each library has its own kinds
        raise GpenvError(f"Cannot read {path}: {str(getattr(error, 'strerror', None) or error).strip(' .')}.") from None


def _within_limits(rows: int = 0, columns: int = 0, size: int = 0) -> None:
    for count, most, what in (
        (rows, MOST_ROWS, "rows"),
        (columns, MOST_COLUMNS, "columns"),
        (size, MOST_BYTES, "bytes"),
    ):
        if count > most:
            raise GpenvError(f"it passes the limit of {most:,} {what}. Give a part of it")


def _separator(lines: list[str]) -> str:
    """The first that parts most lines. Commas between digits alone may be decimal marks between spaces."""
    bare = ["".join(line.strip(" \n").split('"')[::2]) for line in lines if any(map(str.isdigit, line))]
    body = bare[len(bare) // 2 :]
    for mark in _SEPARATORS[:-1]:
        spaced = mark == "," and all(
            " " in line and ", " not in line and all(map(is_number, line.split())) for line in body
        )
        if 2 * sum(mark in line for line in body) > len(body) and not spaced:
            return mark
    return " " if any(" " in line for line in body) else ","


def _text(path: Path, expected: Sequence[str], encoding: str) -> Sheet:
    import pandas

    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as file:
        rows = size = 0
        while block := file.read(2**22):
            _within_limits(rows=(rows := rows + block.count(b"\n")) - _HEAD, size=(size := size + len(block)))
    with opener(path, "rt", encoding=encoding) as file:
        lines = [
            line.lstrip("\ufeff") for line in itertools.islice(iter(lambda: file.readline(_LONGEST_LINE), ""), _HEAD)
        ]
        separator = _separator(lines)
        head = [next(csv.reader([line.strip(" \n")], delimiter=separator, skipinitialspace=True)) for line in lines]
        _within_limits(columns=max(map(len, head), default=0) - 1)
        names, first, has_header = layout.find(head, expected)
        marks = Marks.shown_by(itertools.chain(*head[first:]), separator == ";")
        file.seek(0)
        for _ in range(first):
            file.readline()
        if not first and file.read(1) != "\ufeff":
            file.seek(0)
        width = max(len(names) + 1, *map(len, head[first:]))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pandas.errors.DtypeWarning)
            warnings.simplefilter("error", pandas.errors.ParserWarning)
            try:
                cells = pandas.read_csv(
                    file, sep=r"\s+" if separator == " " else separator, header=None, names=range(width),
                    decimal="," if marks.decimal == "," else ".", index_col=False, skipinitialspace=True,
                    skip_blank_lines=False, keep_default_na=False, na_values=[""],
                )  # fmt: skip
            except (pandas.errors.ParserError, pandas.errors.ParserWarning):
                raise GpenvError(f"a row has more cells than the {len(names)} names, or an unclosed quote") from None
    return Sheet(names, _under(names, cells.set_axis(cells.index + first + 1)), marks, has_header)


def _under(names: list[str], cells: Any) -> Any:
    for column in cells.columns[len(names) :]:
        if (line := cells.pop(column).first_valid_index()) is not None:
            raise GpenvError(f"line {line} has more cells than the {len(names)} names. Name each column")
    return cells


def _unpacked_size(path: Path) -> int:
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def _workbook(path: Path, expected: Sequence[str]) -> Sheet:
    """Its first sheet that has the most of the expected names, and holds numbers."""
    import pandas

    _within_limits(size=_unpacked_size(path))
    found, failure = {}, GpenvError("it has no sheet")
    for title, cells in pandas.read_excel(path, None, header=None, engine="calamine", na_filter=False).items():
        _within_limits(columns=cells.shape[1])
        try:
            names, first, has_header = layout.find(cells.head(_HEAD).map(str).to_numpy().tolist(), expected)
        except GpenvError as error:
            failure = error
        else:
            found[title] = Sheet(names, cells.set_axis(cells.index + 1)[first:], has_header=has_header)
    if not found:
        raise failure
    title = max(found, key=lambda each: sum(bool(layout.matching(name, found[each].names)) for name in expected))
    if len(found) > 1:
        warnings.warn(f"{path} has {len(found)} sheets with numbers. Only {title!r} is read.", GpenvWarning, 2)
    cells = found[title].cells
    return found[title]._replace(cells=_under(found[title].names, cells.where(cells != "")))


def _by_columns(cells: Any, has_header: bool = True) -> Sheet:
    names = [str(name).strip() for name in cells.columns]
    cells = cells.set_axis(range(len(names)), axis=1).set_axis(range(1, len(cells) + 1))
    return Sheet(names, cells, has_header=has_header)


def _parquet(path: Path) -> Sheet:
    import pandas
    from pyarrow import parquet

    facts = parquet.read_metadata(path)
    _within_limits(facts.num_rows, facts.num_columns, 8 * facts.num_rows * facts.num_columns)
    cells = pandas.read_parquet(path)
    return _by_columns(cells.reset_index() if cells.index.name else cells)


def _arrays(path: Path) -> Sheet:
    """A vector is a column; a matrix X gives X1, X2 and so on. Arrays of another length than most are left out."""
    import pandas

    _within_limits(size=_unpacked_size(path))
    columns: dict[str, Any] = {}
    with np.load(path, allow_pickle=False) as archive:
        arrays = {name: array for name, array in archive.items() if array.ndim in (1, 2)}
    for name, array in arrays.items():
        _within_limits(len(array), len(columns) + array[:1].size)
        if array.dtype.names:
            columns |= {field: array[field] for field in array.dtype.names}
        elif array.size == len(array):
            columns[name] = array.ravel()
        else:
            columns |= {f"{name * (len(arrays) > 1)}{k}": column for k, column in enumerate(array.T, 1)}
    length = max(Counter(map(len, columns.values())).items(), key=lambda item: item[::-1], default=(0,))[0]
    cells = pandas.DataFrame({name: column for name, column in columns.items() if len(column) == length})
    return _by_columns(cells, not all(map(str.isdigit, columns)))
