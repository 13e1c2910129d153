"""Reading a journal: all of it as it was written, or what is whole of a damaged one."""

import contextlib
import itertools
import json
import sqlite3
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from gpenv.errors import GpenvError
from gpenv.runs.events import Event
from gpenv.runs.journal import database

LOST = Event("lost", {})  # holds the place of an event that is not whole
_LONGEST_GAP = 20_000  # lost events in a row, after which no more are looked for

# Format 1 has no checksums. What its events must hold is all that can show damage.
_KEYS_IN_FORMAT_1 = {
    "started": "plant agent options env seed",
    "proposal": "inputs forecast",
    "measurement": "inputs responses proposal recording label cost imported",
    "plan": "inputs forecasts predicted targets",
    "recording": "inputs responses label proposal followed imported",
    "amendment": "plant options",
    "discard": "id",
    "targets": "inputs rates",
    "reached": "targets",
    "progress": "plans missed memory",
    "stopped": "reason",
    "study": "env plant agent options",
    "run": "seed failed",
}


def _event(id: int, row: Sequence[Any]) -> Event:
    """The event in a row that should have this id, or LOST."""
    try:
        stored_id, kind, data, *checksum = row
        event = Event(kind.decode(), json.loads(data))
        if checksum:
            is_whole = checksum == [database.checksum(id, kind, data)]
        else:
            is_whole = event.data.keys() >= set(_KEYS_IN_FORMAT_1[event.kind].split())
    except (AttributeError, KeyError, TypeError, ValueError):
        return LOST
    return event if is_whole and stored_id == id else LOST


def all_events(connection: sqlite3.Connection) -> list[Event]:
    """The events of a journal of a known format. Any sign of damage raises SQLite's error."""
    has_checksums = database.version_of(connection) != 1
    columns = "id, kind, data, checksum" if has_checksums else "id, kind, data"
    rows = connection.execute(f"SELECT {columns} FROM events ORDER BY id")
    events = [_event(id, row) for id, row in enumerate(rows)]
    if LOST in events:
        raise sqlite3.DatabaseError(f"the event {events.index(LOST)} has changed")
    if has_checksums and len(events) != database.count(connection):
        raise sqlite3.DatabaseError(f"it has {len(events)} of {database.count(connection)} events")
    if not events or connection.execute("PRAGMA quick_check(1)").fetchall() != [(b"ok",)]:
        raise sqlite3.DatabaseError("its pages do not fit together")
    return events


def _whole_events(connection: sqlite3.Connection) -> list[Event]:
    """The events, with LOST for damaged ones. Each is looked up by itself, since a scan ends at a damaged page."""
    connection.execute("PRAGMA writable_schema = ON")  # SQLite then reads a file that is shorter than it says
    events, gap = [], 0
    for id in itertools.count():
        try:
            events.append(_event(id, connection.execute("SELECT * FROM events WHERE id = ?", [id]).fetchone()))
        except (sqlite3.Error, UnicodeDecodeError):
            events.append(LOST)
        gap = gap + 1 if events[-1] is LOST else 0
        if gap == _LONGEST_GAP:
            break
    return events[:-gap]


def _in_snapshot(path: Path, use: Callable[[sqlite3.Connection], list[Event]]) -> list[Event]:
    """What `use` reads within one transaction, so that a writer cannot change the journal meanwhile."""
    try:
        with contextlib.closing(database.connect(path)) as connection:
            connection.execute("BEGIN")
            return use(connection)
    except sqlite3.Error as error:
        log = Path(f"{path}-wal")
        if not database.is_out_of_reach(error) or (log.exists() and log.stat().st_size):
            raise
    # A reader needs to make SQLite's shared-memory file, which a full or read-only disk cannot take. With nothing in
    # the write-ahead log, the main file is complete and can be read without it.
    with contextlib.closing(database.connect_to_read(path, "immutable=1")) as connection:
        return use(connection)


def _path_in(directory: str | Path) -> Path:
    path = Path(directory, database.FILE_NAME)
    if not path.is_file():
        raise GpenvError(f"{directory} has no {path.name}. Name the directory of a run, a campaign or a study.")
    return path


def _first_event(connection: sqlite3.Connection) -> list[Event]:
    first = _event(0, connection.execute("SELECT * FROM events WHERE id = 0").fetchone())
    if first is LOST:
        raise sqlite3.DatabaseError("its first event has changed")
    return [first]


def read(directory: str | Path, only_first: bool = False) -> list[Event]:
    """The events of the journal in a directory. One that is busy, damaged or too new is refused as that."""
    path = _path_in(directory)

    def checked(connection: sqlite3.Connection) -> list[Event]:
        if connection.execute("PRAGMA application_id").fetchone()[0] != database.APPLICATION_ID:
            raise sqlite3.DatabaseError("gpenv did not write it")
        version = database.version_of(connection)
        if version > database.FORMAT_VERSION:
            raise GpenvError(
                f"{path} has the newer format {version}; this reads {database.FORMAT_VERSION}. Upgrade gpenv."
            )
        return _first_event(connection) if only_first else all_events(connection)

    with database.explained(path, "read"):
        return _in_snapshot(path, checked)


def length(directory: str | Path) -> int:
    """How many events the journal has, without reading them."""
    path = _path_in(directory)
    with database.explained(path, "read"), contextlib.closing(database.connect(path)) as connection:
        return int(connection.execute("SELECT coalesce(max(id) + 1, 0) FROM events").fetchone()[0])


def salvage(directory: str | Path) -> list[Event]:
    """The events of a damaged journal up to the last whole one, with LOST in the place of the others."""
    path = _path_in(directory)
    with database.explained(path, "read"):
        events = _in_snapshot(path, _whole_events)
    if not events or events[0] is LOST:
        raise GpenvError(f"{path} is damaged from its beginning, or is no journal. Restore it from a copy.")
    return events
