"""An expansion's mean and its variance as CasADi expressions of a column x."""

import math
from collections.abc import Callable
from typing import Any

import casadi as ca
import numpy as np

from gpenv.kernels import Expansion, Variance
from gpenv.numerics import Array, Mask
from gpenv.numerics import covariance as cov

TINY = 1e-30  # under a square root, whose slope then stays finite
_NEAR = 1e-5  # a radius, within which a series is nearer to the second derivative than the closed form is


def _root(u: Any) -> Any:
    return ca.sqrt(u + TINY)


def _radial(u: Any, closed_form: Callable[[Any], Any], square: float, cube: float) -> Any:
    """A profile of r = √u that begins as 1 + square r² + cube r³.

    By the chain rule, the closed form's second derivative is a difference of terms in 1 / r, which at a centre leaves
    only their rounding. CasADi differentiates each branch of `if_else`, and takes the one that holds.
    """
    r = _root(u)
    return ca.if_else(u < _NEAR**2, 1 + square * u + cube * r**3, closed_form(r))


def _wendland(u: Any, power: float) -> Any:
    square, cube = -power * (power + 1) / 2, power * (power**2 - 1) / 3
    return _radial(u, lambda r: ca.fmax(1 - r, 0) ** power * (1 + power * r), square, cube)


_PROFILES: dict[int, Callable[[Any, float], Any]] = {  # of the squared scaled distance u, and the shape
    cov.SE: lambda u, _: ca.exp(-u / 2),
    cov.SE_LESS_ONE: lambda u, _: ca.expm1(-u / 2),
    cov.MATERN12: lambda u, _: ca.if_else(u > 0, ca.exp(-_root(u)), 1),  # the tip of its kink counts as flat
    cov.MATERN32: lambda u, _: _radial(3 * u, lambda r: (1 + r) * ca.exp(-r), -1 / 2, 1 / 3),
    cov.MATERN52: lambda u, _: _radial(5 * u, lambda r: (1 + r + r**2 / 3) * ca.exp(-r), -1 / 6, 0),
    cov.RATIONAL: lambda u, shape: ca.exp(-shape * ca.log1p(u / (2 * shape))),
    cov.WENDLAND: _wendland,
    cov.PERIODIC: lambda u, _: ca.exp(-u / 2),
    cov.CENTRED: lambda u, shape: (ca.exp(-u / 2) - shape) / (1 - shape),
}


def _factor(row: Array, x: Any, Z: Any, is_diagonal: bool) -> Any:
    """One factor's covariances between x and each of the rows Z, as a column."""
    kind, variance, shape = int(row[cov.KIND]), float(row[cov.VARIANCE]), float(row[cov.SHAPE])
    weights, at = map(ca.DM, row[cov.WEIGHTS :].reshape(2, -1))
    X, places = ca.repmat(x.T, Z.shape[0], 1), ca.repmat(at.T, Z.shape[0], 1)
    if kind in (cov.CONSTANT, cov.WHITE):
        return ca.DM.ones(Z.shape[0]) * (variance if kind == cov.CONSTANT or is_diagonal else 0.0)
    if kind in _PROFILES:
        gaps = 2 * ca.sin(math.pi * (X - Z) * places) if kind in (cov.PERIODIC, cov.CENTRED) else X - Z
        return variance * _PROFILES[kind](gaps**2 @ weights, shape)
    a, b = X - places, Z - places
    if kind == cov.LINEAR:
        return variance * ((a * b) @ weights)
    if kind == cov.NEURAL:
        sine = (1 + (a * b) @ weights) / ca.sqrt((2 + a**2 @ weights) * (2 + b**2 @ weights))
        return variance * ca.asin(ca.fmax(-1, ca.fmin(sine, 1)))
    sign = 1 if kind == cov.BEFORE else -1
    first, second = ((1 - ca.tanh(sign * (c @ ca.sqrt(weights) - math.log(shape)) / 2)) / 2 for c in (a, b))
    return variance * first * second


def _kernel(factors: Array, terms: Mask, x: Any, Z: Any, is_diagonal: bool = False) -> Any:
    values = [_factor(row, x, Z, is_diagonal) for row in factors]
    return sum(math.prod(values[f] for f in np.flatnonzero(term)) for term in terms)


def mean(expansion: Expansion, x: Any) -> Any:
    factors, terms, centres, weights, polynomial = expansion.arrays
    d = len(centres)
    offset, centre, slopes, curvatures = np.split(polynomial, [1, 1 + d, 1 + 2 * d])
    total, away = ca.MX(float(offset[0])), x - (ca.DM(centre) if len(centre) else 0)
    if len(slopes):
        total += ca.dot(ca.DM(slopes), away)
    if len(curvatures):
        total += ca.dot(ca.DM(curvatures.reshape(d, d)) @ away, away)
    if len(weights):
        total += ca.dot(ca.DM(weights), _kernel(factors, terms, x, ca.DM(centres.T)))
    return total


def variance(own: Variance, x: Any) -> Any:
    """Only the sum is kept from rounding below 0. At a centre the first term is 0, and would lose its curvature."""
    factors, terms, centres = own.arrays
    cross, count = _kernel(factors, terms, x, ca.DM(centres.T)), centres.shape[1]
    total = ca.MX(0)
    if own.has_unexplained:
        total += _kernel(factors, terms, x, x.T, True) - ca.sumsqr(ca.DM(own.inverses[:count]) @ cross)
    if len(own.inverses) > count:
        total += ca.sumsqr(ca.DM(own.inverses[count:]) @ cross)
    return ca.fmax(total, 0)
