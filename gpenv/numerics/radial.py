"""The squared exponential and the Matérn kernels, as rows of `factors` that `covariance` describes.

Most models have just one of these. So they have loops of their own, which compile in a quarter of the time.
"""

import math

from gpenv.numerics import Array, Mask
from gpenv.numerics.elementary import exp, expm1
from gpenv.numerics.jit import jit, scalar

SE, MATERN12, MATERN32, MATERN52 = range(4)
SE_LESS_ONE = -1  # SE less its variance, for an expansion whose weights cancel. It has no gradient
KIND, VARIANCE, SHAPE, WEIGHTS = range(4)  # places in a row of `factors`
TILE = 512  # so that scratch space stays in the first-level cache


def is_radial(factors: Array, terms: Mask) -> bool:
    """Whether these describe just one such kernel."""
    return terms.size == 1 and bool(factors[0, KIND] <= MATERN52)


@scalar
def decay(x: float) -> float:
    """e^-x, but 0 under 1e-100: products of such numbers turn subnormal, and stall BLAS."""
    return 0.0 if x > 230.0 else exp(-x)


@jit
def distances(weights: Array, x: Array, centres: Array, start: int, u: Array) -> None:
    """Adds the squared scaled ones to u. It takes four dimensions in a pass, to save loads and stores."""
    for k in range(0, len(x) - 3, 4):
        z0, z1, z2, z3 = (centres[k, start:], centres[k + 1, start:], centres[k + 2, start:], centres[k + 3, start:])
        x0, x1, x2, x3 = x[k], x[k + 1], x[k + 2], x[k + 3]
        w0, w1, w2, w3 = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for j in range(len(u)):
            u[j] += w0 * (x0 - z0[j]) ** 2 + w1 * (x1 - z1[j]) ** 2 + w2 * (x2 - z2[j]) ** 2 + w3 * (x3 - z3[j]) ** 2
    for k in range(len(x) // 4 * 4, len(x)):
        z0, x0, w0 = centres[k, start:], x[k], weights[k]
        for j in range(len(u)):
            u[j] += w0 * (x0 - z0[j]) ** 2


@jit
def profile(kind: int, variance: float, u: Array, out: Array) -> None:
    """The covariances at those squared distances."""
    if kind == SE:
        for j in range(len(u)):
            out[j] = variance * decay(0.5 * u[j])
    elif kind == SE_LESS_ONE:
        for j in range(len(u)):
            out[j] = variance * expm1(-0.5 * u[j])
    else:
        stretch = 2.0 * (kind - MATERN12) + 1.0
        first = 0.0 if kind == MATERN12 else 1.0
        second = 1 / 3 if kind == MATERN52 else 0.0
        for j in range(len(u)):
            r = math.sqrt(stretch * u[j])
            out[j] = variance * (1.0 + r * (first + second * r)) * decay(r)


@jit
def through_profile(kind: int, u: Array, value: Array, pull: Array) -> None:
    """Turns `pull`, a gradient by the covariances `value`, into one by the squared distances u."""
    if kind == SE:
        for j in range(len(pull)):
            pull[j] *= -0.5 * value[j]
    elif kind == MATERN12:
        for j in range(len(pull)):
            pull[j] *= -0.5 * value[j] / math.sqrt(u[j]) if u[j] > 0.0 else 0.0
    else:
        stretch, second = (3.0, 0.0) if kind == MATERN32 else (5.0, 1 / 3)
        steepness, first = (1.5, 0.0) if kind == MATERN32 else (5 / 6, 1.0)
        for j in range(len(pull)):
            r = math.sqrt(stretch * u[j])
            pull[j] *= -steepness * value[j] * (1.0 + first * r) / (1.0 + r * (1.0 + second * r))


@jit
def through_distances(
    factor: Array, x: Array, centres: Array, start: int, pull: Array, by_factor: Array, by_x: Array
) -> None:
    """Adds what a gradient by the squared distances makes of those by the log length scales and by x."""
    for k in range(len(x)):
        z, weight, own = centres[k, start:], factor[WEIGHTS + k], x[k]
        by_weight = by_own = 0.0
        for j in range(len(pull) if weight else 0):
            gap = own - z[j]
            by_weight += pull[j] * gap * gap
            by_own += pull[j] * gap
        by_factor[WEIGHTS + k] -= 2.0 * weight * by_weight
        by_x[k] += 2.0 * weight * by_own


@jit
def block(factor: Array, X: Array, centres: Array, scratch: Array, out: Array) -> None:
    """out[i, j] = k(X[i], centre j). `scratch` has a row of `TILE` numbers."""
    for start in range(0, centres.shape[1], TILE):
        u = scratch[0, : centres.shape[1] - start]
        for i in range(len(X)):
            for j in range(len(u)):
                u[j] = 0.0
            distances(factor[WEIGHTS:], X[i], centres, start, u)
            profile(int(factor[KIND]), factor[VARIANCE], u, out[i, start:])


@jit
def pull_back(
    factor: Array, X: Array, centres: Array, weights: Array, scratch: Array, by_factor: Array, by_X: Array
) -> None:
    """Adds the gradients of Σ weights[i, j] k(X[i], centre j) to the last two. `scratch` has three such rows."""
    kind = int(factor[KIND])
    for start in range(0, centres.shape[1], TILE):
        left = centres.shape[1] - start
        u, value, pull = scratch[0, :left], scratch[1, :left], scratch[2, :left]
        for i in range(len(X)):
            for j in range(len(u)):
                u[j] = 0.0
            distances(factor[WEIGHTS:], X[i], centres, start, u)
            profile(kind, factor[VARIANCE], u, value)
            weight, by_variance = weights[i, start:], 0.0
            for j in range(len(u)):
                pull[j] = weight[j]
                by_variance += weight[j] * value[j]
            by_factor[VARIANCE] += by_variance
            through_profile(kind, u, value, pull)
            through_distances(factor, X[i], centres, start, pull, by_factor, by_X[i])
