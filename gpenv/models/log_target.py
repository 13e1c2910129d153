"""A model that learns the logarithm of its target."""

import dataclasses
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.models.model import Model
from gpenv.models.predictor import Formula, names_of_target
from gpenv.models.transformed import Transformed
from gpenv.numerics import Array


class LogTarget(Transformed, file_tag="log-target"):
    """`model` learns f = log(y + shift), which suits a target whose effects and noise grow with its size.

    Its mean is exp(f + noise variance / 2) - shift, which is that of a measurement. The std follows by its slope.
    """

    def __init__(self, model: Model, shift: float) -> None:
        self.model, self.shift = model, shift
        self.input_names = model.input_names
        self._log_jacobian: float | None = None  # Σ log(df/dy) = -Σ f over the rows, once `fit` has seen them

    def inner_targets(self, X: ArrayLike, y: ArrayLike) -> Array:
        shifted = checks.finite("y", y) + self.shift
        if np.any(shifted <= 0):
            raise GpenvError(
                f"This model learns a logarithm, and needs targets above {0 - self.shift:g}. Fit one anew on all rows."
            )
        return np.log(shifted)

    def restored(self, X: ArrayLike, values: Any) -> tuple[Any, Any]:
        slopes = np.exp(values + self.noise_variance / 2)
        return slopes - self.shift, slopes

    def fit(self, X: ArrayLike, y: ArrayLike, **options: Any) -> Self:
        super().fit(X, y, **options)
        self._log_jacobian = -float(self.inner_targets(X, y).sum())
        return self

    def update(self, X: ArrayLike, y: ArrayLike, **options: Any) -> Self:
        super().update(X, y, **options)
        if self._log_jacobian is not None:
            self._log_jacobian -= float(self.inner_targets(X, y).sum())
        return self

    def log_evidence(self) -> float:
        """The log density of the targets in their own units: log p(y) = log p(f) - Σ log(y + shift).

        That holds for a `model` whose evidence counts every row, as that of `exact` and of `dtc-me` does.
        """
        of_logarithms = self.model.log_evidence()
        if self._log_jacobian is None:
            raise self._lacks("log_evidence")
        return of_logarithms + self._log_jacobian

    def input_gradients(self, X: ArrayLike) -> tuple[Array, Array]:
        logarithms, std = self.model.predict(X, return_std=True)
        by_mean, by_variance = self.model.input_gradients(X)
        slopes = self.restored(X, logarithms)[1][:, None]
        return slopes * by_mean, slopes**2 * (by_variance + 2 * std[:, None] ** 2 * by_mean)

    def _lacks(self, method: str) -> GpenvError:
        return GpenvError(
            f"This model learns the logarithm of its target, and has no {method}(). Its `model` has one for that "
            "logarithm. `gpenv fit --model exact` gives a model of the target itself."
        )

    def mean_formula(self) -> Formula:
        inner = self.model.mean_formula()
        ((first, *others),) = inner.outputs
        coefficients = first.mean.coefficients
        coefficients[0] += self.noise_variance / 2
        first = dataclasses.replace(first, mean=first.mean.with_coefficients(coefficients))
        return inner._replace(outputs=[[first, *others]], output_names=names_of_target(self), log_shift=self.shift)

    def state(self) -> dict[str, Any]:
        return super().state() | {"shift": self.shift, "log_jacobian": self._log_jacobian}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        loaded = cls(state["model"], state["shift"])
        loaded._log_jacobian = state.get("log_jacobian")
        return loaded
