"""A cautious model of the margin to each limit.

A margin is scaled to be 1 at the start and 0 at the limit, cut off at -1, and then bent: see `_bend`. Everything
here but `unscaled` is in those units, and on the unit box.
"""

import numpy as np

import gpenv
from gpenv import checks
from gpenv.kernels import LogNormal, Matern52
from gpenv.numerics import Array

_BEND = 0.5
_REFIT_GROWTH = 1.2  # of the data, between two searches for hyperparameters
_LEAST_NOISE = 0.003


def _bend(margins: Array) -> Array:
    """Convex up to 1, and straight beyond. A steady fall in these units is one that speeds up towards the limit."""
    inside = np.minimum(margins, 1.0)
    return np.asarray((np.expm1(_BEND * inside) + _BEND * np.exp(_BEND) * (margins - inside)) / np.expm1(_BEND))


def _unbend(bent: Array) -> Array:
    inside, rise = np.minimum(bent, 1.0), np.expm1(_BEND)
    return np.asarray((np.log1p(np.maximum(inside * rise, -0.99)) + (bent - inside) * rise / np.exp(_BEND)) / _BEND)


class MarginModels:
    """One model for each limit. Its prior mean is 0, so that an unknown place is taken to be at the limit.

    The models depend on the agent's history alone: an agent that is given that history at once has the same ones.
    `first` rows of it hold the `start_margins`, and `spacing` is the expected distance between measurements.
    """

    def __init__(self, agent: gpenv.Agent, start_margins: Array, first: int, spacing: float) -> None:
        self._agent, self._spacing = agent, spacing
        self._scales = start_margins.mean(axis=0)
        self._start_noise = np.maximum(_bend(start_margins / self._scales).std(axis=0, ddof=1), _LEAST_NOISE)
        self._takes_priors = gpenv.Ability.PRIORS in agent.model_class.abilities
        self._models: list[gpenv.Model] = []
        self._learned_rows, self._seen_rows = first, 0

    def measured(self) -> Array:
        """The history's margins, a column for each limit. A failure counts as -1, and a missing value is NaN."""
        history = self._agent.history
        margins = np.maximum(self._agent.plant.margins(history.responses) / self._scales, -1.0)
        return _bend(np.where(history.labels[:, None] < 0, -1.0, margins))

    def unscaled(self, margins: Array) -> Array:
        """As the plant counts them."""
        return np.asarray(_unbend(margins) * self._scales)

    def catch_up(self) -> None:
        history = self._agent.history
        if self._seen_rows == len(history):
            return
        U, margins, rows = (self._agent.plant.to_unit(history.inputs), self.measured().T, np.arange(len(history)))
        models, self._models = self._models, []  # so that a failure leaves no half-updated model in use
        seen, self._seen_rows = self._seen_rows, 0
        while (due := int(np.ceil(_REFIT_GROWTH * self._learned_rows))) <= len(history):
            self._learned_rows, models = due, []
        if not models:
            seen = self._learned_rows
            for values, noise in zip(margins, self._start_noise, strict=True):
                used = ~np.isnan(values) & (rows < seen)
                models.append(self._new_model(noise).fit(U[used], values[used]))
        for model, values in zip(models, margins, strict=True):
            if (used := ~np.isnan(values) & (rows >= seen)).any():
                model.update(U[used], values[used])
        self._models, self._seen_rows = models, len(history)

    def _new_model(self, noise: float) -> gpenv.Model:
        if not self._takes_priors:
            return self._agent.new_model()
        d = len(self._agent.plant.inputs)
        priors = {
            # The cap keeps a flat stretch from promising that the plant stays flat far beyond it.
            "lengthscale": LogNormal(2 * self._spacing, 0.75, high=6 * d * self._spacing),
            "variance": LogNormal(1.0, low=1.0),
            "noise_variance": LogNormal(noise**2),
        }
        own = {
            "kernel": Matern52(np.full(d, 2 * self._spacing), 1.0),
            "mean": "zero",
            "noise_variance": noise**2,
            "priors": priors,
        }
        search = {"optimize": True, "starts": 1}
        return self._agent.new_model(
            **own, **{k: v for k, v in search.items() if k in checks.keywords(self._agent.model_class)}
        )

    @property
    def noise(self) -> Array:
        """The standard deviation of one measurement of each margin."""
        learned = [getattr(model, "noise_variance", None) if self._takes_priors else None for model in self._models]
        return np.asarray(self._start_noise if None in learned else np.sqrt(np.array(learned)))

    def predict(self, U: Array) -> tuple[Array, Array]:
        """The mean and the latent std, each with a row for each point and a column for each limit."""
        mean, std = np.transpose([model.predict(U, return_std=True) for model in self._models], (1, 2, 0))
        return mean, std
