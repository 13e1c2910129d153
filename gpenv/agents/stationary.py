"""An agent's state and its models on a stationary plant."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gpenv.agents.response_models import ResponseModels
from gpenv.agents.state import State, Told
from gpenv.models.choices import WithChoices
from gpenv.models.log_inputs import LogInputs
from gpenv.models.making import model_class, starting_from
from gpenv.models.model import Model
from gpenv.models.residual import Residual
from gpenv.models.trace import TraceModel
from gpenv.models.transformed import innermost
from gpenv.numerics import ROUNDING, Array, Indices, Mask
from gpenv.plants.parts import Choice

_SCOUTED, _SCOUTED_AN_INPUT = 100, 20  # rows on which the starts of an exact model compete
_SEARCHED_SCOUTS = 4  # times as many, on which the winner goes on
_OVERRULING = 3.0  # the log evidence by which another weight of a prior must do better than 1
_LEAST_WEIGHED = 12  # measurements, before they may overrule a prior


class StationaryState(State):
    """The budget counts measurements, and a run may end after any."""

    has_settings, bound_on_changes = True, "max_step"

    @property
    def spent(self) -> int:
        return self.paid_measurements

    @property
    def must_go_on(self) -> bool:
        return False

    def affordable(self, actions: Array, budget_left: int) -> Array:
        return actions[:budget_left] if budget_left > 0 else actions  # the agent has a rule of its own to stop

    def next_action(self) -> Array:
        """Rounding alone must not move it off a grid, or off a value that is held."""
        action, planned = super().next_action(), self.pending[0]
        is_rounding = abs(action - planned) <= ROUNDING * np.minimum(self._rise, self._high - self._low)
        return np.where(is_rounding & ((self.plant.grid > 0) | ~np.isnan(self.held)), planned, action)

    def way_back(self, permits: Callable[[Array], Mask]) -> Array:
        from gpenv.agents.routes import way_back

        return way_back(self, permits)

    def was_at(self, inputs: Array) -> None:
        self.position = inputs

    def plant_has_changed(self) -> None:
        """The plant stays where it is."""

    def _advance(self, told: Told, followed: int) -> Array:
        if not told.free:
            self.paid_measurements += len(told.inputs)
        if not told.older:
            self.position = told.inputs[-1]
        self._play(followed)
        if followed < len(told.inputs):
            self.give_up()
        return self._recording_numbers(told)


def _weights(expected: Array, values: Array) -> list[float]:
    """The factors to try on a prior's `expected` values: 1, the least-squares slope, and 0."""
    if len(values) < _LEAST_WEIGHED:
        return [1.0]
    variance = np.var(expected)
    covariance = np.mean((expected - expected.mean()) * values)
    fitted = float(covariance / variance) if variance > 0 else 1.0
    return [1.0, fitted, 0.0]


class StationaryModels(ResponseModels):
    """Each is a model of the user's kind, of the difference to any prior."""

    def fit(self, name: str, values: Array, like: Any = None, optimize: bool = False) -> Any:
        """A model `like` an earlier one has its hyperparameters, or with `optimize` starts from them.

        That of a trace, whose values are curves, is always new, since other measurements give it other shapes.
        """
        agent, options = self._agent, self._search_sizes()
        if values.ndim > 1:
            whole = ~np.isnan(values).any(axis=1)
            return TraceModel.fitted(lambda: self._new_model(options), agent.history.inputs[whole], values[whole])
        if like is not None:
            options |= starting_from(innermost(like), optimize and agent.model_options.get("optimize", True))
        known, prior = ~np.isnan(values), agent.playback.priors.get(name)
        X, y = agent.history.inputs[known], values[known]
        if prior is None:
            return self._new_model(options).fit(X, y)
        has_evidence = agent.model_class.log_evidence is not Model.log_evidence
        weights = _weights(prior(X), y) if has_evidence else [1.0]
        names = agent.history.plant.input_names
        models = [Residual.weighted(prior.source, self._new_model(options), each, names).fit(X, y) for each in weights]
        if len(models) > 1:
            models.sort(key=lambda model: _OVERRULING * (model.weight != 1) - model.log_evidence())
        return models[0].refine_prior(X, y)

    def _new_model(self, options: Mapping[str, Any]) -> Model:
        """A new model, wrapped so that it sees logarithmic inputs as logarithms and choices as one column each."""
        model, plant = self._agent.new_model(**options), self._agent.history.plant
        logarithmic = [signal.log for signal in plant.inputs if not isinstance(signal, Choice)]
        if any(logarithmic):
            one_hot_columns = sum(len(choice.choices) for choice in plant.choices.values())
            model = LogInputs(model, logarithmic + [False] * one_hot_columns)
        return WithChoices(model, plant.inputs) if plant.choices else model

    def _search_sizes(self) -> dict[str, Any]:
        """Options that bound the rows of an exact model's search, which on thousands would take minutes."""
        agent = self._agent
        if agent.model_class is not model_class("exact"):
            return {}
        scouted = max(_SCOUTED, _SCOUTED_AN_INPUT * len(agent.history.plant.inputs))
        sizes = {"scout_rows": scouted, "search_rows": _SEARCHED_SCOUTS * scouted}
        return {name: size for name, size in sizes.items() if name not in agent.model_options}

    def means_at(self, model: Any, is_wanted: Mask) -> Array:
        inputs = self._agent.history.inputs[is_wanted]
        points = model.centre.shape if isinstance(model, TraceModel) else ()
        return np.reshape(model.predict(inputs), (len(inputs), *points))

    def folds(self, known: Mask, count: int) -> Indices:
        return np.asarray((np.cumsum(known) - 1) % count)
