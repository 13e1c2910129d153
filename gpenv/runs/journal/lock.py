"""The mark of a run that is still going. It is a lock that SQLite holds, so it ends with the process."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from gpenv.runs.journal import database

FILE_NAME = "running.lock"


@contextlib.contextmanager
def held(directory: Path) -> Iterator[None]:
    """Marks the directory for as long as the context lasts. Of two processes, only one gets it."""
    path = directory / FILE_NAME
    with contextlib.closing(database.connect(path, waiting=0)) as connection:
        connection.execute("PRAGMA journal_mode = OFF")
        connection.execute("BEGIN EXCLUSIVE")
        try:
            yield
        finally:
            connection.close()
            with contextlib.suppress(OSError):  # Windows keeps a file that another process has open
                path.unlink()


def require_free(directory: Path) -> None:
    """Refuses a directory whose run is still going."""
    try:
        with contextlib.closing(database.connect_to_read(directory / FILE_NAME, "mode=ro")) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        if database.is_busy(error):
            raise database.Busy(
                f"{directory} is busy: its run is still going, and nothing new is stored. Wait until it has ended."
            ) from None
