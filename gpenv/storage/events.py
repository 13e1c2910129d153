"""The events of a run, as the journal holds them. An event's id is its place in the run, from 0."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpenv.storage import encoding

if TYPE_CHECKING:
    from gpenv.protocols.agent import Agent
    from gpenv.protocols.targets import Targets


class Event(NamedTuple):
    kind: str
    data: dict[str, Any]


def _numbers(values: ArrayLike) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in np.asarray(values, float).ravel().tolist()]


def started(agent: "Agent", env: str | None, seed: int) -> Event:
    options = {name: value for name, value in agent.given_options.items() if not isinstance(value, type(agent.plant))}
    stored = {name: encoding.encode_or_describe(value) for name, value in options.items()}
    return Event(
        "started", {"plant": agent.plant.to_dict(), "agent": agent.name, "options": stored, "env": env, "seed": seed}
    )


def proposal(inputs: ArrayLike, forecast: Any) -> Event:
    return Event("proposal", {"inputs": _numbers(inputs), "forecast": [_numbers(row) for row in forecast]})


def measurement(
    inputs: ArrayLike, responses: ArrayLike, info: Mapping[str, Any], recording: int, proposal: int | None,
    imported: bool = False,
) -> Event:  # fmt: skip
    """`proposal` is the id of the event that it answers."""
    data = {"inputs": _numbers(inputs), "responses": _numbers(responses), "proposal": proposal, "recording": recording}
    marks = {name: float(info.get(name, 0.0)) for name in ("label", "cost")}
    return Event("measurement", {**data, **marks, "imported": imported})


def imported(agent: "Agent") -> list[Event]:
    """What the agent was given before the run."""
    history = agent.history
    rows = zip(history.inputs, history.responses, history.labels, history.recordings, strict=True)
    return [measurement(u, y, {"label": label}, int(recording), None, imported=True) for u, y, label, recording in rows]


def targets(design: "Targets") -> Event:
    return Event("targets", {"inputs": design.inputs.tolist(), "rates": design.rates.tolist()})


def reached(places: list[int]) -> Event:
    """These targets, by their places in the design."""
    return Event("reached", {"targets": places})


def stopped(reason: str) -> Event:
    return Event("stopped", {"reason": reason})
