"""Running a model on its own predictions. The first columns of its regressors X are the output at `lags`."""

from typing import Any

import numpy as np

from gpenv.errors import DivergenceError
from gpenv.models.model import Ability, Model
from gpenv.numerics import Array, Indices, recursions, threads

_WINDOW = 256  # samples, over which the model's errors count as correlated


def fill(model: Model, X: Array, y: Array, first: int, lags: Indices) -> None:
    """Fills in y and X from `first` on. From where the model overflows, y is not finite."""
    if not len(lags):
        y[first:] = np.ravel(model.predict(X[first:])) if first < len(y) else []
    elif Ability.EXPANSION in model.abilities:
        recursions.free_run(X, y, first, lags, *model.expansion().arrays)
    else:
        y[first:] = np.nan
        for t in range(first, len(y)):
            X[t, : len(lags)] = y[t - lags]
            y[t] = model.step(X[t])
            if not abs(y[t]) < 1e100:
                break


def std(model: Any, X: Array, lags: Indices, spreads: Array, error_variance: float) -> Array:
    """To first order: each sample's error is the model's own there, plus its slopes times the errors at the lags."""
    order = int(lags.max(initial=0))
    carried, variances = np.zeros((order, order)), [np.zeros(0)]
    for rows in threads.chunks(len(X), _WINDOW):
        if len(lags) and Ability.COVARIANCE in model.abilities:
            own = model.predict(X[rows], return_cov=True)[1]
        else:
            own = np.diag(np.ravel(model.predict(X[rows], return_std=True)[1]) ** 2)
        covariance = np.zeros((order + len(own),) * 2)
        covariance[:order, :order], covariance[order:, order:] = carried, own + error_variance * np.eye(len(own))
        slopes = _slopes(model, X[rows], spreads)
        for _ in range(2):
            recursions.feed_back(covariance, slopes, lags)
            covariance = np.ascontiguousarray(covariance.T)
        carried = covariance[len(own) :, len(own) :]
        variances.append(covariance.diagonal()[order:])
    variance = np.concatenate(variances)
    if not np.isfinite(variance).all():
        raise DivergenceError("The free run's uncertainty diverged: the model is unstable here. Use fewer output lags.")
    return np.sqrt(np.maximum(variance, 0.0))


def _slopes(model: Model, X: Array, spreads: Array) -> Array:
    """By central differences, which any model allows."""
    slopes = np.empty((len(X), len(spreads)))
    for column, spread in enumerate(spreads):
        step = 1e-3 * (spread or 1.0) * np.eye(X.shape[1])[column]
        slopes[:, column] = np.ravel(model.predict(X + step) - model.predict(X - step)) / (2 * step[column])
    return slopes
