"""How far beyond the measurements the plant is vouched for, in every direction. It needs no model of the plant.

Each healthy measurement vouches for a ball around it, and together they vouch for the convex hull of those balls.
The hull is kept as its height in a number of directions, which costs the same with any number of inputs.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
from scipy import special

from gpenv.numerics import SMALL, Array, Indices, Mask
from gpenv.numerics.sampling import halton

_LEAST_DELTA = 1e-3  # that adds directions
_MOST_ALONG_INPUT = 1.3  # times a radius, which keeps a step along a single input within the warning
_THIN = 0.05  # of the box: new ground counts for more where the hull is thin, but no more than at this width


@functools.cache
def spread_directions(inputs: int, density: float, delta: float) -> Array:
    """Unit vectors as columns, each with its opposite: those along the inputs, and `density` / delta evenly spread."""
    pairs = math.ceil(round(density / max(delta, _LEAST_DELTA)) / 2) if inputs > 1 else 0
    oblique = special.ndtri(halton(pairs, inputs))
    vectors = np.vstack([np.eye(inputs), oblique / np.linalg.norm(oblique, axis=1, keepdims=True)])
    return np.vstack([vectors, -vectors]).T


class Frontier:
    """The hull around the points U of the unit box, whose balls have these `radii`.

    In each of the `directions` it also ends at `growth(width)` beyond the points themselves, whose width that is. Both
    lengths are multiplied by the `obliquity`, which counts little along a single input.
    """

    def __init__(
        self, U: Array, radii: Array, directions: Array, obliquity: float, growth: Callable[[Array], Array]
    ) -> None:
        is_along_input = abs(directions).max(axis=0) == 1
        factors = np.where(is_along_input, min(obliquity, _MOST_ALONG_INPUT), obliquity)
        heights = U @ directions
        self.directions = directions
        self._measured = heights.max(axis=0)
        self._widths = self._measured - heights.min(axis=0)
        vouched = heights + np.outer(radii, factors)
        self.leaders: Indices = vouched.argmax(axis=0)
        """For each direction, the point that vouches farthest in it."""
        self._allowed = np.minimum(vouched.max(axis=0), self._measured + growth(self._widths) * factors)

    def room(self, U: Array) -> Array:
        """How far each point is from the frontier in each direction. It is negative beyond."""
        return np.asarray(self._allowed - U @ self.directions)

    def contains(self, U: Array) -> Mask:
        """For each point, whether it is within the frontier."""
        return np.asarray(np.all(self.room(U) >= -SMALL, axis=1))

    def new_ground(self, U: Array, planned: Array | None = None) -> Array:
        """How far each point lies beyond all measurements and any `planned` ones, as a mean over the directions."""
        known = self._measured
        if planned is not None:
            known = np.maximum(known, (planned @ self.directions).max(axis=0))
        beyond = np.maximum(U @ self.directions - known, 0.0)
        return np.asarray(np.average(beyond, axis=1, weights=1 / (self._widths + _THIN)))

    def share_within(self, origins: Array, changes: Array) -> Array:
        """How much of each change, from an origin within the frontier, stays within it."""
        room = np.maximum(self.room(origins), 1e-300)
        shares = 1 / np.maximum(np.max(changes @ self.directions / room, axis=1), 1.0)
        return np.where(shares < SMALL, 0.0, shares)
