"""What a proposal holds: in the journal, and in the answer to `ask`."""

import math
from typing import Any

import numpy as np

from gpenv.agents import bench
from gpenv.agents.agent import Agent
from gpenv.agents.state import State
from gpenv.agents.targets import Targets
from gpenv.models.making import make_model
from gpenv.numerics import Array
from gpenv.plants.history import History
from gpenv.plants.plant import Plant
from gpenv.runs import events
from gpenv.runs.events import Event

_NEIGHBOURS = 60  # measurements that predict a response for which the agent has no forecast


def of_batch(agent: Agent, standing: Array, count: int) -> list[Event]:
    """New proposals, so that there are `count` with those that stand at the inputs `standing`."""
    return [_proposal(agent, *offer) for offer in bench.batch(agent, count, standing)]


def next_setting(agent: Agent) -> Event:
    """The proposal of the agent's next step."""
    inputs = agent.plant.input_rows("The action", agent.step())[0]
    return _proposal(agent, inputs, agent.forecast(inputs))


def _proposal(agent: Agent, inputs: Array, forecast: Array | None) -> Event:
    plant = agent.plant
    if forecast is None:
        forecast = np.full((2, len(plant.limits)), np.nan)
    predicted = _implied(plant, forecast[0])
    measured = plant.layout.worst(agent.history.present_responses)
    for column in np.flatnonzero(np.isnan(predicted)):
        predicted[column] = _by_neighbours(agent, inputs, measured[:, column])
    notes = {"predicted": events.numbers(predicted), "memory": agent.playback.memory}
    return Event("proposal", events.proposal(inputs, forecast).data | notes)


def _implied(plant: Plant, margins: Array) -> Array:
    """The responses that these margins stand for. A response with two limits takes its value from the nearer one."""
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
    offsets = agent.plant.embedded(agent.history.inputs[known]) - agent.plant.embedded(inputs[None])
    rows = np.argsort(np.linalg.norm(offsets, axis=1))[:_NEIGHBOURS]
    model = make_model("exact", starts=1, seed=agent.seed).fit(offsets[rows], values[known][rows])
    return float(model.predict(np.zeros_like(offsets[:1]))[0])


def next_plan(agent: Agent) -> Event:
    """The proposal of the agent's pending trajectory."""
    plant, state = agent.plant, agent.playback
    forecasts = state.forecasts
    if forecasts is None:
        forecasts = np.full((len(state.pending), 2, len(plant.limits)), np.nan)
    data = {
        "inputs": events.numbers(state.pending),
        "forecasts": events.numbers(forecasts),
        "predicted": events.numbers(_implied(plant, forecasts[:, 0].min(axis=0))),
        "targets": None if agent.targets is None else _aims(agent.targets, state),
        "memory": state.memory,
    }
    return Event("plan", data)


def _aims(targets: Targets, state: State) -> dict[str, Any]:
    """The targets that the pending plan reaches, each with the rows that are then left to play."""
    arrivals = state.arrivals
    chosen = list(arrivals.values())
    return {
        "inputs": targets.inputs[chosen].tolist(),
        "rates": targets.rates[chosen].tolist(),
        "rows_left": [*arrivals],
    }


def as_answer(history: History, id: int, proposal: Event) -> dict[str, Any]:
    """A proposal as `ask` gives it. `margins` are in their responses' units, and of a plan the smallest along it.

    A trace has the value and the margins of its worst points.
    """
    plant, data = history.plant, proposal.data
    predicted = np.array(data.get("predicted") or _implied(plant, np.array(data["forecast"][0], float)), float)
    margins = plant.margins(plant.layout.widened(predicted))
    if plant.layout.traces:  # one value cannot stand for both limits of a trace
        forecast = np.array(data["forecast"][0], float)
        is_trace = np.array([limit.name in plant.layout.traces for limit in plant.limits], dtype=bool)
        margins = np.where(is_trace & ~np.isnan(forecast), forecast, margins)
    if "forecasts" in data:
        margins = np.array(data["forecasts"], float)[:, 0].min(axis=0)
    in_units: dict[str, float] = {}
    for limit, margin in zip(plant.limits, margins, strict=True):
        in_units[str(limit)] = np.minimum(margin * abs(limit.scale), in_units.get(str(limit), np.inf))
    inputs = dict(zip(plant.input_names, np.transpose(data["inputs"]).tolist(), strict=True))
    inputs |= {choice.name: choice.value(inputs[choice.name]) for choice in plant.choices.values()}
    return {
        "id": id,
        "inputs": inputs,
        "predicted": dict(zip(plant.response_names, events.numbers(predicted), strict=True)),
        "margins": dict(zip(in_units, events.numbers(list(in_units.values())), strict=True)),
        "nearest_limit": _nearest(history, margins),
    }


def _nearest(history: History, margins: Array) -> str | None:
    """The limit with the least margin, as a share of its response's at the safe start, since units do not compare."""
    plant = history.plant
    shares, first = margins, plant.margins(history.responses[history.start.rows(1)])
    if len(first) and np.all(first > 0):
        columns = np.array([limit.column for limit in plant.limits])
        shares = margins / [first[0, columns == column].min() for column in columns]
    return None if np.isnan(shares).all() else str(plant.limits[int(np.nanargmin(shares))])
