"""Steps that cannot be made any shorter: one step of a grid, or a change in an input that is not settable."""

import numpy as np

from gpenv.numerics import ROUNDING, Array
from gpenv.plants.plant import Plant

LONGEST = 0.5  # of the warning


def forced_lengths(plant: Plant, origins: Array, X: Array, warning: float) -> Array:
    """The length of each step on the unit box, if it is forced and no part of it is too long. Else NaN.

    In a mixture, other inputs must make up for the one that takes its step.
    """
    moves = abs(plant.to_unit(X) - plant.to_unit(origins))
    has_moved, on_grid = moves > ROUNDING, plant.grid > 0
    in_mixture = np.any([np.zeros(len(on_grid)), *map(plant.weights_of, plant.mixtures)], axis=0)
    grid_steps = np.round(abs(X - origins)[:, on_grid] / plant.grid[on_grid])

    takes_one_step = (grid_steps.max(axis=1, initial=0) == 1) & (grid_steps.sum(axis=1) <= 1 + len(plant.mixtures))
    keeps_the_rest = ~has_moved[:, plant.settable & ~on_grid & ~in_mixture].any(axis=1)
    stays = ~has_moved[:, plant.settable].any(axis=1)
    by_grid = moves[:, plant.settable].max(axis=1, initial=0.0)
    by_conditions = np.linalg.norm(moves[:, ~plant.settable], axis=1)

    is_forced = (takes_one_step & keeps_the_rest) | (stays & (by_conditions > ROUNDING))
    is_short = np.maximum(by_grid, by_conditions) <= LONGEST * warning * (1 + ROUNDING)
    return np.where(is_forced & is_short, np.hypot(by_grid, by_conditions), np.nan)
