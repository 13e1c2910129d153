"""From the user's recordings to those that a `System` is fitted to."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gpenv.dynamics.recordings import Recording, all_inputs, all_outputs, as_increments, moments
from gpenv.dynamics.state_space.system import System
from gpenv.numerics import Array

_MOST_LEAD = 3000  # samples for which the first inputs are held before a recording that starts at rest


@dataclass(frozen=True, eq=False)
class Scaling:
    """Each signal gets a mean of 0 and a std of 1."""

    u_centre: Array
    u_scale: Array
    y_centre: Array
    y_scale: Array
    increments: bool  # whether the system is fitted to the changes of the scaled outputs
    change_scale: Array  # the RMS of those
    at_rest: bool  # whether each recording starts at rest

    @classmethod
    def of(cls, data: list[Recording], increments: bool, at_rest: bool) -> Self:
        u_centre, u_scale = moments(all_inputs(data))
        y_centre, y_scale = moments(all_outputs(data))
        changes = np.concatenate([as_increments(recording).y for recording in data]) / y_scale
        change_scale = np.sqrt(np.mean(np.nan_to_num(changes) ** 2, axis=0)) + 1e-12
        return cls(u_centre, u_scale, y_centre, y_scale, increments, change_scale, at_rest)

    def inputs(self, u: Array) -> Array:
        return np.asarray((u - self.u_centre) / self.u_scale)

    def outputs(self, y: Array) -> Array:
        return np.asarray((y - self.y_centre) / self.y_scale)

    def applied(self, data: list[Recording]) -> list[Recording]:
        """The recordings as the system is fitted to them."""
        return [self._applied(recording) for recording in data]

    def _applied(self, recording: Recording) -> Recording:
        """A start at rest becomes a long lead of held inputs, with no outputs."""
        u, y = self.inputs(recording.u), self.outputs(recording.y)
        if self.increments:
            y = as_increments(Recording(u, y)).y / self.change_scale
        lead = min(len(u) // 2, _MOST_LEAD) if self.at_rest else 0
        padding = [(lead, 0), (0, 0)]
        return Recording(np.pad(u, padding, "edge"), np.pad(y, padding, constant_values=np.nan))

    def summing(self, system: System) -> System:
        """Turns a system of the increments into one of the outputs: each output's sum is a further state."""
        n, count = system.states, system.outputs
        summing = system.with_states(n, count)
        sums = self.change_scale[:, None] * summing.matrix[-count:] + np.eye(count, summing.matrix.shape[1], n)
        summing.matrix[n:] = np.vstack([sums, sums])
        if system.is_predictor:  # a measurement takes the place of its sum
            summing.gain[:n], summing.gain[n:] = system.gain / self.change_scale, np.eye(count)
        return summing

    def levels(self, data: list[Recording]) -> list[Recording]:
        """The recordings as the system runs on them, once it sums any increments."""
        return replace(self, increments=False).applied(data)
