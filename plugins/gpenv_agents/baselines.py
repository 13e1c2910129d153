"""Designs with no safety, for comparison."""

from scipy.stats import qmc

import gpenv
from gpenv.numerics import Array


class Sobol(gpenv.Agent):
    """A scrambled Sobol sequence over the whole box. It ignores the limits: never run it on a real plant."""

    def plan(self) -> Array:
        sequence = qmc.Sobol(len(self.plant.inputs), rng=self.seed)
        if len(self.history):
            sequence.fast_forward(len(self.history))
        return self.plant.from_unit(sequence.random(1))
