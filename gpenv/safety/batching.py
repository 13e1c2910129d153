"""Keeping the rows of a batch apart. The other rows have no results yet, so they make nothing safer."""

import numpy as np
from scipy.spatial.distance import cdist

from gpenv.guards.points.branches import Branches
from gpenv.guards.points.rules import StepEvidence
from gpenv.numerics import Array, Mask
from gpenv.plants.plant import Plant

_APART = (1.0, 0.5, 0.25)  # of the distance to the nearest measurement: the first that some candidate keeps


def gaps(plant: Plant, X: Array, others: Array) -> Array:
    """The distance from each row to the nearest of the others, on the unit box."""
    return np.asarray(cdist(plant.embedded(X), plant.embedded(others)).min(axis=1))


def apart(plant: Plant, X: Array, others: Array, distances: Array) -> Mask:
    """The rows of X that lie farther from all the `others` than from the measurements, or that come nearest to it."""
    to_others = gaps(plant, X, others)
    for share in _APART:
        chosen = to_others > share * distances
        if np.any(chosen & (distances > 0)):
            return np.asarray(chosen)
    return np.ones(len(X), dtype=bool)


def beside(branches: Branches, evidence: StepEvidence, others: Array) -> StepEvidence:
    """The evidence on the candidates that lie `apart`, with only the new ground that the `others` do not break."""
    evidence = evidence.where(apart(branches.plant, evidence.X, others, evidence.distance))
    for branch in branches:
        safe_set = branch.safe_set
        rows = branch.has(evidence.X)
        planned = others[branch.has(others)]
        if not rows.any() or not len(planned):
            continue
        steps = safe_set.steps()
        if steps is not None:
            U = safe_set.plant.to_unit(evidence.X[rows][:, branch.moving])
            taken = safe_set.plant.to_unit(planned[:, branch.moving])
            evidence.new_ground[rows] = steps.frontier.new_ground(U, taken)
    return evidence
