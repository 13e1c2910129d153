"""The priors that a new campaign takes from that of a sister machine, which is one of the same kind."""

from typing import Any

from gpenv.agents.agent import Agent
from gpenv.errors import GpenvError
from gpenv.plants.plant import Plant, units_by_name
from gpenv.runs.answers import measured


def priors(sister: Agent, plant: Plant) -> dict[str, Any]:
    """The sister's models of those responses that the plant has too. A trace can have no prior."""
    traces = plant.layout.traces | sister.plant.layout.traces
    names = [name for name in measured(sister) if name in plant.response_names and name not in traces]
    if not names:
        remark = " A trace can have none." if traces else ""
        raise GpenvError(
            f"The other campaign has measured none of {plant.response_names}, so it gives no prior.{remark}"
        )
    units = units_by_name(plant)
    for name, unit in units_by_name(sister.plant).items():
        if name not in sister.plant.input_names + names:
            continue
        if name not in units:
            raise GpenvError(f"The other campaign has the input {name!r}, and this plant does not.")
        if unit and units[name] not in ("", unit):
            raise GpenvError(
                f"{name!r} is in {unit} in the other campaign, and in {units[name]} here. Use the same unit."
            )
    return {name: sister.models[name] for name in names}
