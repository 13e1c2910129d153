"""Random lengths."""

import numpy as np

from gpenv.numerics import Array


def log_uniform(random: np.random.Generator, low: float, high: float, count: int) -> Array:
    """A column of numbers from low to high, with as many in each decade."""
    return np.asarray(low * (high / low) ** random.random((count, 1)))
