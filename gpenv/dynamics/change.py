"""Whether new recordings show that a plant has changed."""

from collections.abc import Callable

import numpy as np

from gpenv.dynamics.recordings import LEAST_SAMPLES, Recording, all_inputs
from gpenv.dynamics.simulator import Simulator
from gpenv.dynamics.warm_starts import errors_ahead, known_rmse
from gpenv.errors import GpenvError
from gpenv.numerics import Array

_MOVING = 0.1  # of an input's earlier std: with less, the recordings cannot stand in for the earlier ones
_BETTER = 1.2  # the factor between two errors that is no chance
_AHEAD, _ORIGINS = 20, 30  # of the forecasts that are compared


def contradicts(taking_in: Callable[[list[Recording], bool], Simulator], data: list[Recording], spreads: Array) -> bool:
    """Whether their last third is forecast clearly better from the rest of them alone, than with the earlier ones too.

    `taking_in` makes both models, and `spreads` are the stds that the inputs had.
    """
    *others, longest = sorted(data, key=lambda recording: len(recording.y))
    u, y = longest
    if np.isfinite(y).sum(axis=0).min() < LEAST_SAMPLES or np.any(all_inputs(data).std(axis=0) < _MOVING * spreads):
        return False
    seen = 2 * len(y) // 3
    rest = [*others, Recording(u[:seen], y[:seen])]
    try:
        models = [taking_in(rest, keeps_earlier) for keeps_earlier in (True, False)]
    except GpenvError:
        return False
    pooled, alone = (
        known_rmse(errors_ahead(model, longest, slice(seen, len(y)), _AHEAD, _ORIGINS)) for model in models
    )
    return bool(np.any(pooled > _BETTER * alone) and not np.any(alone > _BETTER * pooled))
