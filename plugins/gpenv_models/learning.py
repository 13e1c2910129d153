"""Maximising an evidence, from several starts."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import optimize

import gpenv
from gpenv import checks
from gpenv.numerics import Array, threads
from gpenv_models.hyperparameters import Gradient, Hyperparameters, Space

Evidence = Callable[[Hyperparameters, Array, Array], tuple[float, Gradient]]
"""The log evidence of rows X with their targets, and its gradient. It may raise LinAlgError."""

STEPS = 200  # of L-BFGS, at most
TOLERANCE = 1e-7  # the gain in log evidence for each row, under which a step is the last
SCOUT_ROWS = 400  # the starts compete on this many rows, and only the winner goes on to all
_NOISE_FLOOR = 1e-12  # of the prior variance: below it, one more row could make the covariance singular
_SMALL = 500  # rows, under which a second thread costs more than it gives


class Summit(NamedTuple):
    value: float
    vector: Array


def learn(
    evidence: Evidence, space: Space, X: Array, targets: Array, starts: int, random: np.random.Generator,
    steps: int = STEPS, scout_rows: int = SCOUT_ROWS, tolerance: float = TOLERANCE,
) -> Hyperparameters:  # fmt: skip
    """The best hyperparameters that any start leads to. A start that fails is passed over."""
    vectors, highest = _starts(space, starts, random), partial(_highest, evidence, space, tolerance=tolerance)
    if targets.ndim == 1:
        rows = checks.distinct(X, targets)
        X, targets = X[rows], targets[rows]
    if starts > 1 and len(X) > 1.5 * scout_rows:
        rows = random.choice(len(X), scout_rows, replace=False)
        scouted = highest(X[rows], targets[rows], vectors, steps)
        # If all looks like noise, the sample may only have been too thin to show the signal.
        if scouted is not None and space.at(scouted.vector).noise_variance < 0.5 * space.variance:
            best = highest(X, targets, [_reopened(space, scouted.vector)], steps)
            if best is not None:
                return floored(space.at(best.vector), X)
    best = highest(X, targets, vectors, steps)
    if best is None:
        raise gpenv.GpenvError(
            f"The covariance matrix could not be factorised from any of {starts} starts, so the model is unchanged. "
            "Give a larger noise_variance, more starts or another kernel."
        )
    return floored(space.at(best.vector), X)


def refined(
    evidence: Evidence, space: Space, X: Array, y: Array, starts: list[Hyperparameters], steps: int
) -> Hyperparameters:
    """One climb, from the best of those. If it fails, the first stands."""
    vectors = [space.vector_of(start) for start in starts]
    if len(vectors) > 1 and (ahead := _highest(evidence, space, X, y, vectors, 1)):
        vectors = [ahead.vector]
    best = _highest(evidence, space, X, y, vectors, steps)
    return starts[0] if best is None else floored(space.at(best.vector), X)


def _starts(space: Space, count: int, random: np.random.Generator) -> list[Array]:
    """The user's values; then the natural ones, with short length scales and little noise; then random ones."""
    lengths, noise = space.names == "lengthscale", space.names == "noise_variance"
    centre = np.where(space.names == "period", space.first, space.natural)  # only the user can guess a period
    vectors = [space.first, centre + np.log(0.2) * lengths + np.log(0.1) * noise]
    while len(vectors) < count:
        vectors.append(centre + random.normal(size=len(centre)) * (space.names != "mean") + random.normal() * lengths)
    return vectors[:count]


def _reopened(space: Space, vector: Array) -> Array:
    """Far out, a length scale or the noise has no gradient left. More rows may show that it matters after all."""
    vector = np.where(space.names == "lengthscale", np.minimum(vector, space.natural + np.log(5)), vector)
    return np.where(space.names == "noise_variance", np.maximum(vector, space.natural + np.log(1e-3)), vector)


def reopened(space: Space, values: Hyperparameters) -> Hyperparameters:
    """The same for a search with few steps, which must start nearer."""
    vector = space.vector_of(values)
    return space.at(np.where(space.names == "lengthscale", np.minimum(vector, space.natural + np.log(2)), vector))


def floored(values: Hyperparameters, X: Array) -> Hyperparameters:
    floor = _NOISE_FLOOR * float(values.kernel.diagonal(X).mean())
    return values._replace(noise_variance=values.noise_variance + floor)


def log_posterior(evidence: Evidence, space: Space, X: Array, targets: Array, vector: Array) -> tuple[float, Array]:
    """What is maximised, and its gradient."""
    values = space.at(vector)
    value, gradient = evidence(floored(values, X), X, targets)
    by_floor, _ = values.kernel.diagonal_gradients(X, np.full(len(X), _NOISE_FLOOR / len(X)))
    gradient = gradient._replace(kernel=gradient.kernel + gradient.noise_variance * by_floor)
    prior, by_prior = space.log_prior(vector)
    return value + prior, space.by_vector(gradient, values.noise_variance, X) + by_prior


def _highest(
    evidence: Evidence, space: Space, X: Array, targets: Array, starts: list[Array], steps: int,
    tolerance: float = TOLERANCE,
) -> Summit | None:  # fmt: skip
    objective = partial(log_posterior, evidence, space, X, targets)
    with threads.single_thread if len(X) < _SMALL else contextlib.nullcontext():
        summits = [
            climb(objective, start, space.low, space.high, len(X), steps, space.strides, tolerance) for start in starts
        ]
    return max(filter(None, summits), key=lambda summit: summit.value, default=None)


def climb(
    objective: Callable[[Array], tuple[float, Array]],
    start: Array,
    low: Array,
    high: Array,
    rows: int,
    steps: int = STEPS,
    strides: Array | float = 1.0,
    tolerance: float = TOLERANCE,
) -> Summit | None:
    """L-BFGS. It sees the gain over the start, for each row, so that its steps and its end depend on no unit.

    It moves each entry in units of its `strides`.
    """
    visited: list[Summit] = []

    def loss(scaled: Array) -> tuple[float, Array]:
        try:
            value, gradient = objective(vector := scaled * strides)
        except np.linalg.LinAlgError:
            value, gradient = np.nan, vector
        if not np.isfinite([value, *gradient]).all():
            return 1.0, np.zeros_like(vector)  # worse than the start, so the line search backs off
        visited.append(Summit(value, vector.copy()))
        return (visited[0].value - value) / rows, -gradient * strides / rows

    options = {"maxiter": steps, "maxfun": steps + steps // 4, "maxcor": 30, "ftol": tolerance, "gtol": 1e-5}
    first, bounds = np.clip(start, low, high) / strides, optimize.Bounds(low / strides, high / strides)
    optimize.minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return max(visited, key=lambda summit: summit.value, default=None)
