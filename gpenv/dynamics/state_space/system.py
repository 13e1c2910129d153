"""The equations of a `StateSpace`, for inputs and outputs that are scaled to a std of 1."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from gpenv.dynamics.state_space.curves import Curve
from gpenv.numerics import SMALL, Array, Indices, Mask, state_space
from gpenv.numerics.poles import pole_radius

# The shares that are tried, of an outer slope's excess over the curve's mean slope.
_EXCESS_SHARES = np.array([1, 0.5, 0.25, 0.1, 0])
MOST_STATES, MOST_CURVES = 20, 10


class Trace(NamedTuple):
    """A run."""

    signals: Array  # a row [x, u, 1, w] for each sample
    y: Array
    state: Array  # after the last sample


class Arrays(NamedTuple):
    """A system as the first arguments of the routines in `gpenv.numerics.state_space`."""

    matrix: Array
    directions: Array
    edges: Indices  # curve k has the knots from edges[k] up to edges[k + 1]
    knots: Array
    shapes: Array


@dataclass(frozen=True, eq=False)
class System:
    """w[k] = curves[k](directions[k] · [x, u, 1]), and [next x, y] = matrix [x, u, 1, w]. Its u is already delayed.

    Where y is measured, `gain` times the residual is added to the next x. Nothing else moves the first states, its
    `disturbances`. The others are the plant's. Unless the system `is_loaded`, only u moves those.
    """

    states: int
    matrix: Array
    directions: Array
    curves: tuple[Curve, ...]
    gain: Array  # (states, outputs); with no columns, the system takes no measurements
    disturbances: int = 0
    is_loaded: bool = False
    indirect: tuple[int, ...] = ()  # the inputs that reach the outputs only through the states

    @property
    def is_predictor(self) -> bool:
        """Whether it takes measurements, so that its errors are those of one step ahead."""
        return bool(self.gain.shape[1])

    @property
    def plant(self) -> slice:
        """The places of the plant's states."""
        return slice(self.disturbances, self.states)

    @property
    def plant_states(self) -> int:
        return self.states - self.disturbances

    @property
    def linear(self) -> int:
        """The length of [x, u, 1]."""
        return int(self.directions.shape[1])

    @property
    def outputs(self) -> int:
        return len(self.matrix) - self.states

    def require_consistent(self) -> None:
        """Compiled code checks no index, so the arrays of a file must fit each other."""
        count = len(self.curves)
        has_room = 0 <= self.states < min(len(self.matrix), self.linear) and len(self.directions) == count
        is_curved = all(len(knots) > 1 and shapes.shape == (len(knots), 2) for knots, shapes in self.curves)
        has_gain = self.gain.shape in ((self.states, 0), (self.states, self.outputs))
        if not (has_room and is_curved and has_gain and self.matrix.shape[1:] == (self.linear + count,)):
            raise ValueError("the arrays of its state-space model do not fit each other")

    @cached_property
    def arrays(self) -> Arrays:
        edges = np.cumsum([0, *(len(curve.knots) for curve in self.curves)])
        knots = np.concatenate([np.zeros(0), *(curve.knots for curve in self.curves)])
        shapes = np.concatenate([np.zeros((0, 2)), *(curve.shapes for curve in self.curves)])
        return Arrays(np.ascontiguousarray(self.matrix), np.ascontiguousarray(self.directions), edges, knots, shapes)

    @cached_property
    def parameters(self) -> Array:
        """The matrix, the directions, the curves' shapes and the gain, flattened in this order."""
        return np.concatenate([self.matrix, self.directions, self.arrays.shapes, self.gain], axis=None)

    @cached_property
    def free(self) -> Mask:
        """Which of the `parameters` may differ from 0."""
        matrix, directions, gain = (np.ones(part.shape, bool) for part in (self.matrix, self.directions, self.gain))
        m = self.disturbances
        matrix[:m, m:] = directions[:, :m] = False
        matrix[self.states :, self.states + np.array(self.indirect, np.intp)] = False
        matrix[self.plant, :m] = gain[self.plant] = self.is_loaded
        return np.concatenate([matrix, directions, np.ones(self.arrays.shapes.size, bool), gain], axis=None)

    @property
    def freedoms(self) -> int:
        """The number of ways in which its parameters can change its outputs."""
        return int(self.free.sum()) - len(self.basis_changes())

    @property
    def coefficients(self) -> int:
        """The number of `parameters` that belong to the matrix and the directions."""
        return self.matrix.size + self.directions.size

    @property
    def shape_edges(self) -> Indices:
        """Where each curve's shapes begin in `parameters`, and where the last ones end."""
        return self.coefficients + 2 * self.arrays.edges

    def with_parameters(self, parameters: Array) -> "System":
        first_shape, edges = self.coefficients, self.arrays.edges
        matrix = parameters[: self.matrix.size].reshape(self.matrix.shape)
        directions = parameters[self.matrix.size : first_shape].reshape(self.directions.shape)
        shapes = parameters[first_shape : self.shape_edges[-1]].reshape(-1, 2)
        gain = parameters[self.shape_edges[-1] :].reshape(self.gain.shape)
        curves = tuple(Curve(curve.knots, shapes[edges[k] : edges[k + 1]]) for k, curve in enumerate(self.curves))
        return replace(self, matrix=matrix, directions=directions, curves=curves, gain=gain)

    def with_curve(self, k: int, curve: Curve) -> "System":
        return replace(self, curves=(*self.curves[:k], curve, *self.curves[k + 1 :]))

    def with_states(self, place: int, count: int) -> "System":
        """The system with so many more states before that place. They stay 0, and move nothing."""
        places = [place] * count
        matrix = np.insert(np.insert(self.matrix, places, 0.0, axis=1), places, 0.0, axis=0)
        directions, gain = np.insert(self.directions, places, 0.0, axis=1), np.insert(self.gain, places, 0.0, axis=0)
        return replace(self, states=self.states + count, matrix=matrix, directions=directions, gain=gain)

    def run(self, state: Array, u: Array, measured: Array | None = None, offset: Array | None = None) -> Trace:
        """A free run, or with `measured` outputs the predictions of one step. An `offset` moves on in place."""
        trace = Trace(np.empty((len(u), self.matrix.shape[1])), np.empty((len(u), self.outputs)), state.copy())
        measured = trace.y[:0] if measured is None else np.ascontiguousarray(measured)
        offset = np.zeros(self.gain.shape[1]) if offset is None else offset
        gain, u = np.ascontiguousarray(self.gain), np.ascontiguousarray(u)
        state_space.run(*self.arrays, gain, trace.state, offset, u, measured, trace.signals, trace.y)
        return trace

    def arguments(self, signals: Array) -> Array:
        """The argument of each curve, in a column, at these rows of signals."""
        return np.asarray(signals[:, : self.linear] @ self.directions.T)

    def slopes(self, signals: Array) -> Array:
        """[[A, B], [C, D]] of the system linearised at these rows of signals, on average."""
        out = np.empty((len(self.matrix), self.linear - 1))
        state_space.slopes(*self.arrays, np.ascontiguousarray(signals), out)
        return out

    def radius(self, signals: Array) -> float:
        """The size of the plant's largest pole, with each curve at its mean slope. Above 1 it is unstable."""
        return pole_radius(self.slopes(signals)[self.plant, self.plant])

    def corrected_radius(self, signals: Array) -> float:
        """The same of the system while it takes measurements."""
        n, slopes = self.states, self.slopes(signals)
        return pole_radius(slopes[:n, :n] - self.gain @ slopes[n : n + self.gain.shape[1], :n])

    def correcting(self, radius: float, signals: Array) -> "System":
        """The predictor with no pole beyond that radius while it takes measurements, as far as the outputs show it.

        The gain that is added is Kalman's for next to no noise, which mirrors those poles and leaves the others.
        """
        n, slopes = self.states, self.slopes(signals)
        A, C = (slopes[:n, :n] - self.gain @ slopes[n:, :n]) / radius, slopes[n:, :n]
        if pole_radius(A) <= 1:
            return self
        try:
            covariance = linalg.solve_discrete_are(A.T, C.T, SMALL * np.eye(n), np.eye(len(C)))
        except (np.linalg.LinAlgError, ValueError):
            return self
        added = A @ covariance @ C.T @ np.linalg.inv(C @ covariance @ C.T + np.eye(len(C)))
        return replace(self, gain=self.gain + radius * added)

    def stable_outside(self, signals: Array) -> "System":
        """Where a curve would go on at a slope that makes the system unstable, it turns towards its mean slope."""
        n, system = self.states, self
        usual = self.slopes(signals)[:n, :n]
        most = max(pole_radius(usual), 1.0)
        for k, (curve, z) in enumerate(zip(self.curves, self.arguments(signals).T, strict=True)):
            loop, mean = np.outer(self.matrix[:n, self.linear + k], self.directions[k, :n]), curve.at(z)[:, 1].mean()
            for end in (0, -1):
                excesses = _EXCESS_SHARES * (curve.shapes[end, 1] - mean)
                excess = next(each for each in excesses if pole_radius(usual + each * loop) <= most)
                if excess != excesses[0]:
                    curve = curve.turning(end, mean + excess)
            system = system.with_curve(k, curve)
        return system

    def basis_changes(self) -> Array:
        """Unit rows: the changes of the free `parameters` that only add some of a state, or a constant, to a state."""
        n, one = self.states, self.linear - 1
        rows = np.zeros((n, n + 1, len(self.parameters)))
        matrices = rows[:, :, : self.matrix.size].reshape(n, n + 1, *self.matrix.shape)
        directions = rows[:, :, self.matrix.size : self.coefficients].reshape(n, n + 1, *self.directions.shape)
        gains = rows[:, :, self.shape_edges[-1] :].reshape(n, n + 1, *self.gain.shape)
        added = np.arange(n + 1), np.append(np.arange(n), one)  # the place of each in `rows`, and among the signals
        for i in range(n):
            matrices[i, :n, i], matrices[i, n, i, one], gains[i, :n, i] = self.matrix[:n], 1.0, self.gain
            matrices[i, added[0], :, added[1]] -= self.matrix[:, i]
            directions[i, added[0], :, added[1]] -= self.directions[:, i]
        changes = rows.reshape(-1, len(self.parameters))
        allowed = changes[~changes[:, ~self.free].any(axis=1)]
        return np.asarray(allowed / (np.linalg.norm(allowed, axis=1, keepdims=True) + 1e-12))

    def in_basis(self, centre: Array, basis: Array) -> "System":
        """The same system for the states basis (x - centre)."""
        n, one = self.states, self.linear - 1
        old_signals = np.eye(self.matrix.shape[1])
        old_signals[:n, :n], old_signals[:n, one] = np.linalg.inv(basis), centre
        matrix = self.matrix @ old_signals
        matrix[:n, one] -= centre
        matrix[:n] = basis @ matrix[:n]
        directions = self.directions @ old_signals[: one + 1, : one + 1]
        return replace(self, matrix=matrix, directions=directions, gain=basis @ self.gain)


class Sensitivities:
    """The derivatives of a run's outputs: by the system's parameters, and then by its first state."""

    def __init__(self, system: System) -> None:
        self._system, n, count = system, system.states, len(system.parameters)
        self._feedback = np.ascontiguousarray(np.hstack([system.matrix[:, :n], system.matrix[:, system.linear :]]))
        self._carried = np.zeros((n + len(system.curves), count + n))
        self._carried[:n, count:] = np.eye(n)
        self._scratch = np.empty((max(n, 1), count + n))

    def along(self, signals: Array, residuals: Array | None = None) -> Array:
        """The derivatives at the run's next samples, with the shape (samples, outputs, derivatives)."""
        system = self._system
        out = np.empty((len(signals) * system.outputs, self._carried.shape[1]))
        residuals = np.empty((0, system.outputs)) if residuals is None else np.ascontiguousarray(residuals)
        run = np.ascontiguousarray(system.gain), signals, residuals
        state_space.sensitivities(*system.arrays, *run, self._feedback, self._carried, self._scratch, out)
        return out.reshape(len(signals), system.outputs, -1)


def linear_system(matrix: Array, gain: Array) -> System:
    """The loaded system with no curves."""
    return System(len(gain), matrix, np.zeros((0, matrix.shape[1])), (), gain, is_loaded=True)
