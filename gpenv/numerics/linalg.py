"""Cholesky factors, and what is done with them.

Every factor is lower triangular and in C order, which LAPACK reads without a copy as its upper transpose.
Large products go through SciPy's BLAS: NumPy has a thread pool of its own, and the two would compete.
"""

import math

import numpy as np
from scipy.linalg import blas, lapack

from gpenv.numerics import Array
from gpenv.numerics.jit import jit


def cholesky(matrix: Array) -> Array:
    """The factor of a symmetric matrix, which it overwrites."""
    upper, failed = lapack.dpotrf(matrix.T, lower=False, overwrite_a=True)
    if failed or not np.isfinite(upper.diagonal()).all():
        raise np.linalg.LinAlgError("the covariance matrix is not positive definite")
    return np.asarray(upper.T)


def whiten(factor: Array, rows: Array) -> Array:
    """L⁻¹ applied to a vector, or to each row of a matrix."""
    return _solve_triangular(factor, rows, transposed=False)


def whiten_transposed(factor: Array, rows: Array) -> Array:
    """L⁻ᵀ applied to a vector, or to each row of a matrix."""
    return _solve_triangular(factor, rows, transposed=True)


def _solve_triangular(factor: Array, rows: Array, transposed: bool) -> Array:
    if not rows.size:
        return rows.copy()
    if rows.size == len(factor):
        return np.asarray(blas.dtrsv(factor.T, rows.ravel(), trans=not transposed)).reshape(rows.shape)
    return np.asarray(blas.dtrsm(1.0, factor.T, rows.T, trans_a=not transposed).T)


def solve(factor: Array, rows: Array) -> Array:
    """(L Lᵀ)⁻¹ applied to a vector, or to each row of a matrix."""
    return whiten_transposed(factor, whiten(factor, rows))


def inner(left: Array, right: Array) -> Array:
    """left rightᵀ: the dot products of their rows."""
    if not left.size or not right.size:
        return np.zeros((len(left), len(right)))
    return np.asarray(blas.dgemm(1.0, right.T, left.T, trans_a=True).T)


def squared_norms(rows: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def log_determinant(factor: Array) -> float:
    """Of L Lᵀ."""
    return 2.0 * float(np.log(factor.diagonal()).sum())


def evidence_pull(factor: Array, weights: Array) -> Array:
    """½ (α αᵀ - (L Lᵀ)⁻¹), the gradient of a Gaussian's log density by its covariance.

    It is folded into the lower triangle, which leaves its dot product with any symmetric matrix the same.
    """
    upper, _ = lapack.dpotri(factor.T, lower=False)
    upper *= -1.0
    pull: Array = blas.dsyr(1.0, weights, a=upper, overwrite_a=True).T
    np.fill_diagonal(pull, 0.5 * pull.diagonal())
    return pull


def append(factor: Array, below: Array, corner: Array) -> Array:
    """The factor [[factor, 0], [below, corner]]."""
    old, size = len(factor), len(factor) + len(corner)
    grown = np.zeros((size, size))
    grown[:old, :old], grown[old:, :old], grown[old:, old:] = factor, below, corner
    return grown


def extend(factor: Array, cross: Array, corner: Array) -> Array:
    """The factor of [[L Lᵀ, crossᵀ], [cross, corner]], in O(n²) for each new row."""
    below = whiten(factor, cross)
    return append(factor, below, cholesky(corner - inner(below, below)))


@jit
def add_outer(factor: Array, vector: Array) -> None:
    """Turns the factor of A into that of A + v vᵀ, by Givens rotations, in O(n²)."""
    cosines, sines = np.empty(len(factor)), np.empty(len(factor))
    for i in range(len(factor)):
        rest = vector[i]
        for j in range(i):
            entry = factor[i, j]
            factor[i, j] = cosines[j] * entry + sines[j] * rest
            rest = cosines[j] * rest - sines[j] * entry
        length = math.hypot(factor[i, i], rest)
        cosines[i], sines[i] = factor[i, i] / length, rest / length
        factor[i, i] = length


def pack(factor: Array) -> Array:
    """The lower triangle, row by row."""
    return np.asarray(factor[np.tri(len(factor), dtype=bool)])


def unpack(triangle: Array) -> Array:
    size = math.isqrt(2 * len(triangle))
    factor = np.zeros((size, size))
    factor[np.tri(size, dtype=bool)] = triangle
    return factor
