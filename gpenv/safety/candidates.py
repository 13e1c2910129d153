"""The points among which the next measurement is chosen."""

import numpy as np

from gpenv.guards.margins import MarginModels
from gpenv.guards.safe_set import SafeSet
from gpenv.numerics import Array
from gpenv.plants.plant import Plant
from gpenv.safety.routes import share_within_a_step

_COUNT = 500
_SHORTEST = 0.03  # of a step: near a limit only a short one may pass the guards
_SKEW = 3  # the power of a uniform number, which leaves most candidates nearly a whole step away


def around_measurements(safe_set: SafeSet, margins: MarginModels, random: np.random.Generator) -> Array:
    """Points up to a step from the healthy measurements, in random directions."""
    plant, healthy = safe_set.plant, safe_set.history.healthy
    rows = random.integers(np.count_nonzero(healthy), size=_COUNT)
    origins, lengths = safe_set.history.inputs[healthy][rows], safe_set.longest_steps(margins)[healthy][rows]
    directions = random.normal(size=origins.shape)
    directions *= (lengths / np.linalg.norm(directions, axis=1))[:, None]
    changes = plant.from_unit(plant.to_unit(origins) + directions / margins.stretch) - origins

    proved = safe_set.slope_bounds(margins).share_proved(rows, changes)
    possible = np.minimum(share_within_a_step(plant, changes), proved)
    shortening = _SHORTEST ** (random.random(_COUNT) ** _SKEW)
    return np.asarray(origins + (possible * shortening)[:, None] * changes)


def anywhere(plant: Plant, position: Array, random: np.random.Generator) -> Array:
    """The position, and points all over the box, or as far towards them as one step goes."""
    changes = plant.from_unit(random.random((_COUNT, len(plant.inputs)))) - position
    points = position + share_within_a_step(plant, changes)[:, None] * changes
    return np.vstack([position, points.clip(plant.low, plant.high)])
