"""Quick models of the responses that a goal names. They steer the search, and no guard rests on them."""

import numpy as np
from scipy.spatial import KDTree

import gpenv
from gpenv import checks
from gpenv.kernels import LogNormal, Matern52
from gpenv.numerics import Array, Mask, thinning
from gpenv.numerics.schedule import Schedule

_LENGTH = LogNormal(0.4, 0.8)  # the length scale to expect on the unit box
_SIZE, _VARIANCE_SPREAD = 2.0, 2.5  # the response's std to expect, in spreads of its measurements
_SCHEDULE = Schedule(growth=1.08)
_SEARCH_ROWS = 150
_GUESSED_NOISE, _LEAST_NOISE = 0.01, 1e-4  # of a response's spread
_FIRST_NOISE = 0.1  # likewise: a search that starts with less may take the noise for detail
_NOISE_SPREAD = 2.0
_LEAST_STD = 1e-9


class Surrogates:
    """A quick model of each response. It depends on the history alone, so a rebuilt agent makes the same choices."""

    def __init__(self, agent: gpenv.Agent, length: LogNormal = _LENGTH) -> None:
        self._agent, self._length = agent, length
        self._models: dict[str, tuple[tuple[int, int], int, gpenv.Model]] = {}  # with its search, and its rows

    def _known(self, name: str) -> tuple[Array, Array]:
        """The measurements that have this response and did not fail, as they would read now."""
        history = self._agent.history
        values = history.plant.values_of(name, history.present_responses)
        known = ~np.isnan(values) & (history.labels >= 0)
        return history.inputs[known], values[known]

    def spread(self, name: str) -> float:
        """The range of a response's measurements. It is 0 until there are two that differ."""
        _, values = self._known(name)
        return float(np.ptp(values)) if len(values) else 0.0

    def in_spreads(self, name: str, X: Array, sign: float = 1.0) -> tuple[Array, Array]:
        """The mean times `sign`, and the latent std, of a response at each row, in shares of its `spread`."""
        mean, std = self._model(name).predict(self._agent.plant.embedded(X), return_std=True)
        mean, spread = np.ravel(mean) + self._prior(name, X), self.spread(name)
        return sign * mean / spread, np.maximum(np.ravel(std) / spread, _LEAST_STD)

    def may_have_values(self, names: list[str], X: Array) -> Mask:
        """For each row, whether it does not lie behind two gaps in any of these responses. One gap may be chance."""
        history, plant = self._agent.history, self._agent.plant
        known, U = plant.embedded(history.inputs), plant.embedded(X)
        may_have = np.ones(len(X), dtype=bool)
        for name in names:
            is_missing = np.isnan(plant.values_of(name, history.readings))
            if is_missing.sum() > 1 and not is_missing.all():
                to_value, _ = KDTree(known[~is_missing]).query(U)
                to_gaps, _ = KDTree(known[is_missing]).query(U, k=2)
                may_have &= to_value <= to_gaps[:, 1]
        return may_have

    def _prior(self, name: str, X: Array) -> Array | float:
        prior = self._agent.playback.priors.get(name)
        return 0.0 if prior is None else prior(X)

    def _model(self, name: str) -> gpenv.Model:
        """The model of a response less any prior, on the unit box."""
        X, values = self._known(name)
        U = self._agent.plant.embedded(X)
        search = _SCHEDULE.last(len(U)), self._agent.history.revisions
        last_search, seen, model = self._models.pop(name, (None, 0, None))
        if search != last_search or seen < len(U):
            values = values - self._prior(name, X)
        if model is None or search != last_search:
            seen = search[0]
            model = self._learned(U[:seen], values[:seen])
        if seen < len(U):
            model.update(U[seen:], values[seen:])
        self._models[name] = search, len(U), model
        return model

    def _learned(self, U: Array, values: Array) -> gpenv.Model:
        searched = np.isin(np.arange(len(U)), np.linspace(0, len(U) - 1, _SEARCH_ROWS).round())
        model = self._new_model(U, values).fit(U[searched], values[searched])
        return thinning.taught(model, int(searched.sum()), U[~searched], values[~searched])

    def _new_model(self, U: Array, values: Array) -> gpenv.Model:
        """An unfitted model whose priors stand in for what the first measurements lie too close together to show."""
        kind, spread = self._agent.model_class, float(np.ptp(values)) or 1.0
        if gpenv.Ability.PRIORS not in kind.abilities:
            return self._agent.new_model()
        repeats = values[np.all(U[0] == U, axis=1)]
        scatter = repeats.std(ddof=1) if len(repeats) > 1 else _GUESSED_NOISE * spread
        noise = max(scatter, _LEAST_NOISE * spread)
        variance = (_SIZE * spread) ** 2
        priors = {
            "lengthscale": self._length,
            "variance": LogNormal(variance, _VARIANCE_SPREAD),
            "noise_variance": LogNormal(noise**2, _NOISE_SPREAD),
        }
        first = {
            "kernel": Matern52(np.full(U.shape[1], self._length.median), variance),
            "noise_variance": max(noise, _FIRST_NOISE * spread) ** 2,
        }
        quick = checks.taken_by(kind, optimize=True, starts=1)
        return self._agent.new_model(**first, mean="constant", priors=priors, **quick)
