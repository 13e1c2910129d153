"""What a simulator or a sister machine says of the responses, checked against the plant."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gpenv import checks
from gpenv.agents.state import State
from gpenv.errors import GpenvError
from gpenv.models import model_file
from gpenv.models.residual import Prior
from gpenv.plants.history import History
from gpenv.plants.plant import Plant

_FEWEST = 4  # healthy measurements that can confirm a prior
_RELATIVE_ERROR = 0.25  # the share of the changes that a prior predicts, which it may get wrong
_HARMLESS_ERROR = 0.03  # the share of the first margin that it may get wrong besides


def checked_priors(state: State, given: Any) -> dict[str, Any]:
    """A model or a function for each response that has one. A model file is read."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise GpenvError(f"prior must map names of responses to models or functions, and not be {given!r}.")
    if given:
        state.require_settings("A prior")
    plant, priors = state.plant, {}
    for name, source in given.items():
        checks.choice("response", name, plant.response_names)
        plant.layout.require_number(name, "have a prior")
        priors[name] = model_file.load(source) if isinstance(source, str | Path) else source
        _require_same_choices(plant, name, priors[name])
        Prior(priors[name], plant.input_names)(np.array([plant.safe_start]))  # refuses one that cannot answer
    return priors


def _require_same_choices(plant: Plant, response: str, source: Any) -> None:
    own = {choice.name: choice.choices for choice in plant.choices.values()}
    for choice in getattr(source, "input_choices", {}).values():
        if own.get(choice.name) != choice.choices:
            raise GpenvError(
                f"The prior of {response} knows {choice.name} as {list(choice.choices)}. Give the plant the same "
                "choices in the same order."
            )


def are_confirmed(history: History, priors: Mapping[str, Prior]) -> bool:
    """Whether each limited response has a prior, and has so far changed as that says."""
    plant, healthy = history.plant, history.healthy
    names = {limit.name for limit in plant.limits}
    if not priors or not names <= priors.keys() or healthy.sum() < _FEWEST:
        return False
    for name in names:
        measured = plant.values_of(name, history.present_responses[healthy])
        expected = priors[name](history.inputs[healthy])
        first_margin = _distance_to_limit(plant, name, measured[0])
        if np.std(measured - expected) > _RELATIVE_ERROR * np.std(expected) + _HARMLESS_ERROR * first_margin:
            return False
    return True


def _distance_to_limit(plant: Plant, name: str, value: float) -> float:
    return min(abs(value - limit.bound) for limit in plant.limits if limit.name == name)
