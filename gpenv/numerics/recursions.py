"""Loops over time, in which each sample needs the one before."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpenv.numerics import LASTING, Array, Indices, Mask, expansion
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
def _appended(past: Array, u: Array, centre: Array, scale: Array) -> Array:
    """The rows of `past`, and then those of (u - centre) / scale."""
    inputs = np.empty((len(past) + len(u), len(centre)))
    for t in range(len(inputs)):
        for k in range(len(centre)):
            inputs[t, k] = past[t, k] if t < len(past) else (u[t - len(past), k] - centre[k]) / scale[k]
    return inputs


@jit
def delayed_products(
    u: Array, past: Array, centre: Array, scale: Array, delays: Indices, powers: Indices
) -> tuple[Array, Array]:
    """The `products` of the scaled u after the `past`, and the past after u."""
    inputs = _appended(past, u, centre, scale)
    return products(inputs, len(past), delays, powers), inputs[len(u) :].copy()


@jit
def free_run(X: Array, y: Array, lags: Indices, offset: Array, numbers: Array, flags: Mask, sizes: Indices) -> None:
    """Fills the last rows of y with bundled expansions of the rows of X, up to the first that is not finite.

    It fills the first columns of X with the rows of y at the lags. The `offset` is added to each row, and moves on.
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
            y[first + t, i] = values[i] + offset[i]
            offset[i] *= LASTING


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

    `weights` and `states` have the shape (poles, drives × models). It gives y within ±bound, with a column for each
    model. What is fed back is `measured`, or y where that is NaN or has ended. `states` and `last`, the latest y,
    change in place.
    """
    models, width = len(last), states.shape[1]
    out, raised = np.zeros((len(drives), models)), np.ones((powers.max() + 1, models))
    signals, terms = np.empty(width), np.empty(width)
    for t in range(len(drives)):
        for power in range(1, len(raised)):
            for m in range(models):
                raised[power, m] = raised[power - 1, m] * last[m]
        for j in range(len(powers)):
            drive, row, first = drives[t, j], np.uintp(powers[j]), np.uintp(j * models)
            for m in range(models):
                signals[first + np.uintp(m)] = drive * raised[row, m] + 1e-100  # subnormal numbers are slow
        for i in range(width):
            terms[i] = 0.0
        for k in range(len(poles)):
            pole = poles[k]
            for i in range(width):
                state = pole * states[k, i] + (1 - pole) * signals[i]
                states[k, i] = state
                terms[i] += weights[k, i] * state
        for j in range(len(powers)):
            first = np.uintp(j * models)
            for m in range(models):
                out[t, m] += terms[first + np.uintp(m)]
        for m in range(models):
            out[t, m] = min(max(out[t, m], -bound), bound)
            is_measured = t < len(measured) and not np.isnan(measured[t])
            last[m] = min(max(measured[t], -bound), bound) if is_measured else out[t, m]
    return out


@jit
def exposures(away: Array, poles: Array, state: Array) -> Array:
    """Low-passes of how far each column is above 0, how far it is below, and the mean size of all, in that order.

    `state` has a row for each such signal and a column for each pole, and changes in place. The result has all of it
    in a row for each sample.
    """
    inputs = away.shape[1]
    out, signals = np.empty((len(away), state.size)), np.empty(len(state))
    for t in range(len(away)):
        signals[-1] = 0.0
        for k in range(inputs):
            signals[k], signals[inputs + k] = np.maximum(away[t, k], 0.0), np.maximum(-away[t, k], 0.0)
            signals[-1] += abs(away[t, k]) / inputs
        for j in range(len(signals)):
            for k in range(len(poles)):
                value = poles[k] * state[j, k] + (1 - poles[k]) * signals[j]
                state[j, k] = out[t, j * len(poles) + k] = 0.0 if value < 1e-100 else value
    return out


@jit
def lowest_bound(mean: Array, std: Array, slope: float, stds: float) -> float:
    """The least of slope × mean - stds × |slope| × std, or NaN if any is."""
    return float(np.min(slope * mean - stds * abs(slope) * std))


@jit
def scatter(runs: Array, widening: float, error: float) -> Array:
    """For each row: how far its other entries lie from its first, widened, and combined with an error."""
    out = np.empty(len(runs))
    for t in range(len(runs)):
        squares = 0.0
        for m in range(1, runs.shape[1]):
            squares += (runs[t, m] - runs[t, 0]) ** 2
        out[t] = np.sqrt(widening**2 * squares / (runs.shape[1] - 1) + error**2)
    return out


@jit
def beyond_hull(first: Array, rows: Array, directions: Array, heights: Array) -> float:
    """The most by which a change from one row to the next, from `first` on, exceeds a height in its direction."""
    most = 0.0
    for t in range(len(rows)):
        for j in range(len(heights)):
            height = 0.0
            for k in range(len(first)):
                height += directions[j, k] * (rows[t, k] - (rows[t - 1, k] if t else first[k]))
            most = max(most, height - heights[j])
    return most
