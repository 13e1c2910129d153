"""What a response's `max_slope` proves: a margin cannot be used up within some distance of a measurement."""

import numpy as np
from scipy.spatial import KDTree

from gpenv.numerics import ROUNDING, Array, Indices, Mask
from gpenv.plants.plant import Plant


class SlopeBounds:
    """The Lipschitz bounds of a plant. `margins` has lower bounds at the inputs `known`, with a column a limit."""

    def __init__(self, plant: Plant, known: Array, margins: Array) -> None:
        self.known = known
        self.bounds: list[tuple[Array, Array]] = []
        for limit, room in zip(plant.limits, margins.T, strict=True):
            slope = plant.responses[limit.column].max_slope
            if slope is not None:
                self.bounds.append((np.asarray(slope) / abs(limit.scale), room))

    def share_proved(self, rows: Indices, changes: Array) -> Array:
        """How much of each change, from the measurement in that row, is proved safe."""
        shares = [room[rows] / np.maximum(abs(changes * slope).sum(axis=1), 1e-300) for slope, room in self.bounds]
        return np.asarray(np.min([np.ones(len(rows)), *shares], axis=0).clip(0.0))

    def proves(self, X: Array) -> Mask:
        """Whether some measurement proves each limit that has a bound."""
        proved = np.ones(len(X), dtype=bool)
        for slope, room in self.bounds:
            # With the room that it lacks as a further coordinate, the nearest measurement is the one that proves most.
            tree = KDTree(np.column_stack([self.known * slope, room.max() - room]))
            needed, _ = tree.query(np.column_stack([X * slope, np.zeros(len(X))]), p=1)
            proved &= needed <= room.max() * (1 + ROUNDING)
        return proved
