"""The points that a transient agent sets out to visit."""

from dataclasses import dataclass, field

import numpy as np

from gpenv.numerics import Array, Mask


@dataclass(eq=False)
class Targets:
    """Points of the phase space, one in each row: inputs, and their rates in units a second."""

    inputs: Array
    rates: Array
    reached: Mask = field(init=False)

    def __post_init__(self) -> None:
        self.reached = np.zeros(len(self.inputs), dtype=bool)

    def carry_over(self, earlier: "Targets") -> None:
        """Marks the points that an earlier design, which may have had another size, shares and has reached."""
        done = set(map(tuple, np.hstack([earlier.inputs, earlier.rates])[earlier.reached].tolist()))
        self.reached |= [tuple(point) in done for point in np.hstack([self.inputs, self.rates]).tolist()]
