"""The types of arrays, and the sizes under which a number counts as nothing."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.intp]

ROUNDING = 1e-9  # of a size: a smaller difference is only rounding, even after a way through text or other units
SMALL = 1e-12  # on a scale of 1: the rounding of a few operations
TINY = 1e-300  # in place of a zero that would divide

# The share of a model's offset that is left after a sample. With 1, a linearised model would have no steady state.
LASTING = 1 - 1e-7
