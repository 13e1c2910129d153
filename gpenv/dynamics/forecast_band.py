"""Setting the width of a forecast's band by the errors along recordings."""

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from gpenv.dynamics.band import HORIZONS, Correction
from gpenv.dynamics.recordings import LEAST_SAMPLES, Recording, after_last_gap, unbroken
from gpenv.dynamics.warm_starts import PAST, known_rmse
from gpenv.errors import DivergenceError
from gpenv.numerics import TINY, Array

_ROWS, _ORIGINS = 4000, 200  # of the data, on which forecasts are checked
_SHORT = 1.25  # errors that are so many times their stds are no chance


def factors(model: Any, data: list[Recording]) -> Array | None:
    """For each of the `HORIZONS`, the RMS error of forecasts along the data over their own std. None if it is unknown.

    The model has seen these data, so the band of one step is never narrowed.
    """
    own = copy.copy(model)
    own.band_correction, past = Correction(), max(model.order, min(PAST, max(len(y) for _, y in data) // 4))
    pieces = unbroken(data, past + 1, max(_ROWS, _ROWS * past // _ORIGINS))
    spacing = 1 + sum(len(y) for _, y in pieces) // _ORIGINS
    ratios = [ratio for piece in pieces for ratio in _forecast_ratios(own, piece, past, spacing)]
    if not ratios:
        return None
    found = np.array([known_rmse(at_horizon) for at_horizon in np.swapaxes(ratios, 0, 1)])
    found = np.maximum(np.nan_to_num(found, nan=1.0), TINY)
    return np.asarray(found / np.minimum(found[0], 1.0))


def _forecast_ratios(model: Any, recording: Recording, past: int, spacing: int) -> Iterator[Array]:
    """From every so many samples, each error at the `HORIZONS` over its std. They end where the model diverges."""
    (u, y), ahead = recording, HORIZONS[-1]
    with contextlib.suppress(DivergenceError):
        state = model.start(u[:past], after_last_gap(y[:past]))
        for t in range(past, len(y)):
            if not t % spacing:
                measured = y[t : t + ahead]
                run, std = (part.reshape(measured.shape) for part in model.forecast(state, u[t : t + ahead]))
                beyond = [(0, ahead - len(measured)), (0, 0)]
                yield np.pad((measured - run) / (std + TINY), beyond, constant_values=np.nan)[HORIZONS - 1]
            state = model.observe(state, u[t], y[t])


def shortfalls(model: Any, data: list[Recording]) -> Array:
    """For each of the `HORIZONS`, by what factor the band must grow to hold on further recordings. Mostly that is 1."""
    needed = factors(model, data) if sum(len(y) for _, y in data) >= LEAST_SAMPLES else None
    if needed is None:
        return np.ones((len(HORIZONS), data[0].y.shape[1]))
    ratios = needed / model.band_correction.factors_ahead(needed.shape[1])
    return np.where(ratios > _SHORT, ratios, 1.0)
