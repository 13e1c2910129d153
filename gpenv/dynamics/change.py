"""Whether new recordings show that a plant has changed."""

import warnings
from collections.abc import Callable

import numpy as np

from gpenv.dynamics.recordings import LEAST_SAMPLES, Recording, all_inputs, all_outputs
from gpenv.dynamics.simulator import Simulator
from gpenv.dynamics.warm_starts import errors_ahead, known_rmse
from gpenv.errors import GpenvError, GpenvWarning
from gpenv.numerics import Array

_LEAST = 3 * LEAST_SAMPLES // 2  # of which two thirds are learned from
_MOVING = 0.1  # of an input's earlier std: with less, the recordings cannot stand in for the earlier ones
_BETTER = 1.2  # the factor between two errors that is no chance
_AHEAD, _ORIGINS = 20, 30  # of the forecasts that are compared


Learning = Callable[[list[Recording]], Simulator]


def contradicts(data: list[Recording], pooling: Learning, anew: Learning, spreads: Array) -> bool:
    """Whether their last third is forecast clearly better from the rest of them alone, than with the earlier ones too.

    `spreads` are the stds that the inputs had.
    """
    y = all_outputs(data)
    if np.isfinite(y).sum(axis=0).min() < _LEAST or np.any(all_inputs(data).std(axis=0) < _MOVING * spreads):
        return False
    lengths = np.array([len(recording.y) for recording in data])
    seen = np.clip(2 * len(y) // 3 - (np.cumsum(lengths) - lengths), 0, lengths)  # samples of each
    rest = [Recording(u[:count], y[:count]) for (u, y), count in zip(data, seen, strict=True) if count]

    def rmse(learning: Learning) -> Array:
        model, hidden = learning(rest), map(slice, seen, lengths)
        errors = [errors_ahead(model, *part, _AHEAD, _ORIGINS) for part in zip(data, hidden, strict=True)]
        return known_rmse(np.concatenate(errors))

    try:
        with warnings.catch_warnings(action="ignore", category=GpenvWarning):
            alone = rmse(anew)
    except GpenvError:  # they cannot stand alone
        return False
    try:
        pooled = rmse(pooling)
    except GpenvError:
        pooled = np.inf * alone
    follows_the_inputs = np.all(_BETTER * alone < np.nanstd(y, axis=0))  # as a dead sensor does not
    return bool(follows_the_inputs and np.any(pooled > _BETTER * alone) and not np.any(alone > _BETTER * pooled))
