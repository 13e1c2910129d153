"""The journal of a campaign that is being driven."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from gpenv.runs import journal
from gpenv.runs.events import Event
from gpenv.runs.replay import Replay


class Ledger:
    """Keeps the events in memory too, so that the way home is known even if the disk fails. It needs the lock."""

    def __init__(self, directory: Path) -> None:
        self.directory, self.events = directory, journal.read(directory)
        self._replay: Replay | None = None

    @property
    def replay(self) -> Replay:
        if self._replay is None or len(self._replay.events) != len(self.events):
            self._replay = Replay(list(self.events), self.directory)
        return self._replay

    def add(self, *new: Event) -> int:
        """Returns once the events are on disk, with the id of the last."""
        if new and not journal.append(self.directory, new, len(self.events), holds_lock=True):
            raise journal.Busy(f"Another program has written to {self.directory}. Start again.")
        self.events += new
        return len(self.events) - 1

    def commit(self, decide: Callable[[Replay], tuple[list[Event], dict[str, Any]]]) -> dict[str, Any]:
        """Stores the events of `decide`, and gives its answer."""
        new, answer = decide(self.replay)
        self.add(*new)
        return answer
