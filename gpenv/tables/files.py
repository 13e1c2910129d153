"""The reader for each kind of file. Each binary kind is read by its own library."""

import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpenv.errors import GpenvError, GpenvWarning
from gpenv.tables import channels, layout, text
from gpenv.tables.cells import Marks, typed_number, undecided_columns
from gpenv.tables.sheet import BYTES_OF_NUMBER, HEAD, Sheet, of_columns, under, within_limits, without_empty_ends

_FIRST_BYTES = {b"MDF     ": ".mdf", b"UnFinMF ": ".mdf", b"TDSm": ".tdms", b"MATLAB 5.0 MAT": ".mat"}
_CHANNELS = {".mf4": channels.of_mdf, ".mdf": channels.of_mdf, ".tdms": channels.of_tdms}


def read(path: Path, expected: Sequence[str], any_of: Collection[str], encoding: str | None) -> Sheet:
    """The cells of a file, whose first bytes or else suffix tell its kind. Any unknown kind is text."""
    try:
        within_limits(size=path.stat().st_size)
        with path.open("rb") as file:
            start = file.read(16)
        kind = next((kind for mark, kind in _FIRST_BYTES.items() if start.startswith(mark)), path.suffix.lower())
        if kind in _CHANNELS:
            return channels.paired(_CHANNELS[kind](path), path, expected, any_of)
        if kind not in _READERS:
            return text.read(path, expected, encoding or "utf-8-sig")
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                within_limits(size=sum(member.file_size for member in archive.infolist()))
        return _READERS[kind](path, expected)
    except GpenvWarning:  # which the user has made an error
        raise
    except UnicodeError:
        remedy = "Name its encoding, such as --encoding cp1252 or utf-16."
        raise GpenvError(f"{path} is not {encoding or 'UTF-8'} text. {remedy}") from None
    except Exception as error:  # each library has its own kinds
        cause = str(getattr(error, "strerror", None) or error).strip(" .") or type(error).__name__
        guess = "" if isinstance(error, GpenvError | OSError) else " It may be cut short or damaged."
        raise GpenvError(f"Cannot read {path}: {cause}.{guess}") from None


def _workbook(path: Path, expected: Sequence[str]) -> Sheet:
    """The visible sheet of a workbook that has the most of the expected names."""
    import pandas
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets, failure = {}, GpenvError("it has no visible sheet")
    has_formats = path.suffix.lower() in (".xlsx", ".xlsm")
    with pandas.ExcelFile(path, engine="calamine") as book:
        visible = [each for each in book.book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
        for title in (each.name for each in visible if each.typ == SheetTypeEnum.WorkSheet):
            cells = pandas.read_excel(book, title, header=None, na_filter=False, dtype=object)
            within_limits(columns=cells.shape[1])
            if has_formats:
                _show_percent(path, title, cells)
            try:
                found = layout.find(cells.head(HEAD).map(str).to_numpy().tolist(), expected)
            except GpenvError as error:
                failure = error
                continue
            body = cells.where(cells != "").set_axis(cells.index + 1)[found.first :]
            head = body.head(HEAD).to_numpy()
            marks = Marks.shown_by(cell for cell in head.ravel() if isinstance(cell, str))
            sheets[title] = Sheet(found.names, body, found.has_header, found.units, undecided_columns(head), marks)
    if not sheets:
        raise failure
    title, sheet = max(sheets.items(), key=lambda each: layout.hits(expected, each[1].names))
    if len(sheets) > 1:
        warnings.warn(f"{path} has {len(sheets)} sheets with numbers. Only {title!r} is read.", GpenvWarning, 2)
    return sheet._replace(cells=without_empty_ends(under(sheet.names, sheet.cells)), hides_percent=not has_formats)


def _show_percent(path: Path, title: str, cells: Any) -> None:
    """Puts in each cell with a percent format the text that it shows. calamine is far faster, but reads no formats."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        styles = b"".join(archive.read(name) for name in archive.namelist() if name.endswith("styles.xml"))
    if not re.search(rb'%|numFmtId="(9|10)"', styles):  # the built-in formats 0% and 0.00%
        return
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        sheet = openpyxl.load_workbook(file, read_only=True, data_only=True)[title]
        sheet.reset_dimensions()  # some programs write wrong ones
        for cell in (cell for row in sheet.iter_rows() for cell in row if "%" in (cell.number_format or "")):
            is_scaled = "%" in re.sub(r'"[^"]*"|[\\_*].', "", cell.number_format)  # not by a quoted or escaped sign
            if is_scaled and np.isfinite(share := typed_number(str(cell.value))):
                whole, _, decimals = np.format_float_positional(100 * share, 12, trim="-").partition(".")
                exponent = f"e-{len(decimals)}" * bool(decimals)  # a point might not be the sheet's decimal mark
                cells.iat[cell.row - 1, cell.column - 1] = f"{whole}{decimals}{exponent}%"


def _parquet(path: Path, expected: Sequence[str]) -> Sheet:
    import pandas
    from pyarrow import parquet

    facts = parquet.read_metadata(path)
    within_limits(facts.num_rows, facts.num_columns, BYTES_OF_NUMBER * facts.num_rows * facts.num_columns)
    cells = pandas.read_parquet(path)
    if cells.index.nlevels > 1 or cells.index.name is not None:
        repeated = [name for name in cells.index.names if name in cells.columns]
        cells = cells.drop(columns=repeated).reset_index()
    return of_columns(cells.columns, [column.array for _, column in cells.items()])


def _upright(arrays: Mapping[str, Any], expected: Sequence[str]) -> dict[str, Any]:
    """The arrays with a row for each sample. A wide matrix is turned if another array is as long as it is wide."""
    wide = [name for name, array in arrays.items() if 1 < len(array) < array.shape[-1]]
    lengths = {max(array.shape) for name, array in arrays.items() if name not in wide} - {1}
    for rows, width in (arrays[name].shape for name in wide if not lengths):
        if 0 < len(expected) < width - 1:
            doubt = f"its matrix of {rows} × {width} may have a row for each signal, or for each sample"
            raise GpenvError(f"{doubt}. Save it with a column for each signal, and name all that are used")
    turned = [name for name in wide if lengths & set(arrays[name].shape) == {arrays[name].shape[1]}]
    return {name: array.T if name in turned else array for name, array in arrays.items()}


def _of_arrays(arrays: Mapping[str, Any], expected: Sequence[str]) -> Sheet:
    """A vector is a column; a matrix X gives X1, X2 and so on. Arrays of another length than most are left out."""
    arrays = _upright({name: array for name, array in arrays.items() if array.ndim in (1, 2) and array.size}, expected)
    columns: dict[str, Any] = {}
    for name, stored in arrays.items():
        is_named_row = len(stored) == 1 and name != ""  # as MATLAB stores a vector
        array = stored.ravel() if 1 in stored.shape[1:] or is_named_row else stored
        within_limits(len(array), len(columns) + array[:1].size)
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
        if array.dtype.names:
            columns |= {field: array[field] for field in array.dtype.names}
        elif array.ndim == 1:
            columns[name or "1"] = array
        else:
            prefix = name if len(arrays) > 1 else ""
            columns |= {f"{prefix}{k}": column for k, column in enumerate(array.T, 1)}
    lengths = Counter(len(column) for column in columns.values() if len(column) > 1)
    length = max(lengths, key=lambda each: (lengths[each], each), default=1)
    kept = {name: column for name, column in columns.items() if len(column) == length}
    return of_columns(list(kept), list(kept.values()), has_header=not all(map(str.isdigit, kept)))


def _npz(path: Path, expected: Sequence[str]) -> Sheet:
    with np.load(path, allow_pickle=False) as archive:
        return _of_arrays(dict(archive), expected)


def _npy(path: Path, expected: Sequence[str]) -> Sheet:
    """One array. The file is memory-mapped, so that the size in its header is checked before any room is made."""
    return _of_arrays({"": np.load(path, mmap_mode="r", allow_pickle=False)}, expected)


def _matlab(path: Path, expected: Sequence[str]) -> Sheet:
    """The numeric variables of a MATLAB file. The fields of a struct count as variables."""
    from scipy import io

    try:
        within_limits(size=BYTES_OF_NUMBER * sum(int(np.prod(shape)) for _, shape, _ in io.whosmat(path)))
        variables = io.loadmat(path, simplify_cells=True)
    except NotImplementedError:
        raise GpenvError("it has MATLAB's format 7.3. Save it with -v7") from None
    arrays = {}
    for name, value in variables.items():
        fields = value if isinstance(value, dict) else {name: value}
        for field, array in fields.items():
            if isinstance(array, np.ndarray) and array.dtype.kind in "biuf":
                is_taken = field in arrays or (field != name and field in variables)
                arrays[f"{name}.{field}" if is_taken else field] = array
    return _of_arrays(arrays, expected)


_READERS = dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), _workbook)
_READERS |= {".parquet": _parquet, ".npz": _npz, ".npy": _npy, ".mat": _matlab}
