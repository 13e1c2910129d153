"""The default agent for stationary plants."""

import numpy as np
from scipy.spatial import KDTree

from gpenv.numerics import Array
from gpenv.safety import GuardedAgent

_MARGIN_OFFSET = (
    0.3  # of the start's margin: a point at a limit then counts about four times as much as one far from it
)


class SafeActiveLearner(GuardedAgent):
    """Explores outwards from the safe start, and needs no hyperparameters.

    It models the margin to each limit, and measures where the models are least sure among the points that pass
    all its guards. Options of its model, such as `kernel`, shape `models`; the margins have their own.
    """

    def score(self, X: Array) -> Array:
        """High where a margin is uncertain and small, far from other measurements, and few steps away."""
        if not self.plant.limits:  # it then fills the box
            distance, _ = KDTree(self.plant.to_unit(self.history.inputs)).query(self.plant.to_unit(X))
            return np.asarray(distance)
        evidence = self.evidence_on(X)
        uncertainty = np.max(evidence.std / (np.minimum(evidence.mean, 1.0) + _MARGIN_OFFSET), axis=1)
        novelty = np.maximum(evidence.distance, self.current_safe_set().full_step / 2)
        return np.asarray(uncertainty * novelty / np.sqrt(self.steps_to(X)))
