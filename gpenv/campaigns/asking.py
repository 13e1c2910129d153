"""The next measurement of a campaign, and the reasons for it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from gpenv.agents import bench
from gpenv.agents.agent import Agent
from gpenv.agents.state import State
from gpenv.agents.targets import Targets
from gpenv.errors import GpenvError, WaitingError
from gpenv.models.making import make_model
from gpenv.numerics import Array
from gpenv.plants.plant import Plant
from gpenv.runs import events
from gpenv.runs.events import Event
from gpenv.runs.replay import Replay

_GOING_ON: dict[str, Any] = {"done": False, "stop_reason": None, "waiting": False}
_FORGOTTEN = 20  # later proposals that are told, beyond those of its own batch
_WITHDRAWING = {"bound", "neighbour", "violation", "missing"}  # the guards that speak of danger, and not of pace
_NEIGHBOURS = 60  # measurements that predict a response for which the agent has no forecast


def proposal_kind(plant: Plant) -> str:
    """The kind of event that asks for a measurement, or on a dynamic plant for a recording."""
    return "proposal" if plant.dt is None else "plan"


def pending(replay: Replay) -> list[int]:
    """The ids of the proposals that stand, the oldest first.

    Whatever comes after a single one withdraws it. One of a batch stands until it is told, the campaign is amended, or
    so many later ones have been told that it is plainly forgotten.
    """
    if replay.events[-1].kind == proposal_kind(replay.plant):
        return [len(replay.events) - 1]
    for kind, data in reversed(replay.events):
        if kind == "pending":
            told = np.array([event.data["proposal"] or 0 for event in replay.told.values()])
            return [id for id in data["ids"] if id not in told and np.sum(told > id) < _FORGOTTEN + len(data["ids"])]
        if kind != "measurement":
            break
    return []


def is_waiting_for_tell(replay: Replay) -> bool:
    """Whether nothing has been told since the last proposal was made."""
    return replay.events[-1].kind in (proposal_kind(replay.plant), "pending")


def _inputs_of(replay: Replay, ids: list[int]) -> Array:
    return np.reshape([replay.events[id].data["inputs"] for id in ids], (-1, len(replay.plant.inputs)))


def _keeping(replay: Replay, ids: list[int], fixed: Array) -> list[int]:
    """Those of the proposals that have the fixed values."""
    if np.isnan(fixed).all():
        return ids
    keeps = np.all(np.isnan(fixed) | (_inputs_of(replay, ids) == fixed), axis=1)
    return [id for id, does in zip(ids, keeps, strict=True) if does]


def _still_safe(replay: Replay, agent: Agent, ids: list[int]) -> list[int]:
    """Those of the proposals against which the measurements since do not speak."""
    from gpenv.safety import GuardedAgent

    if is_waiting_for_tell(replay) or not ids or not isinstance(agent, GuardedAgent):
        return ids
    refusals = map(agent.current_branches().why_not, _inputs_of(replay, ids))
    return [id for id, names in zip(ids, refusals, strict=True) if not _WITHDRAWING.intersection(names)]


def ask(replay: Replay, at: Mapping[str, Any], count: int | None) -> tuple[list[Event], dict[str, Any]]:
    """The events to add, and the answer: the proposals that then stand, or why there are none."""
    standing = _keeping(replay, pending(replay), bench.fixed_values(replay.plant, at))
    new, verdict = list[Event](), _GOING_ON
    if len(standing) < (count or 1) or not is_waiting_for_tell(replay):
        new, standing, verdict = _topped_up(replay, standing, at, count)
    all_events = [*replay.events, *new]
    proposals = [_answer(replay.plant, id, all_events[id]) for id in standing[: count or 1]]
    answer: dict[str, Any] = {"proposals": proposals}
    if count is None:
        answer = proposals[0] if proposals else {"id": None, "inputs": {}, "predicted": {}, "margins": {}}
    return new, answer | verdict | _way_back(replay, verdict)


def _topped_up(
    replay: Replay, standing: list[int], at: Mapping[str, Any], count: int | None
) -> tuple[list[Event], list[int], dict[str, Any]]:
    """The events to add, the ids that then stand, and whether the agent is done or waits."""
    marks, verdict = _own_marks(replay), _GOING_ON
    agent = (Replay([*replay.events, *marks]) if marks else replay).agent()
    bench.fix(agent.playback, at)
    standing = _still_safe(replay, agent, standing)[: max(agent.budget - agent.spent, 1)]
    try:
        proposals = _proposals(agent, _inputs_of(replay, standing), count)
    except WaitingError as error:
        proposals, verdict = [], verdict | {"waiting": True, "reason": str(error)}
    if agent.stop_reason is not None:
        standing, proposals, verdict = [], [], verdict | {"done": True, "stop_reason": _stop_reason(agent)}
    first = len(replay.events) + len(marks)
    standing = [*standing, *range(first, first + len(proposals))]
    is_single = count is None and len(proposals) == 1
    if is_single or standing == pending(replay):
        return [*marks, *proposals], standing, verdict
    return [*marks, *proposals, events.pending(standing)], standing, verdict


def _stop_reason(agent: Agent) -> str:
    remedy = ". To go on, amend the campaign." if agent.stop_reason == agent.playback.violation else ""
    return f"{agent.stop_reason}{remedy}"


def _way_back(replay: Replay, verdict: dict[str, Any]) -> dict[str, Any]:
    """At the end, and after a violation. It is None if there is no way."""
    if replay.plant.dt is not None or not (verdict["done"] or replay.history.violated_since()[-1:].any()):
        return {}
    from gpenv.agents.routes import way_back

    try:
        return {"way_back": list(map(replay.plant.named, way_back(replay.state)))}
    except GpenvError:
        return {"way_back": None}


def _proposals(agent: Agent, standing: Array, count: int | None) -> list[Event]:
    """Those that it takes to have `count` with the ones that are standing, or else one."""
    if count is not None:
        found = [_proposal(agent, *offer) for offer in bench.batch(agent, count, standing)]
    elif len(standing) or agent.done:
        found = []
    elif agent.plant.dt is None:
        inputs = agent.plant.input_rows("The action", agent.step())[0]
        found = [_proposal(agent, inputs, agent.forecast(inputs))]
    else:
        found = [_plan(agent)]
    return [Event(proposal_kind(agent.plant), {**data, "memory": agent.playback.memory}) for data in found]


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


def _proposal(agent: Agent, inputs: Array, forecast: Array | None) -> dict[str, Any]:
    plant = agent.plant
    if forecast is None:
        forecast = np.full((2, len(plant.limits)), np.nan)
    predicted = _implied(plant, forecast[0])
    for column in np.flatnonzero(np.isnan(predicted)):
        predicted[column] = _by_neighbours(agent, inputs, agent.history.present_responses[:, column])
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
    offsets = agent.plant.embedded(agent.history.inputs[known]) - agent.plant.embedded(inputs[None])
    rows = np.argsort(np.linalg.norm(offsets, axis=1))[:_NEIGHBOURS]
    model = make_model("exact", starts=1, seed=agent.seed).fit(offsets[rows], values[known][rows])
    return float(model.predict(np.zeros_like(offsets[:1]))[0])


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
    inputs = dict(zip(plant.input_names, np.transpose(data["inputs"]).tolist(), strict=True))
    inputs |= {choice.name: choice.value(inputs[choice.name]) for choice in plant.choices.values()}
    return {
        "id": id,
        "inputs": inputs,
        "predicted": dict(zip(plant.response_names, events.numbers(predicted), strict=True)),
        "margins": dict(zip(map(str, plant.limits), events.numbers(margins), strict=True)),
    }
