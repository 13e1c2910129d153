"""The scales of a table's columns."""

import numpy as np

from gpenv.numerics import Array


def column_scales(X: Array) -> Array:
    """The std of each column, or 1 for one that is constant, so that it is safe to divide by."""
    return np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1.0)
