"""Running static models, one for each output, on their own predictions.

The first columns of their regressors X are all outputs at each of the `lags`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpenv.dynamics.recordings import spread_out
from gpenv.kernels.expansion import Bundle
from gpenv.models.model import Ability, Model
from gpenv.numerics import LASTING, Array, Indices, recursions, threads
from gpenv.numerics.poles import pole_radius

_WINDOW = 256  # samples, over which the model's errors count as correlated
_OVERFLOW = 1e100
_STEP = 1e-3  # of central differences, in stds of a regressor


class Runner:
    """Runs the models: in one compiled loop if they have compiled expansions, and else a `step` at a time."""

    def __init__(self, lags: Indices) -> None:
        self._lags = lags
        self._compiled: tuple[list[Any], Bundle | None] = [], None  # the expansions, and their bundle

    def _bundle(self, models: Sequence[Model]) -> Bundle | None:
        if Ability.EXPANSION not in models[0].abilities:
            return None
        expansions = [model.expansion() for model in models]
        if expansions != self._compiled[0]:
            self._compiled = expansions, Bundle.if_compiled([[each] for each in expansions])
        return self._compiled[1]

    def fill(self, models: Sequence[Model], X: Array, before: Array, offset: Array) -> Array:
        """The outputs `before` the run, followed by the run. It fills in X, and gives NaN from an overflow on.

        The `offset` is added to each prediction, and fades.
        """
        y, lags = np.vstack([before, np.full((len(X), len(models)), np.nan)]), self._lags
        bundle = self._bundle(models)
        if bundle is not None:
            recursions.free_run(X, y, lags, offset.copy(), *bundle.arrays)
        elif not len(lags) and len(X):
            y[len(before) :] = np.column_stack([np.ravel(model.predict(X)) for model in models])
            y[len(before) :] += np.outer(LASTING ** np.arange(len(X)), offset)
        else:
            for t, row in enumerate(X, len(before)):
                row[: len(lags) * len(models)] = y[t - lags].ravel()
                y[t] = [model.step(row) for model in models] + LASTING ** (t - len(before)) * offset
                if not abs(y[t]).max() < _OVERFLOW:
                    break
        return y


def variances(
    models: Sequence[Model], X: Array, lags: Indices, increments: bool, spreads: Array, error_variances: Array
) -> Array:
    """The variance of each output along a free run whose regressors were X.

    To first order, a sample's error is the model's own there, plus its slopes times the errors at the lags.
    The errors of all outputs stand in one sequence, a sample after the other.
    """
    count = len(models)
    kept = (int(lags.max(initial=0)) + increments + 1) * count
    carried, found = np.zeros((kept, kept)), [np.zeros(0)]
    for rows in threads.chunks(len(X), _WINDOW):
        covariance = np.zeros((kept + len(X[rows]) * count,) * 2)
        covariance[:kept, :kept] = carried
        for k, model in enumerate(models):
            own = _own_covariance(model, X[rows], correlated=bool(len(lags)) or increments)
            covariance[kept + k :: count, kept + k :: count] = own + error_variances[k] * np.eye(len(own))
        distances, feedback = _feedback(models, X[rows], lags, increments, spreads)
        for _ in range(2):  # on the rows, and then on the columns
            recursions.feed_back(covariance, feedback, distances)
            covariance = np.ascontiguousarray(covariance.T)
        carried = covariance[-kept:, -kept:]
        found.append(covariance.diagonal()[kept:].copy())
    return np.concatenate(found).reshape(-1, count)


def _own_covariance(model: Any, X: Array, correlated: bool) -> Array:
    if correlated and Ability.COVARIANCE in model.abilities:
        return np.asarray(model.predict(X, return_cov=True)[1])
    return np.diag(np.ravel(model.predict(X, return_std=True)[1]) ** 2)


def _feedback(
    models: Sequence[Model], X: Array, lags: Indices, increments: bool, spreads: Array
) -> tuple[Indices, Array]:
    """How far back in that sequence the errors lie that are fed back, and a row of their factors for each error."""
    count = len(models)
    factors = np.zeros((len(X), count, (lags.max(initial=0) + 2) * count))
    for k, model in enumerate(models):
        distances = (count * lags[:, None] + k - np.arange(count)).ravel()
        own = slopes(model, X, spreads[: len(distances)])
        factors[:, k, distances] += own
        if increments:
            factors[:, k, distances + count] -= own
            factors[:, k, count] += 1.0
    factors = factors.reshape(len(X) * count, -1)
    used = np.flatnonzero(factors.any(axis=0))
    return used, np.ascontiguousarray(factors[:, used])


def mean_radius(models: Sequence[Model], X: Array, lags: Indices) -> float:
    """The size of the largest pole, with the models' mean slopes over some rows of X."""
    count, order = len(models), int(lags.max(initial=0))
    columns = (count * (lags[:, None] - 1) + np.arange(count)).ravel()
    companion, rows = np.eye(count * order, k=-count), X[spread_out(len(X), _WINDOW)]
    for row, model in zip(companion, models, strict=False):
        row[columns] = slopes(model, rows, X.std(axis=0)[: len(columns)]).mean(axis=0)
    return pole_radius(np.nan_to_num(companion))


def slopes(model: Model, X: Array, spreads: Array) -> Array:
    """The derivatives of the model's mean by the first columns of X: those whose `spreads` are given."""
    if not len(spreads):
        return np.zeros((len(X), 0))
    if Ability.EXPANSION in model.abilities:
        return model.expansion().gradients(X)[:, : len(spreads)]
    found = np.empty((len(X), len(spreads)))
    for column, spread in enumerate(spreads):
        step = _STEP * (spread or 1.0) * np.eye(X.shape[1])[column]
        found[:, column] = np.ravel(model.predict(X + step) - model.predict(X - step)) / (2 * step[column])
    return found
