"""What a measurement is expected to gain for a goal. Each objective counts in shares of its spread."""

from collections.abc import Callable

import numpy as np
from scipy import special

import gpenv
from gpenv.numerics import Array
from gpenv_agents.stationary.surrogates import Surrogates

_WINDOW = 0.03  # of a response's spread: a prediction this near to a wanted value has met it
_VOLUME_POINTS, _MOST_OPEN = 2000, 150  # that measure a hypervolume, and those of them that a gain is averaged over
_BEYOND_BEST, _BEYOND_WORST = 0.5, 1.0  # how far that volume goes past the costs so far, so that the ends count

Gain = Callable[[Array], Array]


def expected_improvement(mean: Array, std: Array) -> Array:
    """The mean of the positive part of a normal number."""
    z = mean / std
    return np.asarray(np.maximum(mean * special.ndtr(z) + std * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi), 0.0))


def chance_within(surrogates: Surrogates, name: str, X: Array, low: Array | float, high: Array | float) -> Array:
    """For each row, the chance that a response lies in a range, or near a value if the ends are equal."""
    (mean, std), spread = surrogates.in_spreads(name, X), surrogates.spread(name)
    window = _WINDOW * np.equal(low, high)
    under_high = special.ndtr((high / spread + window - mean) / std)
    return np.asarray(under_high - special.ndtr((low / spread - window - mean) / std))


def chance_to_meet(goal: gpenv.Goal, surrogates: Surrogates, X: Array) -> Array:
    """For each row, the chance that it keeps all the conditions in `where`."""
    chance = goal.admits(X).astype(float)
    for name in goal.held_responses:
        if name in goal.where:
            chance *= chance_within(surrogates, name, X, *goal.where[name])
    return chance


def costs(goal: gpenv.Goal, surrogates: Surrogates, X: Array) -> tuple[Array, Array]:
    """The mean and the std of the objectives as costs, with a column for each."""
    means, stds = zip(*(surrogates.in_spreads(name, X, sign) for name, sign in goal.signs.items()), strict=True)
    return np.column_stack(means), np.column_stack(stds)


def improvement(goal: gpenv.Goal, surrogates: Surrogates, reached: Array) -> Gain:
    """The expected fall of the one cost below the least that has been `reached`."""

    def gain(X: Array) -> Array:
        mean, std = costs(goal, surrogates, X)
        return expected_improvement(reached.min() - mean[:, 0], std[:, 0])

    return gain


def hypervolume(goal: gpenv.Goal, surrogates: Surrogates, reached: Array, random: np.random.Generator) -> Gain:
    """The expected growth of the volume that the costs `reached` dominate.

    That is the integral, over all costs r that are not dominated yet, of the chance that every cost is under r.
    """
    low, high = reached.min(axis=0) - _BEYOND_BEST, reached.max(axis=0) + _BEYOND_WORST
    points = random.uniform(low, high, size=(_VOLUME_POINTS, len(low)))
    is_open = ~np.any([np.all(row <= points, axis=1) for row in reached], axis=0)
    volume, points = np.prod(high - low) * is_open.mean(), points[is_open][:_MOST_OPEN]

    def gain(X: Array) -> Array:
        mean, std = costs(goal, surrogates, X)
        chances = special.ndtr((points - mean[:, None]) / std[:, None]).prod(axis=2)
        return np.asarray(volume * chances.mean(axis=1))

    return gain
