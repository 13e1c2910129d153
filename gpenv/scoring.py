"""How well an agent has mapped the safe region of a simulated plant."""

from typing import Any, NamedTuple

import gymnasium
import numpy as np

from gpenv import checks, metrics
from gpenv.errors import GpenvError
from gpenv.protocols.agent import Agent


class SafeSetScore(NamedTuple):
    accepted: float  # the share of the safe region that the agent holds safe
    wrongly_accepted: float  # the share of what it holds safe that is not


def score_safe_set(env: gymnasium.Env[Any, Any], agent: Agent, points: int = 4000, seed: int = 0) -> SafeSetScore:
    """Compares `agent.is_safe` with the env's `truth` at random points of the box."""
    truth = getattr(env.unwrapped, "truth", None)
    if truth is None:
        raise GpenvError("Scoring needs env.unwrapped.truth(X), the noise-free responses of a simulated plant.")
    plant = agent.plant
    X = plant.from_unit(np.random.default_rng(seed).random((checks.whole("points", points), len(plant.inputs))))
    safe, accepted = plant.health(truth(X)) >= 0, agent.is_safe(X)
    return SafeSetScore(metrics.sensitivity(safe, accepted), float(np.mean(~safe[accepted])) if accepted.any() else 0.0)
