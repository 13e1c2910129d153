"""Loops over time, in which each sample needs the one before."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpenv.numerics import Array, Indices, Mask, expansion
from gpenv.numerics.jit import jit

Complex = NDArray[np.complexfloating[Any, Any]]


@jit
def products(inputs: Array, first: int, delays: Indices, powers: Indices) -> Array:
    """For each row from `first` on, and each row of `powers`: the product of the delayed inputs to those powers."""
    out = np.ones((len(inputs) - first, len(powers)))
    for p in range(len(powers)):
        for k in range(len(delays)):
            for _ in range(powers[p, k]):
                for t in range(len(out)):
                    out[t, p] *= inputs[first + t - delays[k], k]
    return out


@jit
def low_passes(signals: Array, sources: Indices, poles: Complex, state: Complex, rows: Indices) -> Complex:
    """state ← pole × state + (1 - |pole|) × signals[t, source], in place. It gives the states at the sorted `rows`."""
    out, gains, row = np.empty((len(rows), len(poles)), np.complex128), 1 - np.abs(poles), 0
    for t in range(len(signals)):
        for k in range(len(poles)):
            value = poles[k] * state[k] + gains[k] * signals[t, sources[k]]
            state[k] = 0.0 if abs(value.real) + abs(value.imag) < 1e-100 else value  # subnormal numbers are slow
        if row < len(rows) and rows[row] == t:
            for k in range(len(poles)):
                out[row, k] = state[k]
            row += 1
    return out


@jit
def free_run(X: Array, y: Array, lags: Indices, numbers: Array, flags: Mask, sizes: Indices) -> None:
    """Fills the last rows of y with bundled expansions of the rows of X, up to the first that is not finite.

    It fills the first columns of X with the rows of y at the lags.
    """
    first, outputs = len(y) - len(X), y.shape[1]
    for t in range(len(X)):
        for k in range(len(lags)):
            for i in range(outputs):
                X[t, k * outputs + i] = y[first + t - lags[k], i]
        values = expansion.bundled(X[t], numbers, flags, sizes)
        if not len(values):
            return
        for i in range(outputs):
            y[first + t, i] = values[i]


@jit
def feed_back(errors: Array, slopes: Array, lags: Indices) -> None:
    """Adds to each of the last rows of `errors` the rows at its lags, times its row of `slopes`."""
    first = len(errors) - len(slopes)
    for t in range(first, len(errors)):
        for k in range(len(lags)):
            slope, row, earlier = slopes[t - first, k], errors[t], errors[t - lags[k]]
            for j in range(len(row)):
                row[j] += slope * earlier[j]


@jit
def closed_loop(
    drives: Array, powers: Indices, poles: Array, weights: Array, states: Array, last: Array, measured: Array,
    bound: float,
) -> Array:  # fmt: skip
    """Several models side by side, each a weighted sum of low-passes of drives[t, j] × y[t - 1] ** powers[j].

    `weights` and `states` have the shape (drives, poles, models). It gives y within ±bound, with a column for each
    model. What is fed back is `measured`, or y where that is NaN. `states` and `last`, the latest y, change in place.
    """
    models = len(last)
    out, signal = np.zeros((len(drives), models)), np.empty(models)
    for t in range(len(drives)):
        y = out[t]
        for j in range(len(powers)):
            signal[:] = drives[t, j] + 1e-100  # subnormal numbers are slow
            for _ in range(powers[j]):
                for m in range(models):
                    signal[m] *= last[m]
            for k in range(len(poles)):
                pole, state, weight = poles[k], states[j, k], weights[j, k]
                for m in range(models):
                    state[m] = pole * state[m] + (1 - pole) * signal[m]
                    y[m] += weight[m] * state[m]
        for m in range(models):
            y[m] = min(max(y[m], -bound), bound)
            last[m] = y[m] if np.isnan(measured[t]) else measured[t]
    return out
