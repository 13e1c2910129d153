"""The trust in one sensor, reading by reading.

A reading that is far from its forecast, or that ends a stretch which is too still, puts the sensor in doubt. The doubt
ends when an earlier measurement reads as it did, and becomes a fault when three such checks fail. A reading that is
far off may also be a slip, so it needs a second reading beside it that agrees.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gpenv.numerics import Array, Indices, Mask
from gpenv.numerics.wild import OVERFLOW
from gpenv.plants.parts import Limit
from gpenv.plants.sensors.expectation import (
    FAR,
    FEWEST,
    FEWEST_UNLIMITED,
    FIRST_ERROR,
    UNKNOWN,
    Expectation,
    Expectations,
    chance_of_range,
    expect,
    resolution,
)

_LOOKING_BACK = 12  # readings
_STILL_READINGS = 10  # the most that are judged together
_DOUBTED, _DEAD = 1e-3, 1e-6  # the chance of a stillness that puts a sensor in doubt, and of one that condemns it
_FAILED_CHECKS = 3  # two may both be outliers
_FASTEST_DRIFT, _LARGEST_DRIFT = 0.015, 0.5  # of the scale, in one measurement and in all: more is a step


class Log(NamedTuple):
    """The measurements, as one sensor's judgement needs them."""

    points: Array  # on the unit box
    places: Indices  # equal for measurements that repeat a setting
    failed: Mask
    values: Array


# All that a sensor which waits for no check has concluded of each reading.
_FLAGS = ("is_judged", "is_believed", "is_recent", "is_vindicated", "is_slip", "is_lone", "is_sound")
_FINDING = np.dtype([("expected", float, len(Expectation._fields)), *((flag, bool) for flag in _FLAGS)])


class _Check(NamedTuple):
    """A repeat of an earlier measurement, while the sensor is in doubt."""

    row: int
    first_visit: int  # the row of the measurement that it repeats
    expected: Expectation
    change: float
    has_failed: bool
    may_be_drift: bool


class Sensor:
    """The verdicts on the readings of one response, which has these `limits`."""

    def __init__(self, limits: list[Limit]) -> None:
        self.limits, self._bounds = limits, [limit.bound for limit in limits]
        self.log = Log(np.empty((0, 0)), np.empty(0, np.intp), np.empty(0, bool), np.empty(0))
        self._believed = np.empty(0, bool)  # the readings that forecasts rest on
        self._expected = Expectations.of_none()
        self._recent: list[int] = []  # the rows of the last readings
        self._checks: list[_Check] = []
        self._vindicated: list[int] = []  # the rows of readings that were doubted, until the sensor was confirmed
        self._slips: set[int] = set()  # a repeat at their place read as was forecast
        self.lone: set[int] = set()
        """The rows of readings that are far off, and that no other reading bears out."""
        self.unconfirmed: list[int] = []
        """The rows of the doubted readings since the sensor was last confirmed."""
        self.sound_rows = 0
        """The number of measurements up to the last good repeat."""
        self.fault: int | None = None
        """The row at which the sensor was found faulty."""

    def follow(self, log: Log) -> int:
        """Judges the readings that are new in this log, and says how many they were."""
        first, self.log = len(self._believed), log
        self._believed = np.append(self._believed, np.zeros(len(log.values) - first, bool))
        self._expected = self._expected.with_room(len(log.values))
        for row, value in enumerate(log.values[first:].tolist(), first):
            if abs(value) >= OVERFLOW:
                self._slips.add(row)
            elif not math.isnan(value) and self.fault is None:
                self._judge(row, value)
        return len(log.values) - first

    def findings(self) -> Array | None:
        """What a new sensor needs to `resume` from here, an entry for each row. None while this one is in doubt."""
        if self.unconfirmed or self._checks or self.fault is not None:
            return None
        findings: Any = np.zeros(len(self._believed), _FINDING)
        findings["expected"], findings["is_judged"] = self._expected.table, self._expected.is_judged
        findings["is_believed"] = self._believed
        findings["is_recent"][self._recent] = True
        findings["is_vindicated"][self._vindicated] = True
        findings["is_slip"][list(self._slips)] = True
        findings["is_lone"][list(self.lone)] = True
        findings["is_sound"][: self.sound_rows] = True
        return np.asarray(findings)

    def resume(self, findings: Any) -> None:
        """Takes the `findings` of a sensor that has followed the first rows of the same log."""
        rows = {flag: np.flatnonzero(findings[flag]).tolist() for flag in _FLAGS}
        self._expected = Expectations(findings["expected"].copy(), findings["is_judged"].copy())
        self._believed = findings["is_believed"].copy()
        self._recent, self._vindicated = rows["is_recent"], rows["is_vindicated"]
        self._slips, self.lone = set(rows["is_slip"]), set(rows["is_lone"])
        self.sound_rows = len(rows["is_sound"])

    def _expect(self, row: int, believed: Mask) -> Expectation:
        """One step of a coarse sensor is never far."""
        points, places, _, values = self.log
        expected, rows = expect(points, values, believed, row, self._bounds), np.flatnonzero(believed)
        if not expected.is_far(values[row]):
            return expected
        step = resolution(values[rows])
        has_never_moved = np.ptp(values[rows]) == 0 and np.ptp(places[rows]) > 0
        if has_never_moved and self._margin(values[row]) < self._margin(expected.mean):
            step = FIRST_ERROR * expected.scale  # its step is not known yet, and bad news is safe to believe
        return expected._replace(tolerance=expected.tolerance + step)

    def _judge(self, row: int, value: float) -> None:
        visits = np.flatnonzero(self._believed[:row] & (self.log.places[:row] == self.log.places[row]))
        known_rows = max(self.sound_rows, visits[0] + 1) if len(visits) else row  # a repeat is held against the past
        expected = self._expect(row, self._believed[:known_rows])
        if expected is UNKNOWN:
            expected = self._expect(row, self._believed[:row])
        self._expected[row] = expected
        is_far = expected.is_far(value)
        if self.log.failed[row]:  # it vouches for nothing anyway, and says nothing of the sensor
            if expected.is_wild(value):
                self._slips.add(row)
            return

        self._recent = [*self._recent[1 - _STILL_READINGS :], row]
        chance, stretch = self._quietest_stretch()
        if chance >= _DOUBTED and self.limits:  # an objective is level at its optimum, and vouches for nothing
            stretch = self._stretch_that_ignores_the_inputs()
        is_still = bool(stretch)
        if is_far:
            self.lone.add(row)
        if is_far or is_still:
            doubted = stretch if is_still else [row]
            self.unconfirmed = sorted({*self.unconfirmed, *doubted})
            self._believed[doubted] = False
        else:
            self._believed[row] = True
        self._weigh_lone_readings(row)
        self._look_back(row)

        if len(visits):
            self._take_repeat(row, int(visits[0]), int(visits[-1]), chance)
        elif self._believed[row] and self.unconfirmed and self._would_tell(expected.mean, expected.tolerance):
            self._confirm()

    def _level_stretches(self) -> Iterator[tuple[int, list[int], float]]:
        """Each last stretch of readings that differ by no more than noise: its first row, its others, and its range."""
        values, last = self.log.values, self._recent[-1]
        low = high = values[last]
        for first in reversed(range(len(self._recent) - 1)):
            anchor, *stretch = self._recent[first:]
            low, high = min(low, values[anchor]), max(high, values[anchor])
            if not high - low <= self._expected[last].repeatability:
                return
            yield anchor, stretch, high - low

    def _quietest_stretch(self) -> tuple[float, list[int]]:
        """The last stretch of readings that is least likely to have kept its noise, after its chance."""
        least, quietest = 1.0, list[int]()
        for anchor, stretch, width in self._level_stretches():
            count, noise = len(stretch) + 1, self._expected[stretch[0]].noise
            if chance_of_range(width, count, noise) < min(least, _DOUBTED):
                chance = chance_of_range(max(width, self._least_change(anchor, stretch)), count, noise)
                least, quietest = min((least, quietest), (chance, stretch))
        return least, quietest

    def _least_change(self, anchor: int, stretch: list[int]) -> float:
        """What the sensor can show from that reading on. It may read in steps, be clipped there, or have no noise."""
        values, places = self.log.values, self.log.places
        earlier = values[: anchor + 1][self._believed[: anchor + 1]]
        is_clipped = np.count_nonzero(earlier == values[anchor]) > 1
        is_exact = len(earlier) > 1 and earlier[0] == earlier[1]
        if is_clipped or (is_exact and np.all(places[stretch] == places[anchor])):
            return math.inf
        return resolution(earlier)

    def _stretch_that_ignores_the_inputs(self) -> list[int]:
        """The last readings, if they have stayed level where those before them had forecast a change.

        A plateau reads so too, so a level is doubted only once.
        """
        anchor, stretch, width = max(self._level_stretches(), key=lambda each: len(each[1]), default=(0, [], 0.0))
        if len(stretch) < 2:
            return []
        level, tolerance = self.log.values[anchor], self._expected[stretch[-1]].repeatability
        if np.any(abs(self.log.values[self._vindicated] - level) <= tolerance):
            return []
        expected = self._expect(stretch[-1], self._believed[: anchor + 1])
        is_known = math.isfinite(expected.tolerance)
        return stretch if is_known and abs(expected.mean - level) > 2 * width + tolerance / 2 else []

    def _weigh_lone_readings(self, row: int) -> None:
        """Lets a new reading bear out the lone ones near it, or expose one at its very place as a slip."""
        points, places, _, values = self.log
        for other in sorted(self.lone):
            expected = self._expected[other]
            if places[other] == places[row] and self._believed[row] and self._is_apart(other, row):
                self.lone.remove(other)
                self._slips.add(other)
            elif math.dist(points[other], points[row]) <= expected.reach:
                witnesses = self._believed[: row + 1].copy()
                for each in {*self.lone, *self.unconfirmed} - self._slips:
                    is_alike = (values[each] - self._expected[each].mean) * (values[other] - expected.mean) > 0
                    is_copy = values[each] == values[other] and places[each] != places[other]  # as a code would be
                    witnesses[each] = is_alike and not is_copy
                if not self._expect(other, witnesses).is_far(values[other]):
                    self.lone.remove(other)
                    self._believed[other] = other not in self.unconfirmed

    def _look_back(self, row: int) -> None:
        """Judges the first readings, which had too few before them, by the next ones."""
        if np.count_nonzero(self._expected.is_judged) > _LOOKING_BACK:
            return
        believed = np.flatnonzero(self._believed)
        for early in believed[:FEWEST_UNLIMITED].tolist() if len(believed) > FEWEST else ():
            expected = self._expect(early, self._believed[: row + 1])
            if expected.is_wild(self.log.values[early]):
                self._expected[early], self._believed[early] = expected, False
                self.lone.add(early)

    def _is_apart(self, lone: int, repeat: int) -> bool:
        """Whether the repeat sides with the forecast, and not with the lone reading."""
        values = self.log.values
        return bool(abs(values[repeat] - self._expected[lone].mean) < abs(values[repeat] - values[lone]))

    def _take_repeat(self, row: int, first_visit: int, last_visit: int, chance: float) -> None:
        value, expected = self.log.values[row], self._expected[row]
        has_failed = not self._believed[row]
        # A measurement that is younger than one which failed its check may be from after the fault.
        is_old = first_visit < self.sound_rows or all(first_visit <= check.first_visit for check in self._checks)
        if not has_failed and is_old and self._would_tell(self.log.values[last_visit], 0.0, row):
            self._confirm()
            self.sound_rows = row + 1
            return
        if not self.unconfirmed:
            return
        most_drift = min(_FASTEST_DRIFT * (row - last_visit), _LARGEST_DRIFT) * expected.scale
        change = value - expected.mean
        least_change = min(abs(change), abs(value - self.log.values[last_visit]))  # the earlier ones may have drifted
        may_be_drift = chance >= _DOUBTED and least_change <= expected.tolerance + most_drift
        check = _Check(row, first_visit, expected, change, has_failed, may_be_drift)
        has_drifted = self._has_drifted(check)
        self._checks.append(check)
        if has_drifted:
            self._confirm()
            self.sound_rows = row + 1
        elif has_failed and (expected.is_far(value) or chance < _DEAD) and self._is_condemned():
            self.fault = row

    def _has_drifted(self, check: _Check) -> bool:
        """Whether two checks have changed alike and slowly. A drift moves all places, and keeps them apart."""
        level, tolerance = check.expected.mean, check.expected.repeatability
        needed = self._enough(abs(self._believed_values() - level), tolerance)
        others = [other for other in self._checks if abs(other.expected.mean - level) >= needed]
        if not others and len(self._checks) + 1 >= _FAILED_CHECKS:  # no place that differs was in reach
            others = self._checks
        for other in others:
            is_alike = abs(other.change - check.change) <= (abs(other.expected.mean - level) + tolerance) / 2
            if is_alike and check.may_be_drift and other.may_be_drift:
                return True
        return False

    def _is_condemned(self) -> bool:
        """A check that is over a limit may be true, so it is tried only once more."""
        failed = [check.row for check in self._checks if check.has_failed]
        return len(failed) >= _FAILED_CHECKS or sum(map(self._is_over_a_limit, failed)) >= _FAILED_CHECKS - 1

    def _confirm(self) -> None:
        self.lone -= {check.row for check in self._checks if check.may_be_drift}
        cleared = sorted(set(self.unconfirmed) - self.lone - self._slips)
        self._believed[cleared] = True
        self._vindicated += cleared
        if self.unconfirmed:
            self._recent = self._recent[-1:]
        self.unconfirmed, self._checks = [], []

    def _believed_values(self) -> Array:
        return np.asarray(self.log.values[self._believed])

    @staticmethod
    def _enough(contrasts: Array, tolerance: float) -> float:
        """The contrast that a check needs: twice the tolerance, or less if no believed reading has as much."""
        return float(min(2 * tolerance, contrasts.max(initial=0.0) - tolerance))

    def _contrast(self, values: Array, before: int) -> Array:
        """By how much a sensor would misread these values if it were stuck at its last reading, or lost its gain."""
        earlier = [row for row in self.unconfirmed or self._recent if row < before]
        stuck_at = self.log.values[earlier[-1]] if earlier else 0.0
        return np.asarray(np.minimum(abs(values - stuck_at), abs(values)))

    def _would_tell(self, value: float, least: float, row: int | None = None) -> bool:
        """Whether a faulty sensor could not have read this value."""
        row = self._recent[-1] if row is None else row
        needed = self._enough(self._contrast(self._believed_values(), row), self._expected[row].repeatability)
        return bool(self._contrast(np.array(value), row) >= max(needed, least))

    def merits(self) -> Array:
        """For each measurement, how well a repeat of it would test the sensor: up to 1, and 0 if not at all."""
        values = self.log.values
        if not self._recent or self.fault is not None:
            return np.zeros(len(values))
        tolerance = self._expected[self._recent[-1]].repeatability
        if math.isinf(tolerance):  # nothing shows the noise yet
            return self._believed * 1.0
        if self._checks and self._checks[-1].has_failed:  # the most unlike place then tells a step from a drift
            contrasts = abs(values - self._checks[-1].expected.mean) + tolerance
            merits = contrasts / contrasts[self._believed].max(initial=tolerance)
        else:
            contrasts = self._contrast(values, len(values))
            needed = self._enough(contrasts[self._believed], tolerance)
            merits = np.minimum(contrasts / (2 * tolerance), 1.0) * (contrasts >= needed) if needed > 0 else 1.0
        if self._checks and not self._checks[-1].has_failed and any(check.has_failed for check in self._checks):
            places = self.log.places  # the checks disagree, so the one that failed is taken again
            merits = np.isin(places, [places[check.row] for check in self._checks if check.has_failed]) * 1.0
        return np.where(self._believed & np.isfinite(merits), merits, 0.0)

    def _margin(self, value: float) -> float:
        return min(((value - limit.bound) / limit.scale for limit in self.limits), default=math.inf)

    def _is_over_a_limit(self, row: int) -> bool:
        return self._margin(self.log.values[row]) < 0

    def _is_bad_news(self, row: int) -> bool:
        """Whether the reading is over a limit, or far off in the direction of one."""
        if self._is_over_a_limit(row):
            return True
        value, expected = self.log.values[row], self._expected[row]
        return expected.is_far(value) and self._margin(value) < self._margin(expected.mean)

    def noise(self, row: int) -> float:
        """The std of the noise around that measurement, or 0 while nothing shows it."""
        std = self._expected[row].repeatability / FAR
        return std if std < math.inf else 0.0

    def is_wild(self, row: int) -> bool:
        value = self.log.values[row]
        return abs(value) >= OVERFLOW or self._expected[row].is_wild(value)

    def doubted(self) -> set[int]:
        """The rows of all readings that are not believed."""
        return {*self._slips, *self.lone, *self.unconfirmed}

    def withheld(self) -> tuple[list[int], list[int]]:
        """The rows whose readings nothing may learn from, and those of them that count as failures.

        Bad news is acted on at once: as it reads, or as a failure if it is wild. A response with no limit vouches for
        nothing, so only its lone readings wait.
        """
        missing, failed = [], []
        for row in self.doubted() if self.limits else self._slips | self.lone:
            is_alarming = self._is_over_a_limit(row) or (row not in self._slips and self._is_bad_news(row))
            if not is_alarming or self.is_wild(row):
                missing.append(row)
            if is_alarming and self.is_wild(row):
                failed.append(row)
        return missing, failed
