"""A bank of filters, which turns the whole past of the inputs into a few features."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.numerics import Array, Indices, recursions
from gpenv.numerics.recursions import Complex

_SHORTEST_TIME = 1e-3  # samples: it stands in for a time constant of 0, and gives a pole of 0


class Memory(NamedTuple):
    """All that the filters need of the past."""

    inputs: Array  # the last ones, scaled, for the delays
    states: Complex


@dataclass(frozen=True, eq=False)
class FilterBank:
    """Delayed inputs, products of them, a one-pole filter of such a product, and sums of the filters' states.

    Times are in samples. A filter's pole is exp(-1 / time_constant + i frequency), and it follows
    state = pole × state + (1 - |pole|) × product. With a frequency it resonates.
    """

    centre: Array  # (d,): an input counts as (u - centre) / scale
    scale: Array  # (d,)
    delays: Indices  # (d,)
    powers: Indices  # (products, d): of each input in each product
    sources: Indices  # (filters,): the product that drives each
    time_constants: Array  # (filters,): 0 passes the product through
    frequencies: Array  # (filters,): radians a sample
    readout: Array  # (features, 2 filters): the weights of each state's real and imaginary part, in turn

    @cached_property
    def poles(self) -> Complex:
        return np.exp(-1 / np.maximum(self.time_constants, _SHORTEST_TIME) + 1j * self.frequencies)

    def at_rest(self, inputs: ArrayLike) -> Memory:
        """The memory after the first row of these inputs has been held for ever."""
        row = (checks.rows(inputs, len(self.centre), "u")[:1] - self.centre) / self.scale
        states = np.prod(row**self.powers, axis=1)[self.sources] * (1 - abs(self.poles)) / (1 - self.poles)
        return Memory(row.repeat(self.delays.max(), axis=0), states)

    def states(self, u: Array, memory: Memory, rows: Indices) -> tuple[Array, Memory]:
        """The real and imaginary parts at the sorted `rows` of u, and the memory after all of u."""
        products, past = recursions.delayed_products(
            u, memory.inputs, self.centre, self.scale, self.delays, self.powers
        )
        last = memory.states.copy()
        states = recursions.low_passes(products, self.sources, self.poles, last, rows)
        return states.view(np.float64), Memory(past, last)

    def run(self, u: Array, memory: Memory, rows: Indices | None = None) -> tuple[Array, Memory]:
        """The features at the sorted `rows` of u, or at all, and the memory after all of u."""
        states, memory = self.states(u, memory, np.arange(len(u)) if rows is None else rows)
        return states @ self.readout.T, memory

    def __call__(self, u: ArrayLike) -> Array:
        """The features at each sample of a recording that starts at rest."""
        inputs = checks.rows(u, len(self.centre), "u")
        return self.run(inputs, self.at_rest(inputs))[0]

    def slopes(self, u: Array, memory: Memory) -> tuple[Array, Array]:
        """The derivatives of the filters' next states: by their states, and by the memory's inputs and u.

        Each state counts as its real and its imaginary part.
        """
        inputs = np.vstack([memory.inputs, (u - self.centre) / self.scale])
        rows, columns = len(memory.inputs) - self.delays, np.arange(len(u))
        by_inputs = np.zeros((len(self.poles), 2, *inputs.shape))
        for k in columns:
            lowered = np.maximum(self.powers - (columns == k), 0)
            by_input = self.powers[:, k] * np.prod(inputs[rows, columns] ** lowered, axis=1)
            by_inputs[:, 0, rows[k], k] = (1 - abs(self.poles)) * by_input[self.sources]
        by_inputs[:, :, -1] /= self.scale
        by_states = np.kron(np.diag(self.poles.real), np.eye(2)) + np.kron(np.diag(self.poles.imag), [[0, -1], [1, 0]])
        return by_states, by_inputs.reshape(len(by_states), -1)
