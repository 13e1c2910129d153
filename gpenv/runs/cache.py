"""The file beside a journal that keeps the sensors' findings between commands. Losing it costs only time."""

import contextlib
import zipfile
from pathlib import Path

import numpy as np

from gpenv import disk
from gpenv.errors import GpenvError
from gpenv.plants.history import History
from gpenv.plants.sensors.findings import Findings

FILE_NAME = "cache.npz"
_WORTH_KEEPING = 300  # readings that were judged anew: fewer take about as long as writing the file


def _read(path: Path) -> Findings:
    try:
        with path.open("rb") as file:
            return dict(np.lib.npyio.NpzFile(file))
    except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile):
        return {}


def screen(history: History, directory: Path) -> None:
    """Has the readings of a new history judged, as far as the directory's file does not say how they were."""
    path = directory / FILE_NAME
    history.take_findings(_read(path))
    if history.screen.judged_anew >= _WORTH_KEEPING:
        with contextlib.suppress(GpenvError), disk.whole_file(path) as file:  # the disk may be full, or read-only
            np.savez(file, **history.screen.findings())  # type: ignore[arg-type]
