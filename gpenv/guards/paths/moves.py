"""Which changes of the inputs from one sample to the next have been played. It needs no model of the plant.

A policy that always moves two inputs together shows nothing of one that moves alone, and no model knows that it does
not know. So a path must keep more margin, the farther its moves go beyond the known ones.
"""

import itertools
from typing import NamedTuple, Self

import numpy as np

from gpenv.numerics import Array, recursions
from gpenv.plants.history import History


class Moves(NamedTuple):
    """The convex hull of the played changes, as its height along each input and each sum and difference of two."""

    directions: Array  # as rows, which take a change in the plant's units to shares of the box
    heights: Array

    @classmethod
    def of(cls, history: History) -> Self:
        plant = history.plant
        axes = np.eye(len(plant.inputs))
        oblique = [(a + sign * b) / np.sqrt(2) for a, b in itertools.combinations(axes, 2) for sign in (1, -1)]
        one_way = np.vstack([axes, *oblique]) / (plant.high - plant.low)
        directions = np.vstack([one_way, -one_way])
        is_known = history.healthy[1:] & (np.diff(history.recordings) == 0)
        changes = np.diff(history.inputs, axis=0)[is_known]
        return cls(directions, np.array([np.max(changes @ each, initial=0.0) for each in directions]))

    def novelty(self, position: Array, actions: Array) -> float:
        """By what share of the box the boldest move of these actions lies beyond the hull."""
        return recursions.beyond_hull(position, actions, self.directions, self.heights)
