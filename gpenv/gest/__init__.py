"""The agents as a generator of the gest-api standard, which Xopt, optimas and libEnsemble drive."""

import math
from collections.abc import Mapping
from typing import Any

from gpenv import checks
from gpenv.agents.agent import Agent
from gpenv.agents.making import default_agent, make_agent
from gpenv.errors import GpenvError
from gpenv.plants.parts import Input, Response
from gpenv.plants.plant import Plant

try:
    from gest_api import generator
    from gest_api import vocs as standard
except ImportError:
    raise ImportError("gpenv.gest needs gest-api. Run: pip install gest-api") from None

_WORDS = {"minimize": standard.MinimizeObjective, "maximize": standard.MaximizeObjective}


def _limits(constraint: Any) -> list[float | None]:
    match constraint:
        case None:
            return [None, None]
        case standard.LessThanConstraint():
            return [None, constraint.value]
        case standard.GreaterThanConstraint():
            return [constraint.value, None]
        case standard.BoundsConstraint():
            return list(constraint.range)
    raise GpenvError(f"A constraint must be LESS_THAN, GREATER_THAN or BOUNDS, not {constraint!r}.")


def _plant(vocs: standard.VOCS, safe_start: Mapping[str, float]) -> Plant:
    if not isinstance(safe_start, Mapping) or set(safe_start) != set(vocs.variables):
        raise GpenvError(f"safe_start needs a value for each of {vocs.variable_names} by name, not {safe_start!r}.")
    inputs = [Input(name, *variable.domain) for name, variable in vocs.variables.items()]
    responses = [Response(name, *_limits(vocs.constraints.get(name))) for name in vocs.output_names]
    return Plant(inputs, responses, [safe_start[name] for name in vocs.variables])


class Generator(generator.Generator):  # type: ignore[misc]
    """A gest-api generator that runs `safe-opt` on the objectives of `vocs`, or `safe-al` if it has none.

    The constraints of `vocs` are the limits. `safe_start` has a value for each variable, at which they are known to
    hold. Other options go to the agent, which the attribute `agent` holds.
    """

    def __init__(
        self, vocs: standard.VOCS, safe_start: Mapping[str, float], agent: str | type[Agent] | None = None,
        **options: Any,
    ) -> None:  # fmt: skip
        super().__init__(vocs)
        self.vocs, plant = vocs, _plant(vocs, safe_start)
        for word, kind in _WORDS.items():
            names = [name for name, objective in vocs.objectives.items() if isinstance(objective, kind)]
            if names:
                options[word] = names
        self.agent = make_agent(agent or default_agent(plant, options), plant, **options)

    def _validate_vocs(self, vocs: standard.VOCS) -> None:
        if not isinstance(vocs, standard.VOCS):
            raise GpenvError(f"A generator needs a gest_api.vocs.VOCS, not {vocs!r}.")
        for name, variable in vocs.variables.items():
            if type(variable) is not standard.ContinuousVariable:
                raise GpenvError(f"{name!r} is a {type(variable).__name__}. Give each variable as [low, high].")

    def suggest(self, num_points: int | None = None) -> list[dict[str, Any]]:
        """The next point, or a batch, which stays the same until results are ingested. It raises once the run ends."""
        agent = self.agent
        count = 1 if num_points is None else checks.whole("num_points", num_points)
        X = agent.batch(count) if count > 1 and not agent.done else agent.step()[None]
        if len(X) < count:
            raise GpenvError(f"The budget and the guards allow {len(X)} points, and not {count}. Ask for fewer.")
        constants = {name: constant.value for name, constant in self.vocs.constants.items()}
        return [agent.plant.named(x) | constants for x in X]

    def ingest(self, results: list[dict[str, Any]]) -> None:
        """Takes in measurements by name. NaN is a missing value, and a row whose `xopt_error` is true is a failure."""
        plant = self.agent.plant
        if not results:
            return
        failed = [bool(result.get("xopt_error") == 1) for result in results]
        nothing = dict.fromkeys(plant.response_names, math.nan)
        rows = [nothing | row if fails else row for row, fails in zip(results, failed, strict=True)]
        for name in plant.input_names + plant.response_names:
            if not all(name in row for row in rows):
                raise GpenvError(f"A result lacks {name!r}, so none is taken in. Give NaN for a missing value.")
        inputs = [[row[name] for name in plant.input_names] for row in rows]
        responses = [[row[name] for name in plant.response_names] for row in rows]
        labels = [-1 if fails else 0 for fails in failed]
        self.agent.update(inputs, responses, info={"label": labels})
