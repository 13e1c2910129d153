"""Tables in text files. pandas parses the body, and whatever it could have read in two ways is looked at again."""

import csv
import functools
import gzip
import io
import itertools
import re
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from gpenv.errors import GpenvError
from gpenv.tables import layout
from gpenv.tables.cells import Marks, is_number, is_text, undecided_columns
from gpenv.tables.sheet import HEAD, MOST_COLUMNS, Sheet, under, within_limits, without_empty_ends

_SEPARATORS = "\t;|, "  # in order of precedence: a comma may also be a decimal mark, or part of a name
_LONGEST_LINE = 60 * MOST_COLUMNS
# A line that begins with #, // or %. A spreadsheet's #N/A or #DIV/0! is no comment, nor a label such as #3 or #A1.
_COMMENT = re.compile(r"^[ \t]*(#(?![Nn]/?[AaVv]\b|[A-Z/]+[!?0]|\d|\w+[,;\t|] ?-?\d)|//|% +\w).*", re.MULTILINE)

Source = Callable[[], TextIO]  # opens the file anew


class _Body(io.TextIOBase):
    """The rest of an open file as pandas reads it: with comment lines emptied, and the lines counted."""

    def __init__(self, file: TextIO) -> None:
        self._file, self.lines, self._size = file, 0, 0

    def read(self, size: int | None = -1) -> str:
        block = self._file.read(size or -1) + self._file.readline(_LONGEST_LINE)
        if "\0" in block:
            line = self.lines + block.count("\n", 0, block.index("\0")) + 1
            raise GpenvError(f"its row {line} holds zero bytes, so it is damaged. Remove that part")
        # NumPy counts several times faster than `block.count`.
        self.lines += int(np.count_nonzero(np.frombuffer(block.encode(), np.uint8) == 10)) + (block[-1:] not in "\n")
        self._size += len(block)
        within_limits(rows=self.lines - HEAD, size=self._size)
        # A search for one character is many times faster than one for two.
        if any(sign[0] in block and sign in block for sign in ("#", "% ", "//")):
            block = _COMMENT.sub("", block) or "\n"
        return block


def _head(source: Source) -> list[str]:
    with source() as file:
        lines = list(itertools.islice(iter(lambda: file.readline(_LONGEST_LINE), ""), HEAD))
    if any(len(line) == _LONGEST_LINE for line in lines):
        raise GpenvError(f"a line passes the limit of {_LONGEST_LINE:,} characters, or {MOST_COLUMNS:,} columns")
    if lines and "\0" in lines[0]:  # as in UTF-16
        raise UnicodeError
    return [line.strip(" \n") for line in lines]


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.replace("\t", " ").strip()
    if len(line) > csv.field_size_limit() and max(map(len, line.split(separator))) > csv.field_size_limit():
        return [line]  # it is not parted by this mark, and the csv module would refuse so long a cell
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _separator(lines: list[str]) -> str:
    """Of the marks that part most rows, the one that fits a line of names, and then gives the most numbers."""
    with_digits = [line for line in lines if any(map(str.isdigit, line)) and not _COMMENT.match(line)]
    body = with_digits[len(with_digits) // 2 :]
    wordy = [line for line in lines if any(map(str.isalpha, line))]

    def merit(mark: str) -> tuple[bool, bool, int, int]:
        rows = [layout.trimmed(_split(line, mark)) for line in body]
        cells = list(itertools.chain(*rows))
        width = Counter(map(len, rows)).most_common(1)[0][0]
        names = (_split(line, mark) for line in wordy)
        fits_names = any(len(row) >= max(width, 2) and not any(map(is_number, row)) for row in names)
        numbers = sum(map(is_number, cells))
        return numbers > 0, fits_names, numbers, -sum(map(is_text, cells))

    rows_parted = {mark: sum(len(_split(line, mark)) > 1 for line in body) for mark in _SEPARATORS}
    parting = [mark for mark, count in rows_parted.items() if count > len(body) / 2]
    if not parting:
        parting = [mark for mark, count in rows_parted.items() if count]
    parts_numbers = any(merit(mark)[0] for mark in parting if mark not in ", ")
    follows_commas = "," in parting and any(", " in line for line in body)
    if " " in parting and (parts_numbers or follows_commas):  # spaces then only pad
        parting.remove(" ")
    return max(parting, key=merit, default=",")


def _spaced_names(line: str, width: int) -> list[str]:
    """The cells of a line that spaces part. A name may hold spaces: before its unit, or if wider gaps part names."""
    words = _split(line, " ")
    if any(map(is_number, words)) or '"' in line:
        return words
    with_units = re.findall(r"[^\s\[(]+(?:\s*[\[(][^\[\]()]*[\])]\S*)?|[\[(][^\[\]()]*[\])]|\S+", line)
    if all(word[0] in "[(" for word in words):
        return words
    for names in (re.split(r"\s{2,}|\t", line.strip()), with_units):
        if len(names) == width:
            return names
    return with_units


def _rows(lines: list[str], separator: str) -> list[list[str]]:
    rows = [_split(line, separator) for line in lines]
    if separator != " ":
        return rows
    widths = Counter(len(row) for row in rows if any(map(is_number, row)))
    width = max(widths, key=widths.__getitem__, default=0)
    return [_spaced_names(line, width) for line in lines]


def _parse(source: Source, first: int, width: int, **options: Any) -> tuple[Any, int]:
    """The cells from that row on, and the number of lines that they come from."""
    import pandas

    with source() as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", pandas.errors.DtypeWarning)
        warnings.simplefilter("error", pandas.errors.ParserWarning)
        for _ in range(first):
            file.readline()
        body = _Body(file)
        try:
            cells = pandas.read_csv(
                body, header=None, names=range(width), index_col=False, skipinitialspace=True, skip_blank_lines=False,
                keep_default_na=False, na_values=[""], **options,
            )  # fmt: skip
        except (pandas.errors.ParserError, pandas.errors.ParserWarning) as error:
            raise _unparsed(source, first, str(error)) from None
    return cells, body.lines


def _unparsed(source: Source, first: int, complaint: str) -> GpenvError:
    too_long = re.search(r"in line (\d+), saw", complaint)
    if too_long:
        return GpenvError(f"line {first + int(too_long[1])} has more cells than there are names. Name each column")
    with source() as file:
        unpaired = (number for number, line in enumerate(file, 1) if number > first and line.count('"') % 2)
        line = next(unpaired, None)
    if line is None:
        return GpenvError("a row has more cells than there are names, or an unclosed quote")
    return _stray_quote(line)


def _stray_quote(line: int) -> GpenvError:
    return GpenvError(f"line {line} has a quote that it does not close, which would hide the next rows. Remove it")


def _line_numbers(cells: Any, first: int, lines: int, separator: str, width: int) -> Any:
    """The line of each row. A quoted note may span lines, but one that holds a row's worth of cells is a mistake."""
    numbers = np.arange(len(cells)) + first + 1
    if lines == len(cells):
        return numbers
    notes = cells.select_dtypes(exclude="number").stack().dropna().astype(str)
    for (row, _), note in notes[notes.str.contains("\n")].items():
        parts = [part for line in note.split("\n") for part in line.split(separator)]
        if note.count(separator) >= width - 1 and any(map(is_number, parts)):
            raise _stray_quote(numbers[row])
        numbers[row + 1 :] += note.count("\n")
    return numbers


def _without_blank_lines(source: Source, cells: Any, separator: str, width: int) -> Any:
    """The cells without comments and blank lines. In a table of one column, a blank line is a missing value."""
    suspects = set(cells.index[cells.iloc[:, 1:].isna().all(axis=1) if width > 1 else cells[0].isna()])
    padding = " \t\n\x1a" if separator == " " else " \n\x1a"
    with source() as file:
        lines = (
            (k, line) for k, line in enumerate(itertools.islice(file, max(suspects, default=0)), 1) if k in suspects
        )
        blank = [k for k, line in lines if _COMMENT.match(line) or (width > 1 and not line.strip(padding))]
    return cells.drop(index=blank) if blank else cells


def _require_full_rows(cells: Any, found: layout.Layout) -> None:
    """Refuses a short row in a table that spaces part. Nothing marks its empty cell, so the next would move left."""
    last = cells[max(found.numeric, default=0)]
    short = last.isna() & cells.notna().any(axis=1)
    if last.dtype.kind not in "biuf":  # a note may have moved into its place
        holds_text = last.fillna("").astype(str).map(is_text)
        short |= holds_text & cells[len(found.names) - 1].isna()
    if short.any():
        raise GpenvError(
            f"line {short.idxmax()} has fewer numbers than the others, and spaces do not show which is missing. "
            "Write nan in the empty cell"
        )


def _doubtful_columns(cells: Any, body: list[list[str]], marks: Marks) -> list[int]:
    """Those in which pandas may have taken 1.750 for 1.75, if the first rows show no decimal mark."""
    with_whole = {k for row in body for k, cell in enumerate(row) if cell.strip(" -+").isdigit()}
    fractional = [k for k in cells.columns if cells[k].dtype.kind == "f" and cells[k].notna().any()]
    return [k for k in fractional if marks.semicolons or k in with_whole]


def read(path: Path, expected: Sequence[str], encoding: str) -> Sheet:
    """The cells of a text file, which may be gzipped."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    source = functools.partial(opener, path, "rt", encoding=encoding)
    lines = _head(source)
    most_separators = max((line.count(mark) for line in lines for mark in _SEPARATORS if mark != " "), default=0)
    within_limits(columns=most_separators - 1)
    separator = _separator(lines)
    head = _rows(lines, separator)
    within_limits(columns=max(map(len, head), default=0) - 1)
    comments = {k for k, line in enumerate(lines) if _COMMENT.match(line)}
    found = layout.find(head, expected, comments, spaced=separator == " ")
    names, first = found.names, found.first
    body = [row for k, row in enumerate(head[first:], first) if k not in comments]
    marks = Marks.shown_by(itertools.chain(*body), separator)
    width = max([len(names) + 1, *map(len, body)])
    options = {"sep": r"\s+" if separator == " " else separator, "decimal": marks.decimal or "."}
    cells, line_count = _parse(source, first, width, **options)
    cells.index = numbers = _line_numbers(cells, first, line_count, separator, len(names))
    spelled = functools.cache(lambda: _parse(source, first, width, dtype=object, **options)[0].set_axis(numbers))
    for column in _doubtful_columns(cells, body, marks) if marks.decimal is None and separator != "," else ():
        cells[column] = spelled()[column]
    cells = under(names, _without_blank_lines(source, cells, separator, len(names)))
    if separator == " ":
        _require_full_rows(cells, found)
    facts = found.has_header, found.units, undecided_columns(body, separator), marks
    return Sheet(names, without_empty_ends(cells), *facts, spelled=spelled)
