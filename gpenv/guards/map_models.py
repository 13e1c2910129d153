"""A second model of each margin, made to be exact and not cautious. It draws the map, and never chooses a step."""

import numpy as np

from gpenv.guards.learners import Learners, sample
from gpenv.guards.margins import MarginModels
from gpenv.kernels import Matern52
from gpenv.models.model import Model
from gpenv.numerics import Array
from gpenv.plants.history import History

_BENDS = (-40, -6, 0.01, 0.8, 2.4)  # see `_warped`
_ROWS = 200  # that choose the bend and the hyperparameters
_FIRST_NOISE_VARIANCE = 0.01


def _warped(margins: Array, bend: float) -> tuple[Array, Array]:
    """Margins of up to 1 under a warp that keeps 0 and 1, and the logarithm of its slope at each.

    A positive bend straightens a response that explodes near its limit, and a negative one a response that levels off.
    """
    if bend > 0:
        return np.expm1(bend * margins) / np.expm1(bend), bend * margins + np.log(bend / np.expm1(bend))
    steepness, whole = -bend, np.log1p(-bend)
    slopes = steepness / whole / (1 + steepness * abs(margins))
    return np.sign(margins) * np.log1p(steepness * abs(margins)) / whole, np.log(slopes)


class MapModels:
    """They are made anew when they are asked after a measurement. Their kind needs priors and an evidence."""

    def __init__(self, history: History, learners: Learners) -> None:
        self._history, self._learners = history, learners
        self._models: list[Model] = []
        self._seen_rows = 0

    def current(self, margins: MarginModels) -> list[Model]:
        """One for each margin, on the unit box, and in warped units in which the limit is at 0."""
        if self._seen_rows != len(self._history):
            measured = self._history.plant.to_unit(self._history.inputs)
            self._models = [self._fitted(measured, values) for values in margins.scaled().T]
            self._seen_rows = len(self._history)
        return self._models

    def _fitted(self, U: Array, margins: Array) -> Model:
        """A model under the warp with the most evidence, which is what lets it place the limit."""
        known = ~np.isnan(margins)
        U, margins = U[known], margins[known]
        rows, scaled = sample(len(U), _ROWS), margins / max(margins.max(), 1.0)

        def tried(bend: float) -> tuple[float, Model, Array]:
            warped, log_slopes = _warped(scaled, bend)
            kernel = Matern52(np.ones(U.shape[1]), 1.0)
            model = self._learners.learning_from(kernel=kernel, mean="constant", noise_variance=_FIRST_NOISE_VARIANCE)
            return model.fit(U[rows], warped[rows]).log_evidence() + np.sum(log_slopes[rows]), model, warped

        _, model, warped = max(map(tried, _BENDS), key=lambda trial: trial[0])
        return model if rows.all() else model.update(U[~rows], warped[~rows])
