"""A cautious model of the margin to each limit.

A margin is scaled to be 1 at the start and 0 at the limit, cut off at -1, and then bent: see `_bend`. Everything
here but `scaled` and `unscaled` is in those units, and on the unit box.
"""

from typing import Any

import numpy as np

import gpenv
from gpenv import checks
from gpenv.kernels import LogNormal, Matern52
from gpenv.numerics import Array, Mask
from gpenv_agents.stationary import self_check

_BEND = 0.5
_REFIT_GROWTH = 1.2  # of the data, between two searches for hyperparameters
_SEARCH_ROWS = 160  # the most that such a search uses, so that no proposal takes long
_LEAST_NOISE = 0.003
_EVEN = 1.5  # an input is sharp if a margin changes so many times faster along it than on average
_LONGEST_GUESS = 0.4  # of a length scale: many inputs are no reason to expect a gentle response to each


def _bend(margins: Array) -> Array:
    """Convex up to 1, and straight beyond. A steady fall in these units is one that speeds up towards the limit."""
    inside = np.minimum(margins, 1.0)
    return np.asarray((np.expm1(_BEND * inside) + _BEND * np.exp(_BEND) * (margins - inside)) / np.expm1(_BEND))


def _unbend(bent: Array) -> Array:
    inside, rise = np.minimum(bent, 1.0), np.expm1(_BEND)
    return np.asarray((np.log1p(np.maximum(inside * rise, -0.99)) + (bent - inside) * rise / np.exp(_BEND)) / _BEND)


def _rounding_noise(values: Array) -> float:
    """That of a sensor which reads in steps, as shows when most of its values come back."""
    levels, counts = np.unique(values, return_counts=True)
    steps = np.count_nonzero(counts > 1) > max(len(levels) / 2, 1)
    return float(np.median(np.diff(levels)) / np.sqrt(12)) if steps else 0.0


def sample(count: int, most: int) -> Mask:
    """Of so many rows, at most `most`: the first few, whose repeats show the noise, and the rest evenly spread."""
    return np.isin(np.arange(count), [*range(4), *np.linspace(0, count - 1, most - 4).round()]) | (count <= most)


def learner(agent: gpenv.Agent, **options: Any) -> gpenv.Model:
    """A model of the user's kind that learns its hyperparameters from these first values."""
    return agent.new_model(**options, **checks.taken_by(agent.model_class, optimize=True, starts=1))


class MarginModels:
    """One model for each limit. Its prior mean is 0, so that an unknown place is taken to be at the limit.

    The models depend on the agent's history alone: an agent that is given that history at once has the same ones.
    `first` rows of it hold the `start_margins`, and `spacing` is the expected distance between measurements.
    """

    def __init__(self, agent: gpenv.Agent, start_margins: Array, first: int, spacing: float) -> None:
        self._agent, self._spacing = agent, spacing
        self._scales = np.median(start_margins, axis=0)
        self._start_noise = np.maximum(_bend(start_margins / self._scales).std(axis=0, ddof=1), _LEAST_NOISE)
        self._takes_priors = gpenv.Ability.PRIORS in agent.model_class.abilities
        self._models: list[gpenv.Model] = []
        self._learned_rows, self._seen_rows = first, 0

    def scaled(self) -> Array:
        """The history's margins, a column for each limit, before they are bent.

        A failure counts as -1, a missing value is NaN, and an outlier gives way to its repeat.
        """
        plant, history = self._agent.plant, self._agent.history
        responses = history.responses[np.arange(len(history)) + self_check.outliers(plant, history)]
        return np.where(history.labels[:, None] < 0, -1.0, np.maximum(plant.margins(responses) / self._scales, -1.0))

    def measured(self) -> Array:
        return _bend(self.scaled())

    def unscaled(self, margins: Array) -> Array:
        """As the plant counts them."""
        return np.asarray(_unbend(margins) * self._scales)

    def catch_up(self) -> None:
        plant, history = self._agent.plant, self._agent.history
        if self._seen_rows == len(history):
            return
        U, margins = plant.to_unit(history.inputs), self.measured().T
        models, self._models = self._models, []  # so that a failure leaves no half-updated model in use
        seen, self._seen_rows = self._seen_rows, 0
        while (due := int(np.ceil(_REFIT_GROWTH * self._learned_rows))) <= len(history):
            self._learned_rows, models = due, []
        if not models or self_check.outliers(plant, history)[seen - 1]:
            models = [self._learned(U, *each) for each in zip(margins, self._start_noise, strict=True)]
        else:
            for model, values in zip(models, margins, strict=True):
                if len(new := seen + np.flatnonzero(~np.isnan(values[seen:]))):
                    model.update(U[new], values[new])
        self._models, self._seen_rows = models, len(history)

    def _learned(self, U: Array, values: Array, start_noise: float) -> gpenv.Model:
        known = np.flatnonzero(~np.isnan(values))
        first = known[known < self._learned_rows]
        first = first[sample(len(first), _SEARCH_ROWS)]
        model = self._new_model(start_noise, _rounding_noise(values[first])).fit(U[first], values[first])
        return model.update(U[rest], values[rest]) if len(rest := np.setdiff1d(known, first)) else model

    def _new_model(self, noise: float, least_noise: float) -> gpenv.Model:
        if not self._takes_priors:
            return self._agent.new_model()
        d, variance = len(self._agent.plant.inputs), max(noise, least_noise) ** 2
        length = min(2 * self._spacing, _LONGEST_GUESS)
        priors = {
            # The cap keeps a flat stretch from promising that the plant stays flat far beyond it.
            "lengthscale": LogNormal(length, 0.75, high=(6 * d + 2) * self._spacing),
            "variance": LogNormal(1.0, low=1.0),
            "noise_variance": LogNormal(variance, low=least_noise**2 or None),
        }
        kernel = Matern52(np.full(d, length), 1.0)
        return learner(self._agent, kernel=kernel, mean="zero", noise_variance=variance, priors=priors)

    @property
    def noise(self) -> Array:
        """The standard deviation of one measurement of each margin."""
        learned = [getattr(model, "noise_variance", None) if self._takes_priors else None for model in self._models]
        return np.asarray(self._start_noise if None in learned else np.sqrt(np.array(learned)))

    @property
    def stretch(self) -> Array:
        """For each input, a factor for distances along it: above 1 if it is sharp, so that steps there are short."""
        d = len(self._agent.plant.inputs)
        kernels = [getattr(model, "kernel", None) for model in self._models]
        rates = 1 / np.array([np.broadcast_to(getattr(kernel, "lengthscale", 1.0), d) for kernel in kernels])
        return np.asarray(
            np.max(rates / np.sqrt(np.mean(rates**2, axis=1, keepdims=True)) / _EVEN, axis=0, initial=1.0)
        )

    def predict(self, U: Array) -> tuple[Array, Array]:
        return predictions(self._models, U)


def predictions(models: list[gpenv.Model], U: Array) -> tuple[Array, Array]:
    """The mean and the latent std, each with a row for each point and a column for each model."""
    mean, std = np.transpose([model.predict(U, return_std=True) for model in models], (1, 2, 0))
    return mean, std
