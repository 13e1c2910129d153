"""The guards that each reading must pass while a plan is played. Margins are counted as by `plant.margins`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gpenv.guards.guard import Guard, refusing
from gpenv.guards.paths.models.loops import Loop
from gpenv.guards.paths.rules import LimitTerms
from gpenv.guards.paths.settings import PathSettings
from gpenv.numerics import Array
from gpenv.plants.history import History

_TREND_READINGS = 6  # enough to tell a slope from noise, and few enough to follow one that steepens
_TREND_TIMES = np.arange(_TREND_READINGS) - (_TREND_READINGS - 1) / 2


class ReadingEvidence(NamedTuple):
    """What is known of the latest reading, with a value for each limit."""

    margins: Array
    alarm_margins: Array
    shortfalls: Array  # of the forecast, beyond what chance explains; NaN without a forecast
    planned_margins: Array  # the least that the rest of the plan expects
    trend_margins: Array  # the least until the plant could have turned, if the shortfall goes on growing as it does
    course_margins: Array  # the least for some turning times, by the feedback models from the latest reading on


def near(evidence: ReadingEvidence) -> bool:
    """The reading is not nearer to a limit than any plan should have come."""
    return bool(np.all(evidence.margins >= evidence.alarm_margins))


def shortfall(evidence: ReadingEvidence) -> bool:
    """The reading is not so far below its forecast that the rest of the plan would lose half its margin."""
    fell_short = np.any(evidence.shortfalls > 0)
    return not (fell_short and np.any(evidence.shortfalls > evidence.planned_margins / 2))


def trend(evidence: ReadingEvidence) -> bool:
    """The readings do not drift from their forecasts so fast that a limit is near before the plant can turn."""
    return bool(np.all(evidence.trend_margins >= evidence.alarm_margins))


def course(evidence: ReadingEvidence) -> bool:
    """From the state that was measured, the next part of the plan does not lead near a limit."""
    return bool(np.all(evidence.course_margins >= evidence.alarm_margins))


READING_GUARDS = tuple(map(Guard, (near, shortfall, trend, course)))


@dataclass
class Monitor:
    """Watches one plan, which begins at the end of the `history`. It follows the history as that grows."""

    history: History
    guards: Sequence[Guard]
    settings: PathSettings
    limits: list[LimitTerms]
    start_margins: Array
    noise: Array
    turning: int  # the samples for which a response goes on once the inputs are back
    loops: dict[str, Loop]
    _first_row: int = field(init=False)
    _rows_followed: int = field(init=False)

    def __post_init__(self) -> None:
        plant = self.history.plant
        self._first_row = self._rows_followed = len(self.history)
        self._home, (self._fall, self._rise) = np.array(plant.safe_start), plant.max_changes
        half_floors = np.array([limit.least for limit in self.limits]) / 2
        self._alarm_margins = np.minimum(half_floors, self.settings.alarm_margin) * self.start_margins

    def turning_time(self) -> int:
        """The samples from a decision to turn back now until the responses have turned."""
        away = self.history.inputs[-1] - self._home
        way_home = np.maximum(away / self._fall, -away / self._rise).max()
        return int(np.ceil(way_home)) + self.turning + 1

    def alarms(self, margins: Array, pending: Array, planned: Array | None) -> list[str]:
        """The names of the guards that call to turn back at a reading with these `margins`.

        `planned` has the forecasts of the `pending` actions, if there are any.
        """
        forecast, turning = self.history.forecasts[-1], self.turning_time()
        unbounded = np.full(len(margins), np.inf)
        evidence = ReadingEvidence(
            margins=margins,
            alarm_margins=self._alarm_margins,
            shortfalls=forecast[0] - self.settings.alarm_shortfall * forecast[1] - margins,
            planned_margins=unbounded if planned is None else planned[:, 0].min(axis=0),
            trend_margins=unbounded if planned is None else self._trend_margins(planned[:turning, 0]),
            course_margins=self._course_margins(pending[: self.settings.look_ahead * turning]),
        )
        return refusing(self.guards, evidence)

    def _trend_margins(self, planned: Array) -> Array:
        """The least of the `planned` margins, each less the shortfall that a line through the latest ones leads to.

        What the noise may have put into that line does not count.
        """
        if len(self.history) - self._first_row < _TREND_READINGS:
            return np.full(len(self.limits), np.inf)
        recent, squares = slice(-_TREND_READINGS, None), _TREND_TIMES @ _TREND_TIMES
        shortfalls = self.history.forecasts[recent, 0] - self.history.plant.margins(self.history.responses[recent])
        ahead = _TREND_TIMES[-1] + np.arange(1, len(planned) + 1)[:, None]
        line = shortfalls.mean(axis=0) + ahead * (_TREND_TIMES @ shortfalls) / squares
        std = self.noise * np.sqrt(1 / _TREND_READINGS + ahead**2 / squares)
        return np.asarray(np.min(planned - np.fmax(line - self.settings.alarm_shortfall * std, 0.0), axis=0))

    def _course_margins(self, actions: Array) -> Array:
        """The least margins along these actions, with the benefit of each feedback model's own error."""
        since = slice(self._rows_followed, None)
        if self.loops and self._rows_followed < len(self.history):
            inputs = self.history.inputs[since]
            margins = self.history.plant.margins(self.history.responses[since]) / self.start_margins
            self.loops = {name: loop.after_reading(inputs, margins) for name, loop in self.loops.items()}
            self._rows_followed = len(self.history)
        means = {name: loop.mean(actions) for name, loop in self.loops.items()}
        least = np.full(len(self.limits), np.inf)
        for k, limit in enumerate(self.limits):
            if limit.response in means:
                allowance = self.settings.alarm_shortfall * abs(limit.slope) * self.loops[limit.response].error
                least[k] = 1 + (limit.slope * means[limit.response]).min(initial=np.inf) + allowance
        return np.asarray(least * self.start_margins)
