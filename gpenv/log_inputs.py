"""A model that sees some of its inputs as logarithms."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.numerics import Array
from gpenv.protocols.model import Model


class LogInputs(Model):
    """`model` gets the logarithms of the inputs for which `logarithmic` is true. Callers give them as they are."""

    def __init__(self, model: Model, logarithmic: Sequence[bool]) -> None:
        self.model, self.logarithmic = model, np.array(logarithmic, dtype=bool)

    def _seen(self, X: ArrayLike) -> Array:
        rows = checks.rows(X, len(self.logarithmic))
        if np.any(rows[:, self.logarithmic] <= 0):
            raise GpenvError(
                f"The inputs {np.flatnonzero(self.logarithmic).tolist()} are logarithmic. Keep them above 0."
            )
        rows[:, self.logarithmic] = np.log(rows[:, self.logarithmic])
        return rows

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.model.fit(self._seen(X), y)
        return self

    def update(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.model.update(self._seen(X), y)
        return self

    def predict(self, X: ArrayLike, return_std: bool = False, **options: Any) -> Any:
        return self.model.predict(self._seen(X), return_std, **options)

    def step(self, x: ArrayLike) -> float:
        return self.model.step(self._seen(x).ravel())

    def log_evidence(self) -> float:
        return self.model.log_evidence()

    def state(self) -> dict[str, Any]:
        return {"model": self.model, "logarithmic": self.logarithmic.tolist()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(**state)
