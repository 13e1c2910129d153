"""Where a response gave no value. A model fills such a gap by guessing, so no answer may lie in one."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from gpenv.numerics import SMALL, Array, Mask
from gpenv.plants.history import History


def clear_of_gaps(history: History, name: str, X: Array) -> Mask:
    """For each row, whether its nearest measurement has this response, and it is no nearer to a gap than such a one."""
    plant = history.plant
    is_missing = np.isnan(plant.values_of(name, history.responses))
    if is_missing.all() or not is_missing.any():
        return np.ones(len(X), dtype=bool)
    known, U = plant.embedded(history.inputs), plant.embedded(X)
    with_value = KDTree(known[~is_missing])
    radii, _ = with_value.query(known[is_missing])
    to_value, _ = with_value.query(U)
    return np.asarray(np.all(cdist(U, known[is_missing]) >= np.maximum(radii, to_value[:, None]) - SMALL, axis=1))
