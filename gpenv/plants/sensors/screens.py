"""What a history withholds from its learners, on each kind of plant."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Protocol

import numpy as np

from gpenv.numerics import Array, Indices, Mask, wild
from gpenv.plants.drift import places_of
from gpenv.plants.plant import Plant
from gpenv.plants.sensors import findings
from gpenv.plants.sensors.findings import Findings
from gpenv.plants.sensors.sensor import Log, Sensor

_CONTEXT = 1000  # earlier samples, among which new ones are judged


class Measured(Protocol):
    """What a screen needs of a history."""

    @property
    def inputs(self) -> Array: ...
    @property
    def settings(self) -> Array: ...
    @property
    def readings(self) -> Array: ...
    @property
    def told_labels(self) -> Array: ...


class Verdict(NamedTuple):
    """On the readings from the row `first` on. Those before it stay as they were."""

    first: int
    withheld: Mask  # a column for each response
    failed: Mask


class Fault(NamedTuple):
    """The responses whose sensors failed their checks, and the first row after their last good repeat."""

    names: list[str]
    first: int


class Screen(ABC):
    """Judges a plant's readings as they come."""

    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        self.sensors: list[Sensor] = []
        """One for each response, if a measurement of this plant can be repeated."""
        self.places: Indices = np.empty(0, np.intp)
        """For each such measurement, a number that it shares with those at its setting, in whatever conditions."""
        self.given_findings: Findings = {}
        """Those of another screen, from which the sensors may resume."""
        self.judged_anew = 0
        """The readings that the sensors have judged themselves."""

    @staticmethod
    def of(plant: Plant) -> "Screen":
        return {"stationary": RepeatScreen, "dynamic": SpikeScreen}[plant.kind](plant)

    @abstractmethod
    def judge(self, told: Measured, judged: int) -> Verdict:
        """The verdict on all measurements, of which `judged` were seen before."""

    def on_way_home(self, has_forecast: list[Mask]) -> Mask | bool:
        """For each measurement, whether it may lie on a way home, which is held safe though it has no forecast."""
        return False

    def findings(self) -> Findings:
        """For each sensor its own findings, or while it is in doubt, any that it was given."""
        found: dict[str, Array] = {}
        for sensor in self.sensors:
            own = sensor.findings()
            if own is None:
                found |= findings.find(self.given_findings, sensor, sensor.log)
            else:
                found[findings.fingerprint(sensor, sensor.log, len(own))] = own
        return found

    @property
    def in_doubt(self) -> list[Sensor]:
        """The sensors that wait for a check."""
        return [sensor for sensor in self.sensors if sensor.unconfirmed]

    @property
    def fault(self) -> Fault | None:
        sensors = zip(self._plant.response_names, self.sensors, strict=False)
        faulty = {name: sensor.sound_rows for name, sensor in sensors if sensor.fault is not None}
        return Fault(list(faulty), min(faulty.values())) if faulty else None


class RepeatScreen(Screen):
    """On a stationary plant each sensor is held to its forecasts, and to repeats of earlier measurements.

    A trace has one sensor, and is believed or doubted as a whole.
    """

    def __init__(self, plant: Plant) -> None:
        super().__init__(plant)
        columns = range(len(plant.responses))
        self.sensors = [Sensor([limit for limit in plant.limits if limit.column == column]) for column in columns]
        self._numbers: dict[tuple[float, ...], int] = {}

    def judge(self, told: Measured, judged: int) -> Verdict:
        plant, readings = self._plant, self._plant.layout.gauges(told.readings)
        is_condition = ~plant.settable & ~np.isin(np.arange(len(plant.inputs)), list(plant.choices))
        settings = places_of(plant, told.settings[judged:])[:, ~is_condition].tolist()
        new = [self._numbers.setdefault(tuple(setting), len(self._numbers)) for setting in settings]
        self.places = np.append(self.places, new)
        points = np.ascontiguousarray(plant.embedded(told.inputs))
        withheld, failed = np.zeros(readings.shape, dtype=bool), np.zeros(len(readings), dtype=bool)
        for column, sensor in enumerate(self.sensors):
            log = Log(points, self.places, told.told_labels < 0, readings[:, column].copy())
            if not judged:
                for given in findings.find(self.given_findings, sensor, log).values():
                    sensor.resume(given)
            self.judged_anew += sensor.follow(log)
            missing, alarming = sensor.withheld()
            withheld[missing, column] = failed[alarming] = True
        if self.fault is not None:
            withheld[self.fault.first :] = True
        return Verdict(0, withheld, failed)


class SpikeScreen(Screen):
    """A sample of a dynamic plant cannot be repeated, so it is held against those before and after it."""

    def on_way_home(self, has_forecast: list[Mask]) -> Mask:
        """Such a way follows samples of its recording that had one."""
        return np.concatenate([np.logical_or.accumulate(recording) for recording in has_forecast])

    def judge(self, told: Measured, judged: int) -> Verdict:
        readings = told.readings
        start, first = max(judged - _CONTEXT, 0), max(judged - wild.NEIGHBOURS, 0)
        times = np.arange(float(start), len(readings))[:, None]
        withheld, failed = [], []
        for response, values in zip(self._plant.responses, readings[start:].T, strict=True):
            withheld.append(wild.wild(times, values, response.low, response.high, first - start))
            failed.append(wild.towards_limit(values, withheld[-1], response.low, response.high))
        return Verdict(first, np.column_stack(withheld), np.any(failed, axis=0))
