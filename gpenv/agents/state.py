"""Where a run or a campaign stands. An agent keeps it as it goes, and a journal's replay comes to the same."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from gpenv.agents.targets import Targets
from gpenv.errors import GpenvError
from gpenv.models.residual import Prior
from gpenv.numerics import ROUNDING, Array, Mask
from gpenv.plants import feasible
from gpenv.plants.history import History
from gpenv.plants.plant import Plant
from gpenv.plants.start import NEAR


class Told(NamedTuple):
    """Measurements, with a row for each. What is None, the state works out for itself."""

    inputs: Array
    responses: Array
    labels: Array
    times: Array | None = None
    forecasts: Array | None = None
    recordings: Array | None = None  # their numbers, from 0
    asked: Array | None = None  # the inputs that were proposed
    followed: int | None = None  # how many of the first rows are what the pending plan asked for
    older: bool | None = None  # they were measured before, and say nothing of where the plant is now
    free: bool = False  # they spend no budget


class Offer(NamedTuple):
    """One row of a batch."""

    inputs: Array
    forecast: Array | None


def rows_followed(plant: Plant, plan: Array, inputs: Array) -> int:
    """How many of the rows of inputs, from the first on, are what the plan asks for."""
    count = min(len(inputs), len(plan))
    on_course = np.all(abs(inputs[:count] - plan[:count]) <= NEAR * (plant.high - plant.low), axis=1)
    return count if on_course.all() else int(on_course.argmin())


class State(ABC):
    """The measurements, the position of the inputs, the plan that is pending, and the budget that is spent."""

    has_settings: ClassVar[bool]  # the plant is safe or not by its present inputs alone, so it may stay where it is
    bound_on_changes: ClassVar[str]  # the option of an input that limits one step

    def __init__(self, plant: Plant) -> None:
        self.plant, self.history = plant, History(plant)
        self._low, self._high = plant.low, plant.high
        self._fall, self._rise = plant.max_changes
        self._start = np.array(plant.safe_start)
        self._near = NEAR * (plant.high - plant.low)
        self._settable = plant.settable
        self.position: Array = self._start
        self.recording = 0  # the number of the present one
        self._recording_is_empty = True
        self.paid_measurements = self.plans_played = 0
        self.targets: Targets | None = None  # that the plans aim at
        self.violation: str | None = None  # the first since the last amendment, as a reason to stop
        self.memory: dict[str, Any] = {}  # JSON values: what the agent must know beyond the history
        self.calls: set[str] = set()  # the agent's gated methods that are running
        self.fixed: Array = np.full(len(self._start), np.nan)  # the values that `Agent.fix` gave
        self.others: Array = np.empty((0, len(self._start)))
        """While a batch is planned: the proposals that are out already, and whose results the next must do without."""
        self.priors: dict[str, Prior] = {}
        """For each response that has a prior, its values at rows of inputs."""
        self.batch_size = 1  # of the batch that is being planned
        self.offered: list[Offer] = []  # of the last batch, those that have not been told
        self.clear()

    @property
    @abstractmethod
    def spent(self) -> int:
        """How much of the budget is used."""

    @property
    def at_start(self) -> bool:
        """Whether the inputs are at the safe start."""
        return self._is_near(self._start)

    @property
    def has_come_home(self) -> bool:
        """Whether the settable inputs are at the safe start, or as near as the bench got when it was asked."""
        places = np.vstack([self.position, self.history.asked[-1:]])
        return bool(np.all((places == self._start)[:, self._settable], axis=1).any())

    @property
    def held(self) -> Array:
        """The value that each input must have next, or NaN: its fixed one, or its last if it is not settable."""
        last = self.history.inputs[-1] if len(self.history) else self._start
        return np.where(np.isnan(self.fixed) & ~self._settable, last, self.fixed)

    @property
    def holds_an_input(self) -> bool:
        """Whether any input is fixed, or is not settable."""
        return not np.isnan(self.held).all()

    def nearest(self, X: Array) -> Array:
        """For each row, about the nearest that is on the plant's grids, in its mixtures, and at the `held` values."""
        return feasible.nearest(self.plant, X, feasible.box_holding(self.plant, self.held))

    def may_join(self, X: Array) -> Mask:
        """For each row, whether it is within `max_step` of all `others`, so that a batch keeps that in any order."""
        return np.asarray(np.all(abs(X[:, None] - self.others) <= self._rise * (1 + ROUNDING), axis=(1, 2)))

    def _is_near(self, point: Array) -> bool:
        return bool(np.all(abs(self.position - point) <= self._near))

    @property
    @abstractmethod
    def must_go_on(self) -> bool:
        """Whether the run cannot end here, whatever the budget or a violation says."""

    @abstractmethod
    def affordable(self, actions: Array, budget_left: int) -> Array:
        """The part of a plan that so much budget pays for."""

    def require_settings(self, what: str) -> None:
        """Refuses what only a stationary plant can do."""
        if not self.has_settings:
            raise GpenvError(f"{what} serves stationary plants, and this one has a dt.")

    @abstractmethod
    def way_back(self, permits: Callable[[Array], Mask]) -> Array:
        """The actions from the position to the safe start, by a way that `permits` allows. It asks no model."""

    @abstractmethod
    def was_at(self, inputs: Array) -> None:
        """Takes in that the plant was measured there, though that reading does not count."""

    @abstractmethod
    def plant_has_changed(self) -> None:
        """Takes in that the plant is described anew from here on."""

    def expect(self, actions: Array, forecasts: Array | None = None, arrivals: Mapping[int, int] | None = None) -> None:
        """Replaces the pending plan by one that has passed the gate.

        `forecasts` has what `Agent.forecast` gives, for each row. `arrivals` is as `Targets.arrivals` gives it.
        """
        actions.flags.writeable = False
        self.pending, self.forecasts, self.arrivals = actions, forecasts, dict(arrivals or {})
        self.waiting: str | None = None  # why there is no plan in the present conditions

    def clear(self) -> None:
        """Withdraws the pending plan."""
        self.expect(np.empty((0, len(self._start))))

    def give_up(self) -> None:
        """Withdraws the pending plan, which counts as a miss of the target that it would have reached next."""
        if self.arrivals and self.targets is not None:
            self.targets.misses[self.arrivals[max(self.arrivals)]] += 1
        self.clear()

    def next_action(self) -> Array:
        """The first pending row, held within the box and the rate bounds even if the last was not applied exactly."""
        action = np.minimum(np.maximum(self.pending[0], self.position - self._fall), self.position + self._rise)
        return np.asarray(np.minimum(np.maximum(action, self._low), self._high))

    def towards(self, target: Array) -> Array:
        """The point on the straight line from the position to the target that is as far as one step may go."""
        change = target - self.position
        steps = np.maximum(change / self._rise, -change / self._fall).max()
        return target if steps <= 1 + ROUNDING else np.asarray(self.position + change / steps)

    def record(self, told: Told) -> None:
        """Takes in measurements, and moves on by them."""
        count, first = len(told.inputs), len(self.history)
        if not count:
            return
        self.waiting = None
        if self.offered and told.asked is None:
            told = self._as_offered(told)
        followed = rows_followed(self.plant, self.pending, told.inputs) if told.followed is None else told.followed
        older = told.older
        if older is None:
            answers_plan = followed > 0 or count == len(self.pending)
            older = not (answers_plan or count == 1 or self.must_go_on)
        forecasts = self._planned_forecasts(count, followed) if told.forecasts is None else told.forecasts
        self.history.append(
            inputs=told.inputs,
            asked=self._asked(count, older) if told.asked is None else told.asked,
            responses=told.responses,
            labels=told.labels,
            forecasts=forecasts,
            recordings=self._advance(told._replace(older=older), followed),
            times=np.arange(first, first + count, dtype=float) if told.times is None else told.times,
        )
        if not older and self.violation is None:
            self._look_for_violation(first)

    def _as_offered(self, told: Told) -> Told:
        """The measurements, each matched with the nearest row of the batch, in whatever order they come."""
        asked = np.full(told.inputs.shape, np.nan)
        forecasts = self._planned_forecasts(len(asked), 0) if told.forecasts is None else np.array(told.forecasts)
        for row, inputs in enumerate(told.inputs):
            gaps = [np.max(abs(offer.inputs - inputs) / self._near * self._settable) for offer in self.offered]
            if min(gaps, default=np.inf) <= 1:
                asked[row], forecast = self.offered.pop(int(np.argmin(gaps)))
                if forecast is not None and rows_followed(self.plant, asked[[row]], inputs[None]):
                    forecasts[row] = forecast
        if np.isnan(asked).all():
            return told
        return told._replace(asked=asked, forecasts=forecasts, followed=0, older=False)

    def _asked(self, count: int, older: bool) -> Array:
        asked = np.full((count, len(self._start)), np.nan)
        if not older:
            asked[: len(self.pending)] = self.pending[:count]
        return asked

    def _planned_forecasts(self, count: int, followed: int) -> Array:
        forecasts = np.full((count, 2, len(self.plant.limits)), np.nan)
        if self.forecasts is not None:
            forecasts[:followed] = self.forecasts[:followed]
        return forecasts

    def _look_for_violation(self, first: int) -> None:
        violated = self.history.violated_since(first)
        if violated.any():
            where = self.history.inputs[first + violated.argmax()].tolist()
            self.violation = f"violation: the measurement at {where} failed, or was over a limit"

    @abstractmethod
    def _advance(self, told: Told, followed: int) -> Array:
        """Moves the position, the plan and the budget on, and gives the number of each row's recording."""

    def _recording_numbers(self, told: Told) -> Array:
        """The number of each row's recording: the present one, unless the rows say where new ones begin."""
        numbers = np.full(len(told.inputs), float(self.recording))
        if told.recordings is not None:
            numbers += told.recordings
        self.recording, self._recording_is_empty = int(numbers[-1]), False
        return numbers

    def _play(self, rows: int) -> None:
        """Takes so many rows off the pending plan, and marks the targets that they reach."""
        self.pending = self.pending[rows:]
        self.forecasts = None if self.forecasts is None else self.forecasts[rows:]
        if self.targets is not None:
            for rows_left in [moment for moment in self.arrivals if moment >= len(self.pending)]:
                self.targets.reached[self.arrivals.pop(rows_left)] = True
        if not len(self.pending):
            self.clear()

    def end_plan(self) -> None:
        """The bench has stopped playing. If that was before the plan's end, the plant is back at the safe start."""
        if len(self.pending):
            self.plans_played += 1
            self.give_up()
            self.end_recording()

    def end_recording(self) -> None:
        """The plant is back at the safe start, after a break of unknown length."""
        self.clear()
        if not self._recording_is_empty:
            self.recording += 1
        self.position, self._recording_is_empty = self._start, True

    def resume(self, earlier: Self) -> None:
        """Goes on from where another state stands, whose measurements this one has been given."""
        self.clear()
        self.position, self.violation = earlier.position, earlier.violation
        self.paid_measurements, self.plans_played = earlier.paid_measurements, earlier.plans_played
        self.recording, self._recording_is_empty = earlier.recording, earlier._recording_is_empty
        self.memory = copy.deepcopy(earlier.memory)
        self.history.counts_every_surprise = earlier.history.counts_every_surprise
