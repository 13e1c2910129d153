"""How much a campaign is still learning, and whether it is worth going on."""

import warnings
from typing import Any

import numpy as np

from gpenv import metrics
from gpenv.agents.agent import Agent
from gpenv.agents.making import recall
from gpenv.campaigns import doubts
from gpenv.campaigns.pending import pending
from gpenv.errors import GpenvError, GpenvWarning
from gpenv.numerics import Array
from gpenv.optima.goal import Goal
from gpenv.plants import feasible
from gpenv.runs import answers
from gpenv.runs.replay import Replay

SHARES = (0.5, 0.75, 1.0)  # of the measurements: the stages that the advice compares
_FEWEST = 16  # measurements, before there are any stages
_MOST_MAPPED = 2000  # measurements, beyond which the safe region takes too long to estimate
_POINTS = 2000  # random ones, on which the safe region is estimated
_LAST = 4  # measurements, at the least, that show whether a search has arrived: one of them may be a repeat
_FIRST_STEPS = 0.1  # of the box: measurements that span less are still the first, short steps
_TESTED = 5  # every fifth measurement is held out, for the models' error
_MOST_FITTED = 100  # measurements in each of those models
_MOST_RESPONSES = 4  # that get such models
_SETTLED = {"safe_region": 0.03, "model_error": 0.2, "optimum": 0.01}  # relative changes that count as none
_EXACT = 0.005  # a model error that is not worth lowering

Stage = dict[str, Any]


def counts(replay: Replay) -> dict[str, Any]:
    """The part of a campaign's status that needs no model."""
    history, options = replay.history, replay.options
    ids = pending(replay)
    return {
        "agent": replay.events[0].data["agent"],
        "measurements": len(history),
        "imported": int(replay.notes.imported.sum()),
        "discarded": sum(event.kind == "discard" for event in replay.events),
        "violations": int(history.violated_since().sum()),
        **doubts.status(replay),
        "spent": replay.state.spent,
        "budget": options["budget"],
        "delta": options["delta"],
        "pending": ids[0] if ids else None,
        "all_pending": ids,
        "miscalibrated": history.miscalibrated,
    }


def _safe_region(agent: Agent) -> float | None:
    """The share of the box that the agent holds safe, with inputs that are not settable at their usual values."""
    if not (agent.maps_safety and agent.plant.limits) or len(agent.history) > _MOST_MAPPED:
        return None
    U = np.random.default_rng(agent.seed).random((_POINTS, len(agent.plant.inputs)))
    return float(np.mean(agent.is_safe(feasible.usual(agent.plant, U))))


def _model_errors(agent: Agent, counts: list[int]) -> list[float | None]:
    """For each count, the mean NRMSE of models that are fitted to that many of the first measurements.

    All are tested on the same held-out measurements, from the whole campaign. The search for each model starts from
    the hyperparameters of the next larger one. A trace counts by its worst value.
    """
    history = agent.history
    rows = np.arange(len(history))
    is_tested = rows % _TESTED == _TESTED - 1
    errors: dict[int, list[float]] = {count: [] for count in counts}
    measured = agent.plant.layout.gauges(history.present_responses)
    for name, values in zip(agent.plant.response_names[:_MOST_RESPONSES], measured.T, strict=False):
        tested = is_tested & ~np.isnan(values)
        model = None
        for count in reversed(counts):
            fitted = rows[~is_tested & (rows < count)]
            evenly_spaced = np.linspace(0, len(fitted) - 1, _MOST_FITTED).round().astype(int)
            is_fitted = np.isin(rows, fitted[evenly_spaced])
            if np.any(is_fitted & ~np.isnan(values)) and len(np.unique(values[tested])) > 1:
                model = agent.models.fit(name, np.where(is_fitted, values, np.nan), like=model, optimize=True)
                errors[count].append(metrics.nrmse(values[tested], model.predict(history.inputs[tested])))
    return [float(np.mean(each)) if each else None for each in errors.values()]


def _objective(agent: Agent, goal: Goal) -> tuple[Array, float]:
    """The objective's measurements, with NaN where the goal's conditions are not met, and its sign."""
    ((name, sign),) = goal.signs.items()
    values = agent.plant.values_of(name, agent.history.present_responses)
    return np.where(goal.counts(agent.history), values, np.nan), sign


def _optimum(agent: Agent, count: int) -> float | None:
    """The best value among the first measurements, if the agent seeks one."""
    goal = answers.own_goal(agent)
    if goal is None or goal.kind != "best":
        return None
    values, sign = _objective(agent, goal)
    best = sign * np.fmin.reduce(sign * values[:count])
    return None if np.isnan(best) else float(best)


def stages(replay: Replay, agent: Agent, shares: tuple[float, ...] = SHARES) -> list[Stage]:
    """What was known after each share of the measurements of a stationary plant."""
    history, found = replay.history, list[Stage]()
    if not replay.state.has_settings or len(history) < _FEWEST:
        return found
    counts = sorted({round(share * len(history)) for share in shares})
    for count, model_error in zip(counts, _model_errors(agent, counts), strict=True):
        earlier = agent
        if count < len(history):
            earlier = replay.new_agent()
            recall(earlier, history, count)
        figures = {"safe_region": _safe_region(earlier), "model_error": model_error}
        found.append({"measurements": count, **figures, "optimum": _optimum(agent, count)})
    return found


def as_texts(found: list[Stage]) -> dict[str, list[str]]:
    """The rows of a table of the stages, by their titles. A figure that no stage has is left out."""
    forms = {
        "measurements": ("after measurements", ","), "safe_region": ("safe share of the box", ".1%"),
        "model_error": ("models' error", ".1%"), "optimum": ("best measured value", ".5g"),
    }  # fmt: skip
    return {
        title: ["-" if stage[key] is None else format(stage[key], form) for stage in found]
        for key, (title, form) in forms.items()
        if any(stage[key] is not None for stage in found)
    }


def _has_arrived(agent: Agent, optimum: float, least: float) -> bool:
    """Whether the budget is spent, and its very end gained no more than `least`.

    A search closes in on the limits late in any budget, so a gain in its last quarter need not mean that it lacked one.
    """
    count = len(agent.history)
    earlier = _optimum(agent, count - max(count // 10, _LAST))
    return agent.spent >= agent.budget and earlier is not None and abs(optimum - earlier) <= least


def _changes(agent: Agent, found: list[Stage]) -> list[str]:
    """What has still been changing over about the last quarter of the measurements, in words."""
    before = min(found[:-1], key=lambda stage: abs(stage["measurements"] - SHARES[-2] * len(agent.history)))
    now, goal = found[-1], answers.own_goal(agent)
    if goal is not None and now["optimum"] is not None:
        values, _ = _objective(agent, goal)
        if before["optimum"] is None:
            return ["the first measurement has met the goal's conditions"]
        least = _SETTLED["optimum"] * (np.nanmax(values) - np.nanmin(values))
        if abs(now["optimum"] - before["optimum"]) <= least or _has_arrived(agent, now["optimum"], least):
            return []
        return [f"the optimum has gone from {before['optimum']:.4g} to {now['optimum']:.4g}"]
    changes = []
    old, new = before["safe_region"], now["safe_region"]
    if None not in (old, new) and new > (1 + _SETTLED["safe_region"]) * old:
        changes.append(f"the safe region has grown from {old:.1%} to {new:.1%} of the box")
    old, new = before["model_error"], now["model_error"]
    if None not in (old, new) and old > _EXACT and new < (1 - _SETTLED["model_error"]) * old:
        changes.append(f"the models' error has fallen from {old:.1%} to {new:.1%}")
    return changes


def _is_under_way(agent: Agent, found: list[Stage]) -> bool:
    """Whether the campaign is past its first steps, which are so short that nothing seems to change."""
    if len(found) < 2:
        return False
    plant, goal = agent.plant, answers.own_goal(agent)
    moves = plant.settable & ~np.isin(np.arange(len(plant.inputs)), list(plant.choices))
    extent = np.ptp(plant.to_unit(agent.history.inputs), axis=0)[moves].max(initial=0.0)
    if extent < _FIRST_STEPS and len(agent.history) < _FEWEST * len(plant.inputs):
        return False
    return goal is None or goal.kind != "best" or found[-1]["optimum"] is not None


def advice(replay: Replay, agent: Agent | None, found: list[Stage]) -> str:
    """A sentence on whether to go on, from the stages that were `found`."""
    history, left = replay.history, replay.options["budget"] - replay.state.spent
    go_on = "Go on" if left > 0 else "Raise the budget and go on"
    if history.suspect:
        return doubts.describe_fault(replay)
    if agent is None:
        return f"Go on: {left} of the budget are left." if left > 0 else "The budget is spent."
    if not _is_under_way(agent, found):
        return f"{go_on}: there are too few measurements to judge by."
    changes = _changes(agent, found)
    if changes:
        sentence = f"{go_on}: over the last quarter of the measurements {' and '.join(changes)}"
    else:
        sentence = "You can stop: the last measurements have changed little"
    if history.drift.shown:
        return f"{sentence}; but the plant is drifting, {history.drift}, so the answers hold only for now."
    if history.miscalibrated:
        return f"{sentence}; but the self-check has failed, so approach the limits with care."
    return f"{sentence}."


def summary(replay: Replay) -> dict[str, Any]:
    """The part of a campaign's status that takes models. It has no stages if the agent's plugin is missing."""
    agent, found = None, list[Stage]()
    try:
        with warnings.catch_warnings(action="ignore", category=GpenvWarning):
            if replay.state.has_settings:
                agent = replay.agent()
                found = stages(replay, agent)
    except GpenvError:
        agent = None
    return {"drifting": bool(replay.history.drift.shown), "progress": found, "advice": advice(replay, agent, found)}
