"""The events of a run or a campaign, as the journal holds them. An event's id is its place, from 0."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.models import encoding
from gpenv.plants.plant import Plant

if TYPE_CHECKING:
    from gpenv.agents.agent import Agent
    from gpenv.agents.targets import Targets


class Event(NamedTuple):
    kind: str
    data: dict[str, Any]


def numbers(values: ArrayLike) -> Any:
    """As nested lists, with None for what is not finite."""
    array = np.atleast_1d(np.asarray(values, float))
    return np.where(np.isfinite(array), array, None).tolist()  # type: ignore[call-overload]


def started(agent: "Agent", env: str | None, seed: int) -> Event:
    """The budget, delta and the model are written out, so that a later version's defaults cannot change them."""
    options = {name: value for name, value in agent.given_options.items() if not isinstance(value, Plant)}
    options |= checks.taken_by(type(agent), budget=agent.budget, delta=agent.delta, model=agent.model_class)
    stored = {name: encoding.encode_or_describe(value) for name, value in options.items()}
    return Event(
        "started", {"plant": agent.plant.to_dict(), "agent": agent.name, "options": stored, "env": env, "seed": seed}
    )


def amendment(plant: Plant, options: dict[str, Any]) -> Event:
    return Event("amendment", {"plant": plant.to_dict(), "options": encoding.encode(options)})


def discard(id: int) -> Event:
    return Event("discard", {"id": int(id)})


def proposal(inputs: ArrayLike, forecast: Any) -> Event:
    return Event("proposal", {"inputs": numbers(inputs), "forecast": numbers(forecast)})


def measurement(
    inputs: ArrayLike, responses: ArrayLike, info: Mapping[str, Any], recording: int, proposal: int | None,
    imported: bool = False,
) -> Event:  # fmt: skip
    """`proposal` is the id of the event that it answers."""
    data = {"inputs": numbers(np.ravel(inputs)), "responses": numbers(np.ravel(responses))}
    data |= {"proposal": proposal, "recording": recording}
    marks = {name: float(info.get(name, 0.0)) for name in ("label", "cost")}
    return Event("measurement", {**data, **marks, "imported": imported})


def recording(inputs: ArrayLike, responses: ArrayLike, label: float, proposal: int | None, followed: int) -> Event:
    """`label` is that of its last row, and its first `followed` rows are those of the plan with the id `proposal`."""
    data = {"inputs": numbers(inputs), "responses": numbers(responses), "label": label, "proposal": proposal}
    return Event("recording", {**data, "followed": followed, "imported": proposal is None})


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
