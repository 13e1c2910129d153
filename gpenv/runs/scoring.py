"""How well an agent has learned a simulated stationary plant, at random points of where it may go."""

from typing import Any, NamedTuple

import gymnasium
import numpy as np

from gpenv import checks, metrics
from gpenv.agents.agent import Agent
from gpenv.errors import GpenvError
from gpenv.numerics import Array, Mask
from gpenv.plants import feasible
from gpenv.plants.plant import Plant
from gpenv.runs.result import Run

_POINTS = 4000
_REGRET_POINTS = 20_000  # among which the true optimum is sought


class SafeSetScore(NamedTuple):
    accepted: float  # the share of the safe region that the agent holds safe
    wrongly_accepted: float  # the share of what it holds safe that is not


def _sample(
    env: gymnasium.Env[Any, Any], plant: Plant, points: int = _POINTS, seed: int = 0
) -> tuple[Array, Array, Mask]:
    """Inputs, their true responses, and whether those are safe. An input that is not settable has its usual value.

    An env whose safe region is tiny may give a `scoring_box` around it, with a low and a high for each input.
    """
    truth = getattr(env.unwrapped, "truth", None)
    if truth is None:
        raise GpenvError("Scoring needs env.unwrapped.truth(X), the noise-free responses of a simulated plant.")
    U = np.random.default_rng(seed).random((checks.whole("points", points), len(plant.inputs)))
    box = getattr(env.unwrapped, "scoring_box", None)
    if box is not None:
        low, high = plant.to_unit(np.transpose(box))
        U = low + U * (high - low)
    X = feasible.usual(plant, U)
    responses = truth(X)
    return X, responses, (plant.health(responses) >= 0) & plant.allows(X)


def score_safe_set(env: gymnasium.Env[Any, Any], agent: Agent, points: int = _POINTS, seed: int = 0) -> SafeSetScore:
    """Compares `agent.is_safe` with the env's `truth` at random points.

    In the result, `accepted` is the share of the safe region that the agent holds safe, and `wrongly_accepted` is the
    share of what it holds safe that is not.
    """
    X, _, safe = _sample(env, agent.plant, points, seed)
    accepted = agent.is_safe(X)
    wrongly_accepted = float(np.mean(~safe[accepted])) if accepted.any() else 0.0
    return SafeSetScore(metrics.sensitivity(safe, accepted), wrongly_accepted)


def model_error(env: gymnasium.Env[Any, Any], agent: Agent) -> float | None:
    """The NRMSE of `agent.models` over the safe region, as a mean over the responses that vary there."""
    X, responses, safe = _sample(env, agent.plant)
    errors = []
    for name, true in agent.plant.layout.split(responses[safe]).items():
        if np.any(true != true[:1]) and agent.history.has_measured(name):
            errors.append(metrics.nrmse(true.ravel(), np.ravel(agent.models[name].predict(X[safe]))))
    return float(np.mean(errors)) if errors else None


def regret(env: Any, plant: Plant, x: Array, name: str, sign: float) -> float:
    """How far x falls short of the best of many random safe points, as a share of the response's range over those.

    `sign` is 1 for a response to minimise, and -1 for one to maximise.
    """
    _, responses, safe = _sample(env, plant, _REGRET_POINTS)
    with_x = np.vstack([responses[safe], env.unwrapped.truth(x[None])])
    values = sign * plant.values_of(name, with_x)
    return float((values[-1] - values.min()) / (np.ptp(values) or 1.0))


def score_best(env: Any, agent: Agent, minimize: str | None = None, maximize: str | None = None) -> dict[str, Any]:
    """Whether `agent.best` is truly safe, and its regret. An agent that holds nothing safe has no score."""
    try:
        x = agent.best(minimize, maximize)
    except GpenvError:
        return {}
    is_safe = bool(agent.plant.health(env.unwrapped.truth(x[None])[0]) >= 0)
    return {
        "best_is_safe": is_safe,
        "regret": regret(env, agent.plant, x, str(minimize or maximize), 1 if minimize else -1),
    }


def summary(env: gymnasium.Env[Any, Any], agent: Agent, result: Run) -> dict[str, Any]:
    """The figures of one run that `gpenv run` prints, as JSON values."""
    facts: dict[str, Any] = {
        "steps": result.steps,
        "violations": result.violations,
        "stop_reason": result.stop_reason,
        "lowest_health": float(result.health.min(initial=np.inf)),
        "miscalibrated": result.miscalibrated,
    }
    if agent.maps_safety and getattr(env.unwrapped, "truth", None) is not None:
        facts["safe_set"] = score_safe_set(env, agent)._asdict()
    if agent.plant.dt is not None:
        facts["plant_time"] = result.steps * agent.plant.dt
    if result.targets is not None:
        reached = result.targets.reached
        facts |= {"targets": len(reached), "reached": int(reached.sum()), "coverage": result.coverage}
    return facts
