"""A model that sees some of its inputs as logarithms."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.models.model import Model
from gpenv.models.predictor import Feature, Formula, names_of_target
from gpenv.models.transformed import Transformed
from gpenv.numerics import Array


class LogInputs(Transformed, file_tag="log-inputs"):
    """`model` gets the logarithms of the inputs for which `logarithmic` is true. Callers give them as they are."""

    def __init__(self, model: Model, logarithmic: Sequence[bool]) -> None:
        self.model, self.logarithmic = model, np.array(logarithmic, dtype=bool)

    def inner_inputs(self, X: ArrayLike) -> Array:
        rows = checks.rows(X, len(self.logarithmic))
        refused = (rows <= 0) & self.logarithmic
        if refused.any():
            row, column = np.argwhere(refused)[0]
            name = self.input_names[column] if self.input_names else column
            raise GpenvError(
                f"The input {name!r} is logarithmic, and row {row + 1} has {rows[row, column]:g}. Keep it above 0."
            )
        rows[:, self.logarithmic] = np.log(rows[:, self.logarithmic])
        return rows

    def input_gradients(self, X: ArrayLike) -> tuple[Array, Array]:
        by_mean, by_variance = self.model.input_gradients(self.inner_inputs(X))
        sizes = np.where(self.logarithmic, checks.rows(X, len(self.logarithmic)), 1.0)
        return by_mean / sizes, by_variance / sizes

    def mean_formula(self) -> Formula:
        names = names_of_target(self)
        features = [Feature(column, is_logarithm=bool(log)) for column, log in enumerate(self.logarithmic)]
        return self.model.mean_formula()._replace(output_names=names, feed="features", feed_details=features)

    def state(self) -> dict[str, Any]:
        return super().state() | {"logarithmic": self.logarithmic.tolist()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(**state)
