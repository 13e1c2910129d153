"""What the campaign of a sister machine hands on."""

from typing import Any

from gpenv.agents.agent import Agent
from gpenv.errors import GpenvError
from gpenv.plants.plant import Plant
from gpenv.runs.answers import measured


def priors(sister: Agent, plant: Plant) -> dict[str, Any]:
    """The sister's models of those responses that the plant has too."""
    names = [name for name in measured(sister) if name in plant.response_names]
    if not names:
        raise GpenvError(f"The other campaign has measured none of {plant.response_names}, so it gives no prior.")
    units = {signal.name: signal.unit for signals in (plant.inputs, plant.responses) for signal in signals}
    for signals in (sister.plant.inputs, [response for response in sister.plant.responses if response.name in names]):
        for signal in signals:
            if signal.name not in units:
                raise GpenvError(f"The other campaign has the input {signal.name!r}, and this plant does not.")
            if signal.unit and units[signal.name] not in ("", signal.unit):
                raise GpenvError(
                    f"{signal.name!r} is in {signal.unit} in the other campaign, and in {units[signal.name]} here. "
                    "Use the same unit."
                )
    return {name: sister.models[name] for name in names}
