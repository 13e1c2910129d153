"""A second model of each margin, made to be exact and not cautious. It draws the map, and never chooses a step."""

import numpy as np

import gpenv
from gpenv.kernels import Matern52
from gpenv.numerics import Array
from gpenv_agents.stationary.margins import MarginModels, learner, predictions, sample

_BENDS = (0.01, 0.6, 1.2, 2.4)
_ROWS = 200  # that choose the bend and the hyperparameters


class Survey:
    """It is made anew when it is asked after a measurement. Not every kind of model is `able` to make one."""

    def __init__(self, agent: gpenv.Agent) -> None:
        kind = agent.model_class
        self.able = gpenv.Ability.PRIORS in kind.abilities and kind.log_evidence is not gpenv.Model.log_evidence
        self._agent, self._models, self._rows = agent, list[gpenv.Model](), 0

    def predict(self, margins: MarginModels, U: Array) -> tuple[Array, Array]:
        """In warped units, in which each limit is still at 0."""
        history = self._agent.history
        if self._rows != len(history):
            known = self._agent.plant.to_unit(history.inputs)
            self._models = [self._fitted(known[~np.isnan(each)], each[~np.isnan(each)]) for each in margins.scaled().T]
            self._rows = len(history)
        return predictions(self._models, U)

    def _fitted(self, U: Array, margins: Array) -> gpenv.Model:
        """Under the exponential warp with the most evidence.

        Many responses explode near a limit. A warp that straightens them is what lets a model place that limit.
        """
        rows, scaled = sample(len(U), _ROWS), margins / max(margins.max(), 1.0)

        def tried(bend: float) -> tuple[float, gpenv.Model, Array]:
            warped, kernel = np.expm1(bend * scaled) / np.expm1(bend), Matern52(np.ones(U.shape[1]), 1.0)
            model = learner(self._agent, kernel=kernel, mean="constant", noise_variance=0.01)
            stretch = np.sum(bend * scaled[rows] + np.log(bend / np.expm1(bend)))
            return model.fit(U[rows], warped[rows]).log_evidence() + stretch, model, warped

        _, model, warped = max(map(tried, _BENDS), key=lambda trial: trial[0])
        return model if rows.all() else model.update(U[~rows], warped[~rows])
