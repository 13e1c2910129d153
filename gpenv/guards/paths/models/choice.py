"""Which model of the inputs alone a limited response gets: one on an index of filters, or a direct one."""

import dataclasses
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpenv.dynamics.filters.learned import Filters
from gpenv.guards.learners import Learners
from gpenv.guards.paths.models import direct, response
from gpenv.guards.paths.models.response import Readings, ResponseModel, Timing
from gpenv.guards.paths.settings import PathSettings


class Chosen(NamedTuple):
    """The model of one response."""

    model: ResponseModel
    timing: Timing
    found: dict[str, Any]  # JSON values, which save the next choice its searches


def best_model(
    readings: Readings, learners: Learners, settings: PathSettings, earlier: dict[str, Any] | None, search_is_due: bool
) -> Chosen:
    """The model on an index, unless it fits poorly and a direct one does better. Only a search changes the kind."""
    if earlier is not None and "direct" in earlier and not search_is_due:
        return Chosen(_direct(readings, learners, settings, earlier["direct"]), Timing(*earlier["timing"]), earlier)
    chosen = _on_index(readings, learners, settings, earlier, search_is_due)
    plant = readings.history.plant
    can_be_direct = learners.take_priors and len(plant.inputs) <= direct.MOST_INPUTS
    if not (search_is_due and can_be_direct and chosen.model.error > settings.poor_fit):
        return chosen
    X, y, _ = readings.features(direct.RecentInputs(plant))
    hyperparameters = direct.search(learners, X, y)
    if not direct.held_out_misfit(learners, X, y, hyperparameters) < chosen.model.misfit:
        return chosen
    found = {**chosen.found, "direct": hyperparameters, "timing": list(chosen.timing)}
    return Chosen(_direct(readings, learners, settings, hyperparameters), chosen.timing, found)


def _direct(readings: Readings, learners: Learners, settings: PathSettings, found: dict[str, Any]) -> ResponseModel:
    fit = partial(direct.fitted, learners, found=found)
    return ResponseModel(readings, direct.RecentInputs(readings.history.plant), fit, settings.path_widening)


def _on_index(
    readings: Readings, learners: Learners, settings: PathSettings, earlier: dict[str, Any] | None, search_is_due: bool
) -> Chosen:
    """The model on an index of filters: those of a new search, or the earlier ones if they fit better."""
    history, fit = readings.history, partial(response.fitted_on_index, learners, readings.noise)

    def fitted(like: Filters | None) -> tuple[Filters, ResponseModel]:
        filters = Filters.learn(history.by_recording(history.inputs), history.by_recording(readings.values), like)
        return filters, ResponseModel(readings, filters, fit, settings.path_widening)

    fits = []
    if search_is_due or earlier is None:
        fits.append(fitted(None))
    if earlier is not None:
        search_did_better = any(model.error <= earlier["error"] for _, model in fits)
        if not search_did_better:
            earlier_filters = Filters(**{field: np.array(values) for field, values in earlier["bank"].items()})
            fits.append(fitted(earlier_filters))
    filters, model = min(fits, key=lambda pair: pair[1].error)
    bank = {field: values.tolist() for field, values in dataclasses.asdict(filters).items()}
    return Chosen(model, response.timing(readings, filters, settings.unseen_lag), {"bank": bank, "error": model.error})
