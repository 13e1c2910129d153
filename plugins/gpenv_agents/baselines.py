"""Designs with no safety, for comparison."""

import numpy as np
from scipy.stats import qmc

import gpenv
from gpenv.numerics import Array


class Sobol(gpenv.Agent):
    """A scrambled Sobol sequence over the whole box. It ignores the limits: never run it on a real plant.

    A random point takes the place of a forbidden one, and with a `max_step` it goes only part of the way.
    """

    def plan(self) -> Array:
        sequence = qmc.Sobol(len(self.plant.inputs), rng=self.seed)
        if len(self.history):
            sequence.fast_forward(len(self.history))
        target = self.plant.from_unit(sequence.random(1))[0]
        if not self.plant.allows(target):
            others = self.plant.from_unit(self.random().random((10_000, len(target))))
            target = np.vstack([others[self.plant.allows(others)], self.plant.safe_start])[0]
        return self.playback.towards(target)[None]
