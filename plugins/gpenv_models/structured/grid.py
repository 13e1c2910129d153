"""A regular grid, on which a kernel that is a product over the inputs is a Kronecker product of Toeplitz matrices."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy import fft, linalg, sparse

from gpenv.kernels import Kernel
from gpenv.numerics import Array

_DENSE = 1000  # nodes, up to which an axis has its eigenvectors as a matrix
_NEGLIGIBLE = 1e-12  # of the largest eigenvalue


def _hartley(values: Array, length: int) -> Array:
    """Its own inverse. Its columns are the eigenvectors of every symmetric circulant matrix."""
    spectrum = fft.fft(values, length, axis=1, norm="ortho")
    return np.asarray(spectrum.real - spectrum.imag)


class _Root:
    """R, such that R Rᵀ is the Toeplitz matrix with that first column. It applies to the middle axis of three.

    On a long axis that matrix is a corner of a circulant one, and a product takes a Fourier transform.
    """

    def __init__(self, column: Array) -> None:
        self.nodes, self._matrix = len(column), None
        if self.nodes > _DENSE and abs(column[self.nodes // 2 :]).max() < 1e-6:
            self._length = fft.next_fast_len(3 * self.nodes // 2)
            lags = np.minimum(np.arange(self._length), self._length - np.arange(self._length))
            eigenvalues = fft.fft(column[lags]).real
        else:
            eigenvalues, self._matrix = linalg.eigh(linalg.toeplitz(column))
        self._kept = eigenvalues > _NEGLIGIBLE * eigenvalues.max()
        self.eigenvalues = eigenvalues[self._kept]
        if self._matrix is not None:
            self._matrix = self._matrix[:, self._kept] * np.sqrt(self.eigenvalues)

    def __call__(self, values: Array, transposed: bool) -> Array:
        if self._matrix is not None:
            matrix = self._matrix.T if transposed else self._matrix
            return np.asarray((values[..., 0] @ matrix.T)[..., None] if values.shape[2] == 1 else matrix @ values)
        if transposed:
            return np.asarray(_hartley(values, self._length)[:, self._kept] * np.sqrt(self.eigenvalues)[:, None])
        spectrum = np.zeros((len(values), self._length, values.shape[2]))
        spectrum[:, self._kept] = values * np.sqrt(self.eigenvalues)[:, None]
        return _hartley(spectrum, self._length)[:, : self.nodes]


@dataclass(eq=False)
class Grid:
    """`nodes` along each input, from one step below `low` to two or more above `high`."""

    kernel: Kernel
    low: Array
    high: Array
    step: Array

    def __post_init__(self) -> None:
        self.nodes = np.floor((self.high - self.low) / self.step).astype(int) + 4
        self.variance = float(self.kernel.diagonal(self.low[None])[0])

    @functools.cached_property
    def _roots(self) -> list[_Root]:
        lines = [np.outer(np.arange(count), step) for count, step in zip(self.nodes, np.diag(self.step), strict=True)]
        return [_Root(self.kernel(line, line[:1])[:, 0] / self.variance) for line in lines]

    @property
    def eigenvalues(self) -> Array:
        return np.asarray(functools.reduce(np.kron, [root.eigenvalues for root in self._roots]) * self.variance)

    def root(self, values: Array, transposed: bool = False) -> Array:
        """R or Rᵀ times each column, where R Rᵀ is the covariance of the nodes."""
        done, columns = 1, values.shape[1]
        for root in self._roots:
            values = root(values.reshape(done, root.nodes if transposed else len(root.eigenvalues), -1), transposed)
            done *= values.shape[1]
        return values.reshape(-1, columns) * math.sqrt(self.variance)

    def interpolation(self, X: Array) -> sparse.csr_array:
        """From the nodes to points within the box, by a cubic through the four nearest along each input."""
        places, weights = np.zeros((len(X), 1), np.intp), np.ones((len(X), 1))
        for position, count in zip(((X - self.low) / self.step).T, self.nodes, strict=True):
            t = position - (first := position.astype(np.intp))
            a, b, c = t + 1, t - 1, t - 2
            own = np.column_stack([-t * b * c / 6, a * b * c / 2, -a * t * c / 2, a * t * b / 6])
            places = ((count * places + first[:, None])[:, :, None] + np.arange(4)).reshape(len(X), -1)
            weights = (weights[:, :, None] * own[:, None]).reshape(len(X), -1)
        starts = np.arange(len(X) + 1) * places.shape[1]
        return sparse.csr_array((weights.ravel(), places.ravel(), starts), (len(X), self.nodes.prod()))
