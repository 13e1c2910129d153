"""The points among which the next measurement is chosen."""

import numpy as np
from scipy.spatial.distance import cdist

from gpenv.guards.margins import MarginModels
from gpenv.guards.safe_set import SafeSet
from gpenv.numerics import Array, Indices
from gpenv.plants.plant import Plant
from gpenv.safety.routes import share_within_a_step

_COUNT, _OUTWARDS = 500, 250
_SCATTER = 0.5  # around an outward direction, as a share of its length
_SHORTEST = 0.03  # of a step: near a limit only a short one may pass the guards
_ORIGINS = 3  # measurements from which an aim is approached
_LEAST_WAY = 0.01  # of the box: the scatter around an aim that has been measured
_SKEW = 3  # the power of a uniform number, which leaves most candidates nearly a whole step away


def around_measurements(safe_set: SafeSet, margins: MarginModels, random: np.random.Generator) -> Array:
    """Points up to a step from the healthy measurements: half outwards from the farthest ones, and half at random."""
    plant, healthy, frontier = safe_set.plant, safe_set.history.healthy, safe_set.steps(margins).frontier
    rows = random.integers(np.count_nonzero(healthy), size=_COUNT)
    directions = random.normal(size=(_COUNT, len(plant.inputs)))
    outwards = random.integers(len(frontier.leaders), size=_OUTWARDS)
    rows[:_OUTWARDS] = frontier.leaders[outwards]
    scatter = _SCATTER * directions[:_OUTWARDS] / np.sqrt(len(plant.inputs))
    directions[:_OUTWARDS] = frontier.directions.T[outwards] + scatter

    return _moved(safe_set, margins, rows, directions, np.inf, random)


def towards(safe_set: SafeSet, margins: MarginModels, aims: Array, random: np.random.Generator) -> Array:
    """The aims, and points up to a step towards them from the healthy measurements that can get nearest."""
    plant, healthy = safe_set.plant, safe_set.history.healthy
    U, targets = plant.to_unit(safe_set.history.inputs[healthy]), plant.to_unit(aims)
    shortfalls = cdist(targets, U) - safe_set.steps(margins).outwards
    nearest = np.argsort(shortfalls, axis=1)[:, :_ORIGINS]
    chosen = random.integers(len(aims), size=_COUNT)
    rows = nearest[chosen, random.integers(nearest.shape[1], size=_COUNT)]

    ways = targets[chosen] - U[rows]
    distances = np.maximum(np.linalg.norm(ways, axis=1), _LEAST_WAY)
    scatter = (distances * random.random(_COUNT))[:, None] * random.normal(size=ways.shape)
    directions = ways + scatter / np.sqrt(len(plant.inputs))
    return np.vstack([aims, _moved(safe_set, margins, rows, directions, np.linalg.norm(directions, axis=1), random)])


def _moved(
    safe_set: SafeSet, margins: MarginModels, rows: Indices, directions: Array, most: Array | float,
    random: np.random.Generator,
) -> Array:  # fmt: skip
    """From those of the healthy measurements in these directions: most a whole step, and none farther than `most`."""
    plant, healthy, frontier = safe_set.plant, safe_set.history.healthy, safe_set.steps(margins).frontier
    origins = safe_set.history.inputs[healthy][rows]
    lengths = np.minimum(safe_set.longest_steps(margins)[healthy][rows], most)
    directions = directions * (lengths / np.linalg.norm(directions, axis=1))[:, None]
    U = plant.to_unit(origins)
    moves = np.clip(U + directions / margins.stretch, 0.0, 1.0) - U
    changes = plant.from_unit(U + frontier.share_within(U, moves)[:, None] * moves) - origins

    proved = safe_set.slope_bounds(margins).share_proved(rows, changes)
    possible = np.minimum(share_within_a_step(plant, changes), proved)
    shortening = _SHORTEST ** (random.random(_COUNT) ** _SKEW)
    return np.asarray(origins + (possible * shortening)[:, None] * changes)


def anywhere(plant: Plant, position: Array, aims: Array, random: np.random.Generator) -> Array:
    """The position, the aims and points all over the box, or as far towards them as one step goes."""
    changes = np.vstack([aims, plant.from_unit(random.random((_COUNT, len(plant.inputs))))]) - position
    points = position + share_within_a_step(plant, changes)[:, None] * changes
    return np.vstack([position, points.clip(plant.low, plant.high)])
