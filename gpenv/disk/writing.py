"""Writing so that a file appears whole or not at all, whatever the platform and however the process ends."""

import contextlib
import os
import re
import shutil
import sys
import uuid
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import BinaryIO

from gpenv.errors import GpenvError

_PARTIAL = ".partial"
_DEVICE_ON_WINDOWS = re.compile(r"CON|PRN|AUX|NUL|(COM|LPT)[0-9¹²³]", re.IGNORECASE)  # with any suffix


def is_reserved(stem: str) -> bool:
    """Whether Windows takes a file of this name for a device."""
    return _DEVICE_ON_WINDOWS.fullmatch(stem) is not None


def _partial_in(directory: Path) -> Path:
    return directory / f".{uuid.uuid4().hex}{_PARTIAL}"


def _sync_directory(directory: Path) -> None:
    """Makes a new name outlast a power cut. Windows and some file systems cannot open or sync a directory."""
    with contextlib.suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())
    if sys.platform == "darwin":  # where fsync leaves the data in the drive's cache
        import fcntl

        with contextlib.suppress(OSError):  # network shares lack it
            fcntl.fcntl(file, fcntl.F_FULLFSYNC)


@contextlib.contextmanager
def explained(path: str | Path) -> Iterator[None]:
    """Turns the system's refusal to write into a message that names `path`."""
    try:
        yield
    except OSError as error:
        raise GpenvError(
            f"Cannot write {path}: {error.strerror or error}. Make room or name another place, and try again."
        ) from None


@contextlib.contextmanager
def whole_file(path: str | Path) -> Iterator[BinaryIO]:
    """A file to write to, which takes the place of `path` once it is complete and on disk."""
    with explained(path):
        if Path(path).exists() and not Path(path).is_file():  # a device or a pipe must never be replaced
            with Path(path).open("wb") as file:
                yield file
            return
        target = Path(path).resolve()
        partial = _partial_in(target.parent)
        try:
            with partial.open("xb") as file:
                yield file
                _sync(file)
            partial.replace(target)
            _sync_directory(target.parent)
        finally:
            partial.unlink(missing_ok=True)


def require_new(directory: Path, ignored: Collection[str] = ()) -> None:
    """Makes the directory. It may already exist if it holds nothing but what an interrupted write has left."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        names = [path.name for path in directory.iterdir()]
    except OSError as error:
        raise GpenvError(f"Cannot write to {directory}: {error.strerror}. Name a new directory.") from None
    if any(name not in ignored and not name.endswith(_PARTIAL) for name in names):
        raise GpenvError(f"{directory} already exists, and is never overwritten. Name a new directory.")


@contextlib.contextmanager
def whole_files(directory: Path) -> Iterator[Path]:
    """A folder to write files to, which move into `directory` once all of them are complete."""
    staging = _partial_in(directory)
    try:
        with explained(directory):
            staging.mkdir(parents=True)
            yield staging
            for path in list(staging.iterdir()):
                path.replace(directory / path.name)
            _sync_directory(directory)
    except GpenvError as error:
        raise GpenvError(str(error).replace(str(staging), str(directory))) from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)
