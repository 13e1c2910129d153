"""Gradients of Σ weights × covariance, for a kernel described as in `covariance`.

The gradient by the hyperparameters has the layout of `factors`, and is by their logarithms: variance, shape,
length scales and periods. No derivative of a covariance matrix is ever stored.
"""

import math

import numpy as np

from gpenv.numerics import Array, Mask, radial
from gpenv.numerics import covariance as cov
from gpenv.numerics.covariance import KIND, SHAPE, TILE, VARIANCE, WEIGHTS
from gpenv.numerics.elementary import log1p, sinpi
from gpenv.numerics.jit import jit


@jit
def _through_profile(factor: Array, u: Array, value: Array, pull: Array, by_factor: Array) -> None:
    """Turns `pull`, a gradient by the factor's values, into one by its arguments u."""
    kind, variance, shape, count = int(factor[KIND]), factor[VARIANCE], factor[SHAPE], len(pull)
    by_variance = by_shape = 0.0
    for j in range(count):
        by_variance += pull[j] * value[j]
    if kind <= cov.MATERN52 or kind == cov.PERIODIC:
        radial.through_profile(cov.SE if kind == cov.PERIODIC else kind, u, value, pull)
    elif kind == cov.CENTRED:
        by_shape = (by_variance - variance * pull.sum()) / (1.0 - shape)  # not by its logarithm
        for j in range(count):
            pull[j] *= -0.5 * (value[j] + variance * shape / (1.0 - shape))
    elif kind == cov.RATIONAL:
        for j in range(count):
            q = u[j] * (0.5 / shape)
            by_shape += pull[j] * value[j] * shape * (q / (1.0 + q) - log1p(q))
            pull[j] *= -0.5 * value[j] / (1.0 + q)
    elif kind == cov.WENDLAND:
        for j in range(count):
            pull[j] *= -0.5 * variance * shape * (shape + 1.0) * cov.wendland(math.sqrt(u[j]), shape - 1.0)
    elif kind in (cov.LINEAR, cov.BEFORE, cov.AFTER):
        for j in range(count):
            pull[j] *= variance
    elif kind == cov.NEURAL:
        for j in range(count):
            pull[j] *= variance / math.sqrt(1.0 - u[j] * u[j] + 1e-16)
    by_factor[VARIANCE] += by_variance
    by_factor[SHAPE] += by_shape


@jit
def _through_arguments(
    factor: Array, x: Array, centres: Array, start: int, u: Array, norm: Array, pull: Array,
    by_factor: Array, by_x: Array,
) -> None:  # fmt: skip
    kind, d, count = int(factor[KIND]), len(x), len(pull)
    own_norm = 2.0
    for k in range(d):
        own_norm += factor[WEIGHTS + k] * (x[k] - factor[WEIGHTS + d + k]) ** 2
    for k in range(d):
        weight, location, own = factor[WEIGHTS + k], factor[WEIGHTS + d + k], x[k]
        if weight == 0.0:
            continue
        z = centres[k, start:]
        by_weight = by_own = by_period = 0.0
        if kind <= cov.CENTRED:
            for j in range(count):
                turns = (own - z[j]) * location
                sine, by_turns = sinpi(turns), 4.0 * math.pi * pull[j] * sinpi(2.0 * turns)
                by_weight += 4.0 * pull[j] * sine * sine
                by_own += by_turns * location
                by_period -= by_turns * turns
        elif kind == cov.LINEAR:
            for j in range(count):
                by_own += pull[j] * (z[j] - location)
            by_weight = by_own * (own - location)
        else:
            own -= location
            share = own / own_norm
            for j in range(count):
                other = z[j] - location
                scaled = other * norm[j]
                by_weight += pull[j] * (own * scaled - 0.5 * u[j] * (own * share + own_norm * scaled * scaled))
                by_own += pull[j] * (scaled - u[j] * share)
        by_factor[WEIGHTS + k] -= 2.0 * weight * by_weight
        by_factor[WEIGHTS + d + k] += weight * by_period
        by_x[k] += weight * by_own


@jit
def _through_gates(
    factor: Array, x: Array, centres: Array, start: int, u: Array, theirs: Array, pull: Array,
    by_factor: Array, by_x: Array,
) -> None:  # fmt: skip
    sign, own, by_own = 1.0 if int(factor[KIND]) == cov.AFTER else -1.0, cov.own_gate(factor, x), 0.0
    for j in range(len(pull)):
        by_own += sign * pull[j] * u[j] * (1.0 - own)
        pull[j] *= sign * u[j] * (1.0 - theirs[j])
    by_factor[SHAPE] -= by_own + pull.sum()
    for k in range(len(x)):
        z, weight, location = centres[k, start:], math.sqrt(factor[WEIGHTS + k]), factor[WEIGHTS + len(x) + k]
        moment = by_own * (x[k] - location)
        for j in range(len(pull)):
            moment += pull[j] * (z[j] - location)
        by_factor[WEIGHTS + k] -= weight * moment
        by_x[k] += weight * by_own


@jit
def pull_back(
    factors: Array, terms: Mask, X: Array, centres: Array, first: int, paired: bool, weights: Array
) -> tuple[Array, Array]:
    """The gradients of Σ weights[i, j] k(X[i], centre j), by the hyperparameters and by X.

    `first` is as in `block`. If `paired`, row i meets only centre i, and `weights` has one column.
    """
    by_factors, by_X = np.zeros(factors.shape), np.zeros(X.shape)
    scratch, buffer = cov.scratch_for(factors), np.empty(TILE)
    for column in range(0, weights.shape[1], TILE):
        count = min(TILE, weights.shape[1] - column)
        pull = buffer[:count]
        for i in range(len(X)):
            start, weight = i if paired else column, weights[i, column:]
            cov.evaluate_factors(factors, X[i], centres, start, count, first + i if first >= 0 else -1, scratch)
            for f in range(len(factors)):
                u, norm = scratch[3 * f + cov.ARGUMENT], scratch[3 * f + cov.NORM]
                cov.combine(terms, scratch, f, pull)
                for j in range(count):
                    pull[j] *= weight[j]
                _through_profile(factors[f], u, scratch[3 * f + cov.VALUE], pull, by_factors[f])
                if int(factors[f, KIND]) in (cov.BEFORE, cov.AFTER):
                    _through_gates(factors[f], X[i], centres, start, u, norm, pull, by_factors[f], by_X[i])
                elif int(factors[f, KIND]) < cov.PERIODIC:
                    radial.through_distances(factors[f], X[i], centres, start, pull, by_factors[f], by_X[i])
                else:
                    _through_arguments(factors[f], X[i], centres, start, u, norm, pull, by_factors[f], by_X[i])
    return by_factors, by_X
