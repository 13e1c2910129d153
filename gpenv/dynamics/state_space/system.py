"""The equations of a `StateSpace`, for inputs and outputs that are scaled to a std of 1."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpenv.dynamics.state_space.curves import Curve
from gpenv.numerics import Array, Indices, state_space

_EXCESS_SHARES = np.array(
    [1, 0.5, 0.25, 0.1, 0]
)  # that are tried, of an outer slope's excess over the curve's mean slope


def _radius(matrix: Array) -> float:
    return float(abs(np.linalg.eigvals(matrix)).max(initial=0.0))


class Trace(NamedTuple):
    """A free run."""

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
    """w[k] = curves[k](directions[k] · [x, u, 1]), and [next x, y] = matrix [x, u, 1, w]. Its u is already delayed."""

    states: int
    matrix: Array
    directions: Array
    curves: tuple[Curve, ...]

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
        if not (has_room and is_curved and self.matrix.shape[1:] == (self.linear + count,)):
            raise ValueError("the arrays of its state-space model do not fit each other")

    @cached_property
    def arrays(self) -> Arrays:
        edges = np.cumsum([0, *(len(curve.knots) for curve in self.curves)])
        knots = np.concatenate([np.zeros(0), *(curve.knots for curve in self.curves)])
        shapes = np.concatenate([np.zeros((0, 2)), *(curve.shapes for curve in self.curves)])
        return Arrays(np.ascontiguousarray(self.matrix), np.ascontiguousarray(self.directions), edges, knots, shapes)

    @cached_property
    def parameters(self) -> Array:
        """The matrix, the directions and the curves' shapes, flattened in this order."""
        return np.concatenate([self.matrix.ravel(), self.directions.ravel(), self.arrays.shapes.ravel()])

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
        shapes = parameters[first_shape:].reshape(-1, 2)
        curves = tuple(Curve(curve.knots, shapes[edges[k] : edges[k + 1]]) for k, curve in enumerate(self.curves))
        return System(self.states, matrix, directions, curves)

    def with_curve(self, k: int, curve: Curve) -> "System":
        return replace(self, curves=(*self.curves[:k], curve, *self.curves[k + 1 :]))

    def run(self, state: Array, u: Array) -> Trace:
        trace = Trace(np.empty((len(u), self.matrix.shape[1])), np.empty((len(u), self.outputs)), state.copy())
        state_space.run(*self.arrays, trace.state, np.ascontiguousarray(u), trace.signals, trace.y)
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
        """The size of the largest pole, with each curve at its mean slope. Above 1 the system is unstable."""
        return _radius(self.slopes(signals)[: self.states, : self.states])

    def stable_outside(self, signals: Array) -> "System":
        """Where a curve would go on at a slope that makes the system unstable, it turns towards its mean slope."""
        n, system = self.states, self
        usual = self.slopes(signals)[:n, :n]
        most = max(_radius(usual), 1.0)
        for k, (curve, z) in enumerate(zip(self.curves, self.arguments(signals).T, strict=True)):
            loop, mean = np.outer(self.matrix[:n, self.linear + k], self.directions[k, :n]), curve.at(z)[:, 1].mean()
            for end in (0, -1):
                excesses = _EXCESS_SHARES * (curve.shapes[end, 1] - mean)
                excess = next(each for each in excesses if _radius(usual + each * loop) <= most)
                if excess != excesses[0]:
                    curve = curve.turning(end, mean + excess)
            system = system.with_curve(k, curve)
        return system

    def basis_changes(self) -> Array:
        """Unit rows: the changes of `parameters` that only add some of a state, or of a constant, to a state."""
        n, one = self.states, self.linear - 1
        rows = np.zeros((n, n + 1, len(self.parameters)))
        for i, (place, j) in itertools.product(range(n), enumerate([*range(n), one])):
            matrix, directions = np.zeros(self.matrix.shape), np.zeros(self.directions.shape)
            matrix[i] = self.matrix[j] if j < n else np.eye(self.matrix.shape[1])[one]
            matrix[:, j] -= self.matrix[:, i]
            directions[:, j] -= self.directions[:, i]
            rows[i, place, : self.coefficients] = np.append(matrix, directions)
        units = rows / (np.linalg.norm(rows, axis=2, keepdims=True) + 1e-12)
        return np.asarray(units.reshape(-1, len(self.parameters)))

    def in_basis(self, centre: Array, basis: Array) -> "System":
        """The same system for the states basis (x - centre)."""
        n, one = self.states, self.linear - 1
        old_signals = np.eye(self.matrix.shape[1])
        old_signals[:n, :n], old_signals[:n, one] = np.linalg.inv(basis), centre
        matrix = self.matrix @ old_signals
        matrix[:n, one] -= centre
        matrix[:n] = basis @ matrix[:n]
        return replace(self, matrix=matrix, directions=self.directions @ old_signals[: one + 1, : one + 1])


class Sensitivities:
    """The derivatives of a free run's outputs: by the system's parameters, and then by its first state."""

    def __init__(self, system: System) -> None:
        self._system, n, count = system, system.states, len(system.parameters)
        self._feedback = np.ascontiguousarray(np.hstack([system.matrix[:, :n], system.matrix[:, system.linear :]]))
        self._carried = np.zeros((n + len(system.curves), count + n))
        self._carried[:n, count:] = np.eye(n)
        self._scratch = np.empty((max(n, 1), count + n))

    def along(self, signals: Array) -> Array:
        """The derivatives at the run's next samples, with the shape (samples, outputs, derivatives)."""
        out = np.empty((len(signals) * self._system.outputs, self._carried.shape[1]))
        state_space.sensitivities(*self._system.arrays, signals, self._feedback, self._carried, self._scratch, out)
        return out.reshape(len(signals), self._system.outputs, -1)
