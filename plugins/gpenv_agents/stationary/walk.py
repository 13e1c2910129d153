"""The way to an optimum, which often lies in a corner of several limits.

Right at a limit the guards admit only tiny steps, so a search that goes there first is stuck. This one keeps off the
limits by a barrier, which leaves room for whole steps along them, and draws back as the budget is spent.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

import gpenv
from gpenv.numerics import Array
from gpenv.safety import GuardedAgent
from gpenv_agents.stationary.surrogates import Surrogates

LENGTH = gpenv.kernels.LogNormal(0.8, 0.3, high=1.5)
"""The objective's length scales. They stay alike, or an input that has hardly moved would seem not to matter."""
_OPTIMISM = 3.0  # stds of the objective, without which it would never try what an input does
_FADING, _POWER = 0.7, 2.5  # in this last share of the budget the barrier draws back, by this power
_LEAST_ROOM = 1e-3


def suits(agent: GuardedAgent, goal: gpenv.Goal) -> bool:
    """Whether this is the optimum of a plant with limits, in several inputs that all move freely."""
    plant = agent.plant
    moves_freely = not (plant.grid.any() or plant.mixtures or agent.playback.holds_an_input)
    is_plain = goal.kind == "best" and not goal.held_responses and bool(plant.limits)
    return is_plain and moves_freely and len(plant.inputs) > 1 and agent.branches.first.is_ready


@dataclass
class Walk:
    """`left` is the share of the budget that is left."""

    agent: GuardedAgent
    goal: gpenv.Goal
    surrogates: Surrogates
    left: float

    @property
    def ample(self) -> float:
        """The margin under which the barrier rises. At first that is the whole margin of the start."""
        return float(np.clip(self.left / _FADING, 0.0, 1.0) ** _POWER)

    def cost(self, evidence: Any, optimism: float = _OPTIMISM) -> Array:
        """Of measuring at each row that the evidence is on, in spreads of the objective."""
        name, sign = self.goal.objective
        mean, std = self.surrogates.in_spreads(name, evidence.X, sign)
        room = np.clip(evidence.mean / max(self.ample, _LEAST_ROOM), _LEAST_ROOM, 1.0)
        barrier = np.sum(room - 1 - np.log(room), axis=1)
        return np.asarray(mean - optimism * std + barrier)

    def score(self, X: Array) -> Array:
        return np.where(self.goal.admits(X), -self.cost(self.agent.evidence_on(X)), -np.inf)

    def aims(self) -> Array:
        """Steps from the best measurement that meets the conditions. There are none, while none does."""
        history = self.agent.history
        known = history.inputs[history.healthy & self.goal.admits(history.inputs)]
        if not len(known):
            return known
        best = known[np.argmin(self.cost(self.agent.evidence_on(known), optimism=0.0))]
        return self.agent.steps_downhill(self.cost, best, self.goal.box(self.goal.where))
