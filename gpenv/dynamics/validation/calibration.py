"""Setting the width of a band by the errors that it should have held."""

import contextlib
import copy
import math
from collections.abc import Iterator, Sequence

import numpy as np

from gpenv.dynamics.band import HORIZONS, Correction
from gpenv.dynamics.dynamic_model import DynamicModel
from gpenv.dynamics.recordings import Recording, after_last_gap, unbroken
from gpenv.dynamics.validation.held_out import Folds, Trial, geometric_mean
from gpenv.dynamics.warm_starts import PAST, known_rmse
from gpenv.errors import DivergenceError
from gpenv.numerics import Array
from gpenv.numerics.normal import BAND

_FALLING_SHORT = 0.87  # the share of the held-out samples that a band must hold, to be left alone
_NARROWEST = 0.7  # about 1 / √2, since both the model's own variance and the floor hold the noise
_COVERAGE = 0.95
_ROWS, _ORIGINS = 4000, 200  # of the data, on which forecasts are checked
_TINY = 1e-100  # keeps a band of no width from dividing by 0


def _ratios(folds: Folds, models: Sequence[DynamicModel], floor: Array | float = 0.0) -> list[Array]:
    """For each fold, the sizes of the held-out errors as shares of the band, with `floor` added to its std."""
    found = []
    for model, own in zip(models, folds.stretches, strict=True):
        ratios = [np.zeros((0, len(folds.spreads)))]
        for *run, y in own:
            with contextlib.suppress(DivergenceError):
                std = np.hypot(model.free_run_std(*run), floor)
                ratios.append(abs(y - model.free_run(*run)) / (BAND * std + _TINY))
        found.append(np.concatenate(ratios))
    return found


def _quantile(ratios: Array) -> float:
    known = ratios[np.isfinite(ratios)]
    return float(np.quantile(known, _COVERAGE)) if len(known) else math.nan


def fitted_band(folds: Folds, trial: Trial) -> Correction:
    """The correction with which the band holds 95% of the held-out samples in a typical fold.

    It is never much narrower than the model's own, since those samples are more like the data than new ones are.
    """
    quantiles = [[_quantile(column) for column in fold.T] for fold in _ratios(folds, trial.models, trial.rmse)]
    return Correction(np.maximum(geometric_mean(np.array(quantiles)), _NARROWEST), trial.rmse)


def widened_band(folds: Folds, models: Sequence[DynamicModel]) -> Correction:
    """The correction that widens the band of each output where it falls short, and leaves the others alone."""
    factors = []
    for ratios in np.concatenate(_ratios(folds, models)).T:
        falls_short = np.sum(ratios > 1) > (1 - _FALLING_SHORT) * np.isfinite(ratios).sum()
        factors.append(_quantile(ratios) if falls_short else 1.0)
    return Correction(np.array(factors), np.zeros(len(factors)))


def forecast_factors(model: DynamicModel, data: list[Recording]) -> Array | None:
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
    factors = np.array([known_rmse(at_horizon) for at_horizon in np.swapaxes(ratios, 0, 1)])
    factors = np.maximum(np.nan_to_num(factors, nan=1.0), _TINY)
    return np.asarray(factors / np.minimum(factors[0], 1.0))


def _forecast_ratios(model: DynamicModel, recording: Recording, past: int, spacing: int) -> Iterator[Array]:
    """From every so many samples, each error at the `HORIZONS` over its std. They end where the model diverges."""
    (u, y), ahead = recording, HORIZONS[-1]
    with contextlib.suppress(DivergenceError):
        state = model.start(u[:past], after_last_gap(y[:past]))
        for t in range(past, len(y)):
            if not t % spacing:
                measured = y[t : t + ahead]
                run, std = (part.reshape(measured.shape) for part in model.forecast(state, u[t : t + ahead]))
                beyond = [(0, ahead - len(measured)), (0, 0)]
                yield np.pad((measured - run) / (std + _TINY), beyond, constant_values=np.nan)[HORIZONS - 1]
            state = model.observe(state, u[t], y[t])
