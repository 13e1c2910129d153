"""Linear dynamics with curves in feedback, and their derivatives, compiled.

A sample's signals are v = [x, u, 1, w]: states, inputs, a constant and the curves' values. Curve k is
w[k] = g_k(directions[k] · [x, u, 1]), and [next x, y] = matrix v.

Curve k has the knots `knots[edges[k]:edges[k + 1]]`, and for each a row of `shapes` with its value and its slope there.
Between two knots it is a cubic, and past the outer ones a straight line.

What a measurement of y has beyond that is its residual. `gain` times the residual is added to the next x.
"""

import numpy as np

from gpenv.numerics import LASTING, Array, Indices
from gpenv.numerics.jit import jit, scalar

_TINY = 1e-100  # keeps decaying numbers from becoming subnormal, which is slow


@scalar
def _interval(z: float, knots: Array, first: int, end: int) -> int:
    """The left knot of the interval that holds z, or of the nearest one."""
    low, high = first, end - 1
    while high - low > 1:
        middle = (low + high) // 2
        if z < knots[middle]:
            high = middle
        else:
            low = middle
    return low


@scalar
def _weights(z: float, left: float, right: float) -> tuple[float, float, float, float]:
    """Those of the left value, the left slope, the right value and the right slope, in the curve's value at z."""
    if z < left:
        return 1.0, z - left, 0.0, 0.0
    if z > right:
        return 0.0, 0.0, 1.0, z - right
    t = (z - left) / (right - left)
    rise = t * t * (3 - 2 * t)
    return 1 - rise, (z - left) * (1 - t) * (1 - t), rise, (z - right) * t * t


@scalar
def _value(z: float, j: int, knots: Array, shapes: Array) -> float:
    a, b, c, d = _weights(z, knots[j], knots[j + 1])
    return float(a * shapes[j, 0] + b * shapes[j, 1] + c * shapes[j + 1, 0] + d * shapes[j + 1, 1])


@scalar
def _slope(z: float, j: int, knots: Array, shapes: Array) -> float:
    width = knots[j + 1] - knots[j]
    t = min(max((z - knots[j]) / width, 0.0), 1.0)
    chord = (shapes[j + 1, 0] - shapes[j, 0]) / width
    return float(6 * t * (1 - t) * chord + (1 - t) * (1 - 3 * t) * shapes[j, 1] + t * (3 * t - 2) * shapes[j + 1, 1])


@scalar
def _dot(matrix: Array, row: int, signals: Array, t: int) -> float:
    total = 0.0
    for i in range(matrix.shape[1]):
        total += matrix[row, i] * signals[t, i]
    return total


@jit
def curve(z: Array, knots: Array, shapes: Array) -> Array:
    """The value and the slope of one curve, in a row for each z."""
    out = np.empty((len(z), 2))
    for t in range(len(z)):
        j = _interval(z[t], knots, 0, len(knots))
        out[t, 0] = _value(z[t], j, knots, shapes)
        out[t, 1] = _slope(z[t], j, knots, shapes)
    return out


@jit
def run(
    matrix: Array, directions: Array, edges: Indices, knots: Array, shapes: Array,
    gain: Array, x: Array, offset: Array, u: Array, measured: Array, signals: Array, y: Array,
) -> None:  # fmt: skip
    """Fills a row of `signals` and of y for each row of u, and moves the state x on.

    Where `measured` has ended or is NaN, the residual is taken to be the `offset`, which y includes.
    """
    states, linear = len(x), directions.shape[1]
    for t in range(len(u)):
        for i in range(states):
            signals[t, i] = x[i]
        for i in range(u.shape[1]):
            signals[t, states + i] = u[t, i]
        signals[t, linear - 1] = 1.0
        for k in range(len(directions)):
            z = _dot(directions, k, signals, t)
            signals[t, linear + k] = _value(z, _interval(z, knots, edges[k], edges[k + 1]), knots, shapes)
        for i in range(states):
            x[i] = _dot(matrix, i, signals, t) + _TINY
        for i in range(y.shape[1]):
            y[t, i] = _dot(matrix, states + i, signals, t)
        for k in range(gain.shape[1]):
            is_measured = t < len(measured) and not np.isnan(measured[t, k])
            residual = measured[t, k] - y[t, k] if is_measured else offset[k]
            for i in range(states):
                x[i] += gain[i, k] * residual
        for k in range(len(offset)):
            y[t, k] += offset[k]
            offset[k] *= LASTING


@scalar
def _combine(weights: Array, row: int, count: int, sources: Array, target: Array, place: int) -> None:
    """target[place] = Σ weights[row, i] sources[i] over the first `count` rows, three at a time to spare memory."""
    for q in range(sources.shape[1]):
        target[place, q] = _TINY
    for i in range(0, count - 2, 3):
        a, b, c = weights[row, i], weights[row, i + 1], weights[row, i + 2]
        for q in range(sources.shape[1]):
            target[place, q] += a * sources[i, q] + b * sources[i + 1, q] + c * sources[i + 2, q]
    for i in range(count - count % 3, count):
        a = weights[row, i]
        for q in range(sources.shape[1]):
            target[place, q] += a * sources[i, q]


@jit
def sensitivities(
    matrix: Array, directions: Array, edges: Indices, knots: Array, shapes: Array,
    gain: Array, signals: Array, residuals: Array, feedback: Array, carried: Array, scratch: Array, out: Array,
) -> None:  # fmt: skip
    """Fills out[t × outputs + i] with the derivatives of output i along a run with these `signals` and `residuals`.

    They are by `matrix`, `directions`, `shapes` and `gain`, each flattened, and then by whatever else `carried` holds.
    That has the derivatives of the states, which it moves on, and then a row for each curve. `feedback` is `matrix`
    without the columns of u and 1, and `scratch` has a row for each state, and at least one.
    """
    states, linear, width = len(carried) - len(directions), directions.shape[1], matrix.shape[1]
    outputs, first_shape = len(matrix) - states, matrix.size + directions.size
    first_gain = first_shape + shapes.size
    for t in range(len(signals)):
        for k in range(len(directions)):
            z = _dot(directions, k, signals, t)
            j = _interval(z, knots, edges[k], edges[k + 1])
            slope, row = _slope(z, j, knots, shapes), states + k
            _combine(directions, k, states, carried, scratch, 0)
            for q in range(carried.shape[1]):
                carried[row, q] = slope * scratch[0, q]
            for i in range(linear):
                carried[row, matrix.size + k * linear + i] += slope * signals[t, i]
            for i, weight in enumerate(_weights(z, knots[j], knots[j + 1])):
                carried[row, first_shape + 2 * j + i] += weight
        for row in range(len(matrix)):
            target = scratch if row < states else out
            place = row if row < states else t * outputs + row - states
            _combine(feedback, row, len(carried), carried, target, place)
            for i in range(width):
                target[place, row * width + i] += signals[t, i]
        for k in range(gain.shape[1]):
            if t < len(residuals) and not np.isnan(residuals[t, k]):
                for i in range(states):
                    weight = gain[i, k]
                    for q in range(carried.shape[1]):
                        scratch[i, q] -= weight * out[t * outputs + k, q]
                    scratch[i, first_gain + i * outputs + k] += residuals[t, k]
        for i in range(states):
            for q in range(carried.shape[1]):
                carried[i, q] = scratch[i, q]


@jit
def slopes(
    matrix: Array, directions: Array, edges: Indices, knots: Array, shapes: Array, signals: Array, out: Array
) -> None:
    """Fills `out` with the derivatives of [next x, y] by the first of [x, u], averaged over the rows of `signals`."""
    for row in range(len(out)):
        for i in range(out.shape[1]):
            out[row, i] = matrix[row, i]
    for k in range(len(directions)):
        slope = 0.0
        for t in range(len(signals)):
            z = _dot(directions, k, signals, t)
            slope += _slope(z, _interval(z, knots, edges[k], edges[k + 1]), knots, shapes) / len(signals)
        for row in range(len(out)):
            for i in range(out.shape[1]):
                out[row, i] += matrix[row, directions.shape[1] + k] * slope * directions[k, i]


@jit
def observe(
    matrix: Array, directions: Array, edges: Indices, knots: Array, shapes: Array,
    x: Array, covariance: Array, noise: Array, u: Array, y: Array, means: Array, variances: Array,
) -> None:  # fmt: skip
    """The extended Kalman filter. It moves x and its `covariance` on, and fills in the moments of each next y.

    `noise` is the covariance that a step adds to [next x, y]. A NaN is skipped.
    """
    n, size = len(x), len(matrix)
    signals, slope = np.empty((1, matrix.shape[1])), np.empty((size, n))
    spread, joint, gain = np.empty((size, n)), np.empty((size, size)), np.empty(size)
    mean = np.empty(size)  # of [next x, y]; `joint` is their covariance
    no_gain, no_offset = np.empty((n, 0)), np.empty(0)
    for t in range(len(u)):
        run(matrix, directions, edges, knots, shapes, no_gain, x, no_offset, u[t : t + 1], y, signals, means[t : t + 1])
        slopes(matrix, directions, edges, knots, shapes, signals, slope)
        for i in range(size):
            mean[i] = x[i] if i < n else means[t, i - n]
            for j in range(n):
                spread[i, j] = _dot(slope, i, covariance, j)
        for i in range(size):
            for j in range(i + 1):
                joint[i, j] = joint[j, i] = _dot(spread, i, slope, j) + noise[i, j]
        for k in range(n, size):
            variances[t, k - n] = joint[k, k]
        for k in range(n, size):
            if not np.isnan(y[t, k - n]):
                total, surprise = joint[k, k], y[t, k - n] - mean[k]
                for i in range(size):
                    gain[i] = joint[i, k] / total
                for i in range(size):
                    mean[i] += gain[i] * surprise
                    for j in range(size):
                        joint[i, j] -= gain[i] * gain[j] * total
        for i in range(n):
            x[i] = mean[i]
            for j in range(n):
                covariance[i, j] = joint[i, j]
