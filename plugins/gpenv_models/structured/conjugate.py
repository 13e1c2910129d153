"""Preconditioned conjugate gradients, for many right-hand sides at once."""

from collections.abc import Callable

import numpy as np

from gpenv.numerics import Array

_MOST_STEPS = 5000
Operator = Callable[[Array], Array]


def solve(product: Operator, preconditioner: Operator, targets: Array, tolerance: float) -> Array:
    """Each column of `targets`, until its residual has shrunk to that share, as the preconditioner measures it."""
    solution, residual, direction = np.zeros(targets.shape), targets.copy(), preconditioner(targets)
    size = np.einsum("ij,ij->j", residual, direction)
    goal = tolerance**2 * size
    for _ in range(_MOST_STEPS):
        if np.all(size <= goal):
            return solution
        image = product(direction)
        length = size / (np.einsum("ij,ij->j", direction, image) + 1e-300)
        solution += length * direction
        residual -= length * image
        before, size = size, np.einsum("ij,ij->j", residual, scaled := preconditioner(residual))
        direction = scaled + size / (before + 1e-300) * direction
    raise np.linalg.LinAlgError(f"conjugate gradients did not converge in {_MOST_STEPS} steps")
