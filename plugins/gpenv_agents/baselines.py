"""Designs with no safety, for comparison."""

import numpy as np
from scipy.stats import qmc

import gpenv
from gpenv.numerics import Array

_SUBSTITUTES = 10_000  # random points, of which the first that is allowed replaces a forbidden one


class Sobol(gpenv.Agent):
    """A scrambled Sobol sequence over the whole box. It ignores the limits: never run it on a real plant.

    A random point takes the place of a forbidden one, and with a `max_step` it goes only part of the way.
    """

    def plan(self) -> Array:
        sequence = qmc.Sobol(len(self.plant.inputs), rng=self.seed)
        plant, state = self.plant, self.playback
        used = len(self.history) + len(state.others)
        if used:
            sequence.fast_forward(used)
        target = state.nearest(plant.spread(sequence.random(1)))[0]
        if not plant.allows(target):
            others = state.nearest(plant.spread(self.random().random((_SUBSTITUTES, len(target)))))
            target = np.vstack([others[plant.allows(others)], plant.safe_start])[0]
        action = state.nearest(state.towards(target)[None])
        for rows in (action, state.nearest(state.position[None])):
            if self.may_play(rows):
                return rows
        raise gpenv.WaitingError("No step leads to the values that are held. Fix others, or take the plant there.")
