"""A model of what a simulator, or the model of a sister machine, gets wrong."""

import copy
import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.models.model import Model, measurement_moments
from gpenv.models.predictor import Formula
from gpenv.numerics import Array
from gpenv.plants.parts import Choice

_ALIKE_NOISE = 0.5


def _noise(model: Model, x: Array) -> float:
    """The std of a measurement's noise, or NaN if the model does not know it."""
    try:
        latent, noisy = model.predict(x, return_std=True)[1], measurement_moments(model, x)[1]
    except (GpenvError, TypeError):
        return math.nan
    return float(np.sqrt(np.maximum(noisy**2 - latent**2, 0.0))[0])


class Prior:
    """A model or a function, as a checked function of rows. A model finds its own columns among the `names`."""

    def __init__(self, source: Any, names: list[str] | None) -> None:
        self.source, own = source, getattr(source, "input_names", None)
        self._function = getattr(source, "predict", source)
        if not callable(self._function):
            raise GpenvError(f"A prior must be a model, or a function of rows of inputs, and not {source!r}.")
        self.columns = None
        """Those that it gets, if they are not all in their order."""
        if own and names and own != names:
            self.columns = [names.index(checks.choice("input of a prior:", name, names)) for name in own]

    def __call__(self, X: Array) -> Array:
        values = self._function(X.copy() if self.columns is None else X[:, self.columns])
        return checks.column("The result of a prior", checks.finite("The result of a prior", values), len(X))


class Residual(Model, file_tag="residual"):
    """`weight` times the prior, plus a `model` of what that leaves. `names` are those of the inputs."""

    def __init__(self, prior: Any, model: Model, weight: float = 1.0, names: list[str] | None = None) -> None:
        self._prior, self.model, self.weight = Prior(prior, names), model, weight
        self.input_names = names

    @property
    def input_choices(self) -> Mapping[int, Choice]:
        return self.model.input_choices

    def _left(self, X: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
        X, y = checks.data(X, y)
        return X, y - self.weight * self._prior(X)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.model.fit(*self._left(X, y))
        return self

    def refine_prior(self, X: Array, y: Array) -> Self:
        """Lets a copy of a prior that is itself a model of measurements learn from these too, less the difference.

        The difference is smooth, so only that model can mend its own small errors. One that expects far less noise
        than there is would follow the noise, and stays as it is.
        """
        source, columns = self._prior.source, self._prior.columns
        if self.weight > 0 and isinstance(source, Model):
            rows = X if columns is None else X[:, columns]
            if self.weight * _noise(source, rows[:1]) >= _ALIKE_NOISE * _noise(self.model, X[:1]):
                targets = (y - np.ravel(self.model.predict(X))) / self.weight
                self._prior = Prior(copy.deepcopy(source).update(rows, targets), self.input_names)
        return self

    def update(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.model.update(*self._left(X, y))
        return self

    def predict(self, X: ArrayLike, return_std: bool = False, **options: Any) -> Any:
        rows = checks.rows(X, len(self.input_names) if self.input_names else None)
        expected, found = self.weight * self._prior(rows), self.model.predict(rows, return_std, **options)
        return (expected + np.ravel(found[0]), found[1]) if isinstance(found, tuple) else expected + np.ravel(found)

    def log_evidence(self) -> float:
        return self.model.log_evidence()

    def mean_formula(self) -> Formula:
        own = self.model.mean_formula()
        prior = self._prior.source.mean_formula() if isinstance(self._prior.source, Model) else None
        if prior is None or self._prior.columns or (prior.feed, prior.feed_details) != (own.feed, own.feed_details):
            raise GpenvError("Its prior is code, or a model of other inputs, and cannot be exported. Use gpenv fit.")
        weighted = [
            dataclasses.replace(
                part, weights=self.weight * part.weights,
                mean=part.mean.with_coefficients(self.weight * part.mean.coefficients),
            )
            for part in prior.outputs[0]
        ]  # fmt: skip
        names = None if self.target_name is None else [self.target_name]
        return own._replace(outputs=[own.outputs[0] + weighted], output_names=names)

    def state(self) -> dict[str, Any]:
        return {"prior": self._prior.source, "model": self.model, "weight": self.weight, "names": self.input_names}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(**state)
