"""The points that a transient agent sets out to visit."""

from dataclasses import dataclass, field

import numpy as np

from gpenv.numerics import Array, Indices, Mask


@dataclass(eq=False)
class Targets:
    """Points of the phase space, one in each row: inputs, and their rates in units a second."""

    inputs: Array
    """The inputs of each target, as a row."""
    rates: Array
    """The rates of those inputs, in units a second."""
    reached: Mask = field(init=False)
    """For each target, whether a plan has reached it."""
    misses: Indices = field(init=False)  # how often a plan was given up on the way to each

    def __post_init__(self) -> None:
        self.reached = np.zeros(len(self.inputs), dtype=bool)
        self.misses = np.zeros(len(self.inputs), dtype=np.intp)

    def points(self) -> list[tuple[float, ...]]:
        """The inputs and rates of each target, by which it is known in another design."""
        return list(map(tuple, np.hstack([self.inputs, self.rates]).tolist()))

    def arrivals(self, actions: Array) -> dict[int, int]:
        """The open targets that these actions reach, each by the number of rows that are then left to play."""
        unreached = np.flatnonzero(~self.reached).tolist()
        open_targets = {tuple(self.inputs[target].tolist()): target for target in unreached}
        arrivals = {}
        for played, inputs in enumerate(map(tuple, actions.tolist()), 1):
            if inputs in open_targets:
                arrivals[len(actions) - played] = open_targets.pop(inputs)
        return arrivals

    def carry_over(self, earlier: "Targets") -> None:
        """Takes over what became of the points that it shares with an earlier design, which may have another size."""
        reached = {point for point, is_reached in zip(earlier.points(), earlier.reached, strict=True) if is_reached}
        misses = dict(zip(earlier.points(), earlier.misses, strict=True))
        for target, point in enumerate(self.points()):
            self.reached[target] |= point in reached
            self.misses[target] = misses.get(point, 0)
