"""The state behind the page. Threads keep it up with the journal, so that loading the page waits for no model."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gpenv.benches import wiring
from gpenv.campaigns.campaign import Campaign
from gpenv.campaigns.driving.drive import AWAY
from gpenv.errors import GpenvError
from gpenv.live.advisor import Advisor, Best
from gpenv.live.pilot import Pilot
from gpenv.live.snapshot import Snapshot
from gpenv.runs import journal
from gpenv.runs.journal import lock

_GLANCE = 0.1  # seconds between two looks at the journal
_AFTER_FAULT = 2.0  # seconds, before a job that has failed is tried again


class Desk:
    """Nothing is proposed, and so nothing is written, before somebody has opened the page."""

    def __init__(self, directory: Path, bench_file: Path | None) -> None:
        self.campaign, self.advisor = Campaign(directory), Advisor()
        self.snapshot = Snapshot(directory)
        if bench_file is not None:
            wiring.read(self.snapshot.plant, bench_file)  # refuses a mistake now
        self.pilot = None if bench_file is None else Pilot(directory, bench_file)
        self.best: Best | None = None
        self.conditions: dict[str, Any] = {}
        self.is_watched = False
        self._asked: tuple[int, dict[str, Any], dict[str, Any]] | None = None  # the basis, the conditions, the answer
        self._is_driven_elsewhere = False
        self._faults: dict[str, str] = {}
        self._refreshing, self._closing = threading.Lock(), threading.Event()
        for job in (self._follow, self._ask, self._seek_best):
            threading.Thread(target=self._repeat, args=[job], daemon=True).start()

    def _repeat(self, job: Callable[[], None]) -> None:
        while not self._closing.wait(_AFTER_FAULT if job.__name__ in self._faults else _GLANCE):
            try:
                job()
                self._faults.pop(job.__name__, None)
            except journal.Busy:
                continue
            except Exception as error:
                self._faults[job.__name__] = str(error) if isinstance(error, GpenvError) else repr(error)

    def refresh(self) -> Snapshot:
        """The snapshot of the journal as it is now."""
        with self._refreshing:
            if journal.length(self.campaign.directory) != self.snapshot.version:
                self.snapshot = Snapshot(self.campaign.directory)
            return self.snapshot

    def _follow(self) -> None:
        is_own = self.pilot is not None and self.pilot.activity is not None
        self._is_driven_elsewhere = not is_own and lock.is_held(self.campaign.directory)
        self.refresh()

    def _ask(self) -> None:
        if self.is_watched and self.activity is None and self.answer is None:
            basis, conditions = self.refresh().basis, self.conditions
            answer = self.campaign.ask(at=conditions)
            self.refresh()
            self._asked = basis, conditions, answer

    def _seek_best(self) -> None:
        snapshot = self.snapshot
        is_due = self.best is None or self.best.basis != snapshot.basis
        if self.is_watched and is_due and snapshot.replay.state.has_settings:
            self.best = self.advisor.best(snapshot)

    @property
    def activity(self) -> str | None:
        """What a drive is doing, or None if none is under way."""
        own = None if self.pilot is None else self.pilot.activity
        return own or ("driven by another program" if self._is_driven_elsewhere else None)

    @property
    def answer(self) -> dict[str, Any] | None:
        """That of `ask`, unless something has happened since."""
        if self._asked is None:
            return None
        (basis, conditions, answer), snapshot = self._asked, self.snapshot
        stands = answer["id"] is None or answer["id"] in snapshot.counts["all_pending"]
        return answer if stands and (basis, conditions) == (snapshot.basis, self.conditions) else None

    @property
    def faults(self) -> list[str]:
        """All that has gone wrong and still matters."""
        faults = list(dict.fromkeys(self._faults.copy().values()))
        if self.pilot is not None and self.pilot.failure is not None:
            faults.append(f"The drive has stopped. {self.pilot.failure}")
        elif self.activity is None and (self.campaign.directory / AWAY).exists():
            faults.append("The last drive was cut off, and the bench may not be at the safe start. Send it home.")
        return faults

    def close(self, reason: str) -> None:
        self._closing.set()
        if self.pilot is not None:
            self.pilot.close(reason)
