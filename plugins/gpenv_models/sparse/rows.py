"""The training rows of a sparse model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gpenv.numerics import Array


@dataclass(eq=False)
class _Store:
    columns: list[Array]
    used: int


@dataclass(frozen=True, eq=False)
class Rows:
    """They never change. Longer ones share their memory, so that adding a row does not copy all the others."""

    _store: _Store
    count: int

    @classmethod
    def of(cls, inputs: Array, residuals: Array, noise: Array) -> Self:
        return cls(_Store([inputs, residuals, noise], len(inputs)), len(inputs))

    @property
    def inputs(self) -> Array:
        return self._store.columns[0][: self.count]

    @property
    def residuals(self) -> Array:
        """The targets less the prior mean."""
        return self._store.columns[1][: self.count]

    @property
    def noise(self) -> Array:
        """Λ: each row's variance around the function of the centres."""
        return self._store.columns[2][: self.count]

    def extended(self, *more: Array) -> Self:
        """By more inputs, residuals and noise."""
        store, count = self._store, self.count + len(more[0])
        if store.used != self.count or len(store.columns[0]) < count:
            capacity = max(count, self.count + self.count // 4 + 64)
            store = _Store([np.empty((capacity, *column.shape[1:])) for column in store.columns], self.count)
            for column, old in zip(store.columns, self._store.columns, strict=True):
                column[: self.count] = old[: self.count]
        for column, new in zip(store.columns, more, strict=True):
            column[self.count : count] = new
        store.used = count
        return type(self)(store, count)
