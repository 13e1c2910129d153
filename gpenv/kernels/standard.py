"""The standard kernels. In their formulas r² = Σ ((x - z) / lengthscale)²."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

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


class Wendland(_Scaled):
    """variance × (1 - r)^p (1 + p r), and exactly 0 from r = 1 on. For d columns, p = d // 2 + 3."""

    kind = covariance.WENDLAND

    def _natural(self, centre: Array, spread: Array, variance: float) -> dict[str, Any]:
        return super()._natural(centre, 4 * spread, variance)

    def row(self, dimensions: int) -> Array:
        row = super().row(dimensions)
        row[covariance.SHAPE] = len(self._columns(dimensions)) // 2 + 3
        return row


@dataclass(frozen=True, eq=False, repr=False)
class Periodic(_Scaled):
    """variance × exp(-2 Σ (sin(π (x - z) / period) / lengthscale)²). Its length scale has no unit."""

    kind = covariance.PERIODIC
    period: ArrayLike | None = None

    def _natural(self, centre: Array, spread: Array, variance: float) -> dict[str, Any]:
        return {**super()._natural(centre, np.ones_like(spread), variance), "period": 2 * spread}


class CentredPeriodic(Periodic):
    """`Periodic` less its mean over a period, and scaled back to `variance`: a cycle around 0, which holds no trend."""

    kind = covariance.CENTRED

    def row(self, dimensions: int) -> Array:
        row = super().row(dimensions)
        row[covariance.SHAPE] = special.i0e(row[covariance.WEIGHTS :][:dimensions]).prod()
        return row

    def gather(self, by_row: Array) -> Array:
        row, by_row = self.row(d := (len(by_row) - covariance.WEIGHTS) // 2), by_row.copy()
        weights, by_mean = row[covariance.WEIGHTS :][:d], by_row[covariance.SHAPE] * row[covariance.SHAPE]
        by_row[covariance.WEIGHTS :][:d] += 2 * by_mean * weights * (1 - special.i1e(weights) / special.i0e(weights))
        return super().gather(by_row)


class Linear(_Centred):
    """variance × a·b, with a = (x - centre) / lengthscale and b = (z - centre) / lengthscale."""

    kind = covariance.LINEAR


class NeuralNetwork(_Centred):
    """variance × arcsin((1 + a·b) / √((2 + a·a) (2 + b·b))), with a and b as in `Linear`.

    It suits steps, such as friction's, and levels off away from the data instead of returning to the mean.
    """

    kind = covariance.NEURAL


@dataclass(frozen=True, eq=False, repr=False)
class _Gate(_Centred):
    odds: float | None = None

    def _natural(self, centre: Array, spread: Array, variance: float) -> dict[str, Any]:
        return {**super()._natural(centre, spread / 5, variance), "odds": 1.0}


class Before(_Gate):
    """variance × s(x) s(z), where s falls from 1 to 0: s(x) = 1 / (1 + exp(Σ (x - centre) / lengthscale) / odds).

    `first * Before + second * After` is a changepoint. It is at centre + lengthscale × log(odds), which is learned.
    """

    kind = covariance.BEFORE


class After(_Gate):
    """As `Before`, with 1 - s in place of s."""

    kind = covariance.AFTER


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
