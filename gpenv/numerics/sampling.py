"""Random lengths, and evenly spread points."""

import itertools
import math

import numpy as np

from gpenv.numerics import Array

_FLOAT_BITS = 54


def log_uniform(random: np.random.Generator, low: float, high: float, count: int) -> Array:
    """A column of numbers from low to high, with as many in each decade."""
    return np.asarray(low * (high / low) ** random.random((count, 1)))


def halton(count: int, dimensions: int) -> Array:
    """Rows that are spread evenly over the unit box: a Halton sequence whose digits are scrambled by a fixed seed.

    SciPy has it too, in a module that takes half a second to import.
    """
    (random,) = np.random.default_rng(0).spawn(1)
    primes = (n for n in itertools.count(2) if all(n % k for k in range(2, math.isqrt(n) + 1)))
    points = np.zeros((count, dimensions))
    for column, base in zip(points.T, primes, strict=False):
        numbers, weight = np.arange(count), 1.0
        for _ in range(math.ceil(_FLOAT_BITS / math.log2(base)) - 1):  # the digits that a float holds
            numbers, digits = np.divmod(numbers, base)
            weight /= base
            column += random.permutation(base)[digits] * weight
    return points
