"""What the page says of a journal without any model."""

import itertools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpenv.campaigns import doubts, progress, proposals
from gpenv.live import charts
from gpenv.numerics import Array
from gpenv.plants.history import violated
from gpenv.runs import journal
from gpenv.runs.events import PROPOSED, TOLD, Event, id_of
from gpenv.runs.replay import Replay

_ROWS = 12  # the last ones, in the table
_MOST_NAMED = 10  # ids in one message


class Row(NamedTuple):
    """A measurement, or the last sample of a recording."""

    id: int
    cells: list[float | str | None]
    remark: str
    note: str


class Snapshot:
    """It never changes, so any thread may read it. `basis` rises with all that can change a model's answer."""

    def __init__(self, directory: Path) -> None:
        events = journal.read(directory)
        replay = self.replay = Replay(events, directory)
        self.plant, self.version = replay.plant, len(events)
        self.basis = sum(event.kind not in (*PROPOSED, "pending") for event in events)
        self.counts = progress.counts(replay)
        id = self.counts["pending"]
        self.proposal = None if id is None else proposals.as_answer(replay.history, id, replay.events[id])
        self.courses = charts.courses(self.plant, replay.history.readings)
        self.rows = [self._row(*each) for each in itertools.islice(reversed(replay.told.items()), _ROWS)]
        self.alerts = self._alerts()
        last = next(event for event in reversed(events) if event.kind in ("started", "moved", *TOLD))
        self.sent_home: str | None = last.data.get("reason")

    def _row(self, place: int, told: Event) -> Row:
        id, plant = id_of(place, told), self.plant
        inputs, responses = (np.atleast_2d(np.array(told.data[key], dtype=float)) for key in ("inputs", "responses"))
        remarks = {
            f"the last of {len(inputs):,} samples": told.kind == "recording",
            "failed": told.data["label"] < 0,
            "over a limit": violated(plant, responses, 0.0).any(),
            "in doubt": id in self.counts["wild"],
        }
        cells = [*plant.named(inputs[-1]).values(), *plant.layout.worst(responses[-1])]
        return Row(id, cells, ", ".join(itertools.compress(remarks, remarks.values())), told.data.get("note", ""))

    def _alerts(self) -> list[str]:
        history, wild = self.replay.history, self.counts["wild"]
        alerts = []
        if history.suspect:
            alerts.append(doubts.describe_fault(self.replay))
        elif wild:
            ids = ", ".join(map(str, wild[-_MOST_NAMED:]))
            alerts.append(f"In doubt until a repeat confirms it: measurement {ids}. If it is mistyped, take it back.")
        if history.miscalibrated:
            alerts.append("The self-check has failed: a reading was far worse than forecast. Go near limits with care.")
        if history.drift.shown:
            alerts.append(f"The plant is drifting: repeated measurements have moved, {history.drift} since the first.")
        return alerts

    def point(self, inputs: dict[str, Any]) -> Array:
        return self.plant.input_rows("The setting", inputs).ravel()
