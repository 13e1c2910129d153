"""The journal's SQLite file: its tables, its connections, and what its errors mean."""

import contextlib
import json
import os
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from gpenv.errors import GpenvError
from gpenv.runs.events import Event

FILE_NAME = "journal.sqlite"
FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"gpen")
WAITING = 15.0  # s, for another process to finish its write

# The count stands apart from the events, so that losing the last of them cannot pass for a shorter journal.
_SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
    "CREATE TABLE head (count INTEGER NOT NULL)",
    "INSERT INTO head VALUES (0)",
    "CREATE TABLE events (id INTEGER PRIMARY KEY, kind TEXT NOT NULL, data TEXT NOT NULL, checksum INTEGER NOT NULL)",
    "CREATE TRIGGER no_update BEFORE UPDATE ON events BEGIN SELECT RAISE(ABORT, 'the journal only grows'); END",
    "CREATE TRIGGER no_delete BEFORE DELETE ON events BEGIN SELECT RAISE(ABORT, 'the journal only grows'); END",
)
_BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL)
_OUT_OF_REACH = (
    sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_PERM, sqlite3.SQLITE_READONLY,
)  # fmt: skip


class Busy(GpenvError):
    """Another process is writing the journal."""


class Damaged(GpenvError):
    """The journal is not as it was written."""

    @classmethod
    def at(cls, path: str | Path, cause: object) -> "Damaged":
        """The error for that file, with the remedies."""
        return cls(
            f"{path} is damaged, or is no journal ({cause}). Restore it from a copy, or save the measurements that "
            "are whole with gpenv dump."
        )


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF  # the higher bytes only refine it


def is_busy(error: Exception) -> bool:
    """Whether SQLite gave up waiting for another connection."""
    return _code(error) in _BUSY


def is_out_of_reach(error: Exception) -> bool:
    """Whether the disk or the permissions are the cause, and not what the file holds."""
    return _code(error) in _OUT_OF_REACH


@contextlib.contextmanager
def explained(path: Path, verb: str) -> Iterator[None]:
    """Turns an error of SQLite, as it tries to "read" or "write", into one that says what to do."""
    try:
        yield
    except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite's message may quote damaged bytes
        kept = "Nothing new is stored, and what it held is kept."
        if is_busy(error):
            raise Busy(f"{path} is busy: another program holds its lock. {kept} Close that, and try again.") from None
        if is_out_of_reach(error):
            raise GpenvError(f"Cannot {verb} {path}: {error}. {kept}") from None
        raise Damaged.at(path, error) from None


def connect(path: Path, waiting: float | None = None) -> sqlite3.Connection:
    """A connection that gives text as bytes, and begins no transaction by itself."""
    connection = sqlite3.connect(path, timeout=WAITING if waiting is None else waiting, isolation_level=None)
    connection.text_factory = bytes
    return connection


def connect_to_read(path: Path, option: str) -> sqlite3.Connection:
    """A connection with an option of SQLite's URIs, which neither waits nor makes a file."""
    connection = sqlite3.connect(f"{path.resolve().as_uri()}?{option}", timeout=0, uri=True)
    connection.text_factory = bytes
    return connection


def version_of(connection: sqlite3.Connection) -> int:
    """The file's format version."""
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def checksum(id: int, kind: bytes, data: bytes) -> int:
    """The CRC-32 of a row."""
    return zlib.crc32(b"%d %b %b" % (id, kind, data))


def row_of(id: int, event: Event) -> tuple[int, str, str, int]:
    """The event as the table holds it."""
    data = json.dumps(event.data)
    return id, event.kind, data, checksum(id, event.kind.encode(), data.encode())


@contextlib.contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[None]:
    """A write that outlasts a power cut. It goes to a write-ahead log, so that no reader can hold it up."""
    connection.execute("PRAGMA synchronous = EXTRA")
    connection.execute("PRAGMA fullfsync = ON")  # on macOS a plain sync leaves the data in the drive's cache
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA wal_autocheckpoint = 0")
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        yield
    with contextlib.suppress(sqlite3.OperationalError):  # the commit stands, and a later write moves it
        _checkpoint(connection)


def _checkpoint(connection: sqlite3.Connection) -> None:
    """Moves the log into the main file, while a second connection holds the right to write.

    Up to SQLite 3.51.2 a commit that resets the log just as a checkpoint begins can be lost later: the "WAL-reset bug".
    The checkpoint of the last connection to close is safe, since it locks the whole file.
    """
    *_, file = connection.execute("PRAGMA database_list").fetchone()
    with contextlib.closing(connect(Path(os.fsdecode(file)), waiting=0)) as guard:
        guard.execute("BEGIN IMMEDIATE")
        connection.execute("PRAGMA wal_checkpoint(PASSIVE)")


def create(connection: sqlite3.Connection, events: Sequence[Event]) -> None:
    """Makes the tables of the present format with these events, in place of those of format 1."""
    connection.execute("DROP TABLE IF EXISTS events")
    for statement in _SCHEMA:
        connection.execute(statement)
    extend(connection, 0, events)


def count(connection: sqlite3.Connection) -> int:
    """How many events were written."""
    counts = connection.execute("SELECT count FROM head").fetchall()
    if len(counts) != 1 or not isinstance(counts[0][0], int):
        raise sqlite3.DatabaseError("the count of its events is lost")
    return counts[0][0]


def extend(connection: sqlite3.Connection, first: int, events: Sequence[Event]) -> None:
    """Adds events with the ids from `first` on."""
    rows = (row_of(id, event) for id, event in enumerate(events, first))
    connection.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", rows)
    connection.execute("UPDATE head SET count = ?", [first + len(events)])
