"""The one way to put a model inside another: it sees other inputs, or learns another target."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gpenv.models import columns
from gpenv.models.model import Model
from gpenv.numerics import Array
from gpenv.plants.parts import Choice

HYPERPARAMETERS = ("kernel", "mean", "noise_variance")  # they are in the units of a model's own data


class Transformed(Model):
    """`model` gets the `inner_inputs`, and learns the `inner_targets`. `restored` turns its values back."""

    model: Model

    def inner_inputs(self, X: ArrayLike) -> Any:
        """The rows as `model` gets them."""
        return X

    def inner_targets(self, X: ArrayLike, y: ArrayLike) -> Any:
        """The targets as `model` learns them."""
        return y

    def restored(self, X: ArrayLike, values: Any) -> tuple[Any, Any]:
        """The targets that these values of `model` stand for at the rows X, and their slopes by those values."""
        return values, 1.0

    @property
    def input_choices(self) -> Mapping[int, Choice]:
        return self.model.input_choices

    def __getattr__(self, name: str) -> Any:
        if name not in HYPERPARAMETERS:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self.model, name)

    def fit(self, X: ArrayLike, y: ArrayLike, **options: Any) -> Self:
        self.model.fit(self.inner_inputs(X), self.inner_targets(X, y), **options)
        return self

    def update(self, X: ArrayLike, y: ArrayLike, **options: Any) -> Self:
        self.model.update(self.inner_inputs(X), self.inner_targets(X, y), **options)
        return self

    def predict(self, X: ArrayLike, return_std: bool = False, **options: Any) -> Any:
        found = self.model.predict(self.inner_inputs(X), return_std, **options)
        if not isinstance(found, tuple):
            return self.restored(X, np.ravel(found))[0]
        mean, slopes = self.restored(X, np.ravel(found[0]))
        return mean, found[1] * (np.outer(slopes, slopes) if options.get("return_cov") else slopes)

    def step(self, x: ArrayLike, return_std: bool = False) -> Any:
        row = np.reshape(x, (1, -1))
        inner = np.ravel(self.inner_inputs(row))
        value, std = self.model.step(inner, return_std=True) if return_std else (self.model.step(inner), 0.0)
        mean, slope = self.restored(row, value)
        mean = np.asarray(mean).item()
        return (mean, float(slope * std)) if return_std else mean

    @columns.by_name
    def sample(self, X: ArrayLike, count: int = 1, seed: int = 0) -> Array:
        return np.asarray(self.restored(X, self.model.sample(self.inner_inputs(X), count, seed))[0])

    def log_evidence(self) -> float:
        return self.model.log_evidence()

    def state(self) -> dict[str, Any]:
        return {"model": self.model}


def innermost(model: Model) -> Model:
    """The model inside all transforms."""
    return innermost(model.model) if isinstance(model, Transformed) else model
