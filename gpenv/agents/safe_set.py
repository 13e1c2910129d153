"""What the base agent does with the safe set of a stationary plant."""

from collections.abc import Callable, Mapping
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from gpenv import checks
from gpenv.errors import GpenvError, unknown
from gpenv.numerics import Array, Mask

if TYPE_CHECKING:
    from gpenv.agents.agent import Agent

_SAMPLES = 2000
_RADII = 0.2 * 0.6 ** np.arange(12)  # of the search around the best point, as shares of the box


def by_response_models(agent: "Agent", X: Array) -> Mask:
    """Safe where every limit keeps its confidence bound, and a healthy measurement is the nearest and is near.

    The second rule holds back a model that has seen too little to know its own uncertainty.
    """
    from scipy.spatial import KDTree

    plant = agent.plant
    if not plant.limits:
        return np.ones(len(X), dtype=bool)
    distance, nearest = KDTree(plant.to_unit(agent.history.inputs)).query(plant.to_unit(X), p=np.inf)
    safe: Mask = agent.history.healthy[nearest] & (distance <= agent.budget ** (-1 / len(plant.inputs)))
    nu = -NormalDist().inv_cdf(agent.delta / (agent.budget * len(plant.limits)))
    for limit in plant.limits:
        mean, std = agent.models[limit.name].predict(X, return_std=True)
        safe &= (mean - limit.bound) / limit.scale >= nu * std / abs(limit.scale)
    return safe


def minimum(agent: "Agent", objective: Callable[[Array], Array], at: Mapping[str, float]) -> Array:
    """A random search that closes in, and only ever looks at points that the agent holds safe."""
    plant, random = agent.plant, agent.random()
    for name in at:
        if name not in plant.input_names:
            raise unknown("input", name, plant.input_names)
    columns = [plant.input_names.index(name) for name in at]
    values = [checks.number(name, value) for name, value in at.items()]

    def best_of(X: Array) -> Array:
        X[:, columns] = values
        if not len(X := X[agent.is_safe(X)]) or not len(X := X[agent.holds_surely_safe(X)]):
            where = f" at {dict(at)}" if at else ""
            raise GpenvError(f"The agent holds no point safe{where}. Measure more, or fix other values.")
        return np.asarray(X[np.nanargmin(objective(X))])

    best = best_of(np.vstack([agent.history.inputs, plant.from_unit(random.random((4 * _SAMPLES, len(plant.inputs))))]))
    for radius in _RADII:
        around = plant.to_unit(best) + radius * random.normal(size=(_SAMPLES // 4, len(best)))
        best = best_of(np.vstack([best, plant.from_unit(around)]))
    return best
