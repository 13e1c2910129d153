"""The samples of a dynamic plant, as a shield collects them."""

import numpy as np

from gpenv.numerics import Array
from gpenv.plants.history import History
from gpenv.safety.shield.governor import Sample
from gpenv.safety.shield.knowledge import Knowledge, columns_of

MOST_ROWS = 100_000  # beyond which the older half is forgotten, so that a refit's time and memory stay bounded
_KEPT_RESTING = 200  # of the first rows at rest, which set the scale of all margins
_RUN_IN = 3000  # samples after a cut, in which the filters have yet to catch up with the plant


class Records:
    """A history is slow to take one row at a time, so the samples wait here until it is needed."""

    def __init__(self, knowledge: Knowledge) -> None:
        self._knowledge = knowledge
        self._waiting: list[tuple[Sample, Array, float]] = []
        self._first: Sample | None = None  # of a recording that has no step yet
        self._recording = float(knowledge.history.recordings.max(initial=-1))
        self._no_forecast = np.full(len(knowledge.history.plant.limits), np.nan)

    def __len__(self) -> int:
        return len(self._knowledge.history) + len(self._waiting)

    def begin(self, first: Sample) -> None:
        """Begins a recording, which is kept once it has a second sample."""
        self._first = first

    def add(self, sample: Sample, expected: Array | None) -> None:
        """Adds a sample, with the margins that were `expected` of it, as the plant counts them."""
        if self._first is not None:
            self._recording += 1
            self._waiting.append((self._first, self._no_forecast, self._recording))
            self._first = None
        self._waiting.append((sample, self._no_forecast if expected is None else expected, self._recording))

    @property
    def is_at_rest(self) -> bool:
        """Whether the plant has been reset since the last sample."""
        return self._first is not None

    def flush(self, forecast_std: Array | float) -> None:
        """Puts the waiting samples into the history. Their forecasts get that std."""
        history = self._knowledge.history
        if self._waiting:
            samples, expected, recordings = zip(*self._waiting, strict=True)
            inputs, responses, labels, _ = zip(*samples, strict=True)
            means = np.array(expected)
            history.append(
                inputs=np.array(inputs),
                asked=np.array(inputs),
                responses=np.array(responses),
                labels=np.array(labels),
                forecasts=np.stack([means, np.broadcast_to(forecast_std, means.shape)], axis=1),
                recordings=np.array(recordings),
                times=len(history) + np.arange(len(samples), dtype=float),
            )
            self._waiting = []

    def forget_old(self) -> None:
        """Keeps the first rest and the newer half, if there are too many. Nothing goes while a failure is known."""
        old = self._knowledge.history
        if len(old) <= MOST_ROWS or np.any(old.labels < 0):
            return
        resting = old.start.resting_rows()[:_KEPT_RESTING]
        newer = np.arange(len(old) - MOST_ROWS // 2, len(old))
        columns = {name: column[np.concatenate([resting, newer])] for name, column in columns_of(old).items()}
        columns["recordings"][: len(resting)] = -1
        was_cut = columns["recordings"] == old.recordings[newer[0]]
        columns["responses"][np.flatnonzero(was_cut)[: min(_RUN_IN, MOST_ROWS // 4)]] = np.nan
        self._knowledge.history = History(old.plant)
        self._knowledge.history.append(**columns)
        if self._knowledge.structure is not None:
            self._knowledge.structure = self._knowledge.structure | {"searched_rows": MOST_ROWS // 2}
