"""What is exported of a model, an agent or a campaign, whatever the format."""

import contextlib
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from gpenv.agents.agent import Agent
from gpenv.agents.answers import has_own_rule
from gpenv.dynamics.simulator import Simulator
from gpenv.errors import GpenvError, GpenvWarning
from gpenv.guards.points.map_terms import NoFormulaError, Region
from gpenv.models.predictor import Feature, Formula, Predictor
from gpenv.plants.history import History
from gpenv.plants.parts import Choice
from gpenv.runs.answers import measured

if TYPE_CHECKING:
    from gpenv.kernels import Variance


class Subject(NamedTuple):
    """One function of the inputs, with any number of outputs."""

    formula: Formula
    input_names: Sequence[str] | None
    choices: Mapping[int, Choice]
    region: Region | None = None
    dt: float | None = None

    @property
    def is_dynamic(self) -> bool:
        return self.formula.feed in ("lags", "states")

    @property
    def features(self) -> list[Feature]:
        """The values that the expansions of a static model get."""
        if self.formula.feed == "features":
            return list(self.formula.feed_details)
        return [Feature(column) for column in range(self.formula.inputs)]

    def variances(self) -> list[list["Variance"]]:
        """The variances that add up to each output's. The prior of a `Residual` adds none."""
        if self.formula.feed == "states":
            raise GpenvError("A StateSpace has no formula for its std. Leave that out, or fit a Narx.")
        if any(parts[0].variance is None for parts in self.formula.outputs):
            raise GpenvError("This kind of model has no formula for its std. Leave that out, or fit exact or dtc-me.")
        return [[part.variance for part in parts if part.variance is not None] for parts in self.formula.outputs]


def subjects_of(source: Any) -> list[Subject]:
    """What is exported: one subject, or on a dynamic plant one for each response, which has a state of its own."""
    if callable(getattr(source, "agent", None)):  # a campaign
        source = source.agent()
    if isinstance(source, Predictor):
        return [
            Subject(
                source.mean_formula(),
                source.input_names,
                source.input_choices,
                dt=source.dt if isinstance(source, Simulator) else None,
            )
        ]
    if not isinstance(source, Agent):
        raise GpenvError(f"Only a fitted model, an agent, a campaign or an Mpc can be exported, not {source!r}.")
    plant, names = source.plant, [name for name in measured(source) if name not in source.plant.layout.traces]
    if plant.layout.traces:
        traces = list(plant.layout.traces)
        if not names:
            raise GpenvError(f"There is nothing to export: {traces} are traces, and no other response is measured.")
        warnings.warn(f"The traces {traces} are left out. The safe region keeps their limits.", GpenvWarning, 3)
    if not names:
        raise GpenvError("There is nothing to export, since no response has been measured yet.")
    formulas = [source.models[name].mean_formula() for name in names]
    if plant.dt is not None:
        return [Subject(formula, plant.input_names, {}, dt=plant.dt) for formula in formulas]
    joined = formulas[0]._replace(outputs=[formula.outputs[0] for formula in formulas], output_names=names)
    return [Subject(joined, plant.input_names, plant.choices, _region_of(source))]


def _region_of(agent: Agent) -> Region | None:
    """The agent's safe region. None, with a warning, if it is known to be wrong, or its rule is code."""
    reason = _doubt_of(agent.history)
    if reason is None and agent.maps_safety and not has_own_rule(agent):
        with contextlib.suppress(NoFormulaError):
            return agent.branches.region()
    reason = reason or "it has a rule or a guard of its own, or a model with no formula"
    warnings.warn(f"The safe region of {agent.name} is left out: {reason}.", GpenvWarning, stacklevel=4)
    return None


def _doubt_of(history: History) -> str | None:
    """Why a region that is fixed for good cannot rest on these measurements, or None."""
    if history.suspect:
        return f"the sensor of {' and '.join(history.suspect)} has failed"
    if history.screen.in_doubt:
        return "a sensor is in doubt, until the next repeat confirms it"
    if history.drift.is_suspected:
        return "the plant is drifting, so what is safe now will not stay so"
    if history.miscalibrated:
        return "the run is miscalibrated, since a measurement that was held safe broke a limit or nearly did"
    return None
