"""A fitted `System` in the user's units, with its observer and its uncertainty."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import linalg

from gpenv.dynamics.recordings import Recording, delayed, latest
from gpenv.dynamics.state_space import knots
from gpenv.dynamics.state_space.curves import Curve
from gpenv.dynamics.state_space.observer import Belief, Observer
from gpenv.dynamics.state_space.output_error import CHUNK, Fit, Objective
from gpenv.dynamics.state_space.scaling import Scaling
from gpenv.dynamics.state_space.system import Sensitivities, System
from gpenv.numerics import Array, Indices, threads

_LEAST_CURVATURE = 1e-14  # of a matrix with a unit diagonal: smaller eigenvalues are lost in rounding


@dataclass(frozen=True, eq=False)
class Estimate:
    """A fitted system, with all that is needed to run it on the user's signals.

    Its state is the system's, followed by as many of the last rows of scaled inputs as the delays need.
    """

    system: System
    delays: Indices
    scaling: Scaling
    observer: Observer
    root: Array  # the covariance of the system's parameters is root rootᵀ, by Laplace's approximation
    error_variances: Array  # of each output in a free run
    drifts: Array  # what each sample adds to those, where increments are summed

    @classmethod
    def of(cls, fit: Fit, scaling: Scaling, data: list[Recording]) -> Self:
        """The estimate from a `fit` to the recordings that the `scaling` made of `data`."""
        fit = replace(fit, system=knots.for_new_inputs(fit))
        root = _covariance_root(fit)
        if not scaling.increments:
            no_drifts = np.zeros(fit.system.outputs)
            return cls(fit.system, fit.delays, scaling, Observer.of(fit), root, fit.variances, no_drifts)
        summed = scaling.summed(fit, data)
        moved = [scaling.summing(fit.system.with_parameters(fit.system.parameters + column)) for column in root.T]
        root = np.column_stack([each.parameters - summed.system.parameters for each in moved])
        observer = Observer.of(summed)
        return cls(summed.system, fit.delays, scaling, observer, root, observer.noise, scaling.drifts(fit))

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

    def run(self, state: Array, u: Array) -> tuple[Array, Array]:
        x, inputs, kept = self._split(state, u)
        trace = self.system.run(x, inputs)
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
        sizes, axes = np.linalg.eigh(np.nan_to_num(covariance))
        root = linalg.block_diag(self.root, axes * np.sqrt(np.maximum(sizes, 0.0)))
        sensitivities, signals = Sensitivities(self.system), self.system.run(x, inputs).signals
        variances = self.error_variances + np.arange(1, len(u) + 1)[:, None] * self.drifts
        for rows in threads.chunks(len(u), CHUNK):
            spreads = sensitivities.along(signals[rows]).reshape(-1, len(root)) @ root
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

    def as_dict(self) -> dict[str, Any]:
        return {**dataclasses.asdict(self), "system": system_as_dict(self.system)}

    @classmethod
    def from_dict(cls, parts: dict[str, Any]) -> Self:
        built: dict[str, Any] = {
            "system": system_from_dict(parts["system"]),
            "scaling": Scaling(**parts["scaling"]),
            "observer": Observer(**parts["observer"]),
        }
        estimate = cls(**parts | built)
        estimate._require_consistent()
        return estimate

    def _require_consistent(self) -> None:
        """Compiled code checks no index, so the arrays of a file must fit each other."""
        system, observer = self.system, self.observer
        sizes = {part.shape for part in (observer.first, observer.mean, *observer.spread, *observer.spread.T)}
        inputs = system.linear - system.states - 1
        has_signals = self.delays.shape == (inputs,) and observer.noise.shape == (system.outputs,)
        if sizes != {(system.states,)} or not has_signals or len(self.root) != len(system.parameters):
            raise ValueError("the arrays of its state-space model do not fit each other")


def system_as_dict(system: System) -> dict[str, Any]:
    return {**dataclasses.asdict(system), "curves": [curve._asdict() for curve in system.curves]}


def system_from_dict(parts: dict[str, Any]) -> System:
    curves = tuple(Curve(**curve) for curve in parts["curves"])
    system = System(parts["states"], parts["matrix"], parts["directions"], curves)
    system.require_consistent()
    return system


def _covariance_root(fit: Fit) -> Array:
    """A square root of the covariance of the system's parameters.

    It is conditional on the states' basis and first values, since a run starts from a given state.
    """
    own = len(fit.system.parameters)
    curvature = Objective(fit, fit.weights).linearised(fit)[0][:own, :own]
    scales = 1 / np.sqrt(curvature.diagonal())
    sizes, axes = np.linalg.eigh(np.nan_to_num(curvature * np.outer(scales, scales)))
    return np.asarray(scales[:, None] * axes / np.sqrt(np.maximum(sizes, _LEAST_CURVATURE)))
