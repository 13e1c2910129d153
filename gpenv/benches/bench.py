"""A plant on a bench: set, wait, read. All that is not particular to one protocol."""

import itertools
import math
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from gpenv.benches import wiring
from gpenv.benches.clocks import Clock, SimulatedClock, WallClock
from gpenv.benches.driver import BenchError, Simulator, Unreachable
from gpenv.benches.heartbeat import Heartbeat
from gpenv.benches.link import Link
from gpenv.benches.setter import Setter
from gpenv.errors import GpenvWarning
from gpenv.numerics import Array, Mask
from gpenv.plants.env import float32_slack
from gpenv.plants.plant import Plant

_SCAN = 0.02  # seconds between two looks at whether a controller has taken a value in
_TRIES = 8  # of each step of a way

Finding = TypeVar("Finding")


class Sample(NamedTuple):
    """One measurement. `faults` says of each signal that is NaN why it is."""

    inputs: Array
    responses: Array
    tripped: bool
    faults: dict[str, str]

    @property
    def note(self) -> str:
        return " ".join(f"{name} counts as missing: {fault}." for name, fault in self.faults.items())

    def blind(self, plant: Plant, why: str) -> "Sample":
        """The same with no response."""
        missing = np.full(len(plant.responses), math.nan)
        return self._replace(responses=missing, faults=dict.fromkeys(plant.response_names, why))


class Bench(ABC):
    """Making one connects, and writes nothing. `look_up` is called during long waits, and may raise to end them."""

    def __init__(self, plant: Plant, path: str | Path, look_up: Callable[[], None] = lambda: None) -> None:
        self.plant, self.wiring, self._look_up = plant, wiring.read(plant, path), look_up
        self.start = np.array(plant.safe_start)
        self.position = self.start
        """The setting that the bench has last taken."""
        self.is_in_doubt = False
        """Whether a write, and nothing else, may have left the inputs somewhere else than there."""
        self._has_written = False
        driver = self.wiring.driver
        self._link = Link(driver, self.wiring.reconnect)
        self._clock: Clock = SimulatedClock(self._link, driver) if isinstance(driver, Simulator) else WallClock()
        self._heartbeat: Heartbeat | None = None
        self._last_count: float | str | None = None
        try:
            self._setter = Setter(plant, self.wiring.inputs, self._link)
            if self.wiring.heartbeat is not None:
                self._heartbeat = Heartbeat(self._link, self.wiring.heartbeat, self.wiring.beat_period)
            self.restart_simulation()
        except BaseException:
            self.close()
            raise

    def restart_simulation(self) -> None:
        """Puts a simulation at time 0 and at the safe start. A real bench stays as it is."""
        driver = self.wiring.driver
        if isinstance(driver, Simulator):
            self._link.call(lambda: driver.restart(self._setter.raw(self.start)))

    def check(self) -> dict[str, float]:
        """The value of each input and response. It raises unless every address of the bench file reads well."""
        wires = self.wiring
        signals = [*wires.inputs, *wires.responses]
        channels = [*signals, *self._setter.readbacks, *filter(None, [wires.heartbeat, wires.alive, wires.tripped])]
        found = list(zip(channels, self._link.read(channels), strict=True))
        faults = {f"{channel.name}: {value}": None for channel, value in found if isinstance(value, str)}
        if faults:
            raise BenchError(f"Not every signal can be read. {'; '.join(faults)}.")
        return {channel.name: float(value) for channel, value in found[: len(signals)]}

    def start_heartbeat(self) -> None:
        if self._heartbeat is not None:
            self._heartbeat.start()

    def locate(self, known: Array) -> Array:
        """Where the inputs are, in the very numbers of a row of `known` where they read as those."""
        try:
            return self._setter.position(np.vstack([known, self.position, self.start]))
        except BenchError:
            self.is_in_doubt = self._has_written
            raise

    def allows(self, X: Array) -> Mask:
        """For a setting or for each row, whether the plant allows it. What is only measured may leave the box."""
        plant = self.plant
        return plant.allows(np.where(plant.settable, X, np.clip(X, plant.low, plant.high)))

    def is_home(self, inputs: Array) -> bool:
        return bool(np.all((inputs == self.start)[self.plant.settable]))

    def in_reach(self, origin: Array, targets: Array) -> Mask:
        """For a setting or for each row, whether one step from the origin may go there."""
        (fall, rise), slack = self.plant.max_changes, float32_slack(self.plant) + self._setter.rounding
        return np.asarray(np.all((origin - targets <= fall + slack) & (targets - origin <= rise + slack), axis=-1))

    def conditions(self) -> dict[str, float]:
        """The present value of each input that is not settable."""
        channels = [channel for channel in self.wiring.inputs if not self.plant.input(channel.name).settable]
        found = zip(channels, self._link.read(channels) if channels else [], strict=True)
        return {channel.name: _required(channel.name, value) for channel, value in found}

    def measure(self, inputs: Array) -> Sample:
        """Applies a setting, and reads: once it has settled, or on a dynamic plant when the next sample is due."""
        self._require_allowed(inputs)
        if self._heartbeat is not None:
            self._heartbeat.require_beating()
        sample = self._apply_and_read(inputs)
        if sample.faults:
            warnings.warn(sample.note, GpenvWarning, stacklevel=2)
        return sample

    @abstractmethod
    def _apply_and_read(self, inputs: Array) -> Sample: ...

    @abstractmethod
    def _pass_through(self, inputs: Array) -> None:
        """Takes one step of a way, and lets the plant follow it."""

    @abstractmethod
    def _wait_to_retry(self) -> None: ...

    @abstractmethod
    def own_way(self, position: Array, trail: Array) -> Array | None:
        """A way to the safe start that needs no agent, if there is one. `trail` has the harmless settings so far."""

    @property
    def _settling_time(self) -> float:
        return self.wiring.settle

    def _require_allowed(self, inputs: Array) -> None:
        if not self.allows(inputs) or self.plant.off_grid(inputs).any():
            raise BenchError(f"The plant forbids the setting {inputs.tolist()}, or it is off its grid. It is not set.")
        if not self.in_reach(self.position, inputs):
            raise BenchError(
                f"From {self.position.tolist()} to {inputs.tolist()} is more than max_step or max_rate allows. "
                "It is not set."
            )

    def _write(self, inputs: Array) -> None:
        self._has_written = self.is_in_doubt = True
        self._setter.write(inputs)

    def _set(self, inputs: Array) -> None:
        """Writes a setting, and waits until it reads back, since a controller takes it in only with its next scan."""
        self._write(inputs)
        if mismatch := self._lasting(lambda: self._setter.mismatch(inputs, self._setter.read())):
            raise BenchError(mismatch)
        self.position, self.is_in_doubt = inputs, False

    def _insist(self, write: Callable[[Array], None], inputs: Array) -> None:
        """Repeats a step that is refused, since without it the next one is longer than max_step or max_rate allows."""
        for tries_left in reversed(range(_TRIES)):
            try:
                return write(inputs)
            except BenchError as error:
                if isinstance(error, Unreachable) or not tries_left:
                    raise
            self._wait_to_retry()

    def _lasting(self, find: Callable[[], Finding]) -> Finding:
        """What is still found after the time-out. It gives up looking as soon as nothing is."""
        ends_at = time.monotonic() + self.wiring.driver.timeout
        while (found := find()) and time.monotonic() < ends_at:
            time.sleep(_SCAN)
        return found

    def _count_of_life(self) -> float | str | None:
        return None if self.wiring.alive is None else self._link.read([self.wiring.alive])[0]

    def _sample(self) -> Sample:
        """One reading of all signals, which counts only if the inputs still read back."""
        wires, plant = self.wiring, self.plant
        measured = [k for k, signal in enumerate(plant.inputs) if not signal.settable]
        flags = [*filter(None, [wires.alive, wires.tripped])]
        groups = [self._setter.readbacks, wires.responses, [wires.inputs[k] for k in measured], flags]
        values = iter(self._link.read([channel for group in groups for channel in group]))
        readbacks, responses, conditions, states = ({each.name: next(values) for each in group} for group in groups)

        tripped = _required("tripped", states.get("tripped", 0.0)) != 0
        mismatch = self._setter.mismatch(self.position, list(readbacks.values()))
        if mismatch and not tripped:  # an interlock may well have moved the inputs
            raise BenchError(mismatch)
        inputs = self._setter.rounded(self.position)
        inputs[measured] = [_required(name, value) for name, value in conditions.items()]
        faults = {name: value for name, value in responses.items() if isinstance(value, str)}
        numbers = np.array([math.nan if isinstance(value, str) else value for value in responses.values()])
        sample = Sample(inputs, numbers, tripped, faults)
        if mismatch:
            return sample.blind(plant, "the bench has tripped")
        return sample if self._is_fresh(states.get("alive")) else sample.blind(plant, "alive has not changed")

    def _is_fresh(self, count: float | str | None) -> bool:
        last, self._last_count = self._last_count, count
        return count is None or (not isinstance(count, str) and count != last)

    def follow(self, way: Array) -> None:
        """Plays a way to the safe start. It leaves out a step that keeps failing only if the next is in reach."""
        for inputs, next_inputs in itertools.pairwise(way):
            try:
                self._pass_through(inputs)
            except BenchError as error:
                if isinstance(error, Unreachable) or not self.in_reach(self.locate(way), next_inputs):
                    raise
        if len(way):
            self._insist(self._set, way[-1])
        self.position = self.start

    def rest(self) -> None:
        """Lets the plant settle at the safe start, and raises if it is tripped there."""
        self._last_count = self._count_of_life()
        self._clock.wait(self._settling_time, self._look_up)
        if self.wiring.tripped is not None and _required("tripped", *self._link.read([self.wiring.tripped])):
            raise BenchError("The bench is tripped at the safe start. Reset its interlock, and start again.")

    def close(self) -> None:
        if self._heartbeat is not None:
            self._heartbeat.stop()
        self._link.close()


def _required(name: str, value: float | str) -> float:
    if isinstance(value, str):
        raise BenchError(f"{name} cannot be read: {value}.")
    return value
