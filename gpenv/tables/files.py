"""The reader for each kind of file. Each binary kind is read by its own library."""

import importlib
import zipfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpenv.errors import GpenvError
from gpenv.tables import layout, text
from gpenv.tables.cells import undecided_columns
from gpenv.tables.sheet import HEAD, Sheet, best_of, under, within_limits, without_empty_ends

_CLOCK = "time"
_BYTES_OF_NUMBER = 8


def read(path: Path, expected: Sequence[str], encoding: str | None) -> Sheet:
    """The cells of a file, whose suffix tells its kind. Any unknown suffix is text."""
    try:
        within_limits(size=path.stat().st_size)
        reader = _READERS.get(path.suffix.lower())
        if reader is None:
            return text.read(path, expected, encoding or "utf-8")
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                within_limits(size=sum(member.file_size for member in archive.infolist()))
        return reader(path, expected)
    except UnicodeError:
        raise GpenvError(
            f"{path} is not {encoding or 'UTF-8'} text. Name its encoding, such as --encoding cp1252 or utf-16."
        ) from None
    except Exception as error:  # each library has its own kinds
        cause = str(getattr(error, "strerror", None) or error).strip(" .") or type(error).__name__
        raise GpenvError(f"Cannot read {path}: {cause}.") from None


def _workbook(path: Path, expected: Sequence[str]) -> Sheet:
    """The visible sheet of a workbook that has the most of the expected names."""
    import pandas
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets, failure = {}, GpenvError("it has no visible sheet")
    with pandas.ExcelFile(path, engine="calamine") as book:
        for facts in book.book.sheets_metadata:
            if facts.visible != SheetVisibleEnum.Visible or facts.typ != SheetTypeEnum.WorkSheet:
                continue
            cells = pandas.read_excel(book, facts.name, header=None, na_filter=False, dtype=object)
            within_limits(columns=cells.shape[1])
            try:
                found = layout.find(cells.head(HEAD).map(str).to_numpy().tolist(), expected)
            except GpenvError as error:
                failure = error
            else:
                body = cells.where(cells != "").set_axis(cells.index + 1)[found.first :]
                sheet = Sheet(found.names, body, has_header=found.has_header, units=found.units)
                sheets[facts.name] = sheet._replace(undecided=undecided_columns(body.head(HEAD).to_numpy().tolist()))
    if not sheets:
        raise failure
    sheet = best_of(sheets, expected, path, "sheets")
    return sheet._replace(cells=without_empty_ends(under(sheet.names, sheet.cells)))


def _by_columns(names: Sequence[Any], columns: Sequence[Any], **facts: Any) -> Sheet:
    import pandas

    cells = pandas.DataFrame(dict(enumerate(columns)))
    return Sheet([str(name).strip() for name in names], cells.set_axis(range(1, len(cells) + 1)), **facts)


def _parquet(path: Path, expected: Sequence[str]) -> Sheet:
    import pandas
    from pyarrow import parquet

    facts = parquet.read_metadata(path)
    within_limits(facts.num_rows, facts.num_columns, _BYTES_OF_NUMBER * facts.num_rows * facts.num_columns)
    cells = pandas.read_parquet(path)
    if cells.index.nlevels > 1 or cells.index.name is not None:
        repeated = [name for name in cells.index.names if name in cells.columns]
        cells = cells.drop(columns=repeated).reset_index()
    return _by_columns(cells.columns, [column.array for _, column in cells.items()])


def _of_arrays(arrays: Mapping[str, Any]) -> Sheet:
    """A vector is a column; a matrix X gives X1, X2 and so on. Arrays of another length than most are left out."""
    arrays = {name: array for name, array in arrays.items() if array.ndim in (1, 2) and array.size}
    columns: dict[str, Any] = {}
    for name, stored in arrays.items():
        is_one_column = 1 in stored.shape[1:]
        is_named_row = len(stored) == 1 and name != ""  # as MATLAB stores a vector
        array = stored.ravel() if is_one_column or is_named_row else stored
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
    return _by_columns(list(kept), list(kept.values()), has_header=not all(map(str.isdigit, kept)))


def _npz(path: Path, expected: Sequence[str]) -> Sheet:
    with np.load(path, allow_pickle=False) as archive:
        return _of_arrays(dict(archive))


def _npy(path: Path, expected: Sequence[str]) -> Sheet:
    """One array. The file is memory-mapped, so that the size in its header is checked before any room is made."""
    return _of_arrays({"": np.load(path, mmap_mode="r", allow_pickle=False)})


def _matlab(path: Path, expected: Sequence[str]) -> Sheet:
    """The numeric variables of a MATLAB file. The fields of a struct count as variables."""
    from scipy import io

    try:
        within_limits(size=_BYTES_OF_NUMBER * sum(int(np.prod(shape)) for _, shape, _ in io.whosmat(path)))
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
    return _of_arrays(arrays)


def _from_extra(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise GpenvError(f'this kind of file needs {module}. Run: pip install "gpenv[bench]"') from None


def _of_channels(channels: Sequence[tuple[str, str, Any]], times: Any) -> Sheet:
    """A sheet from each channel's name, unit and samples, and their times in seconds if the file has them."""
    has_clock = times is not None and not layout.matching(_CLOCK, [name for name, _, _ in channels])
    if has_clock:
        channels = [*channels, (_CLOCK, "s", times)]
    names, units, columns = zip(*channels, strict=True)
    within_limits(len(columns[0]), len(columns))
    return _by_columns(names, columns, units=units, clock=_CLOCK if has_clock else None)


def _mdf(path: Path, expected: Sequence[str]) -> Sheet:
    """Channels that were sampled at the same times form a table. Nothing is interpolated."""
    groups: dict[bytes, list[tuple[str, str, Any]]] = {}
    with _from_extra("asammdf").MDF(path) as file:
        for group in file.groups:
            rows = group.channel_group.cycles_nr
            within_limits(rows, size=_BYTES_OF_NUMBER * rows * len(group.channels))
        for signal in file.iter_channels():
            if signal.samples.ndim == 1 and signal.samples.dtype.kind in "biuf" and len(signal.samples):
                samples = signal.samples.astype(float)
                if signal.invalidation_bits is not None:
                    samples[np.asarray(signal.invalidation_bits, dtype=bool)] = np.nan
                times = signal.timestamps.astype(float).tobytes()
                groups.setdefault(times, []).append((signal.name, signal.unit, samples))
    sheets = {channels[0][0]: _of_channels(channels, np.frombuffer(times)) for times, channels in groups.items()}
    return best_of(sheets, expected, path, "groups of channels")


def _tdms(path: Path, expected: Sequence[str]) -> Sheet:
    """The channels of a group that have the same length and rate form a table."""
    groups: dict[tuple[str, int, float | None], list[tuple[str, str, Any]]] = {}
    with _from_extra("nptdms").TdmsFile.open(path) as file:
        for group in file.groups():
            for channel in filter(len, group.channels()):
                within_limits(len(channel))
                key = group.name, len(channel), channel.properties.get("wf_increment")
                groups.setdefault(key, []).append((channel.name, channel.properties.get("unit_string", ""), channel[:]))
    sheets = {
        f"{group}/{channels[0][0]}": _of_channels(channels, None if step is None else step * np.arange(length))
        for (group, length, step), channels in groups.items()
    }
    return best_of(sheets, expected, path, "groups of channels")


_READERS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), _workbook),
    **dict.fromkeys((".mf4", ".mdf"), _mdf),
    ".parquet": _parquet,
    ".npz": _npz,
    ".npy": _npy,
    ".mat": _matlab,
    ".tdms": _tdms,
}
