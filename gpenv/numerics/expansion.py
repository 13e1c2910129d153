"""A polynomial plus a weighted sum of kernels: the predictive mean, compiled.

`polynomial` holds the offset, the d values of its centre, then d slopes and d² curvatures if it has them.
The other arrays are as in `covariance`.
"""

import math

import numpy as np

from gpenv.numerics import Array, Indices, Mask
from gpenv.numerics.covariance import NONE, TILE, WEIGHTS, combine, evaluate_factors, scratch_for
from gpenv.numerics.jit import jit


@jit
def value(x: Array, factors: Array, terms: Mask, centres: Array, weights: Array, polynomial: Array) -> float:
    """The value at x, or NaN if x is not finite."""
    d, total = len(x), float(polynomial[0])
    centre, coefficients = polynomial[1:], polynomial[1 + d :]
    for k in range(d):
        if not math.isfinite(x[k]):
            return math.nan
        slope = coefficients[k] if len(coefficients) else 0.0
        for other in range(d if len(coefficients) > d else 0):
            slope += coefficients[d + k * d + other] * (x[other] - centre[other])
        total += slope * (x[k] - centre[k])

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
