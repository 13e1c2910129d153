"""A second model of each margin, made to be exact and not cautious. It draws the map, and never chooses a step."""

import numpy as np

from gpenv.guards.learners import Learners, predictions, sample
from gpenv.guards.margins import MarginModels
from gpenv.kernels import Matern52
from gpenv.models.model import Model
from gpenv.numerics import Array
from gpenv.plants.history import History

_BENDS = (0.01, 0.6, 1.2, 2.4)
_ROWS = 200  # that choose the bend and the hyperparameters
_FIRST_NOISE_VARIANCE = 0.01


class MapModels:
    """They are made anew when they are asked after a measurement. Their kind needs priors and an evidence."""

    def __init__(self, history: History, learners: Learners) -> None:
        self._history, self._learners = history, learners
        self._models: list[Model] = []
        self._seen_rows = 0

    def predict(self, margins: MarginModels, U: Array) -> tuple[Array, Array]:
        """The mean and the latent std of each margin at each point, in warped units in which the limit is at 0."""
        if self._seen_rows != len(self._history):
            measured = self._history.plant.to_unit(self._history.inputs)
            self._models = [self._fitted(measured, values) for values in margins.scaled().T]
            self._seen_rows = len(self._history)
        return predictions(self._models, U)

    def _fitted(self, U: Array, margins: Array) -> Model:
        """A model under the exponential warp with the most evidence.

        Many responses explode near a limit. A warp that straightens them is what lets a model place that limit.
        """
        known = ~np.isnan(margins)
        U, margins = U[known], margins[known]
        rows, scaled = sample(len(U), _ROWS), margins / max(margins.max(), 1.0)

        def tried(bend: float) -> tuple[float, Model, Array]:
            warped = np.expm1(bend * scaled) / np.expm1(bend)
            log_slopes = bend * scaled[rows] + np.log(bend / np.expm1(bend))
            kernel = Matern52(np.ones(U.shape[1]), 1.0)
            model = self._learners.learning_from(kernel=kernel, mean="constant", noise_variance=_FIRST_NOISE_VARIANCE)
            return model.fit(U[rows], warped[rows]).log_evidence() + np.sum(log_slopes), model, warped

        _, model, warped = max(map(tried, _BENDS), key=lambda trial: trial[0])
        return model if rows.all() else model.update(U[~rows], warped[~rows])
