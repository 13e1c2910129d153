"""The state of a `System`: at rest, or from its last inputs and outputs."""

import itertools
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from gpenv.dynamics.recordings import longest_recording, spread_out
from gpenv.dynamics.state_space.descent import Fit, correlation_time
from gpenv.dynamics.state_space.system import System
from gpenv.numerics import Array, state_space
from gpenv.numerics.poles import pole_radius

_SETTLING_TIMES, _LEAST_SETTLING, _MOST_SETTLING = 25, 2000, 200_000  # in time constants, and in samples
_DISTURBANCES = (0.0, 1e-8, 1e-6, 1e-4, 1e-2)  # of the states' variances, in each sample
_WINDOWS = 16  # on which an observer is tuned
_WINDOW_LENGTHS = (20, 50)  # samples that it sees in them, in turn
_RUN_TIMES, _LEAST_RUN = 5, 50  # the free run that follows lasts so many correlation times, and so many samples more
UNLIKELY = 3.0  # stds from the mean of the training data, past which a state at rest is not believed
_FAR = 1e6  # stds: a run that has diverged counts as no farther off
_LEAST_NOISE = 1e-10  # below it, the filter's covariance is lost in rounding
_CLEAR = 0.01  # of 1: with a pole that is nearer, a plant has no equilibrium that the data could show


class Belief(NamedTuple):
    """The Kalman filter's estimate of the state, and the predictions that it made on the way."""

    state: Array
    covariance: Array
    means: Array  # of each output that it has seen, before it saw that
    variances: Array


@dataclass(frozen=True, eq=False)
class Observer:
    """An extended Kalman filter for a system's state."""

    first: Array  # the state from which it comes to rest, for inputs of 0
    balance: Array  # how that moves with the inputs: an unstable plant must start in its equilibrium
    settling: int  # samples that an input is held for, to come to rest from there. Only a stable plant has any.
    mean: Array  # of the states in the training data
    spread: Array  # their covariance, which holds before any output is seen
    noise: Array  # the covariance that a sample adds to [next x, y]

    def at_rest(self, system: System, u: Array) -> Array:
        return system.run(self.first + self.balance @ u, np.tile(u, (self.settling, 1))).state

    def guess(self, system: System, u: Array) -> Array:
        """The state before any output is seen: at rest at this input, unless that is unlike all training data."""
        rest = self.at_rest(system, u)
        return rest if np.all((rest - self.mean) ** 2 <= UNLIKELY**2 * self.spread.diagonal()) else self.mean

    def belief(self, system: System, guess: Array, u: Array, y: Array) -> Belief:
        """The belief after these samples, from a `guess` of the state before them."""
        return filtered(system, guess, self.spread, self.noise, u, y)

    @classmethod
    def of(cls, fit: Fit) -> Self:
        """The observer of a predictor, with the noise that its gain and its errors imply."""
        system, samples = fit.system, len(fit.signals)
        time_constant = 1 / max(1 - system.radius(fit.sample), 1e-12)
        settling = int(np.clip(_SETTLING_TIMES * time_constant, _LEAST_SETTLING, _MOST_SETTLING))
        x = fit.signals[:, : system.states]
        spread = (x - x.mean(axis=0)).T @ (x - x.mean(axis=0)) / samples
        effects = np.vstack([system.gain, np.eye(system.outputs)])
        noise = effects * (fit.variances + _LEAST_NOISE) @ effects.T
        return cls(*_first_and_balance(fit), settling * (time_constant < samples / 2), x.mean(axis=0), spread, noise)

    def tuned(self, fit: Fit) -> Self:
        """With the noise on the states that gives the best free runs from a few samples amid the data."""
        windows, spread = _windows(fit, self), np.pad(self.spread, (0, fit.system.outputs))
        choices = [replace(self, noise=self.noise + share * spread) for share in _DISTURBANCES]
        return min(choices, key=lambda choice: sum(_misfit(fit, choice, *window) for window in windows))


def filtered(system: System, state: Array, covariance: Array, noise: Array, u: Array, y: Array) -> Belief:
    """The belief after these samples. Where y is NaN, the state runs free and its covariance grows."""
    belief = Belief(state.copy(), covariance.copy(), np.empty(y.shape), np.empty(y.shape))
    noise, u, y = map(np.ascontiguousarray, (noise, u, y))
    state_space.observe(*system.arrays, belief.state, belief.covariance, noise, u, y, belief.means, belief.variances)
    return belief


def _first_and_balance(fit: Fit) -> tuple[Array, Array]:
    """The equilibrium of an unstable plant, linearised. Any other starts where the training data began."""
    system, plant = fit.system, fit.system.plant
    A, B = np.hsplit(system.slopes(fit.sample)[: system.states], [system.states])
    first, balance = np.zeros(system.states), np.zeros(B.shape)
    first[plant], A = fit.starts[0, plant], A[plant, plant]
    if pole_radius(A) > 1 and abs(1 - linalg.eigvals(A)).min() > _CLEAR:
        first[plant] = fit.signals[:, plant].mean(axis=0)
        drift = system.run(first, np.zeros((1, B.shape[1]))).state - first
        solved = np.linalg.solve(np.eye(len(A)) - A, np.column_stack([drift, B])[plant])
        first[plant], balance[plant] = first[plant] + solved[:, 0], solved[:, 1:]
    return first, balance


def _windows(fit: Fit, observer: Observer) -> list[tuple[Array, int, Array, Array]]:
    """Windows of the data, each as a guess of its first state, the number of outputs that are seen, u and y."""
    u, y = longest_recording(fit.runs)
    known = np.flatnonzero(np.isfinite(y).all(axis=1))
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
