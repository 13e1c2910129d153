"""A quick forecast of one reading from those nearest to it, which needs no fitted model.

It is ordinary kriging with a smooth Matérn kernel. The size of the values is integrated out, and the ratio of signal
to noise is averaged over, so it suits any unit, a steep response and a flat one, and a sensor with or without noise.
"""

import math

import numpy as np

from gpenv.numerics import TINY, Array, Indices, Mask
from gpenv.numerics.jit import jit

_RATIOS = (0.0, 1e1, 1e2, 1e3, 1e4, 1e6)  # of the signal's variance to the noise's
_LENGTH = 3.0  # the length scale, in distances to the farthest neighbour: they show a trend, and little detail


@jit
def _distance(places: Array, first: int, second: int) -> float:
    total = 0.0
    for k in range(places.shape[1]):
        total += (places[first, k] - places[second, k]) ** 2
    return math.sqrt(total)


@jit
def _matern(distance: float) -> float:
    scaled = math.sqrt(5.0) * distance
    return (1 + scaled + scaled**2 / 3) * math.exp(-scaled)


@jit
def nearest(places: Array, usable: Mask, row: int, most: int) -> tuple[Indices, Array]:
    """The usable rows that are nearest to this one, the nearest and then the latest first, and their distances."""
    rows, distances, count = np.empty(most + 1, np.intp), np.empty(most + 1), 0
    for other in range(len(usable) - 1, -1, -1):
        if usable[other] and other != row:
            distance, slot = _distance(places, row, other), count
            while slot and distances[slot - 1] > distance:
                rows[slot], distances[slot] = rows[slot - 1], distances[slot - 1]
                slot -= 1
            rows[slot], distances[slot] = other, distance
            count = min(count + 1, most)
    return rows[:count], distances[:count]


@jit
def _factorize(matrix: Array, size: int) -> None:
    """Cholesky's elimination of the first `size` columns, in the lower triangle.

    Each later row, which holds a vector b, is left with L⁻¹b.
    """
    for column in range(size):
        for row in range(column, len(matrix)):
            for k in range(column):
                matrix[row, column] -= matrix[row, k] * matrix[column, k]
            if row == column:
                matrix[row, column] = math.sqrt(matrix[row, column])
            else:
                matrix[row, column] /= matrix[column, column]


@jit
def _dot(matrix: Array, first: int, second: int) -> float:
    total = 0.0
    for k in range(matrix.shape[1]):
        total += matrix[first, k] * matrix[second, k]
    return total


@jit
def usual_difference(values: Array, rows: Indices) -> float:
    """The difference that a third of all pairs of these values stay under. A few outliers do not change it."""
    differences, count = np.empty(len(rows) ** 2), 0
    for j in range(len(rows)):
        for i in range(j):
            difference, slot = abs(values[rows[i]] - values[rows[j]]), count
            while slot and differences[slot - 1] > difference:
                differences[slot] = differences[slot - 1]
                slot -= 1
            differences[slot] = difference
            count += 1
    return float(differences[(count - 1) // 3])


@jit
def forecast(places: Array, values: Array, rows: Indices, row: int) -> tuple[float, float, float]:
    """The mean and the std of the reading in `row`, and the std of the noise, from the values in two or more `rows`."""
    count, level = len(rows), values[rows[0]]
    ones, readings, target = count, count + 1, count + 2  # the rows of `matrix` that follow the covariances
    length = _LENGTH * _distance(places, row, rows[-1]) + TINY
    correlations, matrix = np.empty((count + 3, count)), np.empty((count + 3, count))
    for j in range(count):
        correlations[target, j] = _matern(_distance(places, row, rows[j]) / length)
        for i in range(j, count):
            correlations[i, j] = _matern(_distance(places, rows[i], rows[j]) / length)

    highest, total, first, second, noise = -np.inf, 0.0, 0.0, 0.0, 0.0  # sums over the ratios, weighted by evidence
    for ratio in _RATIOS:
        for j in range(count):
            for i in range(j, count):
                matrix[i, j] = ratio * correlations[i, j] + (i == j)
            matrix[ones, j], matrix[readings, j] = 1.0, values[rows[j]] - level
            matrix[target, j] = ratio * correlations[target, j]
        _factorize(matrix, count)

        precision = _dot(matrix, ones, ones)
        constant = _dot(matrix, ones, readings) / precision
        noise_variance = max(_dot(matrix, readings, readings) - constant**2 * precision, TINY) / (count - 1)
        unexplained = 1 - _dot(matrix, target, ones)
        mean = _dot(matrix, target, readings) + unexplained * constant
        variance = noise_variance * (ratio + 1 - _dot(matrix, target, target) + unexplained**2 / precision)
        evidence = -(math.log(precision) + (count - 1) * math.log(noise_variance)) / 2
        for j in range(count):
            evidence -= math.log(matrix[j, j])

        earlier, weight = math.exp(min(highest - evidence, 0.0)), math.exp(min(evidence - highest, 0.0))
        highest = max(highest, evidence)
        total = earlier * total + weight
        first = earlier * first + weight * mean
        second = earlier * second + weight * (variance + mean**2)
        noise = earlier * noise + weight * noise_variance
    mean = first / total
    return level + mean, math.sqrt(max(second / total - mean**2, 0.0)), math.sqrt(noise / total)
