"""The chance that every entry of a Gaussian vector is at least 0 (Schreiter 2020, 4.3.3)."""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from gpenv.numerics import Array, Indices
from gpenv.numerics.jit import jit

_SWEEPS = 30
_TOLERANCE = 1e-5  # of a sweep's largest change of a mean, in prior standard deviations
_JITTER = 1e-9  # of each variance: a smooth path's covariance is singular to rounding
_HOPELESS = -8.0  # standard deviations, where the chance is under 1e-15
_NEGLIGIBLE = 0.02  # the share of the accepted risk that the safest entries may use up unexamined
_MOST_ENTRIES = 64


@jit
def _sites(mean: Array, covariance: Array, order: Indices) -> tuple[Array, Array, Array]:
    """Algorithm 4.2, which overwrites the moments: each site's precision, location and log scale."""
    size = len(mean)
    precisions, locations, log_scales = np.zeros(size), np.zeros(size), np.zeros(size)
    for _ in range(_SWEEPS):
        change = 0.0
        for j in order:
            inflation = 1 / (1 - precisions[j] * covariance[j, j])
            cavity_variance = inflation * covariance[j, j]
            cavity_mean = mean[j] + (inflation - 1) * (mean[j] - locations[j])
            z = cavity_mean / math.sqrt(cavity_variance)
            if not z > _HOPELESS:
                return precisions, locations, np.full(size, -np.inf)
            z = min(z, 30.0)  # past that the density underflows, and the site has no effect either way
            chance = 0.5 * math.erfc(-z / math.sqrt(2))
            hazard = math.exp(-0.5 * z * z) / (math.sqrt(2 * math.pi) * chance)
            shrinkage = hazard * (hazard + z)
            pull = inflation * (precisions[j] * (mean[j] - locations[j]) + hazard / math.sqrt(cavity_variance))
            spread = inflation * (precisions[j] - inflation * shrinkage / cavity_variance)
            column = covariance[j].copy()
            for i in range(size):
                mean[i] += pull * column[i]
                for k in range(size):
                    covariance[i, k] += spread * column[i] * column[k]
            change = max(change, abs(pull * column[j]))
            precisions[j] = shrinkage / (cavity_variance * (1 - shrinkage))
            locations[j] = cavity_mean + math.sqrt(cavity_variance) / (hazard + z)
            log_scales[j] = math.log(chance) + 0.5 * hazard / (hazard + z) - 0.5 * math.log1p(-shrinkage)
        if change < _TOLERANCE:
            break
    return precisions, locations, log_scales


def probability(mean: Array, covariance: Array) -> float:
    """By expectation propagation, and 0 if that fails. It errs low on smooth paths, so it is no figure to report."""
    if not (np.isfinite(mean).all() and np.isfinite(covariance).all()):
        return 0.0
    std = np.sqrt(np.maximum(covariance.diagonal(), 1e-200))
    mean, correlation = np.minimum(mean / std, 40.0), covariance / np.outer(std, std)
    np.fill_diagonal(correlation, 1 + _JITTER)
    precisions, locations, log_scales = _sites(mean.copy(), correlation.copy(), np.argsort(mean))
    if not np.isfinite(log_scales).all():
        return 0.0
    # log p = Σ log s - ½ log det B - ½ rᵀ B⁻¹ r, with the sites' scales s, precisions P and locations η, and
    # B = I + √P Σ √P and r = √P (η - μ). This is (4.58), in a form that needs no inverse of the covariance.
    roots = np.sqrt(precisions)
    try:
        factor = np.linalg.cholesky(np.eye(len(mean)) + roots[:, None] * correlation * roots)
    except np.linalg.LinAlgError:
        return 0.0
    misfit = np.linalg.solve(factor, roots * (locations - mean))
    logarithm = log_scales.sum() - np.log(factor.diagonal()).sum() - 0.5 * misfit @ misfit
    return min(math.exp(logarithm), float(special.ndtr(mean.min()))) if logarithm < 1 else 0.0


def risk(mean: Array, std: Array, covariance: Callable[[Indices], Array], accepted: float) -> float:
    """The chance that some entry is below 0, as exactly as is needed to compare it with the `accepted` one.

    It lies between the largest of the entries' own chances and their sum. Only if that leaves the comparison open
    is `covariance` asked for some entries: the worst of each stretch, leaving out those that hardly matter.
    """
    risks = special.ndtr(-mean / np.maximum(std, 1e-100))
    if not np.isfinite(risks).all():
        return 1.0
    if risks.max() > accepted:
        return float(risks.max())
    if risks.sum() <= accepted:
        return float(risks.sum())
    matters = risks > _NEGLIGIBLE * accepted / len(risks)
    stretches = np.array_split(np.flatnonzero(matters), min(int(matters.sum()), _MOST_ENTRIES))
    entries = np.array([stretch[np.argmax(risks[stretch])] for stretch in stretches])
    return min(1 - probability(mean[entries], covariance(entries)) + float(risks[~matters].sum()), 1.0)
