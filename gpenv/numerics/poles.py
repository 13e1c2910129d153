"""The poles of linear dynamics."""

import numpy as np

from gpenv.numerics.arrays import Array


def pole_radius(matrix: Array) -> float:
    """The size of the largest eigenvalue. Above 1, the dynamics grow."""
    return float(abs(np.linalg.eigvals(matrix)).max(initial=0.0))
