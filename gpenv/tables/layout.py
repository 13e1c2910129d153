"""Where the names, the units and the data are, among the first rows of a table."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from gpenv.errors import GpenvError
from gpenv.tables.cells import is_date, is_number, is_text

FORMULA = r"'*[=+\-@]"  # a spreadsheet would run a name that starts so, unless an apostrophe comes first
_BRACKETED = r"\s*[\[(]([^\[\]]*)[\])]"
_UNITS = "m g s A V W N Pa Hz J K l L Nm bar rad deg Wh Ah Ohm Ω T F C min h rpm ppm psi dB °C °F degC ° % ‰ 1 -"
_UNIT_NAMES = r"(?i:(milli|micro|kilo)?(sec(ond)?|volt|amp(ere)?|watt|hertz|newton|pascal|kelvin|percent)s?)"
_TYPES = r"(?i:|d?types?|(meta)?data|float\d*|double|real|int(eger|\d*)|num(ber|eric)|str(ing)?|text|bool(ean)?|object)"
_UNIT = rf"({_UNIT_NAMES}|[nµμumcdhkMG]?({'|'.join(_UNITS.split())})(\^?-?[123²³])?)"

Row = list[str]


class Layout(NamedTuple):
    names: list[str]
    first: int  # the row at which the data begin
    has_header: bool
    units: list[str]
    numeric: list[int]  # the columns that hold numbers


def unit_in(name: str) -> str:
    """The unit in brackets at the end of a name, or nothing."""
    found = re.search(r"\[([^\[\]]*)\]$", name) or re.search(r"\(((?:[^()]|\([^()]*\))*)\)$", name)
    return found[1].strip() if found else ""


def _bare(name: str) -> str:
    return re.sub(f"{_BRACKETED}$", "", name)


def _in_units(*names: str) -> bool:
    """Whether each name ends in what is plainly a unit, so that "p (bar)" is "p (kPa)" but "p (in)" not "p (out)"."""
    return _all_units([unit_in(name) for name in names])


def matching(wanted: str, names: Sequence[str]) -> list[str]:
    """The names that spell the `wanted` one, by the first of ever looser comparisons that finds any."""
    exact = wanted.strip()
    folded = exact.casefold()
    bare = _bare(folded)
    comparisons: list[Callable[[str], bool]] = [
        lambda name: name == exact,
        lambda name: name.casefold() == folded,
        lambda name: _bare(name).casefold() == folded,  # a unit follows the name
        lambda name: name != "" and name.casefold() == bare,  # a unit follows the wanted one
        lambda name: bare != "" and _bare(name).casefold() == bare and _in_units(name, wanted),  # or follows both
    ]
    return next((found for comparison in comparisons if (found := list(filter(comparison, names)))), [])


def stem(name: str) -> str:
    """What all the spellings that `matching` accepts of a name have in common."""
    return re.split(r"[\[(]", name)[0].strip().casefold()


def hits(expected: Sequence[str], names: Sequence[str]) -> int:
    """How many of the expected names are among these."""
    return sum(bool(matching(name, names)) for name in expected)


def trimmed(row: Sequence[str]) -> Row:
    """The cells without padding, up to the last that is not empty."""
    cells = [cell.strip() for cell in row]
    return cells[: max((k + 1 for k, cell in enumerate(cells) if cell), default=0)]


def _all_units(row: Row) -> bool:
    return all(re.fullmatch(rf"|{_BRACKETED}|{_UNIT}([/*· ]{_UNIT})*", cell) for cell in row)


def _is_word(cell: str) -> bool:
    return is_text(cell) and not is_date(cell)


class _Body:
    """What the later rows show of the data: their width, and which columns hold numbers."""

    def __init__(self, rows: list[Row]) -> None:
        with_numbers = [row for row in rows if any(map(is_number, row))]
        later = with_numbers[len(with_numbers) // 2 :]
        if not later:
            raise GpenvError("it is empty, or has no rows of numbers. Give a row of names, then the data")
        votes = Counter[int]()
        for row in later:
            votes.update({k: is_number(cell) - is_text(cell) for k, cell in enumerate(row)})
        self.numeric = [k for k, count in votes.items() if count > 0]
        self.width = Counter(map(len, later)).most_common(1)[0][0]
        self.widest = max(map(len, later))
        self._is_labelled = 2 * sum(_is_word(row[0]) for row in later) >= len(later)

    def numbers_in(self, row: Row) -> int:
        return sum(is_number(row[k]) for k in self.numeric if k < len(row))

    def could_hold(self, row: Row) -> bool:
        """Whether a row is like the data: numbers where they have them, and no word in front unless they do."""
        if len(row) > 2 and row == [str(k) for k in range(len(row))]:  # as pandas names the columns of an array
            return False
        if _is_word(row[0]) and not self._is_labelled:
            return False
        has_text = any(is_text(row[k]) for k in self.numeric if k < len(row))
        return self.numbers_in(row) >= min(len(self.numeric), 2) and not has_text

    def as_names(self, row: Row) -> Row:
        """The row as names, without the # or % by which NumPy, Octave and others write a header as a comment."""
        if row[0] in ("#", "%") and len(row) not in (1, self.width):
            row = row[1:]
        elif row[0] != "#":
            row = [re.sub("^[#%] ", "", row[0]), *row[1:]]
        return [re.sub(f"^'(?={FORMULA})", "", cell) for cell in row]


def _could_be_names(row: Row) -> bool:
    """Whether a row is mostly text, or else numbers its columns as channels are numbered."""
    numbers = list(filter(is_number, row))
    counts_up = all(map(str.isdigit, numbers)) and numbers == sorted(set(numbers), key=int)
    return counts_up or 2 * len(numbers) <= len(row)


def _header(above: dict[int, Row], body: _Body, expected: Sequence[str]) -> int | None:
    """The row with the most expected names; or else the last one as wide as the data that is not their units."""
    found = {k: hits([name for name in expected if not name.isdigit()], row) for k, row in above.items()}
    wide = [k for k, row in above.items() if len(row) >= body.width]
    wide = [k for k in wide if _could_be_names(above[k])] or wide
    if any(found.values()):
        return max(found, key=lambda k: (found[k], k in wide, k))
    if wide:
        return max(wide, key=lambda k: (not _all_units(above[k]), not body.numbers_in(above[k]), k))
    if above and len(above[max(above)]) > max(body.width / 2, 1):
        return max(above)
    return None


def _units_above(rows: list[Row], width: int) -> list[Row]:
    """The rows above the data that are headed "units", or else hold only units. T1 or V2 is a channel, and no unit."""
    called_so = [["", *row[1:]] for row in rows if re.search("(?i)^(y_)?units?(_label|:)?$", row[0])]
    wide = [row for row in rows if len(row) == width and _all_units(row)]
    return called_so or [row for row in wide if not any(re.fullmatch(r"[A-Z]?\d", cell) for cell in row)]


def _units(rows: list[Row], width: int, spaced: bool) -> Row:
    """The columns' units, from the last of these rows that looks like units, or else from the last of all."""
    ruled_or_types = rf"{_TYPES}|[-=_:]{{2,}}"
    rows = [row for row in rows if not all(re.fullmatch(ruled_or_types, cell) for cell in row)]
    if not rows:
        return []
    row = max(reversed(rows), key=_all_units)
    if spaced and len(row) != width:  # nothing shows which column has none
        return [" ".join(row)] * width
    return [unit_in(cell) or cell for cell in row]


def find(
    cells: Sequence[Sequence[str]], expected: Sequence[str], comments: Collection[int] = (), spaced: bool = False
) -> Layout:
    """The layout of a table with these first rows.

    `comments` are the rows that hold no data. In a `spaced` table spaces part the cells, so that none can be empty.
    """
    rows = {k: row for k, row in enumerate(map(trimmed, cells)) if row}
    uncommented = {k: row for k, row in rows.items() if k not in comments}
    body = _Body(list(uncommented.values()))
    data = next((k for k, row in uncommented.items() if body.could_hold(row)), max(rows))
    above = {k: body.as_names(row) for k, row in rows.items() if k < data}
    header = _header(above, body, expected)
    if header is None:
        return Layout([str(k + 1) for k in range(body.widest)], data, False, [], body.numeric)
    names = above[header]
    if not rows[data][0] and body.numbers_in(names) == len(body.numeric) and not all(map(str.isdigit, names[1:])):
        raise GpenvError(
            f"line {header + 1} has settings beside its samples, and gpenv reads no such layout. Keep only the columns "
            "of the samples, under a header of names"
        )
    if len(names) < body.width or (spaced and len(names) > body.widest and len(body.numeric) > 1):
        raise GpenvError(
            f"its rows have {body.width} cells, and line {header + 1} has {len(names)} names. Name each column"
        )

    def is_label(row: Row) -> bool:
        has_words = any(map(is_text, row)) or set(row) <= {"-", ""}
        return has_words and (_all_units(row) or not body.numbers_in(row))

    label_rows = {k for k in above if is_label(rows[k])}
    first = next((k for k in uncommented if k > header and k not in label_rows), data)
    # Below the names a lone % is a unit, and not the sign of a comment.
    between = {k: rows[k] if rows[k][0] == "%" else row for k, row in above.items() if header < k < first}
    labels = [row for k, row in between.items() if k not in comments or _all_units(row)]
    labels = labels or _units_above([row for k, row in above.items() if k != header], len(names))
    return Layout(names, first, True, _units(labels, len(names), spaced), body.numeric)
