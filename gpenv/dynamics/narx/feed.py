"""The state of a `Narx`, and how it feeds the model's regressors."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpenv.dynamics.filters.bank import FilterBank, Memory
from gpenv.dynamics.lags import Lags
from gpenv.dynamics.recordings import latest
from gpenv.numerics import Array, Indices


class Past(NamedTuple):
    """A state in its parts, each with its oldest row first. As one array they are flattened, in this order."""

    targets: Array  # the last outputs, or their increments
    level: Array  # with increments, a row with the last outputs
    inputs: Array
    delayed: Array  # the inputs that the filters keep
    filtered: Array  # the filters' states: a row with the real and the imaginary part of each

    def flat(self) -> Array:
        return np.concatenate([part.ravel() for part in self])

    @property
    def memory(self) -> Memory:
        return Memory(self.delayed, self.filtered.ravel().view(np.complex128))


class Rest(NamedTuple):
    """How a `Narx` comes to rest.

    From the `first` outputs it runs in at most so many `rounds` of `samples`, until no output moves by more than its
    tolerance within a round.
    """

    first: Array
    samples: int
    rounds: int
    tolerances: Array


@dataclass(frozen=True, eq=False)
class Feed:
    """The layout of a `Narx`'s state, and the way from a state and new inputs to its regressors."""

    lags: Lags
    filters: FilterBank | None
    increments: bool
    inputs: int
    outputs: int

    @cached_property
    def _places(self) -> Past:
        """Where each part's entries stand in the flat state."""
        depth = count = 0
        if self.filters is not None:
            depth, count = self.filters.delays.max(), len(self.filters.poles)
        shapes = [
            (self.lags.output_order, self.outputs),
            (int(self.increments), self.outputs),
            (self.lags.input_order, self.inputs),
            (depth, self.inputs),
            (count, 2),
        ]
        ends = np.cumsum([rows * columns for rows, columns in shapes])
        places = np.split(np.arange(ends[-1]), ends[:-1])
        return Past(*(each.reshape(shape) for each, shape in zip(places, shapes, strict=True)))

    @cached_property
    def size(self) -> int:
        return sum(places.size for places in self._places)

    @cached_property
    def gain(self) -> Array:
        """What a residual of each output adds to the state: a measurement takes the place of its prediction."""
        gain = np.zeros((self.size, self.outputs))
        for places in (*self._places.targets[-1:], *self._places.level):
            gain[places, np.arange(self.outputs)] = 1.0
        return gain

    @cached_property
    def _input_places(self) -> tuple[Indices, Indices]:
        return self.lags.places(self.inputs)

    def parts(self, state: Array) -> Past:
        return Past(*(state[places] for places in self._places))  # type: ignore[index]

    def after(self, u: Array, y: Array) -> Past:
        """The state after these samples, which end together. Before them, each signal counts as held."""
        levels = latest(y, self.lags.output_order + self.increments)
        targets = np.diff(levels, axis=0) if self.increments else levels
        inputs = latest(u, self.lags.input_order) if self.inputs else np.zeros((self.lags.input_order, 0))
        past = Past(targets, latest(y, int(self.increments)), inputs, np.zeros((0, self.inputs)), np.zeros((0, 2)))
        if self.filters is None:
            return past
        _, memory = self.filters.states(u, self.filters.at_rest(u), rows=np.zeros(0, np.intp))
        return _remembering(past, memory)

    def regressors(self, past: Past, u: Array) -> tuple[Array, Past]:
        """The regressors for each row of u, with zeros for the outputs' lags, and the past after those inputs."""
        inputs, (lags, columns) = np.concatenate([past.inputs, u]), self._input_places
        times = np.arange(len(past.inputs), len(inputs))[:, None]
        parts = [np.zeros((len(u), len(self.lags.output) * self.outputs)), inputs[times - lags, columns]]
        past = past._replace(inputs=inputs[len(u) :])
        if self.filters is not None:
            states, memory = self.filters.states(u, past.memory, np.arange(len(u)))
            parts.append(np.einsum("ts,fs->tf", states, self.filters.readout))  # BLAS would round one row differently
            past = _remembering(past, memory)
        return np.hstack(parts), past

    def slopes(self, past: Past, u: Array, by_regressors: Array) -> Array:
        """[[A, B], [C, D]], given the slopes of the model's targets by its regressors.

        Each quantity below is an array of derivatives by [state, u], and goes through the steps that its value does.
        """
        unit = np.eye(self.size + self.inputs)
        targets, level, inputs, delayed, filtered = (unit[places] for places in self._places)  # type: ignore[index]
        now, (lags, columns) = unit[None, self.size :], self._input_places
        inputs = np.concatenate([inputs, now])
        regressors = [targets[-self.lags.output].reshape(-1, len(unit)), inputs[-1 - lags, columns]]
        if self.filters is not None:
            by_states, by_inputs = self.filters.slopes(u, past.memory)
            drives = np.concatenate([delayed, now]).reshape(-1, len(unit))
            filtered = by_states @ filtered.reshape(-1, len(unit)) + by_inputs @ drives
            delayed = np.concatenate([delayed, now / self.filters.scale[:, None]])[1:]
            regressors.append(self.filters.readout @ filtered)
        target = (by_regressors @ np.vstack(regressors))[None]
        output = level + target if self.increments else target
        parts = [np.concatenate([targets, target])[1:], output[: len(level)], inputs[1:], delayed, filtered, output]
        return np.vstack([part.reshape(-1, len(unit)) for part in parts])


def _remembering(past: Past, memory: Memory) -> Past:
    return past._replace(delayed=memory.inputs, filtered=memory.states.view(np.float64).reshape(-1, 2))
