"""Where the names and the data are, among the first rows of a table."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpenv.errors import GpenvError
from gpenv.tables.cells import is_number, is_text

FORMULA = r"'*[=+\-@]"  # a spreadsheet would run a name that starts so, unless an apostrophe comes first
_BRACKETED = r"\s*[\[(][^\[\]]*[\])]"
_UNITS = "m g s A V W N Pa Hz J K l L Nm bar rad deg Wh Ah Ohm Ω T F min h rpm ppm psi dB °C °F degC ° % ‰ 1 -"
_UNIT = rf"[nµμumcdhkMG]?({'|'.join(_UNITS.split())})(\^?-?[123²³])?"


class Layout(NamedTuple):
    names: list[str]
    first: int  # the row at which the data begin
    has_header: bool


def matching(wanted: str, names: Sequence[str]) -> list[str]:
    """The names that spell it; or else in another letter case; or else with a unit after one of the two."""
    folded = wanted.strip().casefold()
    return (
        [name for name in names if name == wanted.strip()]
        or [name for name in names if name.casefold() == folded]
        or [name for name in names if re.sub(f"{_BRACKETED}$", "", name).casefold() == folded]
        or [name for name in names if name and name.casefold() == re.sub(f"{_BRACKETED}$", "", folded)]
    )


def _trimmed(row: Sequence[str]) -> list[str]:
    cells = [cell.strip() for cell in row]
    return cells[: max((k + 1 for k, cell in enumerate(cells) if cell), default=0)]


def _as_names(row: list[str]) -> list[str]:
    """NumPy writes its header as a comment."""
    row = row[1:] if row[:1] == ["#"] and len(row) > 1 else [re.sub("^# ", "", cell) for cell in row[:1]] + row[1:]
    return [re.sub(f"^'(?={FORMULA})", "", cell) for cell in row]


def _all_units(row: list[str]) -> bool:
    return all(re.fullmatch(rf"|{_BRACKETED}|{_UNIT}([/*· ]{_UNIT})*", cell) for cell in row)


def find(cells: Sequence[Sequence[str]], expected: Sequence[str]) -> Layout:
    """The later rows show which columns hold numbers. The header is the best of the rows above the first such one."""
    rows = {k: row for k, row in enumerate(map(_trimmed, cells)) if row}
    with_numbers = [row for row in rows.values() if any(map(is_number, row))]
    if not (body := with_numbers[len(with_numbers) // 2 :]):
        raise GpenvError("it is empty, or has no rows of numbers. Give a row of names, then the data")
    votes = Counter[int]()
    for row in body:
        votes.update({k: is_number(cell) - is_text(cell) for k, cell in enumerate(row)})
    numeric = [k for k, count in votes.items() if count > 0]
    width = Counter(map(len, body)).most_common(1)[0][0]

    def count(test: Callable[[str], bool], row: list[str]) -> int:
        return sum(test(row[k]) for k in numeric if k < len(row))

    def is_data(row: list[str]) -> bool:
        numbered = len(row) > 2 and row == [str(k) for k in range(len(row))]  # as pandas names the columns of an array
        return count(is_number, row) >= min(len(numeric), 2) and not count(is_text, row) and not numbered

    data = next((k for k, row in rows.items() if is_data(row)), max(rows))
    above = {k: row if row[0] == "#" and len(row) == width else _as_names(row) for k, row in rows.items() if k < data}
    hits = {k: sum(bool(matching(name, row)) for name in expected if not name.isdigit()) for k, row in above.items()}
    wide = [k for k, row in above.items() if len(row) >= width and 2 * sum(map(is_number, rows[k])) < len(row) + 1]
    wide = wide or [k for k, row in above.items() if len(row) >= width]
    if any(hits.values()):
        header = max(hits, key=lambda k: (hits[k], k in wide, k))
    elif wide:
        header = max(wide, key=lambda k: (not _all_units(above[k]), not count(is_number, rows[k]), k))
    elif above and len(above[max(above)]) > max(width / 2, 1):
        header = max(above)
    else:
        return Layout([str(k + 1) for k in range(max(map(len, body)))], data, False)
    if len(names := above[header]) < width:
        raise GpenvError(f"its rows have {width} cells, and line {header + 1} has {len(names)} names. Name each column")
    labels = [k for k in above if k > header and (any(map(is_text, rows[k])) or set(rows[k]) == {"-"})]
    labels = [k for k in labels if _all_units(rows[k]) or not count(is_number, rows[k])]
    first = next((k for k in rows if k > header and k not in labels), data)
    return Layout(names, first, True)
