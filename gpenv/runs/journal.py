"""The journal: an SQLite file of events, which only grows."""

import contextlib
import itertools
import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from gpenv.errors import GpenvError
from gpenv.runs.events import Event

FILE_NAME = "journal.sqlite"
FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"gpen")
_SECONDS_IN_BATCH = 1.0
_WAITING = 60  # s, for another process to finish its write

_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE events (id INTEGER PRIMARY KEY, kind TEXT NOT NULL, data TEXT NOT NULL);
CREATE TRIGGER no_update BEFORE UPDATE ON events BEGIN SELECT RAISE(ABORT, 'the journal only grows'); END;
CREATE TRIGGER no_delete BEFORE DELETE ON events BEGIN SELECT RAISE(ABORT, 'the journal only grows'); END;
"""


def claim(directory: str | Path) -> None:
    """Makes a directory for results. It may already exist only if it is empty."""
    try:
        Path(directory).mkdir(parents=True, exist_ok=True)
        if any(Path(directory).iterdir()):
            raise GpenvError(f"{directory} already exists, and is never overwritten. Name a new directory.")
    except OSError as error:
        raise GpenvError(f"Cannot write to {directory}: {error.strerror}. Name a new directory.") from None


class Journal:
    """Follows a growing list of events into a new or empty directory, in batches."""

    def __init__(self, directory: str | Path, events: Sequence[Event]) -> None:
        self._path, self._events, self._written_at = Path(directory, FILE_NAME), events, 0.0
        claim(directory)
        with self._explained():
            self._path.touch(exist_ok=False)  # of two runs that got this far, only one goes on
            self._connection = _connect(self._path)
            self._connection.executescript(_SCHEMA)  # it is committed with the first events
        self._write()

    def write_if_due(self) -> None:
        if time.monotonic() - self._written_at >= _SECONDS_IN_BATCH:
            self._write()

    def close(self) -> None:
        with contextlib.closing(self._connection):
            self._write()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _write(self) -> None:
        # The file says where to go on, so that an interrupt in here neither loses nor doubles an event.
        with self._explained(), self._connection:
            (first,) = self._connection.execute("SELECT coalesce(max(id) + 1, 0) FROM events").fetchone()
            rows = [(id, kind, json.dumps(data)) for id, (kind, data) in enumerate(self._events[first:], first)]
            self._connection.executemany("INSERT INTO events VALUES (?, ?, ?)", rows)
        self._written_at = time.monotonic()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise GpenvError(
                f"Cannot write {self._path}: {error}. Name a new directory that you can write to."
            ) from None


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=_WAITING)
    connection.execute("PRAGMA synchronous = EXTRA")  # a commit then outlasts a power cut
    return connection


def append(directory: str | Path, events: Sequence[Event], first: int | None = None) -> bool:
    """To a journal that exists, as one transaction. With `first`, only if that id is still free: else it is False."""
    path, ids = Path(directory, FILE_NAME), itertools.repeat(None) if first is None else itertools.count(first)
    rows = [(id, kind, json.dumps(data)) for id, (kind, data) in zip(ids, events, strict=False)]
    try:
        with contextlib.closing(_connect(path)) as connection, connection:
            connection.executemany("INSERT INTO events VALUES (?, ?, ?)", rows)
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY:
            return False
        raise GpenvError(f"Cannot write {path}: {error}. Nothing new is stored, and what it held is kept.") from None
    return True


def read(directory: str | Path) -> list[Event]:
    path = Path(directory, FILE_NAME)
    if not path.is_file():
        raise GpenvError(f"{directory} has no {FILE_NAME}. Name the directory of a run, a campaign or a study.")
    try:
        with contextlib.closing(_connect(path)) as connection:
            if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
                raise sqlite3.DatabaseError("gpenv did not write it")
            if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
                raise GpenvError(f"{path} has the newer format {version}; this reads {FORMAT_VERSION}. Upgrade gpenv.")
            rows = connection.execute("SELECT kind, data FROM events ORDER BY id")
            return [Event(kind, json.loads(data)) for kind, data in rows]
    except (sqlite3.Error, json.JSONDecodeError) as error:
        raise GpenvError(f"{path} is damaged, or is no journal ({error}). Restore it from a copy.") from None
