"""Rows in cells of equal size, by halving along the widest direction."""

from typing import NamedTuple, Self

import numpy as np

from gpenv.kernels import Kernel
from gpenv.numerics import Array, Indices, covariance
from gpenv.numerics.scaling import column_scales

_SOME = 2000  # rows that show the widest direction


def rates(kernel: Kernel, X: Array) -> Array:
    """For each input, 1 over its shortest length scale; with none in the kernel, 1 over its std."""
    d = X.shape[1]
    factors = kernel.arrays(d)[0] if kernel.is_compiled else np.zeros((0, covariance.WEIGHTS))
    weights = factors[factors[:, covariance.KIND] < covariance.PERIODIC, covariance.WEIGHTS :][:, :d]
    return np.asarray(np.sqrt(weights.max(axis=0)) if len(weights) else 1 / column_scales(X))


def groups(labels: Indices, count: int) -> list[Indices]:
    """The rows that have each label from 0 on."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.searchsorted(labels[order], np.arange(count)))[1:]


class Partition(NamedTuple):
    """Row k of `planes` parts the cells up to k from those after it: a normal, and then an offset."""

    planes: Array
    labels: Indices  # of the rows that it was made from

    @classmethod
    def of(cls, X: Array, count: int, scales: Array) -> Self:
        """Distances are those of X × `scales`."""
        count = min(count, len(X))
        planes, labels = np.zeros((count - 1, X.shape[1] + 1)), np.zeros(len(X), np.intp)
        open_ = [(np.arange(len(X)), 0, count)]
        while open_:
            rows, low, high = open_.pop()
            labels[rows] = low
            if (middle := (low + high) // 2) > low:
                some = X[rows[:: 1 + len(rows) // _SOME]] * scales
                normal = scales * np.linalg.eigh(np.atleast_2d(np.cov(some.T)))[1][:, -1]
                rows, cut = (
                    rows[np.argsort(X[rows] @ normal, kind="stable")],
                    len(rows) * (middle - low) // (high - low),
                )
                planes[middle - 1] = *normal, np.mean(X[rows[cut - 1 : cut + 1]] @ normal)
                open_ += [(rows[:cut], low, middle), (rows[cut:], middle, high)]
        return cls(planes, labels)

    @property
    def cells(self) -> list[Indices]:
        return groups(self.labels, len(self.planes) + 1)

    def find(self, X: Array) -> Indices:
        """The cell of each point."""
        low, high = np.zeros(len(X), np.intp), np.full(len(X), len(self.planes) + 1)
        while (open_ := high - low > 1).any():
            planes = self.planes[(middle := (low + high) // 2) - 1]
            beyond = np.einsum("ij,ij->i", X, planes[:, :-1]) > planes[:, -1]
            low, high = np.where(open_ & beyond, middle, low), np.where(open_ & ~beyond, middle, high)
        return low

    def with_rows(self, X: Array) -> Self:
        return type(self)(self.planes, np.append(self.labels, self.find(X)))
