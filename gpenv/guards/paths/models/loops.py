"""What the feedback model of a response expects, from the state that was measured."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from gpenv.guards.paths.models.feedback import FeedbackModel, LoopMemory
from gpenv.guards.paths.models.response import Readings, ResponseModel, Timing, beyond_noise
from gpenv.guards.paths.settings import PathSettings
from gpenv.numerics import Array, recursions

_RESTS = 2  # settling times at the safe start, over which a model must be stable


class Course(NamedTuple):
    """The response at each row of a path."""

    mean: Array
    spread: Array  # the uncertainty to reckon with


@dataclass(frozen=True)
class Loop:
    """The feedback model of one response, at one moment."""

    model: FeedbackModel
    limit: int  # the one whose margin it follows
    error: float  # of its free runs, beyond the noise
    is_exact: bool  # it fits about as well as the inputs alone, or better
    home: Array
    settings: PathSettings
    memory: LoopMemory
    overdriven: LoopMemory  # had the inputs gone farther ever since the last reading

    @classmethod
    def learn(
        cls, readings: Readings, limit: int, timing: Timing, rival: ResponseModel, settings: PathSettings
    ) -> Self | None:
        """The feedback model of a response. None while that has not moved, or if its `rival` fits much better."""
        if not timing.delays:
            return None
        model = FeedbackModel(readings.history, readings.values, np.array(timing.delays))
        error = beyond_noise(model.misfit, readings.noise)
        is_exact = model.misfit <= settings.feedback_misfit * rival.misfit
        is_fair = error <= settings.floor and model.misfit <= settings.fair_misfit * rival.misfit
        if not (is_exact or is_fair):
            return None
        home = np.array(readings.history.plant.safe_start)
        loop = cls(model, limit, error, is_exact, home, settings, model.memory, model.memory)
        return loop._if_stable_at_start(timing.settling)

    def _if_stable_at_start(self, settling: int) -> Self | None:
        """This loop, or None if its model is unstable at the safe start, where the plant is known to be stable."""
        rest = np.tile(self.home, (_RESTS * settling, 1))
        if not np.all(abs(self.rested().mean(rest)) < 1):
            return None
        is_sure = bool(np.all(self.course(rest).spread < self.settings.resting_spread))
        return replace(self, is_exact=self.is_exact and is_sure)

    def rested(self) -> Self:
        """The loop once the plant has come to rest at the safe start."""
        return self._at(self.model.at_rest(self.home))

    def _at(self, memory: LoopMemory) -> Self:
        return type(self)(self.model, self.limit, self.error, self.is_exact, self.home, self.settings, memory, memory)

    def after_reading(self, actions: Array, margins: Array) -> Self:
        """The loop once these actions have given those margins, which are shares of the start's."""
        return self._at(self.model.run(actions, self.memory, margins[:, self.limit] - 1)[1])

    def after(self, actions: Array) -> Self:
        """The loop once these actions have been played with no reading."""
        memory = self.model.run(actions, self._with_draws())[1]
        return replace(self, memory=memory, overdriven=self._overdrive(actions)[1])

    def _with_draws(self) -> LoopMemory:
        return self.memory.with_draws() if len(self.memory.last) == 1 else self.memory

    def _overdrive(self, actions: Array) -> tuple[Array, LoopMemory]:
        return self.model.run(actions + self.settings.overdrive * (actions - self.home), self.overdriven)

    def mean(self, actions: Array) -> Array:
        """The response that is expected at each of these actions."""
        return self.model.run(actions, self.memory)[0][:, 0]

    def course(self, actions: Array) -> Course:
        """The response that is expected at each of these actions, with its uncertainty."""
        runs = self.model.run(actions, self._with_draws())[0]
        return Course(runs[:, 0].copy(), recursions.scatter(runs, self.settings.path_widening, self.error))

    def runs_away(self, actions: Array) -> bool:
        """Whether the response diverges if the inputs go farther from the safe start than these, by `overdrive`.

        That is allowed for a path that stays among readings which have come near the limit: the model then knows the
        feedback wherever it matters.
        """
        if abs(self._overdrive(actions)[0]).max() < self.model.bound:
            return False
        mean, (lowest, highest) = self.mean(actions), self.model.range
        is_known = 1 + lowest <= self.settings.known_margin and lowest <= mean.min() and mean.max() <= highest
        return not is_known
