"""Error measures (Schreiter 2020, 2.2). Each takes the true values first, and gives a fraction.

A measure that would divide by zero, such as the NMSE of a constant, is NaN.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.numerics import Array
from gpenv.plants.plant import Plant

__all__ = [
    "classification_error", "max_error", "mse", "nmse", "normalized_max_error", "nrmse",
    "phase_space_coverage", "rmse", "sensitivity", "specificity",
]  # fmt: skip


def _pair(true: ArrayLike, predicted: ArrayLike) -> tuple[Array, Array]:
    y, f = checks.finite("true", true).squeeze(), checks.finite("predicted", predicted).squeeze()
    if y.shape != f.shape or y.ndim > 1 or not y.size:
        raise GpenvError(f"Give two vectors of one length, not empty. Their shapes are {y.shape} and {f.shape}.")
    return y, f


def _ratio(part: float, total: float) -> float:
    return float(part / total) if total else math.nan


def _range(true: ArrayLike, training: ArrayLike | None) -> float:
    return float(np.ptp(checks.finite("training", true if training is None else training)))


def mse(true: ArrayLike, predicted: ArrayLike) -> float:
    """The mean squared error."""
    y, f = _pair(true, predicted)
    return float(np.mean((y - f) ** 2))


def rmse(true: ArrayLike, predicted: ArrayLike) -> float:
    """The root of the mean squared error."""
    return math.sqrt(mse(true, predicted))


def nrmse(true: ArrayLike, predicted: ArrayLike, training: ArrayLike | None = None) -> float:
    """RMSE over the range of the `training` targets, or else of the true ones."""
    return _ratio(rmse(true, predicted), _range(true, training))


def nmse(true: ArrayLike, predicted: ArrayLike) -> float:
    """MSE over the sample variance of the true values."""
    y, f = _pair(true, predicted)
    return _ratio(mse(y, f), float(np.var(y, ddof=1)) if np.ptp(y) else 0.0)


def max_error(true: ArrayLike, predicted: ArrayLike) -> float:
    """The largest absolute error."""
    y, f = _pair(true, predicted)
    return float(np.max(np.abs(y - f)))


def normalized_max_error(true: ArrayLike, predicted: ArrayLike, training: ArrayLike | None = None) -> float:
    """The largest error over the range of the `training` targets, or else of the true ones."""
    return _ratio(max_error(true, predicted), _range(true, training))


def sensitivity(true: ArrayLike, predicted: ArrayLike) -> float:
    """The share of positives that are predicted so. Labels are +1 and -1, or booleans."""
    y, f = _pair(true, predicted)
    return _ratio(int(np.sum((y > 0) & (f > 0))), int(np.sum(y > 0)))


def specificity(true: ArrayLike, predicted: ArrayLike) -> float:
    """The share of negatives that are predicted so."""
    y, f = _pair(true, predicted)
    return _ratio(int(np.sum((y <= 0) & (f <= 0))), int(np.sum(y <= 0)))


def classification_error(true: ArrayLike, predicted: ArrayLike) -> float:
    """The share of labels that are predicted wrongly."""
    y, f = _pair(true, predicted)
    return float(np.mean((y > 0) != (f > 0)))


def regression_errors(true: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """The measures that a report of a fit gives, by their names."""
    return {measure.__name__: measure(true, predicted) for measure in (nmse, rmse, max_error)}


def classification_errors(true: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """The measures that a report of a classifier gives, by their names."""
    return {measure.__name__: measure(true, predicted) for measure in (classification_error, sensitivity, specificity)}


def phase_space_coverage(plant: Plant, inputs: ArrayLike) -> float:
    """The share of a 20 × 20 grid over an input and its rate that a recording visits, as a mean over the inputs."""
    if not np.isfinite(plant.max_changes).all():
        raise GpenvError("A phase space needs a plant with dt, and with a max_rate for every input.")
    rows, shares = checks.rows(inputs, len(plant.inputs), "inputs"), []
    for values, low, high, fall, rise in zip(rows.T, plant.low, plant.high, *plant.max_changes, strict=True):
        changes = np.diff(values, prepend=values[:1]).clip(-fall, rise)
        shares.append(np.mean(np.histogram2d(values, changes, 20, [(low, high), (-fall, rise)])[0] > 0))
    return float(np.mean(shares))
