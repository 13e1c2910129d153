"""A fitted `System` in the user's units, with its observer and its uncertainty."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from gpenv.dynamics.recordings import Recording, delayed, latest
from gpenv.dynamics.state_space import disturbance, knots
from gpenv.dynamics.state_space.descent import CHUNK, Fit, Objective
from gpenv.dynamics.state_space.observer import Belief, Observer, filtered
from gpenv.dynamics.state_space.scaling import Scaling
from gpenv.dynamics.state_space.system import Sensitivities, System
from gpenv.numerics import Array, Indices, threads

_LEAST_CURVATURE = 1e-14  # of a matrix with a unit diagonal: smaller eigenvalues are lost in rounding
_FIXED = 1e-4  # how far the states' basis counts as uncertain
_SLOWEST_CORRECTION = 0.97  # the size of a pole of the state's error, in a plant that does not come to rest


@dataclass(frozen=True, eq=False)
class Estimate:
    """A fitted predictor, with all that is needed to run it on the user's signals.

    Its state is the system's, followed by as many of the last rows of scaled inputs as the delays need.
    """

    system: System
    delays: Indices
    scaling: Scaling
    observer: Observer
    noise: Array  # the covariance that a sample of a free run adds to [next x, y]
    uncertainty: Array | Callable[[], Array]  # the `root`, or the way to it: most estimates of a search never need it

    @classmethod
    def of(cls, fit: Fit, scaling: Scaling, data: list[Recording]) -> Self:
        """The estimate from a `fit` to the recordings that the `scaling` made of `data`."""
        fit = replace(fit, system=knots.for_new_inputs(fit))
        completed = partial(_completed, scaling, None if fit.system.is_predictor else disturbance.of_errors(fit))
        system, levels = disturbance.fading(completed(fit.system)), scaling.levels(data)
        starts = [np.zeros((len(data), system.disturbances - fit.system.disturbances)), fit.starts]
        if scaling.increments:
            starts.append(np.array([_first_known(y[max(fit.skipped - 1, 0) :]) for _, y in levels]))
        whole = replace(fit, system=system, data=levels, starts=np.hstack(starts))
        plain = Observer.of(whole)
        observer = plain if fit.system.is_predictor else plain.tuned(whole)
        return cls(system, fit.delays, scaling, observer, plain.noise, partial(_root, fit, completed))

    @cached_property
    def root(self) -> Array:
        """The covariance of the system's parameters is root rootᵀ, by Laplace's approximation."""
        return self.uncertainty() if callable(self.uncertainty) else self.uncertainty

    @property
    def is_stable(self) -> bool:
        return self.observer.settling > 0

    @cached_property
    def tracker(self) -> System:
        """The system, with a gain that soon corrects any error of a state that would not fade by itself.

        The record may have had no load that taught the fit so.
        """
        usual = self.system.run(self.observer.mean, np.zeros((1, len(self.delays)))).signals
        return self.system.correcting(1.0 if self.is_stable else _SLOWEST_CORRECTION, usual)

    @cached_property
    def gain(self) -> Array:
        """What a residual of each output, in its own unit, adds to the state."""
        return np.pad(self.tracker.gain / self.scaling.y_scale, [(0, self.size - self.system.states), (0, 0)])

    @property
    def depth(self) -> int:
        """The longest delay, in samples."""
        return int(self.delays.max())

    @property
    def size(self) -> int:
        """The length of the state."""
        return self.system.states + self.depth * len(self.delays)

    def _split(self, state: Array, u: Array) -> tuple[Array, Array, Array]:
        """The system's state, the inputs that reach it, and the rows that are still to be kept after them."""
        x, kept = state[: self.system.states], state[self.system.states :]
        inputs = np.concatenate([kept.reshape(self.depth, len(self.delays)), self.scaling.inputs(u)])
        return x, delayed(inputs, self.delays)[self.depth :], inputs[len(u) :]

    def at_rest(self, u: Array) -> Array:
        return self._holding(self.observer.at_rest, u)

    def _holding(self, state_of: Callable[[System, Array], Array], u: Array) -> Array:
        """The whole state after the inputs u have been held. `state_of` gives the system's part."""
        held = self.scaling.inputs(u)
        return np.concatenate([state_of(self.system, held), np.tile(held, self.depth)])

    def run(self, state: Array, u: Array, offset: Array | None = None) -> tuple[Array, Array]:
        x, inputs, kept = self._split(state, u)
        trace = self.tracker.run(x, inputs, offset=None if offset is None else offset / self.scaling.y_scale)
        return np.append(trace.state, kept), self.scaling.y_centre + self.scaling.y_scale * trace.y

    def belief(self, u_past: Array, y_past: Array) -> tuple[Belief, Array]:
        """The observer's belief after these samples, which end together, and the whole state there."""
        u_past = latest(u_past, max(len(u_past), len(y_past)))
        unseen, seen = np.split(u_past, [len(u_past) - len(y_past)])
        first = self._holding(self.observer.guess, u_past[0])
        guess, inputs, kept = self._split(self.run(first, unseen)[0], seen)
        belief = self.observer.belief(self.system, guess, inputs, self.scaling.outputs(y_past))
        return belief, np.append(belief.state, kept)

    def variances(self, state: Array, covariance: Array, u: Array) -> Array:
        """The variances of measurements along a free run, from a state whose system's part has this covariance."""
        x, inputs, _ = self._split(state, u)
        sensitivities, signals = Sensitivities(self.system), self.system.run(x, inputs).signals
        unknown = np.full((len(u), self.system.outputs), np.nan)
        variances, root = (
            filtered(self.system, x, np.nan_to_num(covariance), self.noise, inputs, unknown)[-1],
            self.root,
        )
        for rows in threads.chunks(len(u), CHUNK):
            spreads = sensitivities.along(signals[rows])[..., : len(root)].reshape(-1, len(root)) @ root
            variances[rows] += np.einsum("ij,ij->i", spreads, spreads).reshape(-1, self.system.outputs)
        return np.asarray(variances * self.scaling.y_scale**2)

    def slopes(self, state: Array, u: Array) -> Array:
        """The matrix [[A, B], [C, D]]. Each quantity below is an array of derivatives by [state, u]."""
        n, unit = self.system.states, np.eye(self.size + len(u))
        now = unit[self.size :] / self.scaling.u_scale[:, None]
        inputs = np.vstack([unit[n : self.size], now]).reshape(self.depth + 1, len(u), -1)
        arriving = inputs[self.depth - self.delays, np.arange(len(u))]
        x, reaching, _ = self._split(state, u[None])
        signals = self.system.run(x, reaching).signals
        own = self.system.slopes(signals) @ np.vstack([unit[:n], arriving])
        return np.vstack([own[:n], inputs[1:].reshape(-1, len(unit)), self.scaling.y_scale[:, None] * own[n:]])


def _first_known(y: Array) -> Array:
    return np.asarray(np.nan_to_num(y[np.isfinite(y).argmax(axis=0), np.arange(y.shape[1])]))


def _completed(scaling: Scaling, errors: System | None, system: System) -> System:
    """The predictor of the scaled outputs, from a system as it was fitted and any predictor of its `errors`."""
    predictor = system if errors is None else disturbance.attached(system, errors)
    return scaling.summing(predictor) if scaling.increments else predictor


def _root(fit: Fit, completed: Callable[[System], System]) -> Array:
    """The completed system's parameters are linear in the fitted one's, so its root follows column by column."""
    system, root = fit.system, _covariance_root(replace(fit, deadline=math.inf))
    moved = [completed(system.with_parameters(system.parameters + column)).parameters for column in root.T]
    return np.ascontiguousarray((np.array(moved) - completed(system).parameters).T)


def _covariance_root(fit: Fit) -> Array:
    """A square root of the covariance of the system's parameters.

    It is conditional on the states' basis and first values, since a run starts from a given state.
    """
    own = len(fit.system.parameters)
    curvature = Objective(fit, fit.weights, _FIXED).linearised(fit)[0][:own, :own]
    scales = 1 / np.sqrt(curvature.diagonal())
    sizes, axes = np.linalg.eigh(np.nan_to_num(curvature * np.outer(scales, scales)))
    return np.asarray(scales[:, None] * axes / np.sqrt(np.maximum(sizes, _LEAST_CURVATURE)))
