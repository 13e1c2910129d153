"""The default agent for stationary plants."""

import numpy as np
from scipy.spatial import KDTree

from gpenv.numerics import Array
from gpenv.safety import GuardedAgent

_MARGIN_OFFSET = 0.3  # of the start's margin: a point at a limit then counts four times as much as one far from it

_REFINING = 0.3  # the worth of a surer model, beside that of new ground
_REFINING_CHOICES = 0.8  # likewise with choices, each of which has too few rays to leave no gaps
_FACE = 0.04  # of the box: nearer to a face than this, a point is worth less


class SafeActiveLearner(GuardedAgent):
    """Explores outwards from the safe start, and needs no hyperparameters.

    It models the margin to each limit, and pushes outwards along rays, among the points that pass all its
    guards. Options of its model, such as `kernel`, shape `models`; the margins have their own.
    """

    def score(self, X: Array) -> Array:
        """High where it breaks new ground; and once that is spent, where a margin is uncertain and small."""
        if not self.plant.limits:  # it then fills the box
            known = np.vstack([self.history.inputs, self.playback.others])
            distance, _ = KDTree(self.plant.embedded(known)).query(self.plant.embedded(X))
            return np.asarray(distance)
        evidence = self.evidence_on(X)
        uncertainty = np.max(evidence.std / (np.minimum(evidence.mean, 1.0) + _MARGIN_OFFSET), axis=1)
        novelty = np.maximum(evidence.distance, self.branches.first.safe_set.terms.full_step / 2)
        room = np.clip(evidence.mean.min(axis=1), 0.0, 1.0)  # new ground near a limit leads nowhere
        refining = _REFINING_CHOICES if self.plant.choices else _REFINING
        worth = evidence.new_ground * room + refining * uncertainty * novelty
        return np.asarray(worth * self._inwardness(X) / np.sqrt(self.steps_to(X)))

    def _inwardness(self, X: Array) -> Array:
        """1 within the box, and 0 in its corners. The map reaches the faces anyway, and plants are wildest there."""
        moves = np.isnan(self.playback.held) & ~self.branches.separate
        if not moves.any():
            return np.ones(len(X))
        to_face = 0.5 - abs(self.plant.to_unit(X)[:, moves] - 0.5)
        nearness = np.clip(1 - to_face / _FACE, 0.0, 1.0)
        if self.playback.batch_size > 1:  # with so many rays, some would else slide along every face
            return np.asarray(1 - nearness.max(axis=1))
        corner_penalty = 1.0 if np.count_nonzero(moves) > 1 else 0.5  # the ends of a single input are no corners
        return np.asarray(1 - nearness.mean(axis=1) * corner_penalty)
