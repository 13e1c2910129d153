"""The state of a `System`: at rest, or from its last inputs and outputs."""

import itertools
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from gpenv.dynamics.recordings import delayed, longest_recording, spread_out
from gpenv.dynamics.state_space.output_error import Fit, correlation_time
from gpenv.dynamics.state_space.system import System
from gpenv.numerics import Array, state_space

_SETTLING_TIMES, _LEAST_SETTLING, _MOST_SETTLING = 25, 2000, 200_000  # in time constants, and in samples
_DISTURBANCES = (0.0, 1e-8, 1e-6, 1e-4, 1e-2)  # of the states' variances, in each sample
_WINDOWS = 16  # on which an observer is tuned
_WINDOW_LENGTHS = (20, 50)  # samples that it sees in them, in turn
_RUN_TIMES, _LEAST_RUN = 5, 50  # the free run that follows lasts so many correlation times, and so many samples more
UNLIKELY = 3.0  # stds from the mean of the training data, past which a state at rest is not believed
_FAR = 1e6  # stds: a run that has diverged counts as no farther off
_LEAST_NOISE = 1e-10  # below it, the filter's covariance is lost in rounding


class Belief(NamedTuple):
    """The Kalman filter's estimate of the state, and the predictions that it made on the way."""

    state: Array
    covariance: Array
    means: Array  # of each output that it has seen, before it saw that
    variances: Array


@dataclass(frozen=True, eq=False)
class Observer:
    """An extended Kalman filter for a system's state."""

    first: Array  # the state in which the training data began
    settling: int  # samples that an input is held for, to come to rest from there. An integrator has none.
    mean: Array  # of the states in the training data
    spread: Array  # their covariance, which holds before any output is seen
    disturbance: float  # the share of that which a sample adds
    noise: Array  # the variance of each output's measurement

    def at_rest(self, system: System, u: Array) -> Array:
        return system.run(self.first, np.tile(u, (self.settling, 1))).state

    def guess(self, system: System, u: Array) -> Array:
        """The state before any output is seen: at rest at this input, unless that is unlike all training data."""
        rest = self.at_rest(system, u)
        return rest if np.all((rest - self.mean) ** 2 <= UNLIKELY**2 * self.spread.diagonal()) else self.mean

    def belief(self, system: System, guess: Array, u: Array, y: Array) -> Belief:
        """The belief after these samples, from a `guess` of the state before them."""
        state, covariance = guess.copy(), self.spread.copy()
        means, variances = np.empty(y.shape), np.empty(y.shape)
        disturbance = self.disturbance * self.spread
        u, y = np.ascontiguousarray(u), np.ascontiguousarray(y)
        state_space.observe(*system.arrays, state, covariance, disturbance, self.noise, u, y, means, variances)
        return Belief(state, covariance, means, variances)

    @classmethod
    def of(cls, fit: Fit) -> Self:
        """The observer whose noise and disturbance give the best free runs from a few samples amid the data."""
        samples, radius = len(fit.signals), fit.system.radius(fit.sample)
        time_constant = 1 / max(1 - radius, 1e-12)
        settling = int(np.clip(_SETTLING_TIMES * time_constant, _LEAST_SETTLING, _MOST_SETTLING))
        x = fit.signals[:, : fit.system.states]
        white = np.mean(np.diff(fit.errors, 2, axis=0) ** 2, axis=0) / 6  # a slow error has no second differences
        comes_to_rest = time_constant < samples / 2
        spread = (x - x.mean(axis=0)).T @ (x - x.mean(axis=0)) / samples
        untuned = cls(fit.starts[0], settling if comes_to_rest else 0, x.mean(axis=0), spread, 0.0, white)

        windows = _windows(fit, untuned)
        noises = [white, np.sqrt(white * fit.variances), fit.variances]
        choices = [
            replace(untuned, disturbance=disturbance, noise=noise + _LEAST_NOISE)
            for disturbance, noise in itertools.product(_DISTURBANCES, noises)
        ]
        return min(choices, key=lambda choice: sum(_misfit(fit, choice, *window) for window in windows))


def _windows(fit: Fit, observer: Observer) -> list[tuple[Array, int, Array, Array]]:
    """Windows of the data, each as a guess of its first state, the number of outputs that are seen, u and y."""
    u, y = longest_recording(fit.data)
    u, known = delayed(u, fit.delays), np.flatnonzero(np.isfinite(y).all(axis=1))
    length = max(_WINDOW_LENGTHS) + int(_RUN_TIMES * max(map(correlation_time, np.nan_to_num(y).T))) + _LEAST_RUN
    firsts = known[spread_out(len(known), _WINDOWS + 1)[:-1]]
    return [
        (observer.guess(fit.system, u[first]), seen, u[first : first + length], y[first : first + length])
        for first, seen in zip(firsts, itertools.cycle(_WINDOW_LENGTHS))
    ]


def _misfit(fit: Fit, observer: Observer, guess: Array, seen: int, u: Array, y: Array) -> float:
    state = observer.belief(fit.system, guess, u[:seen], y[:seen]).state
    run = np.nan_to_num(fit.system.run(state, u[seen:]).y, nan=_FAR).clip(-_FAR, _FAR)
    return float(np.sqrt(np.nansum((y[seen:] - run) ** 2 / fit.variances)))
