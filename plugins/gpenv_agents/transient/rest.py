"""What the plant shows while it rests at the safe start."""

from typing import NamedTuple

import numpy as np

import gpenv
from gpenv.numerics import Array, Mask
from gpenv_agents.start import start_margins

SAMPLES = 24  # that give the margins there and their noise
_NEAR = 0.005  # of each range


class Baseline(NamedTuple):
    """For each limit: the margin at the safe start, and the standard deviation of its measurement."""

    margins: Array
    noise: Array


def _at_start(agent: gpenv.Agent) -> Mask:
    plant = agent.plant
    return np.asarray(np.all(abs(agent.history.inputs - plant.safe_start) <= _NEAR * (plant.high - plant.low), axis=1))


def samples_at_rest(agent: gpenv.Agent) -> int:
    """Since the inputs last moved."""
    return int(np.cumprod(_at_start(agent)[::-1]).sum())


def baseline(agent: gpenv.Agent) -> Baseline | None:
    """From the recordings that begin at the safe start, before they leave it. If that is not safe: an error."""
    plant, history = agent.plant, agent.history
    resting = np.concatenate([np.cumprod(part) for part in history.by_recording(_at_start(agent))]).astype(bool)
    complete = ~np.isnan(plant.margins(history.responses)).any(axis=1)
    margins = start_margins(agent, np.flatnonzero(resting & (complete | (history.labels < 0))))
    if len(margins) < SAMPLES:
        return None
    return Baseline(np.maximum(margins.mean(axis=0), 1e-100), margins.std(axis=0, ddof=1))
