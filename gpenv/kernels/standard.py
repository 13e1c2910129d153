"""The standard kernels. In their formulas r² = Σ ((x - z) / lengthscale)²."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpenv.kernels.factor import Factor
from gpenv.numerics import Array, covariance


@dataclass(frozen=True, eq=False, repr=False)
class _Scaled(Factor):
    lengthscale: ArrayLike | None = None
    variance: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class _Centred(_Scaled):
    centre: ArrayLike | None = None


class SE(_Scaled):
    """variance × exp(-r² / 2): the squared exponential, for very smooth functions."""

    kind = covariance.SE


class Matern12(_Scaled):
    """variance × exp(-r), for functions that are continuous but rough."""

    kind = covariance.MATERN12


class Matern32(_Scaled):
    """variance × (1 + √3 r) exp(-√3 r), for functions with one derivative."""

    kind = covariance.MATERN32


class Matern52(_Scaled):
    """variance × (1 + √5 r + 5 r² / 3) exp(-√5 r), for functions with two derivatives."""

    kind = covariance.MATERN52


@dataclass(frozen=True, eq=False, repr=False)
class RationalQuadratic(_Scaled):
    """variance × (1 + r² / (2 alpha))^-alpha: a mixture of squared exponentials over length scales."""

    kind = covariance.RATIONAL
    alpha: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Periodic(_Scaled):
    """variance × exp(-2 Σ (sin(π (x - z) / period) / lengthscale)²). Its length scale has no unit."""

    kind = covariance.PERIODIC
    period: ArrayLike | None = None

    def _natural(self, centre: Array, spread: Array, variance: float) -> dict[str, Any]:
        return {**super()._natural(centre, np.ones_like(spread), variance), "period": 2 * spread}


class Linear(_Centred):
    """variance × a·b, with a = (x - centre) / lengthscale and b = (z - centre) / lengthscale."""

    kind = covariance.LINEAR


class NeuralNetwork(_Centred):
    """variance × arcsin((1 + a·b) / √((2 + a·a) (2 + b·b))), with a and b as in `Linear`.

    It suits steps, such as friction's, and levels off away from the data instead of returning to the mean.
    """

    kind = covariance.NEURAL


@dataclass(frozen=True, eq=False, repr=False)
class Constant(Factor):
    """variance, between any two points: an unknown offset."""

    kind = covariance.CONSTANT
    variance: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class White(Factor):
    """variance between a row and itself, and 0 between two rows, even if their inputs are equal."""

    kind = covariance.WHITE
    variance: float | None = None

    def _natural(self, centre: Array, spread: Array, variance: float) -> dict[str, Any]:
        return {"variance": variance / 10}
