"""A Gaussian-process curve of one variable.

Its prior is the integrated Wiener process: the second derivative is white noise. Given the value and the slope at some
knots, the mean of that process is a cubic between them, and goes on straight past them.
"""

from typing import NamedTuple

import numpy as np
from scipy import interpolate

from gpenv.numerics import Array, state_space

_BEND = 3.0  # the prior std of the change in slope over a unit of z, where z and the curve have a std of 1
_TURN = 0.1  # the length in z over which `turning` changes the slope
_LEAST_MARGIN = 1e-3  # in z: keeps the outer knots apart where all z are equal
_LINE_PRECISION = 1e-6  # leaves a straight line all but free, and the prior proper


class Curve(NamedTuple):
    knots: Array  # (k,), rising
    shapes: Array  # (k, 2): the value and the slope at each

    def at(self, z: Array) -> Array:
        """A row with the value and the slope for each z."""
        return state_space.curve(np.ascontiguousarray(z), self.knots, self.shapes)

    def basis(self, z: Array) -> Array:
        """The derivatives of its values by the flattened `shapes`, in a row for each z."""
        units = np.eye(self.shapes.size).reshape(-1, *self.shapes.shape)
        return np.column_stack([Curve(self.knots, unit).at(z)[:, 0] for unit in units])

    def with_knots(self, knots: Array) -> "Curve":
        """The same curve, if the knots include the present ones, and else one that agrees with it at the knots."""
        rising = np.unique(knots)
        return Curve(rising, self.at(rising))

    def covering(self, z: Array, margin: float) -> "Curve":
        """The curve with its inner knots among the values z, and its outer ones past them by `margin` of their range.

        Up to there it bends on as at the data's edge, but for no longer than the data have shown it to bend that way.
        """
        inner = [knot for knot in self.knots[1:-1] if z.min() < knot < z.max()]
        widths = np.diff([z.min(), *inner, z.max()])[[0, -1]]
        below, above = np.minimum(margin * np.ptp(z), widths) + _LEAST_MARGIN
        knots = np.array([z.min() - below, *inner, z.max() + above])
        bending_on = interpolate.CubicHermiteSpline(self.knots, *self.shapes.T)
        return Curve(knots, np.column_stack([bending_on(knots), bending_on(knots, 1)]))

    def turning(self, end: int, slope: float) -> "Curve":
        """The curve with one more knot past its first (`end` 0) or last (-1), from which it goes on at `slope`."""
        step = _TURN if end else -_TURN
        value = self.shapes[end, 0] + step * (self.shapes[end, 1] + slope) / 2
        place = len(self.knots) if end else 0
        knots = np.insert(self.knots, place, self.knots[end] + step)
        return Curve(knots, np.insert(self.shapes, place, [value, slope], axis=0))

    def precision(self) -> Array:
        """The prior precision matrix of the flattened `shapes`: ∫ g''² is a quadratic form in them.

        Knots are set close where the data show a corner, so the process may bend the more, the closer they are.
        """
        widths = np.diff(self.knots)
        unit = np.eye(self.shapes.size).reshape(*self.shapes.shape, -1)
        values, slopes = unit[:, 0], unit[:, 1]
        chord_errors = np.diff(values, axis=0) - widths[:, None] * (slopes[1:] + slopes[:-1]) / 2
        turns = widths[:, None] * np.diff(slopes, axis=0)
        scales = _BEND * np.maximum(widths, 1.0)[:, None] ** 1.5
        root = np.vstack([np.sqrt(12) * chord_errors / scales, turns / scales])
        return np.asarray(root.T @ root + _LINE_PRECISION * np.eye(self.shapes.size))
