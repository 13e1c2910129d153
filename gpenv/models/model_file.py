"""The model file: a NumPy .npz archive of arrays, with one member of JSON that says what they are."""

import json
import lzma
import math
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from tokenize import TokenError
from typing import Any, TypeVar

import numpy as np

from gpenv import disk
from gpenv.errors import GpenvError
from gpenv.models import encoding

Stored = TypeVar("Stored")

FORMAT_VERSION = 2
MOST_BYTES = 8_000_000_000  # unpacked
MOST_HEADER_BYTES = 50_000_000
# gpenv compresses nothing, but a user's ZIP tool may have. A file may unpack to the larger of these two.
_MOST_INFLATION = 20  # times its packed size
_FREELY_INFLATED = 100_000_000  # bytes
_HEADER = "model.json"
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, lzma.LZMAError, ArithmeticError, AttributeError, EOFError, LookupError, OSError,
    RuntimeError, SyntaxError, TokenError, TypeError, ValueError,
)  # fmt: skip


def save(model: Any, path: str | Path, kind: str = "model") -> None:
    """Replaces `path` only once the new file is whole. `kind` is what it holds: a "model", or a "shield"."""
    arrays: encoding.Arrays = {}
    header = {"format": f"gpenv {kind}", "format_version": FORMAT_VERSION, "model": encoding.encode(model, arrays)}
    text = json.dumps(header)
    _within_limits(path, len(text), sum(array.nbytes for array in arrays.values()))
    with disk.whole_file(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), text)
        for key, array in arrays.items():
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def _within_limits(path: str | Path, header_bytes: int, all_bytes: int, most: int | None = None) -> None:
    for size, limit in ((header_bytes, MOST_HEADER_BYTES), (all_bytes, most or MOST_BYTES)):
        if size > limit:
            raise GpenvError(
                f"{path} would unpack to {size:,} bytes, which passes the limit of {limit:,}. Fit a smaller model."
            )


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Any:
    """Reads an array, once its header agrees with the member's size.

    NumPy makes room for what an array claims to be, and only a read to the member's end tests its checksum.
    """
    with archive.open(member) as file:
        is_short = np.lib.format.read_magic(file) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if is_short else np.lib.format.read_array_header_2_0
        shape, _, kind = read_header(file)
        claimed, present = math.prod(shape) * kind.itemsize, member.file_size - file.tell()
    if claimed != present or not kind.itemsize:
        raise ValueError(f"an array claims {claimed:,} bytes, and has {present:,}")
    with archive.open(member) as file:
        return np.lib.format.read_array(file, allow_pickle=False)


def load(path: str | Path, *, prior: Any = None, kernel: Any = None) -> Any:
    """Reads a file that `model.save` wrote. It runs no code from the file.

    A file holds no functions, so give them again: that of a `Residual` as `prior`, and that of a `Custom` kernel, or
    a list of several, as `kernel`.
    """

    def checked(model: Any) -> encoding.Storable:
        if not isinstance(model, encoding.Storable):
            raise TypeError("it holds no model")
        return model

    return read(path, "model", checked, {"prior": prior, "kernel": kernel})


def read(path: str | Path, kind: str, restore: Callable[[Any], Stored], code: Mapping[str, Any]) -> Stored:
    """What `restore` makes of the content of a file of that kind. `code` has the functions that are given again."""
    try:
        with zipfile.ZipFile(path) as archive:
            packed = sum(member.compress_size for member in archive.infolist())
            most = min(max(_MOST_INFLATION * packed, _FREELY_INFLATED), MOST_BYTES)
            unpacked = sum(member.file_size for member in archive.infolist())
            _within_limits(path, archive.getinfo(_HEADER).file_size, unpacked, most)
            header = json.loads(archive.read(_HEADER))
            if header["format_version"] > FORMAT_VERSION:
                raise GpenvError(
                    f"{path} has the newer format version {header['format_version']}, and this gpenv reads "
                    f"version {FORMAT_VERSION}. Upgrade gpenv."
                )
            if header["format"] != f"gpenv {kind}":
                raise GpenvError(f"{path} holds a {header['format']}, and not a {kind}. Name a {kind} file.")
            members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
            arrays = {Path(member.filename).stem: _array(archive, member) for member in members}
        return restore(encoding.decode(header["model"], arrays, code))
    except GpenvError:
        raise
    except MemoryError:
        raise GpenvError(f"{path} needs more memory than there is. Load it on a larger machine.") from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise GpenvError(f"Cannot read {path}: {error.strerror}. Name a {kind} file.") from None
    except _DAMAGE as error:
        raise GpenvError(
            f"{path} is truncated or damaged, or is no gpenv {kind} file ({error}). Copy it again, or fit again."
        ) from None
