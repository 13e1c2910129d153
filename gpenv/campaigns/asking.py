"""The next measurement of a campaign, and the reasons for it."""

import math
from typing import Any

import numpy as np

from gpenv.agents.agent import Agent
from gpenv.agents.state import State
from gpenv.agents.targets import Targets
from gpenv.models.making import make_model
from gpenv.numerics import Array
from gpenv.plants.plant import Plant
from gpenv.runs import events
from gpenv.runs.events import Event
from gpenv.runs.replay import Replay

_NEIGHBOURS = 60  # measurements that predict a response for which the agent has no forecast


def proposal_kind(plant: Plant) -> str:
    """The kind of event that asks for a measurement, or on a dynamic plant for a recording."""
    return "proposal" if plant.dt is None else "plan"


def pending(replay: Replay) -> int | None:
    """The id of the proposal that stands: whatever comes after one withdraws it."""
    return len(replay.events) - 1 if replay.events[-1].kind == proposal_kind(replay.plant) else None


def ask(replay: Replay) -> tuple[list[Event], dict[str, Any]]:
    """The events to add, and the answer: the proposal that stands, a new one, or why there is none."""
    id = pending(replay)
    if id is not None:
        return [], _answer(replay.plant, id, replay.events[id])
    marks = _own_marks(replay)
    if marks:
        replay = Replay([*replay.events, *marks])
    agent = replay.agent()
    if agent.done:
        reason = str(agent.stop_reason)
        if reason == agent.playback.violation:
            reason += ". To go on, amend the campaign."
        return marks, {"id": None, "inputs": {}, "predicted": {}, "margins": {}, "done": True, "stop_reason": reason}
    kind = proposal_kind(replay.plant)
    data = {"proposal": _proposal, "plan": _plan}[kind](agent)
    event = Event(kind, {**data, "memory": agent.playback.memory})
    return [*marks, event], _answer(replay.plant, len(replay.events), event)


def _own_marks(replay: Replay) -> list[Event]:
    """A plugin may mark its targets itself, in `update`. It plans again what was played, and is told the result."""
    noted = {event.data["plan"] for event in replay.events if event.kind == "visited"}
    marks = []
    for told in replay.told.values():
        plan = told.data["proposal"]
        if plan is None or plan in noted or not replay.events[plan].data.get("marks_its_targets"):
            continue
        agent, rows = Replay(replay.events[:plan]).agent(), replay.notes.ids == plan
        if agent.targets is not None and not agent.done:
            before, history = agent.targets.reached.copy(), replay.history
            agent.update(history.inputs[rows], history.responses[rows], info={"label": history.labels[rows]})
            marks.append(events.visited(plan, agent.targets, agent.targets.reached & ~before))
    return marks


def _proposal(agent: Agent) -> dict[str, Any]:
    plant = agent.plant
    inputs = plant.input_rows("The action", agent.step())[0]
    forecast = agent.forecast(inputs)
    if forecast is None:
        forecast = np.full((2, len(plant.limits)), np.nan)
    predicted = _implied(plant, forecast[0])
    for column in np.flatnonzero(np.isnan(predicted)):
        predicted[column] = _by_neighbours(agent, inputs, agent.history.responses[:, column])
    return {**events.proposal(inputs, forecast).data, "predicted": events.numbers(predicted)}


def _implied(plant: Plant, margins: Array) -> Array:
    """The responses that those margins stand for. Of two limits the nearer counts."""
    responses = np.full(len(plant.responses), np.nan)
    for k in np.argsort(-margins):
        limit = plant.limits[k]
        responses[limit.column] = limit.bound + limit.scale * margins[k]
    return responses


def _by_neighbours(agent: Agent, inputs: Array, values: Array) -> float:
    """The value at those inputs by a model of the nearest measurements, since one of all would take seconds."""
    known = ~np.isnan(values)
    if not known.any():
        return math.nan
    offsets = agent.plant.to_unit(agent.history.inputs[known]) - agent.plant.to_unit(inputs)
    rows = np.argsort(np.linalg.norm(offsets, axis=1))[:_NEIGHBOURS]
    model = make_model("exact", starts=1, seed=agent.seed).fit(offsets[rows], values[known][rows])
    return float(model.predict(np.zeros((1, len(inputs))))[0])


def _plan(agent: Agent) -> dict[str, Any]:
    plant, state = agent.plant, agent.playback
    forecasts = state.forecasts
    if forecasts is None:
        forecasts = np.full((len(state.pending), 2, len(plant.limits)), np.nan)
    return {
        "inputs": events.numbers(state.pending),
        "forecasts": events.numbers(forecasts),
        "predicted": events.numbers(_implied(plant, forecasts[:, 0].min(axis=0))),
        "targets": None if agent.targets is None else _aims(agent.targets, state),
        "marks_its_targets": agent.targets is not state.targets,
    }


def _aims(targets: Targets, state: State) -> dict[str, Any]:
    """The targets that the pending plan reaches, each with the rows that are then left to play."""
    arrivals = state.arrivals
    chosen = list(arrivals.values())
    return {
        "inputs": targets.inputs[chosen].tolist(),
        "rates": targets.rates[chosen].tolist(),
        "rows_left": [*arrivals],
    }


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
