"""A cautious model of the margin to each limit."""

import numpy as np

import gpenv
from gpenv.kernels import LogNormal, Matern52
from gpenv.numerics import Array

_REFIT_GROWTH = 1.2
P = dict(refit=1e9, bends=(0.0,), surprise=2.5, lmed=1.0, lspread=0.75, lcap=4.0, vspread=1.0, nspread=1.0, nfloor=0.003, starts=1)


def warp(m, a):
    a = np.maximum(a, 1e-6)
    return np.expm1(a * np.minimum(m, 1)) / np.expm1(a) + slope(1.0, a) * np.maximum(m - 1, 0)


def slope(m, a):
    a = np.maximum(a, 1e-6)
    return a * np.exp(a * np.minimum(m, 1)) / np.expm1(a)


def unwarp(g, a):
    a = np.maximum(a, 1e-6)
    return np.log1p(np.maximum(np.minimum(g, 1) * np.expm1(a), -0.99)) / a + np.maximum(g - 1, 0) / slope(1.0, a)


class MarginModels:
    """One model for each limit, on the unit box, of the margin scaled to be 1 at the start and 0 at the limit.

    Its prior mean is 0, so that an unknown place is taken to be at the limit. The models are a function of the
    agent's history alone: an agent that is given that history at once has the same ones.
    """

    def __init__(self, agent: gpenv.Agent, start_margins: Array, spacing: float) -> None:
        self._agent, self._spacing = agent, spacing
        self.scales = start_margins.mean(axis=0)
        self._start_noise = np.maximum(start_margins.std(axis=0, ddof=1) / self.scales, P["nfloor"])
        self._models: list[gpenv.Model] = []
        self._learned_rows = self._seen_rows = 0
        self._takes_priors = gpenv.Ability.PRIORS in agent.model_class.abilities

    def measured(self) -> Array:
        """The scaled margins of the history. They are cut off at -1, which is also the margin of a failure."""
        history = self._agent.history
        margins = np.maximum(self._agent.plant.margins(history.responses) / self.scales, -1.0)
        return np.where(history.labels[:, None] < 0, -1.0, margins)

    def refresh(self, first: int) -> None:
        """Catches up with the history, whose `first` rows hold the start's. It learns anew when that is due."""
        history = self._agent.history
        if self._seen_rows == len(history):
            return
        due = max(self._learned_rows, first)
        for count in range(due + 1, len(history) + 1):
            if count >= _REFIT_GROWTH * due or history.surprises[count - 1] > P["refit"]:
                due = count
        U, margins = self._agent.plant.to_unit(history.inputs), self.measured()
        known, rows = ~np.isnan(margins), np.arange(len(history))
        models, seen = self._models, self._seen_rows
        self._learned_rows, learned, self._seen_rows = 0, self._learned_rows, 0  # until all of this has succeeded
        if due != learned:
            models, seen, bends = [], due, []
            for values, use, noise in zip(margins.T, known.T & (rows < due), self._start_noise, strict=True):
                fits = [(self._new_model(noise * slope(1.0, a)).fit(U[use], warp(values[use], a)), a) for a in P["bends"]]
                model, a = max(fits, key=lambda f: f[0].log_evidence() + np.log(slope(values[use], f[1])).sum())
                models.append(model)
                bends.append(a)
            self.bends = np.array(bends)
        for model, values, use in zip(models, warp(margins, self.bends).T, known.T & (rows >= seen), strict=True):
            if use.any():
                model.update(U[use], values[use])
        self._models, self._learned_rows, self._seen_rows = models, due, len(history)

    def _new_model(self, noise: float) -> gpenv.Model:
        if not self._takes_priors:
            return self._agent.new_model()
        lengthscale = np.full(len(self._agent.plant.inputs), P["lmed"] * self._spacing)
        priors = {
            "lengthscale": LogNormal(P["lmed"] * self._spacing, P["lspread"], high=P["lcap"] * self._spacing * len(lengthscale)),
            "variance": LogNormal(1.0, P["vspread"], low=1.0),
            "noise_variance": LogNormal(noise**2, P["nspread"]),
        }
        return self._agent.new_model(kernel=Matern52(lengthscale, 1.0), mean="zero", noise_variance=noise**2, priors=priors, optimize=True, starts=P["starts"])

    @property
    def noise(self) -> Array:
        """The standard deviation of one measurement of each margin."""
        if not self._takes_priors:
            return self._start_noise
        return np.sqrt([model.noise_variance for model in self._models])

    def predict(self, U: Array) -> tuple[Array, Array]:
        """The mean and the latent std, each with a row for each point and a column for each limit."""
        mean, std = np.transpose([model.predict(U, return_std=True) for model in self._models], (1, 2, 0))
        return mean, std
