"""What free runs say of a fitted model: whether it is of any use, and how wide its band must be."""

import contextlib
import math
import warnings
from collections.abc import Sequence

import numpy as np

from gpenv.dynamics.band import BAND, Correction
from gpenv.dynamics.dynamic_model import DynamicModel
from gpenv.dynamics.held_out import Folds, Trial, geometric_mean
from gpenv.dynamics.recordings import Recording
from gpenv.errors import DivergenceError, GpenvWarning
from gpenv.numerics import Array

_FALLING_SHORT = 0.87  # the share of the held-out samples that a band must hold, to be left alone
_NARROWEST = 0.7  # about 1 / √2, since both the model's own variance and the floor hold the noise
_NO_BETTER = 0.9  # of the output's std


def _ratios(folds: Folds, models: Sequence[DynamicModel], floor: Array | float = 0.0) -> list[Array]:
    """For each fold, the sizes of the held-out errors as shares of the band, with `floor` added to its std."""
    found = []
    for model, own in zip(models, folds.stretches, strict=True):
        ratios = [np.zeros((0, len(folds.spreads)))]
        for *run, y in own:
            with contextlib.suppress(DivergenceError):
                std = np.hypot(model.free_run_std(*run), floor)
                ratios.append(abs(y - model.free_run(*run)) / (BAND * std + 1e-100))
        found.append(np.concatenate(ratios))
    return found


def _quantile(ratios: Array) -> float:
    known = ratios[np.isfinite(ratios)]
    return float(np.quantile(known, 0.95)) if len(known) else math.nan


def fitted_band(folds: Folds, trial: Trial) -> Correction:
    """One that holds 95% of the held-out samples in a typical fold.

    It is never much narrower than the model's own, since those samples are more like the data than new ones are.
    """
    quantiles = [[_quantile(column) for column in fold.T] for fold in _ratios(folds, trial.models, trial.rmse)]
    return Correction(np.maximum(geometric_mean(np.array(quantiles)), _NARROWEST), trial.rmse)


def widened_band(folds: Folds, models: Sequence[DynamicModel]) -> Correction:
    """The models' own band, unless that falls short on the held-out samples."""
    columns = np.concatenate(_ratios(folds, models)).T
    falls_short = [np.sum(column > 1) > (1 - _FALLING_SHORT) * np.isfinite(column).sum() for column in columns]
    return Correction(np.where(falls_short, list(map(_quantile, columns)), 1.0), np.zeros(len(columns)))


def warn_if_useless(rmse: Array, data: list[Recording], remedy: str) -> None:
    """If the RMSE of a free run on these recordings is hardly below that of their mean."""
    spreads = np.nanstd(np.concatenate([y for _, y in data]), axis=0)
    for k in np.flatnonzero((spreads > 0) & (rmse > _NO_BETTER * spreads)):
        run = "The free run" if len(rmse) == 1 else f"The free run of output {k + 1}"
        found = "it diverges" if np.isinf(rmse[k]) else f"its RMSE is {rmse[k]:.3g}, and their std {spreads[k]:.3g}"
        warnings.warn(f"{run} is no better than the mean of the data: {found}. {remedy}", GpenvWarning, stacklevel=4)
