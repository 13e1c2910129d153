"""The predictive mean, which is a polynomial plus a weighted sum of kernels, and the variance, compiled.

`polynomial` holds the offset, the d values of its centre, then d slopes and d² curvatures if it has them.
The other arrays are as in `covariance`.
"""

import math

import numpy as np

from gpenv.numerics import Array, Indices, Mask, radial
from gpenv.numerics.covariance import (
    KIND,
    NONE,
    SE_LESS_ONE,
    TILE,
    VARIANCE,
    WEIGHTS,
    block,
    combine,
    diagonal,
    evaluate_factors,
    scratch_for,
)
from gpenv.numerics.jit import jit


@jit
def _polynomial_at(x: Array, polynomial: Array) -> float:
    """NaN, if x is not finite."""
    d, total = len(x), float(polynomial[0])
    centre, coefficients = polynomial[1:], polynomial[1 + d :]
    for k in range(d):
        if not math.isfinite(x[k]):
            return math.nan
        slope = coefficients[k] if len(coefficients) else 0.0
        for other in range(d if len(coefficients) > d else 0):
            slope += coefficients[d + k * d + other] * (x[other] - centre[other])
        total += slope * (x[k] - centre[k])
    return total


@jit
def value(x: Array, factors: Array, terms: Mask, centres: Array, weights: Array, polynomial: Array) -> float:
    """The value at x, or NaN if x is not finite."""
    total = _polynomial_at(x, polynomial)
    if math.isnan(total):
        return total
    scratch, buffer = scratch_for(factors), np.empty(TILE)
    for start in range(0, len(weights), TILE):
        count = min(TILE, len(weights) - start)
        covariance, weight = buffer[:count], weights[start:]
        evaluate_factors(factors, x, centres, start, count, NONE, scratch)
        combine(terms, scratch, NONE, covariance)
        for j in range(count):
            total += weight[j] * covariance[j]
    return total


@jit
def values(X: Array, factors: Array, terms: Mask, centres: Array, weights: Array, polynomial: Array) -> Array:
    out = np.empty(len(X))
    for i in range(len(X)):
        out[i] = value(X[i], factors, terms, centres, weights, polynomial)
    return out


@jit
def _sum_up(X: Array, covariances: Array, weights: Array, polynomial: Array, out: Array) -> None:
    """out[i] is the value at X[i], given its covariances with the centres."""
    for i in range(len(X)):
        total = _polynomial_at(X[i], polynomial)
        for j in range(len(weights)):
            total += weights[j] * covariances[i, j]
        out[i] = total


def radial_values(X: Array, factors: Array, _: Mask, centres: Array, weights: Array, polynomial: Array) -> Array:
    """`values`, for a kernel that `is_radial`."""
    covariances, out = np.empty((len(X), len(weights))), np.empty(len(X))
    radial.block(factors[0], X, centres, np.empty((1, TILE)), covariances)
    _sum_up(X, covariances, weights, polynomial, out)
    return out


@jit
def _whiten(lower: Array, v: Array) -> float:
    """Overwrites v with L⁻¹ v, and gives its squared norm. `lower` has the rows of the triangle L, end to end.

    Four rows in a pass share their loads of v.
    """
    size, squares = len(v), 0.0
    for first in range(0, size, 4):
        last = min(first + 3, size - 1)
        second, third = min(first + 1, last), min(first + 2, last)
        a, b = lower[first * (first + 1) // 2 :], lower[second * (second + 1) // 2 :]
        c, d = lower[third * (third + 1) // 2 :], lower[last * (last + 1) // 2 :]
        sum_a = sum_b = sum_c = sum_d = 0.0
        for j in range(first):
            sum_a += a[j] * v[j]
            sum_b += b[j] * v[j]
            sum_c += c[j] * v[j]
            sum_d += d[j] * v[j]
        sums, own = (sum_a, sum_b, sum_c, sum_d), v[first:]
        for i in range(last + 1 - first):
            row = lower[(first + i) * (first + i + 1) // 2 + first :]
            left = own[i] - sums[i]
            for j in range(i):
                left -= row[j] * own[j]
            own[i] = left * (1 / row[i])  # so that the division need not wait for the row before
            squares += own[i] * own[i]
    return squares


@jit
def moments(
    x: Array, factors: Array, terms: Mask, centres: Array, weights: Array, polynomial: Array, triangles: Array,
    has_unexplained: bool,
) -> tuple[float, float]:  # fmt: skip
    """The value at x, and the variance there of a `gpenv.kernels.Variance` with the same kernel and centres."""
    scratch, cross, own = scratch_for(factors), np.empty(len(weights)), np.empty(1)
    for start in range(0, len(cross), TILE):
        count = min(TILE, len(cross) - start)
        evaluate_factors(factors, x, centres, start, count, NONE, scratch)
        combine(terms, scratch, NONE, cross[start : start + count])
    evaluate_factors(factors, x, x.reshape(-1, 1), 0, -NONE, len(own) - 1, scratch)
    combine(terms, scratch, NONE, own)

    mean, left_out = _polynomial_at(x, polynomial), factors[0, VARIANCE] * (factors[0, KIND] == SE_LESS_ONE)
    for j in range(len(cross)):
        mean += weights[j] * cross[j]
        cross[j] += left_out
    variance = own[0] + left_out - _whiten(triangles, cross)
    if variance < 0 or not has_unexplained:
        variance = 0.0
    inner = triangles[len(cross) * (len(cross) + 1) // 2 :]
    if len(inner):
        variance += _whiten(inner, cross)
    return mean, variance


@jit
def variances(X: Array, factors: Array, terms: Mask, centres: Array, inverses: Array, has_unexplained: bool) -> Array:
    """That variance at each row, by `Variance.inverses`."""
    count, cross = centres.shape[1], np.empty((len(X), centres.shape[1]))
    block(factors, terms, X, centres, NONE, cross)
    out, whitened = diagonal(factors, terms, X, has_unexplained), cross @ inverses.T
    for i in range(len(X)):
        for j in range(count):
            out[i] -= whitened[i, j] ** 2
        if out[i] < 0 or not has_unexplained:
            out[i] = 0.0
        for j in range(count, len(inverses)):
            out[i] += whitened[i, j] ** 2
    return out


@jit
def bundled(x: Array, numbers: Array, flags: Mask, sizes: Indices) -> Array:
    """Sums of many expansions, whose arrays lie end to end. It is empty if any is not finite.

    A row of `sizes` has an expansion's output, and its numbers of factors, terms, centres and polynomial entries.
    """
    out, d, at, flag = np.zeros(sizes[-1, 0] + 1), len(x), 0, 0
    for output, factors, terms, count, entries in sizes:
        centres = at + factors * (WEIGHTS + 2 * d)
        weights, polynomial = centres + d * count, centres + (d + 1) * count
        kernel, mask = numbers[at:centres].reshape(factors, -1), flags[flag : flag + terms * factors].reshape(terms, -1)
        points, mean = numbers[centres:weights].reshape(d, count), numbers[polynomial : polynomial + entries]
        out[output] += value(x, kernel, mask, points, numbers[weights:polynomial], mean)
        at, flag = polynomial + entries, flag + terms * factors
    return out if math.isfinite(out.sum()) else out[:0]
