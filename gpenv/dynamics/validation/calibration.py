"""Setting the width of a free run's band by its errors on held-out stretches."""

import contextlib
import math
from collections.abc import Sequence

import numpy as np

from gpenv.dynamics.band import Correction
from gpenv.dynamics.dynamic_model import DynamicModel
from gpenv.dynamics.validation.held_out import Folds, Trial, geometric_mean
from gpenv.errors import DivergenceError
from gpenv.numerics import Array
from gpenv.numerics.normal import BAND

_FALLING_SHORT = 0.87  # the share of the held-out samples that a band must hold, to be left alone
_NARROWEST = 0.7  # about 1 / √2, since both the model's own variance and the floor hold the noise
_COVERAGE = 0.95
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
