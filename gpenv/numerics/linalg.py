"""Cholesky factors, and what is done with them.

Every factor is lower triangular and in C order, which LAPACK reads without a copy as its upper transpose.
These use SciPy's BLAS. NumPy's has a thread pool of its own, so `@` is for small arrays and single-threaded chunks.
"""

import math

import numpy as np
from scipy.linalg import blas, lapack

from gpenv.numerics import Array, threads
from gpenv.numerics.jit import jit
from gpenv.numerics.lapack import call

_SHARED_FLOPS = 2e8  # from which on threads share a job
_BLOCK = 128  # rows or columns in one thread's part


def _is_shared(flops: float) -> bool:
    return flops > _SHARED_FLOPS and threads.thread_count() > 1


def _own(matrix: Array) -> Array:
    return np.require(matrix, np.float64, ["C", "W"])


def _lapack(routine: str, matrix: Array) -> bool:
    """Whether that LAPACK routine succeeded on the lower triangle."""
    if matrix.shape != (size := len(matrix), size):
        raise ValueError(f"A matrix of shape {matrix.shape} is not square.")
    call("lapack", routine, b"U", size, matrix, max(size, 1), failed := np.zeros(1, np.intc))
    return not failed[0]


def _triangular(routine: str, side: bytes, lower: Array, matrix: Array, transposed: bool) -> Array:
    """BLAS sees both transposed: side "L" applies `lower` to each row of `matrix`, and "R" to each column."""
    rows, columns = matrix.shape
    if lower.shape != (size := columns if side == b"L" else rows, size):
        raise ValueError(f"The shapes {lower.shape} and {matrix.shape} do not fit.")
    if not matrix.size:
        return matrix
    is_corner = lower.dtype == np.float64 and lower.strides[1] == 8 and lower.strides[0] >= 8 * size  # of a factor
    lower = lower if is_corner else np.array(lower, np.float64, order="C")
    flags = side, b"U", b"T" if transposed == (side == b"R") else b"N", b"N"

    def apply(some: slice) -> None:
        part = matrix[some] if side == b"L" else matrix[:, some]
        call("blas", routine, *flags, *part.shape[::-1], 1.0, lower, lower.strides[0] // 8, part, columns)

    if _is_shared(size * matrix.size):
        threads.for_chunks(apply, matrix.size // size, 2 * _BLOCK)
    else:
        apply(slice(None))
    return matrix


@jit
def _clear_above(matrix: Array) -> None:
    for i in range(len(matrix)):
        above = matrix[i, i + 1 :]
        for j in range(len(above)):
            above[j] = 0.0


def cholesky(matrix: Array) -> Array:
    """The factor of a symmetric matrix, which it overwrites."""
    matrix = _own(matrix)
    if len(matrix) == matrix.shape[1] > 2 * _BLOCK and _is_shared(len(matrix) ** 3 / 10):
        with threads.own_threads:
            for columns in threads.chunks(len(matrix), 2 * _BLOCK):
                _factor_columns(matrix, columns)
    elif not _lapack("dpotrf", matrix) or not np.isfinite(matrix.diagonal()).all():
        raise np.linalg.LinAlgError("the covariance matrix is not positive definite")
    _clear_above(matrix)
    return matrix


def _factor_columns(matrix: Array, columns: slice) -> None:
    """Those to their left are the factor's already. The rows below the diagonal depend on no other row."""
    done, below = matrix[columns, : columns.start], matrix[columns.stop :]
    corner = matrix[columns, columns] = cholesky(matrix[columns, columns] - done @ done.T)

    def fill(rows: slice) -> None:
        below[rows, columns] = whiten(corner, below[rows, columns] - below[rows, : columns.start] @ done.T)

    threads.for_chunks(fill, len(below), _BLOCK)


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
    return _triangular("dtrsm", b"L", factor, np.array(rows, np.float64, order="C"), transposed)


def solve(factor: Array, rows: Array) -> Array:
    """(L Lᵀ)⁻¹ applied to a vector, or to each row of a matrix."""
    return whiten_transposed(factor, whiten(factor, rows))


def inner(left: Array, right: Array) -> Array:
    """left rightᵀ: the dot products of their rows."""
    if not left.size or not right.size:
        return np.zeros((len(left), len(right)))
    if _is_shared(2 * left.size * len(right)):
        return np.vstack(list(threads.map_chunks(lambda rows: left[rows] @ right.T, len(left), 2 * _BLOCK)))
    return np.asarray(blas.dgemm(1.0, right.T, left.T, trans_a=True).T)


def squared_norms(rows: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def log_determinant(factor: Array) -> float:
    """Of L Lᵀ."""
    return 2.0 * float(np.log(factor.diagonal()).sum())


def _lower_of_inverse(factor: Array) -> Array:
    """Of L Lᵀ. From the diagonal down, some of its columns follow from the corner of L that begins with them."""
    if not _is_shared(len(factor) ** 3 / 3):
        _lapack("dpotri", lower := factor.copy())
        return lower
    lower = np.zeros(factor.shape)

    def fill(columns: slice) -> None:
        corner = factor[columns.start :, columns.start :]
        rows = np.eye(columns.stop - columns.start, len(corner))
        for transposed in (False, True):
            _triangular("dtrsm", b"L", corner, rows, transposed)
        lower[columns.start :, columns] = rows.T

    threads.for_chunks(fill, len(factor), _BLOCK)
    _clear_above(lower)
    return lower


def evidence_pull(factor: Array, weights: Array) -> Array:
    """½ (α αᵀ - (L Lᵀ)⁻¹), the gradient of a Gaussian's log density by its covariance.

    It is folded into the lower triangle, which leaves its dot product with any symmetric matrix the same.
    """
    lower = _lower_of_inverse(factor)
    lower *= -1.0
    pull: Array = blas.dsyr(1.0, weights, a=lower.T, overwrite_a=True).T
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


def with_outer_products(factor: Array, rows: Array) -> Array:
    """The factor of L Lᵀ + rowsᵀ rows, by reflections, in O(n²) a row."""
    if not factor.size:
        return factor
    upper = lapack.dtpqrt(0, min(len(factor), 32, 8 * len(rows)), factor.T, rows)[0]
    upper *= np.copysign(1.0, upper.diagonal())[:, None]
    return np.asarray(upper.T)


@jit
def _folded(matrix: Array, first: int) -> tuple[Array, Array, Array]:
    """A matrix whose rows from `first` on reach one past the diagonal, made triangular by rotating its columns.

    It gives that, and the cosines and sines of the rotations of each column with the next.
    """
    size = len(matrix)
    out, cosines, sines = np.zeros((size, size)), np.ones(size), np.zeros(size)
    for i in range(size):
        for j in range(min(i + 1, first)):
            out[i, j] = matrix[i, j]
        if i >= first:
            rest = matrix[i, first]
            for j in range(first, i):
                out[i, j] = cosines[j] * rest + sines[j] * matrix[i, j + 1]
                rest = cosines[j] * matrix[i, j + 1] - sines[j] * rest
            out[i, i] = math.hypot(rest, matrix[i, i + 1])
            cosines[i], sines[i] = rest / out[i, i], matrix[i, i + 1] / out[i, i]
    return out, cosines, sines


@jit
def _rotated(matrix: Array, cosines: Array, sines: Array) -> Array:
    """Each row rotated with the next, in turn, and the last one dropped."""
    out, rest = np.empty((len(cosines), matrix.shape[1])), matrix[0].copy()
    for i in range(len(out)):
        for j in range(len(rest)):
            out[i, j] = cosines[i] * rest[j] + sines[i] * matrix[i + 1, j]
            rest[j] = cosines[i] * matrix[i + 1, j] - sines[i] * rest[j]
    return out


def without_row(factor: Array, other: Array, vector: Array, place: int) -> tuple[Array, Array, Array]:
    """The factor without one row and column of its matrix; and another factor and a vector, in its new basis."""
    smaller, cosines, sines = _folded(np.delete(factor, place, axis=0), place)
    other, vector = _rotated(other, cosines, sines), _rotated(vector[:, None].copy(), cosines, sines)[:, 0]
    return smaller, _folded(other, place)[0], vector


@jit
def without_direction(root: Array, place: int) -> Array:
    """A root of an inverse, once its matrix has lost a row and column: the other rows, made normal to that one."""
    out, direction = np.empty((len(root) - 1, root.shape[1])), root[place] / math.sqrt(np.sum(root[place] ** 2))
    for i in range(len(out)):
        row, along = root[i + (i >= place)], 0.0
        for j in range(len(row)):
            along += row[j] * direction[j]
        for j in range(len(row)):
            out[i, j] = row[j] - along * direction[j]
    return out


def inverse(factor: Array) -> Array:
    return np.asarray(lapack.dtrtri(factor.T, lower=False)[0].T) if factor.size else factor


def triangular_product(lower: Array, matrix: Array, transposed: bool = False) -> Array:
    """lower @ matrix, or lowerᵀ @ matrix. It may overwrite `matrix`."""
    return _triangular("dtrmm", b"R", lower, _own(matrix), transposed)


def pack(factor: Array) -> Array:
    """The lower triangle, row by row."""
    return np.asarray(factor[np.tri(len(factor), dtype=bool)])


def unpack(triangle: Array) -> Array:
    size = math.isqrt(2 * len(triangle))
    factor = np.zeros((size, size))
    factor[np.tri(size, dtype=bool)] = triangle
    return factor
