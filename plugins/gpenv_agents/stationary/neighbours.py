"""What the nearest measurements say of a point, whatever a model believes."""

import numpy as np
from scipy.spatial import KDTree

import gpenv
from gpenv.numerics import Array, Indices, Mask


def neighbours(agent: gpenv.Agent, U: Array, stretch: Array | float = 1.0) -> tuple[Array, Indices, Mask]:
    """The distance to the nearest measurement that has a verdict, its row, and whether it clears the point.

    It does if it is healthy, unless two missing ones are nearer: one may be chance, and is tried again.
    """
    history, known, U = agent.history, stretch * agent.plant.to_unit(agent.history.inputs), stretch * U
    violated = history.violated_since()
    judged = history.healthy | violated
    distance, nearest = KDTree(known[judged]).query(U)
    nearest = np.flatnonzero(judged)[nearest]
    clear = history.healthy[nearest]
    if violated.any():  # it may share its place with a healthy one
        clear &= distance < KDTree(known[violated]).query(U)[0]
    if not judged.all():
        clear &= distance <= KDTree(known[~judged]).query(U, k=2)[0][:, 1]
    return distance, nearest, clear
