"""A journal holds no code. It notes what a user's own guards refuse, so that no agent without them takes over."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gpenv.agents.agent import Agent
from gpenv.errors import GpenvError
from gpenv.numerics.sampling import halton
from gpenv.plants.history import History

_PROBES = 256  # points that are spread over the box


def described(agent: Agent) -> dict[str, Any]:
    """The `names` of the agent's own guards, and the numbers of the probes that are `refused`. Empty if it has none."""
    if not hasattr(agent, "new_safe_set"):
        return {}
    plant = agent.plant
    safe_set = agent.new_safe_set(History(plant))
    names = [guard.name for guard in safe_set.own_guards]
    if not names:
        return {}
    probes = plant.spread(halton(_PROBES, len(plant.inputs)))
    return {"names": names, "refused": np.flatnonzero(~safe_set.permits(probes)).tolist()}


def require(agent: Agent, noted: Mapping[str, Any], is_same_plant: bool) -> None:
    """Refuses an agent that lacks a guard which was `noted`, or lets pass what that refused."""
    found = described(agent)
    for key in ("names", "refused") if is_same_plant else ("names",):
        if not set(noted[key]) <= set(found.get(key, ())):
            raise GpenvError(
                f"These measurements were made under the guard {' and '.join(noted['names'])}, and the class "
                f"{agent.name} allows more. Import the class that has those guards, as its `safe_set_class`."
            )
