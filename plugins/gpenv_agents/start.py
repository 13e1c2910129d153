"""The measurements at the safe start, on which all else rests."""

import numpy as np
from numpy.typing import ArrayLike

import gpenv
from gpenv.numerics import Array, Indices, Mask

_NEAR = 0.02  # a bench seldom hits a setting exactly: this share of each range still counts as the start


def rows_near(agent: gpenv.Agent, point: ArrayLike) -> Mask:
    gaps = agent.plant.to_unit(agent.history.inputs) - agent.plant.to_unit(np.asarray(point))
    return np.asarray(np.all(abs(gaps) <= _NEAR, axis=1))


def start_rows(agent: gpenv.Agent, most: int) -> Indices:
    """The first measurements at the safe start that failed, or have a value for every limit."""
    plant, history = agent.plant, agent.history
    complete = ~np.isnan(plant.margins(history.responses)).any(axis=1)
    return np.flatnonzero(rows_near(agent, plant.safe_start) & (complete | (history.labels < 0)))[:most]


def start_margins(agent: gpenv.Agent, rows: Indices) -> Array:
    """The margins in those rows. If they show that the start is not safe, nothing else can be: an error."""
    plant, margins = agent.plant, agent.plant.margins(agent.history.responses[rows])
    remedy = "Discard a wrong reading, move safe_start to where the plant is safe, or correct the limit."
    for limit, values in zip(plant.limits, margins.T, strict=True):
        if len(values) and values.mean() < 0:
            measured = limit.bound + limit.scale * values.mean()
            raise gpenv.GpenvError(
                f"The safe start {list(plant.safe_start)} is over the limit {limit}: it measured {measured:g}. {remedy}"
            )
    if np.any(agent.history.labels[rows] < 0):
        raise gpenv.GpenvError(f"A measurement at the safe start {list(plant.safe_start)} failed. {remedy}")
    return margins
