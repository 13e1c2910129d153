"""What a control engineer looks at first: poles, gains, dead times, step responses and residuals."""

import contextlib
from typing import Any, NamedTuple

import numpy as np

from gpenv.dynamics.forecaster import Forecaster
from gpenv.errors import DivergenceError
from gpenv.numerics import ROUNDING, Array

_TIME_CONSTANTS, _GROWTH = 5, 2.3  # of a step response: it ends after so many, or once it has grown tenfold
_SHORTEST, _LONGEST, _OF_A_RAMP = 20, 3000, 100  # its samples, beside those of a dead time
_FIRST_SIGN = 0.005  # the share of its peak at which a step response has begun
_LAGS = 25  # of the residuals' autocorrelation


class Report(NamedTuple):
    """A model near the mean inputs of a recording. Times are in seconds if it knows its `dt`, and else in samples."""

    stable: bool
    poles: Array  # complex, of a sample, the slowest first; without those of the disturbance and of the dead times
    time_constants: Array  # of each pole: infinite for an integrator, and negative for one that grows
    gains: Array  # (outputs, inputs): the lasting change for a unit step. NaN if the model is not stable.
    dead_times: Array  # (outputs, inputs): until the response to a step begins. NaN if there is none.
    steps: Array  # (samples, outputs, inputs): the response to a step of one std of that input, over that std
    step_stds: Array  # how uncertain the model is of that
    residuals: Array  # (samples, outputs): the errors one step ahead
    autocorrelations: Array  # (lags, outputs), of the residuals, from lag 1 on


def of(model: Forecaster, state: Array, u: Array, residuals: Array, is_stable: bool, dt: float) -> Report:
    """`state` is the operating point, and u has the recording's inputs."""
    centre = u.mean(axis=0)
    A, B, C, D = _moved_by_inputs(*model.linearize(state, centre))
    poles = np.array(sorted((pole for pole in np.linalg.eigvals(A) if abs(pole) > ROUNDING), key=abs)[::-1], complex)
    rates = -np.log(abs(poles))
    with np.errstate(divide="ignore"):
        time_constants = np.where(abs(rates) < ROUNDING, np.inf, 1 / rates)
    samples = len(A) + min(_duration(time_constants), _LONGEST if is_stable else _OF_A_RAMP)
    steps, stds = _bounded_step_responses(model, state, u, samples, len(C))
    has_begun = abs(steps) > _FIRST_SIGN * abs(steps).max(axis=0, initial=0.0)
    dead_times = np.where(has_begun.any(axis=0), has_begun.argmax(axis=0), np.nan)
    gains = C @ np.linalg.lstsq(np.eye(len(A)) - A, B)[0] + D if is_stable else np.nan * D
    correlations = _autocorrelations(residuals)
    return Report(is_stable, poles, dt * time_constants, gains, dt * dead_times, steps, stds, residuals, correlations)


def _moved_by_inputs(A: Array, B: Array, C: Array, D: Array) -> tuple[Array, Array, Array, Array]:
    """The system without the states that no input reaches."""
    moved = B.any(axis=1) if B.size else np.arange(len(A)) < len(A) - len(C)  # of a series: all but the offsets
    for _ in A:
        moved = moved | A[:, moved].any(axis=1)
    return A[np.ix_(moved, moved)], B[moved], C[:, moved], D


def _duration(time_constants: Array) -> int:
    slowest = time_constants[0] if len(time_constants) else 0.0
    if np.isinf(slowest):
        return _OF_A_RAMP
    if slowest < 0:
        return int(-_GROWTH * slowest)
    return int(max(_TIME_CONSTANTS * slowest, _SHORTEST))


def _bounded_step_responses(
    model: Forecaster, state: Array, u: Array, samples: int, outputs: int
) -> tuple[Array, Array]:
    """They end before a nonlinear model runs away."""
    while samples > 1:
        with contextlib.suppress(DivergenceError):
            return _step_responses(model, state, u, samples, outputs)
        samples //= 2
    return _step_responses(model, state, u, 1, outputs)


def _step_responses(model: Forecaster, state: Array, u: Array, samples: int, outputs: int) -> tuple[Array, Array]:
    """The variance of a forecast is a parabola in the size of a step. Its square term is that of the response."""

    def forecast(row: Array) -> Any:
        return np.reshape(model.forecast(state, np.tile(row, (samples, 1))), (2, samples, outputs))

    found, sizes = np.empty((2, samples, outputs, u.shape[1])), np.where(np.ptp(u, axis=0) > 0, u.std(axis=0), 1.0)
    held, held_std = forecast(u.mean(axis=0))
    for k, step in enumerate(np.diag(sizes)):
        (up, up_std), (_, down_std) = forecast(u.mean(axis=0) + step), forecast(u.mean(axis=0) - step)
        variances = np.maximum((up_std**2 + down_std**2) / 2 - held_std**2, 0.0)
        found[..., k] = np.array([up - held, np.sqrt(variances)]) / sizes[k]
    return found[0], found[1]


def _autocorrelations(residuals: Array) -> Array:
    known = np.nan_to_num(residuals)
    products = np.array(
        [np.sum(known[lag:] * known[: len(known) - lag], axis=0) for lag in range(min(_LAGS + 1, len(known)))]
    )
    return np.asarray(products[1:] / np.where(products[0] > 0, products[0], 1.0))
