"""What the transient agents share: the design, the playing of plans, and the monitor."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import qmc

import gpenv
from gpenv.numerics import Array, threads
from gpenv_agents.priors import warn_without_priors
from gpenv_agents.transient import rest
from gpenv_agents.transient.tour import Leg, Plan, Tour
from gpenv_agents.transient.trajectories import Point, Shape

_TRIES = 3  # for a target that the monitor keeps turning back from
_PATIENCE = 100  # rests in a row that may pass without a sound reading


class TransientAgent(gpenv.Agent):
    """Visits `budget` points of a Sobol design in the phase space. A subclass chooses the shape and the tours.

    `plan` gives a whole trajectory, which ends once the plant has settled at the safe start. Played through `step`,
    a plan is left at its last target, or on arriving home, if another can safely go on from there.
    """

    plant_kinds = ("dynamic",)
    model_abilities = (gpenv.Ability.SAFE_STD,)
    default_model = "dtc-me"
    _shape_class: ClassVar[type[Shape]]
    targets: gpenv.Targets

    def __init__(self, plant: gpenv.Plant, **options: Any) -> None:
        super().__init__(plant, **options)
        if unbounded := [signal.name for signal in plant.inputs if signal.max_rate is None]:
            raise gpenv.GpenvError(
                f"The agent {self.name} needs a max_rate for every input, and {unbounded[0]!r} has none. "
                "Give the fastest change that it allows, in units a second."
            )
        warn_without_priors(self)
        self.shape, (fall, rise) = self._shape_class(plant), plant.max_changes
        unit = qmc.Sobol(2 * len(plant.inputs), rng=self.seed).random_base2((self.budget - 1).bit_length())
        inputs, rates = np.hsplit(unit[: self.budget], 2)
        inputs, rates = plant.from_unit(inputs), rates * (fall + rise) - fall
        self.points, self.targets = list(map(Point, inputs, rates)), gpenv.Targets(inputs, rates / (plant.dt or 1.0))
        self.tries_left = np.full(self.budget, _TRIES)
        self._arrivals: dict[int, int] = {}
        self._forks: dict[int, Point] = {}
        self._retreating, self._vain_rests = False, 0

    @abstractmethod
    def _next_tour(self, start: Point, baseline: rest.Baseline) -> Tour:
        """The legs to play from there. With none from the safe start, the run ends."""

    def _alarming(self, margins: Array, forecast: Array | None) -> bool:
        """Whether the margins that were just measured, with what was forecast for them, call for turning back."""
        return False

    def _open_targets(self) -> list[int]:
        return np.flatnonzero(~self.targets.reached & (self.tries_left > 0)).tolist()

    def _leg_to(self, start: Point, target: int) -> Leg:
        return Leg(self.shape.join(start, self.points[target]), self.points[target], target)

    @property
    def spent(self) -> int:
        return int(np.count_nonzero(self.targets.reached))

    @property
    def done(self) -> bool:
        if (start := self._forks.pop(len(self.playback.pending), None)) is not None and self.stop_reason is None:
            self._play_tour(start)
        return super().done

    def plan(self) -> Array:
        if len(self.playback.pending) or self.stop_reason is not None:
            return self.playback.pending
        if not self.playback.at_start:
            self._retreat()
        elif self.plant.limits and (rest.baseline(self) is None or not self.history.healthy[-1]):
            return self._rest_again()
        elif not (tour := self._play_tour(self.shape.home)).legs:
            if rest.samples_at_rest(self) >= min(tour.outlook.settling / 2, len(self.history)):
                return self.stop(f"no safe target left: {self.spent} of {self.budget} were reached")
            self._play(tour.plan()._replace(forks={}), retreating=False)  # effects are still to come
        return self.playback.pending

    def _rest_again(self) -> Array:
        """Nothing moves until the plant reads as healthy."""
        self._vain_rests += 1
        if self._vain_rests > _PATIENCE:
            return self.stop(
                f"no healthy reading: {_PATIENCE * rest.SAMPLES} samples at the safe start were missing or over a "
                "limit. Check the sensors and the plant."
            )
        self._retreat()
        return self.playback.pending

    @threads.single_thread
    def _play_tour(self, start: Point) -> Tour:
        tour = self._next_tour(start, rest.baseline(self) or rest.Baseline(np.zeros(0), np.zeros(0)))
        if tour.legs:
            self._play(tour.plan(), retreating=False)
            self._vain_rests = 0
        return tour

    def _play(self, plan: Plan, retreating: bool) -> None:
        self.playback.start(plan.actions, f"The plan of {self.name}", plan.forecasts)
        self._arrivals, self._forks, self._retreating = plan.arrivals, plan.forks, retreating

    def _retreat(self) -> None:
        """Home by the fastest ramp, and a rest there."""
        position = np.clip(self.playback.position, self.plant.low, self.plant.high)
        actions = np.vstack([self.shape.retreat(position), np.tile(self.shape.home.inputs, (rest.SAMPLES, 1))])
        self._play(Plan(actions, None, {}, {}), retreating=True)

    def _turn_back(self) -> None:
        if not self._retreating and self.stop_reason is None:
            if self._arrivals:
                self.tries_left[self._arrivals[max(self._arrivals)]] -= 1
            self._retreat()

    def step(self, obs: ArrayLike | None = None) -> Array:
        """The monitor: a reading that is missing or alarming turns it back."""
        if obs is not None and self.plant.limits:
            margins = self.plant.margins(obs).reshape(-1, len(self.plant.limits))[-1]
            forecast = self.history.forecasts[-1] if len(self.history) else None
            if not self.done and (not margins.min() >= 0 or self._alarming(margins, forecast)):
                self._turn_back()
        return super().step(obs)

    def update(
        self, action: ArrayLike, obs: ArrayLike, reward: Any = None, terminated: Any = False, truncated: Any = False,
        info: Mapping[str, Any] | None = None,
    ) -> None:  # fmt: skip
        pending, known = self.playback.pending, len(self.history)
        super().update(action, obs, reward, terminated, truncated, info)
        left = len(pending) - self.playback.last_followed
        for moment in [moment for moment in self._arrivals if moment >= left]:
            self.targets.reached[self._arrivals.pop(moment)] = True
        if not len(self.playback.pending):
            if self._arrivals:  # the plant did not follow the plan
                self.tries_left[self._arrivals[max(self._arrivals)]] -= 1
            self._arrivals, self._forks, self._retreating = {}, {}, False
        elif len(self.history) > known and self.plant.limits and self._last_was_unhealthy():
            self._turn_back()

    def _last_was_unhealthy(self) -> bool:
        return bool(self.history.labels[-1] < 0 or self.plant.health(self.history.responses[-1]) < 0)
