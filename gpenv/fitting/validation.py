"""The error of a static model on rows that it has not seen."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpenv import metrics
from gpenv.errors import GpenvError
from gpenv.models.model import Model, measurement_moments
from gpenv.numerics import Array, Indices, Mask
from gpenv.numerics.normal import BAND

LEAST_ROWS = 10  # distinct ones


class HeldOut(NamedTuple):
    """Targets, and what was predicted of each without it."""

    y: Array
    mean: Array
    std: Array  # of a measurement; NaN if the model does not know it

    @property
    def rmse(self) -> float:
        return float(np.sqrt(np.mean((self.y - self.mean) ** 2)))

    @property
    def in_band(self) -> float:
        """The share of the targets that lie in the 95% band."""
        return float(np.mean(abs(self.y - self.mean) <= BAND * self.std))

    def errors(self) -> dict[str, float]:
        errors = metrics.regression_errors(self.y, self.mean)
        if not np.isnan(self.std).any():
            errors["in_band"] = self.in_band
        return errors


def shuffled_places(X: Array, y: Array, seed: int) -> tuple[Indices, int]:
    """A random place for each row, which its copies share; and the number of places."""
    distinct, copies = np.unique(np.column_stack([X, y]), axis=0, return_inverse=True)
    return np.random.default_rng(seed).permutation(len(distinct))[copies.ravel()], len(distinct)


def folds(X: Array, y: Array, count: int, seed: int) -> list[Mask]:
    """For each of `count` folds, the rows that it holds out. With too few rows there are no folds."""
    places, distinct = shuffled_places(X, y, seed)
    return [places % count == fold for fold in range(count)] if distinct >= LEAST_ROWS else []


def held_out(fit: Callable[[Array, Array], Model], X: Array, y: Array, is_held: Mask, most: int) -> HeldOut:
    """Fits a model to the other rows, and predicts the held ones: at `most` so many, evenly spaced."""
    model, held = fit(X[~is_held], y[~is_held]), np.flatnonzero(is_held)
    if len(held) > most:
        held = held[np.linspace(0, len(held) - 1, most).astype(int)]
    try:
        mean, std = measurement_moments(model, X[held])
    except GpenvError:
        mean, std = model.predict(X[held]), np.full(len(held), np.nan)
    return HeldOut(y[held], np.ravel(mean), np.ravel(std))


def joined(parts: list[HeldOut]) -> HeldOut:
    return HeldOut(*map(np.concatenate, zip(*parts, strict=True)))
