"""The measurements of a run or a campaign."""

from typing import Any

import numpy as np

from gpenv.numerics import TINY, Array, Mask
from gpenv.numerics.normal import confidence
from gpenv.plants import stretches
from gpenv.plants.drift import Drift
from gpenv.plants.plant import Plant
from gpenv.plants.sensors.findings import Findings
from gpenv.plants.sensors.screens import Screen
from gpenv.plants.start import NEAR, Start

_FALSE_ALARM = 0.01  # the chance that a run with correct forecasts is called miscalibrated
_NEAR_MISS = 0.25  # of the margin that was forecast: a measurement that keeps less has nearly broken the limit
_NOISE_STDS = 2  # by which a reading may be worse than the plant
_DRIFT_CONFIDENCE = 3  # standard deviations
_FIRST_CAPACITY = 64  # rows


def violated(plant: Plant, responses: Array, labels: Any) -> Mask:
    """Whether a measurement, or each of several, failed or was over a limit."""
    return np.asarray((np.asarray(labels) < 0) | np.any(plant.margins(responses) < 0, axis=-1))


class History:
    """Read-only arrays with a row for each measurement, in order.

    A reading that is in doubt counts as missing in `responses`, and as a failure in `labels` if it is wildly off in the
    direction of a limit. `readings` and `told_labels` have both as they were told.
    """

    def __init__(self, plant: Plant) -> None:
        self.plant, self._count = plant, 0
        self.counts_every_surprise = False  # as an alarm, for a journal whose first event has no `self_check`
        self.limits_measured_from = 0  # the row at which a response with a limit was last added
        self._drift: Drift | None = None
        row_shapes = {
            "inputs": (len(plant.inputs),),
            "asked": (len(plant.inputs),),
            "responses": (plant.layout.width,),
            "labels": (),
            "forecasts": (2, len(plant.limits)),
            "recordings": (),
            "times": (),
        }
        row_shapes |= {"believed_responses": row_shapes["responses"], "believed_labels": ()}
        self._columns = {name: np.empty((_FIRST_CAPACITY, *shape)) for name, shape in row_shapes.items()}
        self._healthy: Mask = np.zeros(0, dtype=bool)
        self._judge = Screen.of(plant)
        self._screened = self._revisions = 0

    def __len__(self) -> int:
        return self._count

    def append(self, **columns: Array) -> None:
        """Adds rows, given as an array for each of its columns."""
        start = self._count
        end = start + len(columns["inputs"])
        columns |= {"believed_responses": columns["responses"], "believed_labels": columns["labels"]}
        for name, column in self._columns.items():
            if end > len(column):
                column = self._columns[name] = np.resize(column, (2 * end, *column.shape[1:]))
            column[start:end] = columns[name]
        self._count = end

    def _column(self, name: str) -> Array:
        filled = self._columns[name][: self._count]
        filled.flags.writeable = False
        return filled

    def _screen(self) -> None:
        """Judges the new readings, and again the earlier ones that they may confirm or expose."""
        if self._screened == self._count:
            return
        first, withheld, failed = self._judge.judge(self, self._screened)
        responses = np.where(self.plant.layout.widened(withheld), np.nan, self.readings[first:])
        labels = np.where(failed, -1.0, self.told_labels[first:])
        for name, new in (("believed_responses", responses), ("believed_labels", labels)):
            believed, seen = self._columns[name][first : self._count], self._screened - first
            self._revisions += not np.array_equal(believed[:seen], new[:seen], equal_nan=True)
            believed[:] = new
        self._screened = self._count

    def take_findings(self, findings: Findings) -> None:
        """Before any reading is judged, takes the `findings` of a screen that may have judged the same ones."""
        self._judge.given_findings = findings

    @property
    def screen(self) -> Screen:
        """The trust in the sensors, after the last measurement."""
        self._screen()
        return self._judge

    @property
    def suspect(self) -> list[str]:
        """The responses whose sensors have failed their checks."""
        fault = self.screen.fault
        return [] if fault is None else fault.names

    @property
    def settings(self) -> Array:
        """The inputs, with what was asked in place of what the bench reached, where that was near."""
        plant = self.plant
        was_reached = plant.settable & (abs(self.inputs - self.asked) <= NEAR * (plant.high - plant.low))
        return np.where(was_reached, self.asked, self.inputs)

    @property
    def revisions(self) -> int:
        """How often new readings have changed what earlier ones mean, by exposing an outlier or a drift.

        A model that was fitted at a lower count is stale.
        """
        self._screen()
        self._follow_drift()
        return self._revisions

    def _follow_drift(self) -> Drift:
        before = self._drift
        count = len(self.screen.places)  # the measurements that can be repeated
        if before is not None and len(before.clock) == count:
            return before
        responses = np.where(self.labels[:count, None] < 0, np.nan, self.responses[:count])
        for sensor, part in zip(self.screen.sensors, self.plant.layout.parts(responses), strict=False):
            part[list(sensor.doubted())] = np.nan  # a step that is not yet explained is no drift
        self._drift = Drift(self.plant, self.settings[:count], responses, self.times[:count])
        was_suspected = before is not None and before.is_suspected
        if self._drift.is_suspected or was_suspected:
            self._revisions += 1
        return self._drift

    @property
    def drift(self) -> Drift:
        """What the repeats say of a change in the plant."""
        return self._follow_drift()

    @property
    def present_responses(self) -> Array:
        """The `responses` as they would read now, after any drift."""
        return self.responses + self.drift.shifts if self.drift.shown else self.responses

    @property
    def still_healthy(self) -> Mask:
        """Whether the measurement was healthy, and any drift since leaves it so."""
        if not self.drift.is_suspected:
            return self.healthy
        allowance = _DRIFT_CONFIDENCE * self.drift.stds
        present = self.present_responses
        worst = np.minimum(self.plant.health(present + allowance), self.plant.health(present - allowance))
        return np.asarray(self.healthy & (worst >= 0))

    @property
    def as_read(self) -> Array:
        """The `responses` before an `Excerpt` has corrected them for a drift."""
        return self.responses

    @property
    def margin_stds(self) -> Array | None:
        """The std that a drift adds to each measurement's margins. Only an `Excerpt` corrects for one, and has them."""
        return None

    @property
    def readings(self) -> Array:
        """The responses as they were told, doubted ones too."""
        return self._column("responses")

    @property
    def told_labels(self) -> Array:
        """The labels as they were told."""
        return self._column("labels")

    def withheld_since(self, row: int = 0) -> Mask:
        """For each reading from that row on, whether it is in doubt, so that nothing learns from it. A trace is one."""
        return self.plant.layout.anywhere(np.isnan(self.responses[row:]) & ~np.isnan(self.readings[row:]))

    def wild_since(self, row: int = 0) -> Mask:
        """For each reading from that row on, whether it is withheld, and so far off that it is most likely a slip."""
        wild = self.withheld_since(row)
        for column, sensor in enumerate(self.screen.sensors):
            for later in np.flatnonzero(wild[:, column]).tolist():
                wild[later, column] = sensor.is_wild(row + later) and self.told_labels[row + later] >= 0
        return wild

    @property
    def inputs(self) -> Array:
        """The inputs that were applied."""
        return self._column("inputs")

    @property
    def asked(self) -> Array:
        """The inputs that the agent had asked for, or NaN."""
        return self._column("asked")

    @property
    def responses(self) -> Array:
        """The responses that were measured, with NaN for a missing or a doubted one."""
        self._screen()
        return self._column("believed_responses")

    @property
    def labels(self) -> Array:
        """-1 for a measurement that failed, +1 for one that was plainly safe, and else 0."""
        self._screen()
        return self._column("believed_labels")

    @property
    def forecasts(self) -> Array:
        """The mean and the std that were expected of each margin, or NaN, with shape (rows, 2, limits)."""
        return self._column("forecasts")

    @property
    def recordings(self) -> Array:
        """The number of each row's recording. On a dynamic plant, the rows of one follow each other in time."""
        return self._column("recordings")

    @property
    def times(self) -> Array:
        """When each was measured. One that came with no time has its place in the history."""
        return self._column("times")

    def by_recording(self, rows: Array | Mask) -> list[Any]:
        """An array with a row for each measurement, split where a new recording begins."""
        return np.split(rows, np.flatnonzero(np.diff(self.recordings)) + 1)

    @property
    def start(self) -> Start:
        """What the measurements say of the safe start."""
        return self.start_at(np.array(self.plant.safe_start))

    def start_at(self, point: Array) -> Start:
        """What the measurements say of another point to start from."""
        return Start(self.plant, point, self.inputs, self.asked, self.responses, self.labels, self.recordings)

    def _expected(self) -> tuple[Array, Array]:
        """The forecasts' means and stds. Of a trace, only the worst margin was promised, and not where it would be."""
        mean, std = self.forecasts.transpose(1, 0, 2)
        return stretches.whole(self.plant.limits, mean), std

    @property
    def surprises(self) -> Array:
        """By how many standard deviations the worst margin fell short of its forecast. NaN without a forecast."""
        mean, std = self._expected()
        shortfalls = (mean - self.plant.margins(self.responses)) / np.maximum(std, TINY)
        shortfalls[(self.labels[:, None] < 0) & np.isfinite(mean)] = np.inf
        return np.asarray(np.fmax.reduce(shortfalls, axis=1, initial=np.nan))

    @property
    def healthy(self) -> Mask:
        """Whether the measurement neither failed, nor broke a limit, nor left one unmeasured."""
        if len(self._healthy) != len(self):  # it is asked for often, and takes long with long traces
            self._healthy = np.asarray((self.plant.health(self.responses) >= 0) & (self.labels >= 0))
        return self._healthy.copy()

    def has_measured(self, name: str) -> bool:
        """Whether some measurement has a value for this response, or for every point of this trace."""
        values = self.plant.values_of(name, self.responses)
        return bool(np.isfinite(values).all(axis=tuple(range(1, values.ndim))).any())

    def violated_since(self, row: int = 0) -> Mask:
        """For each measurement from that row on, whether it failed or was over a limit."""
        return violated(self.plant, self.readings[row:], self.told_labels[row:])

    @property
    def alarms(self) -> Mask:
        """For each measurement, whether it was expected to be safe, and yet broke a limit or nearly did.

        Nearly means that it lost most of the margin that was forecast, by more than chance explains. A reading whose
        own noise may have cost it that much is no alarm.
        """
        mean, std = self._expected()
        margins = self.plant.margins(self.readings)
        has_forecast = ~np.isnan(self.surprises)
        if not has_forecast.any():
            return has_forecast
        beyond_chance = confidence(_FALSE_ALARM, int(has_forecast.sum()) * len(self.plant.limits))
        if self.counts_every_surprise:
            return np.asarray(self.surprises > beyond_chance)
        is_lost = margins < _NEAR_MISS * mean
        is_noise = self._is_within_noise(np.where(is_lost, _NEAR_MISS * mean - margins, 0.0))
        near_miss = np.any(
            (mean - self.plant.margins(self.responses) > beyond_chance * std) & is_lost & ~is_noise, axis=1
        )
        has_broken = (self.told_labels < 0) | np.any((margins < 0) & ~is_noise, axis=1)
        expected_safe = np.all(mean > 0, axis=1)
        expected_safe |= self.screen.on_way_home(self.by_recording(has_forecast)) & np.isnan(mean).all(axis=1)
        return np.asarray(near_miss | (expected_safe & has_broken))

    def _is_within_noise(self, losses: Array) -> Mask:
        """For each measurement and limit, whether there is a loss of margin, and the reading's noise explains it."""
        is_noise, sensors = np.zeros(losses.shape, dtype=bool), self.screen.sensors
        for row, k in np.argwhere(losses).tolist() if sensors else ():
            limit = self.plant.limits[k]
            is_noise[row, k] = losses[row, k] < _NOISE_STDS * sensors[limit.column].noise(row) / abs(limit.scale)
        return is_noise

    @property
    def miscalibrated(self) -> bool:
        """Whether any measurement is among the `alarms`."""
        return bool(self.alarms.any())
