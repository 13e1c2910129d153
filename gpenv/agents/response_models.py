"""An agent's models of the responses themselves."""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from gpenv import checks
from gpenv.agents.state import State
from gpenv.dynamics.dynamic_model import DynamicModel
from gpenv.dynamics.identification import from_rest
from gpenv.dynamics.narx import Narx
from gpenv.dynamics.state_space import StateSpace
from gpenv.errors import GpenvError, GpenvWarning, unknown
from gpenv.models.choices import WithChoices
from gpenv.models.log_inputs import LogInputs
from gpenv.models.making import model_class, starting_from
from gpenv.models.model import Ability, Model
from gpenv.models.recoded import innermost
from gpenv.models.residual import Residual
from gpenv.numerics import Array
from gpenv.plants.history import History
from gpenv.plants.parts import Choice

# Neighbouring samples say nearly the same, and the filters leave the model little to learn.
_DYNAMIC_OPTIONS = {"size": 200, "sample": 300, "starts": 1, "rounds": 0, "mean": "linear"}
_SPARSE_ROWS, _DENSE_ROWS = 20_000, 1000
_LEAST_COMPARED = 1500  # samples, before held-out stretches can tell kinds of dynamic model apart
_SCOUTED, _SCOUTED_AN_INPUT = 100, 20  # rows on which the starts of an exact model compete
_SEARCHED_SCOUTS = 4  # times as many, on which the winner goes on
_OVERRULING = 3.0  # the log evidence by which another weight of a prior must do better than 1
_LEAST_WEIGHED = 12  # measurements, before they may overrule a prior


class Learner(Protocol):
    """What the models need of an agent."""

    history: History
    playback: State
    model_class: type[Model]
    model_options: dict[str, Any]
    seed: int

    def new_model(self, **options: Any) -> Model: ...


def _new_model(agent: Learner, options: Mapping[str, Any]) -> Model:
    """A new model, wrapped so that it sees logarithmic inputs as logarithms and choices as one column each."""
    model, plant = agent.new_model(**options), agent.history.plant
    logarithmic = [signal.log for signal in plant.inputs if not isinstance(signal, Choice)]
    if any(logarithmic):
        one_hot_columns = sum(len(choice.choices) for choice in plant.choices.values())
        model = LogInputs(model, logarithmic + [False] * one_hot_columns)
    return WithChoices(model, plant.inputs) if plant.choices else model


def _weights(expected: Array, values: Array) -> list[float]:
    """The factors to try on a prior's `expected` values: 1, the least-squares slope, and 0."""
    if len(values) < _LEAST_WEIGHED:
        return [1.0]
    variance = np.var(expected)
    covariance = np.mean((expected - expected.mean()) * values)
    fitted = float(covariance / variance) if variance > 0 else 1.0
    return [1.0, fitted, 0.0]


def _search_sizes(agent: Learner) -> dict[str, int]:
    """Options that bound the rows of an exact model's hyperparameter search, which on thousands would take minutes."""
    if agent.model_class is not model_class("exact"):
        return {}
    scouted = max(_SCOUTED, _SCOUTED_AN_INPUT * len(agent.history.plant.inputs))
    sizes = {"scout_rows": scouted, "search_rows": _SEARCHED_SCOUTS * scouted}
    return {name: size for name, size in sizes.items() if name not in agent.model_options}


def _fit_stationary(agent: Learner, name: str, values: Array, options: Mapping[str, Any]) -> Model:
    new_model = partial(_new_model, agent, {**_search_sizes(agent), **options})
    known, prior = ~np.isnan(values), agent.playback.priors.get(name)
    X, y = agent.history.inputs[known], values[known]
    if prior is None:
        return new_model().fit(X, y)
    has_evidence = agent.model_class.log_evidence is not Model.log_evidence
    weights = _weights(prior(X), y) if has_evidence else [1.0]
    names = agent.history.plant.input_names
    models = [Residual.weighted(prior.source, new_model(), weight, names).fit(X, y) for weight in weights]
    if len(models) > 1:
        models.sort(key=lambda model: _OVERRULING * (model.weight != 1) - model.log_evidence())
    return models[0].refine_prior(X, y)


def _narx_options(agent: Learner) -> dict[str, Any]:
    from gpenv.kernels import Matern32

    defaults = {**_DYNAMIC_OPTIONS, "seed": agent.seed}
    if Ability.SAFE_STD in agent.model_class.abilities and Ability.PRIORS in agent.model_class.abilities:
        defaults["kernel"] = Matern32()  # a smoother one takes its own errors for noise, and its band is too narrow
    options = checks.taken_by(agent.model_class, **defaults) | agent.model_options
    return options | {"most_rows": _SPARSE_ROWS if "size" in options else _DENSE_ROWS}


def _fit_dynamic(agent: Learner, name: str, values: Array, is_quick: bool) -> DynamicModel:
    """A `Narx` on filters. If the user has not chosen its model, a `StateSpace` or a `Narx` on lags may do better."""
    history, options = agent.history, _narx_options(agent)
    u, y = history.by_recording(history.inputs), history.by_recording(values)
    on_filters = partial(_narx_on_filters, agent.model_class, options, u, y)
    is_users_choice = agent.model_options or agent.model_class is not model_class("dtc-me")
    if not (is_users_choice or is_quick) and np.count_nonzero(~np.isnan(values)) >= _LEAST_COMPARED:
        with warnings.catch_warnings(action="ignore", category=GpenvWarning), contextlib.suppress(GpenvError):
            chosen = from_rest(u, y, options, agent.seed)
            return _InPlaceOfNarx(chosen, on_filters) if isinstance(chosen, StateSpace) else chosen
    return on_filters()


def _narx_on_filters(kind: type[Model], options: dict[str, Any], u: list[Array], y: list[Array]) -> Narx:
    return Narx(kind, output_lags=0, input_lags=[], filters=True, **options).fit(u, y, skip_missing=True, check=False)


class _InPlaceOfNarx(StateSpace):
    """A `StateSpace` for programs that expect a `Narx`. The attributes of that come from one fitted on demand."""

    def __init__(self, chosen: StateSpace, fit_narx: Callable[[], Narx]) -> None:
        vars(self).update(vars(chosen))
        self._fit_narx = fit_narx

    @cached_property
    def _narx(self) -> Narx:
        return self._fit_narx()

    def __getattr__(self, name: str) -> Any:
        if name not in ("model", "lags", "filters", "regressors"):
            raise AttributeError(f"'StateSpace' object has no attribute {name!r}")
        return getattr(self._narx, name)


def fit_response(agent: Learner, name: str, values: Array, like: Any = None, optimize: bool = False) -> Any:
    """A new model of a response from these values, one for each of the agent's measurements. NaN leaves one out.

    It is quick if it is to be `like` an earlier one. On a stationary plant it then has that one's hyperparameters, or
    with `optimize` starts from them. On a dynamic plant it is then the `Narx` on filters.
    """
    if agent.history.plant.dt is not None:
        return _fit_dynamic(agent, name, values, is_quick=like is not None)
    if like is None:
        return _fit_stationary(agent, name, values, {})
    if isinstance(like, Residual):
        like = like.model
    optimize = optimize and agent.model_options.get("optimize", True)
    return _fit_stationary(agent, name, values, starting_from(innermost(like), optimize))


class ResponseModels(Mapping[str, Any]):
    """A model of each response by its name, in the user's units. Each is fitted when it is asked for.

    On a dynamic plant it is a `Narx` or a `StateSpace`, whose free runs start at rest.
    """

    def __init__(self, agent: Learner) -> None:
        self._agent, self._names = agent, agent.history.plant.response_names
        self._fitted: dict[str, tuple[int, Any]] = {}  # each with the rows that it has seen

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise unknown("response", name, self)
        history = self._agent.history
        if name not in self._fitted or self._fitted[name][0] != len(history):
            values = history.present_responses[:, self._names.index(name)]
            if np.isnan(values).all():
                raise GpenvError(f"{name!r} has no measurement yet. Call update with one first.")
            model = fit_response(self._agent, name, values)
            model.input_names, model.target_name = history.plant.input_names, name
            self._fitted[name] = len(history), model
        return self._fitted[name][1]
