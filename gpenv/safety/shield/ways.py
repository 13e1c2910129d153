"""Straight ways between the inputs of a dynamic plant, within its bounds on their rates."""

import math

import numpy as np

from gpenv.numerics import Array
from gpenv.plants.plant import Plant


class Ways:
    """Makes the ways of one plant, each as the rows of its actions."""

    def __init__(self, plant: Plant) -> None:
        self.home = np.array(plant.safe_start)
        self._fall, self._rise = np.minimum(plant.max_changes, plant.high - plant.low)

    def one_step(self, position: Array, target: Array) -> Array:
        """The action that brings each input as near to its target as it may get in one sample."""
        return np.asarray(np.minimum(np.maximum(target, position - self._fall), position + self._rise))

    def towards(self, position: Array, target: Array, samples: int) -> Array:
        """So many actions in a row, each of which is `one_step` towards the target."""
        counts = np.arange(1, samples + 1)[:, None]
        return np.asarray(
            np.minimum(np.maximum(target, position - counts * self._fall), position + counts * self._rise)
        )

    def home_from(self, position: Array, pace: float) -> Array:
        """The straight way to the safe start at that share of the highest rate. All inputs arrive together."""
        away = position - self.home
        samples = max(math.ceil(np.maximum(away / self._fall, -away / self._rise).max() / pace), 1)
        return np.asarray(self.home + np.arange(samples - 1, -1, -1)[:, None] * (away / samples))

    def and_home(self, actions: Array, pace: float) -> Array:
        """These actions, and the way home from the last."""
        return np.concatenate([actions, self.home_from(actions[-1], pace)])
