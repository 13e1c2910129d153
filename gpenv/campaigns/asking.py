"""The next measurement of a campaign, and the reasons for it."""

import math
from typing import Any

import numpy as np

from gpenv.agents.agent import Agent
from gpenv.models.making import make_model
from gpenv.numerics import Array
from gpenv.plants.plant import Plant
from gpenv.runs import events
from gpenv.runs.events import Event
from gpenv.runs.replay import TOLD, Replay, id_of

_NEIGHBOURS = 60  # measurements that predict a response for which the agent has no forecast


def proposal_kind(plant: Plant) -> str:
    return "proposal" if plant.dt is None else "plan"


def pending(replay: Replay) -> int | None:
    """The id of the proposal that stands: whatever comes after one withdraws it."""
    return len(replay.events) - 1 if replay.events[-1].kind == proposal_kind(replay.plant) else None


def spent(replay: Replay) -> int:
    return _answered(replay) if replay.targets is None else int(replay.targets.reached.sum())


def _answered(replay: Replay) -> int:
    return sum(not event.data["imported"] for event in replay.told.values())


def agent_of(replay: Replay) -> Agent:
    """A stationary plant stands where it was last measured, even if that reading is discarded."""
    agent = replay.agent()
    agent.unspent_rows, agent.playback.plans_played = int(replay.rows.imported.sum()), _answered(replay)
    if replay.plant.dt is None:
        visited = [data["inputs"] for kind, data in replay.events if kind in TOLD and not data["imported"]]
        agent.playback.position = np.array(visited[-1] if visited else replay.plant.safe_start)
    return agent


def ask(replay: Replay) -> tuple[list[Event], dict[str, Any]]:
    if (id := pending(replay)) is not None:
        return [], _answer(replay.plant, id, replay.events[id])
    agent = agent_of(replay)
    if reason := _violation(replay) or (agent.done and agent.stop_reason):
        return [], {"id": None, "inputs": {}, "predicted": {}, "margins": {}, "done": True, "stop_reason": reason}
    event = _proposal(agent) if replay.plant.dt is None else _plan(agent)
    return [event], _answer(replay.plant, len(replay.events), event)


def _violation(replay: Replay) -> str | None:
    rows, since = replay.rows, [id_of(*each) for each in replay.told.items() if each[0] > replay.amended_at]
    broken = rows.ids[(rows.costs > 0) & ~rows.imported & np.isin(rows.ids, since)]
    if replay.options.get("stop_on_violation") and len(broken):
        return f"violation: measurement {broken[0]} failed, or was over a limit. To go on, amend the campaign."
    return None


def _proposal(agent: Agent) -> Event:
    plant, inputs = agent.plant, agent.step()
    forecast = np.full((2, len(plant.limits)), np.nan) if (own := agent.forecast(inputs)) is None else own
    predicted = _implied(plant, forecast[0])
    for column in np.flatnonzero(np.isnan(predicted)):
        predicted[column] = _by_neighbours(agent, inputs, agent.history.responses[:, column])
    return Event("proposal", {**events.proposal(inputs, forecast).data, "predicted": events.numbers(predicted)})


def _implied(plant: Plant, margins: Array) -> Array:
    """The responses that those margins stand for. Of two limits the nearer counts."""
    responses = np.full(len(plant.responses), np.nan)
    for k in np.argsort(-margins):
        limit = plant.limits[k]
        responses[limit.column] = limit.bound + limit.scale * margins[k]
    return responses


def _by_neighbours(agent: Agent, inputs: Array, values: Array) -> float:
    """A small model, since one of all measurements would take seconds."""
    if not (known := ~np.isnan(values)).any():
        return math.nan
    offsets = agent.plant.to_unit(agent.history.inputs[known]) - agent.plant.to_unit(inputs)
    rows = np.argsort(np.linalg.norm(offsets, axis=1))[:_NEIGHBOURS]
    model = make_model("exact", starts=1, seed=agent.seed).fit(offsets[rows], values[known][rows])
    return float(model.predict(np.zeros((1, len(inputs))))[0])


def _plan(agent: Agent) -> Event:
    """The agent is told that it was played, to learn which targets it reaches, and is of no use after that."""
    plant, actions, forecasts, aims = agent.plant, agent.playback.pending, agent.playback.forecasts, None
    forecasts = np.full((len(actions), 2, len(plant.limits)), np.nan) if forecasts is None else forecasts
    if (targets := agent.targets) is not None:
        before = targets.reached.copy()
        agent.update(actions, np.full((len(actions), len(plant.responses)), np.nan))
        new = targets.reached & ~before
        aims = {"inputs": targets.inputs[new].tolist(), "rates": targets.rates[new].tolist()}
    data = {"inputs": actions, "forecasts": forecasts, "predicted": _implied(plant, forecasts[:, 0].min(axis=0))}
    return Event("plan", {**{name: events.numbers(values) for name, values in data.items()}, "targets": aims})


def _answer(plant: Plant, id: int, proposal: Event) -> dict[str, Any]:
    """`margins` are in their responses' units; on a dynamic plant they are the smallest along the plan."""
    data = proposal.data
    predicted = np.array(data.get("predicted") or _implied(plant, np.array(data["forecast"][0], float)), float)
    margins = plant.margins(predicted)
    if "forecasts" in data:
        margins = np.array(data["forecasts"], float)[:, 0].min(axis=0)
    margins = margins * [abs(limit.scale) for limit in plant.limits]
    return {
        "id": id,
        "inputs": dict(zip(plant.input_names, np.transpose(data["inputs"]).tolist(), strict=True)),
        "predicted": dict(zip(plant.response_names, events.numbers(predicted), strict=True)),
        "margins": dict(zip(map(str, plant.limits), events.numbers(margins), strict=True)),
        "done": False,
        "stop_reason": None,
    }
