"""An upper bound on a model's variance, from a few of its centres. It needs no stored matrix.

Leaving out a measurement never lowers a Gaussian process's variance, and neither does adding noise to one. So the
variance given any few centres, each read with at least the model's noise, is no less than the model's own.
"""

import numpy as np

from gpenv.kernels import Variance
from gpenv.numerics import Indices

_LEAST = 96  # neighbours, whose triangle takes 37 kB of stack
_FOR_AN_INPUT = 8  # neighbours, where that makes more


def most_noise(variance: Variance) -> float:
    """A noise variance under which readings at the centres say no more than the model knows.

    The model's variance is k(x, x) - kᵀ (K + N)⁻¹ k, with N = L Lᵀ - K + L (M Mᵀ - I)⁻¹ Lᵀ; the last term is only in a
    sparse model. This bounds N's largest eigenvalue, and is infinite if the data say nothing of some centre.
    """
    factor, centres = variance.factor, variance.centres
    noise = np.linalg.norm(factor @ factor.T - variance.kernel(centres, centres), np.inf)
    if not len(variance.inner_factor):
        return float(noise)
    axes, sizes, _ = np.linalg.svd(variance.inner_factor)
    if sizes.min() <= 1:
        return np.inf
    return float(noise + np.linalg.norm(factor @ axes / np.sqrt(sizes**2 - 1), 2) ** 2)


def coarse_to_fine(variance: Variance) -> Indices:
    """An order of the centres in which each is the least like all before it, so that repeats come last."""
    covariances = variance.kernel(variance.centres, variance.centres)
    likeness, order = np.full(len(covariances), -np.inf), np.empty(len(covariances), np.intp)
    for place in range(len(order)):
        order[place] = chosen = likeness.argmin()
        likeness = np.maximum(likeness, covariances[chosen])
        likeness[chosen] = np.inf
    return order


def searched(count: int, inputs: int) -> Indices:
    """For each neighbour, among how many of the first of `count` centres it is the nearest that is left.

    The nearest of all would often be repeats of one setting. These lie at every scale, from coarse to fine.
    """
    most = max(_LEAST, _FOR_AN_INPUT * inputs)
    if count <= most:
        return np.full(count, count, np.intp)
    at_least = np.arange(1, most + 1)  # so that one is always left, and none counts twice
    return np.maximum(np.geomspace(most / 2, count, most).round(), at_least).astype(np.intp)
