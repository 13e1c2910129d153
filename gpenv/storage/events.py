"""The events of a run, as the journal holds them. An event's id is its place in the run, from 0."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpenv.storage import encoding

if TYPE_CHECKING:
    from gpenv.protocols.agent import Agent


class Event(NamedTuple):
    kind: str
    data: dict[str, Any]


def _numbers(values: ArrayLike) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in np.ravel(values).astype(float).tolist()]


def started(agent: "Agent", env: str | None, seed: int) -> Event:
    options = {name: value for name, value in agent.given_options.items() if not isinstance(value, type(agent.plant))}
    stored = {name: encoding.encode_or_describe(value) for name, value in options.items()}
    return Event(
        "started", {"plant": agent.plant.to_dict(), "agent": agent.name, "options": stored, "env": env, "seed": seed}
    )


def proposal(inputs: ArrayLike, forecast: Any) -> Event:
    return Event("proposal", {"inputs": _numbers(inputs), "forecast": [_numbers(row) for row in forecast]})


def measurement(
    inputs: ArrayLike, responses: ArrayLike, info: Mapping[str, Any], proposal: int | None, imported: bool = False
) -> Event:
    """`proposal` is the id of the event that it answers. A run is a single recording."""
    data = {"inputs": _numbers(inputs), "responses": _numbers(responses), "proposal": proposal, "recording": 0}
    marks = {name: float(info.get(name, 0.0)) for name in ("label", "cost")}
    return Event("measurement", {**data, **marks, "imported": imported})


def imported(agent: "Agent") -> list[Event]:
    """What the agent was given before the run."""
    rows = zip(agent.history.inputs, agent.history.responses, agent.history.labels, strict=True)
    return [measurement(inputs, responses, {"label": label}, None, imported=True) for inputs, responses, label in rows]


def stopped(reason: str) -> Event:
    return Event("stopped", {"reason": reason})
