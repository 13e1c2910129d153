"""Covariances of any kernel, from its description in two arrays.

A kernel is a sum of products of factors: `terms[t, f]` says whether factor f is in product t. A factor is
variance × profile(u), where u is a scaled distance or dot product. Its row of `factors` holds its kind,
variance and shape, then d weights 1 / lengthscale² (0 for a column that it ignores), then d locations
(a centre, or 1 / period).

The description is interpreted once for a tile of centres, not once for each centre, so one compiled function
serves every kernel and its inner loops vectorise. `centres` has shape (d, m), a dimension to a row.
"""

import math
from typing import cast

import numpy as np

from gpenv.numerics import Array, Mask, radial
from gpenv.numerics.elementary import arcsin, exp, log1p, sinpi
from gpenv.numerics.jit import jit, scalar
from gpenv.numerics.radial import decay

SE, MATERN12, MATERN32, MATERN52 = radial.SE, radial.MATERN12, radial.MATERN32, radial.MATERN52
RATIONAL, WENDLAND = range(4, 6)  # these depend on a distance too
PERIODIC, CENTRED, LINEAR, NEURAL, BEFORE, AFTER, CONSTANT, WHITE = range(6, 14)
SE_LESS_ONE = radial.SE_LESS_ONE
KIND, VARIANCE, SHAPE, WEIGHTS, TILE = radial.KIND, radial.VARIANCE, radial.SHAPE, radial.WEIGHTS, radial.TILE
ARGUMENT, VALUE, NORM = range(3)  # the rows of scratch space that each factor has


@scalar
def scratch_for(factors: Array) -> Array:
    return np.empty((3 * len(factors) + 1, TILE))


@jit
def _phases(weights: Array, frequencies: Array, x: Array, centres: Array, start: int, u: Array) -> None:
    for k in range(len(x)):
        z, own, weight, frequency = centres[k, start:], x[k], 4.0 * weights[k], frequencies[k]
        for j in range(len(u) if weight else 0):
            u[j] += weight * sinpi((own - z[j]) * frequency) ** 2


@jit
def _dot_products(weights: Array, origin: Array, x: Array, centres: Array, start: int, u: Array, norm: Array) -> float:
    """Also gives the squared norms: those of the centres in `norm`, and x's as the result."""
    own_norm = 0.0
    for j in range(len(u)):
        norm[j] = 0.0
    for k in range(len(x)):
        z, own, weight, location = centres[k, start:], x[k] - origin[k], weights[k], origin[k]
        own_norm += weight * own * own
        for j in range(len(u)):
            other = z[j] - location
            u[j] += weight * own * other
            norm[j] += weight * other * other
    return own_norm


@scalar
def gate(factor: Array, along: float) -> float:
    """The logistic function that `Before` and `After` apply to a point's scaled distance from their centre."""
    odds = exp(min(along, 230.0)) / factor[SHAPE]
    value = (odds if int(factor[KIND]) == AFTER else 1.0) / (1.0 + odds)
    return 0.0 if value < 1e-50 else value


@scalar
def own_gate(factor: Array, x: Array) -> float:
    along = 0.0
    for k in range(len(x)):
        along += math.sqrt(factor[WEIGHTS + k]) * (x[k] - factor[WEIGHTS + len(x) + k])
    return gate(factor, along)


@jit
def _gates(factor: Array, x: Array, centres: Array, start: int, u: Array, theirs: Array) -> None:
    own = own_gate(factor, x)
    for k in range(len(x)):
        z, weight, location = centres[k, start:], math.sqrt(factor[WEIGHTS + k]), factor[WEIGHTS + len(x) + k]
        for j in range(len(u)):
            u[j] += weight * (z[j] - location)
    for j in range(len(u)):
        theirs[j] = gate(factor, u[j])
        u[j] = own * theirs[j]


@scalar
def wendland(r: float, power: float) -> float:
    """(1 - r)^power, and 0 from r = 1 on."""
    return decay(power * log1p(r / (1.0 - r))) if r < 1.0 else 0.0


@jit
def _arguments(factor: Array, x: Array, centres: Array, start: int, u: Array, norm: Array) -> None:
    kind, weights, locations = int(factor[KIND]), factor[WEIGHTS:], factor[WEIGHTS + len(x) :]
    for j in range(len(u)):
        u[j] = 0.0
    if kind < PERIODIC:
        radial.distances(weights, x, centres, start, u)
    elif kind <= CENTRED:
        _phases(weights, locations, x, centres, start, u)
    elif kind in (BEFORE, AFTER):
        _gates(factor, x, centres, start, u, norm)
    elif kind in (LINEAR, NEURAL):
        own_norm = _dot_products(weights, locations, x, centres, start, u, norm)
        for j in range(len(u) if kind == NEURAL else 0):
            norm[j] = 1.0 / math.sqrt((2.0 + own_norm) * (2.0 + norm[j]))
            cosine = (1.0 + u[j]) * norm[j]
            u[j] = math.copysign(1.0, cosine) if abs(cosine) > 1.0 else cosine


@jit
def _profile(factor: Array, u: Array, same: int, out: Array) -> None:
    kind, variance, shape = int(factor[KIND]), factor[VARIANCE], factor[SHAPE]
    if kind <= MATERN52 or kind == PERIODIC:
        radial.profile(SE if kind == PERIODIC else kind, variance, u, out)
    elif kind == CENTRED:
        for j in range(len(u)):
            out[j] = variance / (1.0 - shape) * (decay(0.5 * u[j]) - shape)
    elif kind == RATIONAL:
        for j in range(len(u)):
            out[j] = variance * decay(shape * log1p(u[j] * (0.5 / shape)))
    elif kind == WENDLAND:
        for j in range(len(u)):
            r = math.sqrt(u[j])
            out[j] = variance * (1.0 + shape * r) * wendland(r, shape)
    elif kind in (LINEAR, BEFORE, AFTER):
        for j in range(len(u)):
            out[j] = variance * u[j]
    elif kind == NEURAL:
        for j in range(len(u)):
            out[j] = variance * arcsin(u[j])
    else:
        for j in range(len(u)):
            out[j] = variance if kind == CONSTANT or j == same else 0.0


@jit
def evaluate_factors(
    factors: Array, x: Array, centres: Array, start: int, count: int, same: int, scratch: Array
) -> None:
    """Each factor between x and `count` centres from `start` on. Centre `same` is x itself; -1 for none."""
    for f in range(len(factors)):
        u = scratch[3 * f + ARGUMENT, :count]
        _arguments(factors[f], x, centres, start, u, scratch[3 * f + NORM])
        _profile(factors[f], u, same - start, scratch[3 * f + VALUE])


@jit
def combine(terms: Mask, scratch: Array, without: int, out: Array) -> None:
    """The sum of products, or its derivative by the factor `without` if that is not -1."""
    count, product = len(out), scratch[-1]
    if terms.size == 1:
        for j in range(count):
            out[j] = scratch[VALUE, j] if without < 0 else 1.0
        return
    for j in range(count):
        out[j] = 0.0
    for t in range(len(terms)):
        if without >= 0 and not terms[t, without]:
            continue
        for j in range(count):
            product[j] = 1.0
        for f in range(terms.shape[1]):
            if terms[t, f] and f != without:
                value = scratch[3 * f + VALUE]
                for j in range(count):
                    product[j] *= value[j]
        for j in range(count):
            out[j] += product[j]


NONE = cast(int, np.int64(-1))  # not a literal, for which Numba would compile each callee again


@jit
def block(factors: Array, terms: Mask, X: Array, centres: Array, first: int, out: Array) -> None:
    """out[i, j] = k(X[i], centre j). Row i is centre `first` + i itself, unless `first` is -1."""
    scratch = scratch_for(factors)
    for start in range(0, centres.shape[1], TILE):
        count = min(TILE, centres.shape[1] - start)
        for i in range(len(X)):
            evaluate_factors(factors, X[i], centres, start, count, first + i if first >= 0 else -1, scratch)
            combine(terms, scratch, NONE, out[i, start : start + count])


@jit
def diagonal(factors: Array, terms: Mask, X: Array, white: bool) -> Array:
    """k(x, x) for each row, with or without white noise."""
    scratch, out, centres = scratch_for(factors), np.empty(len(X)), np.ascontiguousarray(X.T)
    for i in range(len(X)):
        evaluate_factors(factors, X[i], centres, i, -NONE, i if white else -1, scratch)
        combine(terms, scratch, NONE, out[i : i + 1])
    return out
