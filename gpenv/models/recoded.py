"""A model that hands its inputs on to another in a different form."""

from abc import abstractmethod
from typing import Any, Self

from numpy.typing import ArrayLike

from gpenv.models import columns
from gpenv.models.model import Model
from gpenv.numerics import Array

HYPERPARAMETERS = ("kernel", "mean", "noise_variance")  # the attributes that a wrapper may take from its model


class Recoded(Model):
    """`model` gets the rows that `seen` makes of the inputs."""

    model: Model

    @abstractmethod
    def seen(self, X: ArrayLike) -> Array:
        """The rows as `model` gets them."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.model.fit(self.seen(X), y)
        return self

    def update(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.model.update(self.seen(X), y)
        return self

    def predict(self, X: ArrayLike, return_std: bool = False, **options: Any) -> Any:
        return self.model.predict(self.seen(X), return_std, **options)

    def step(self, x: ArrayLike, return_std: bool = False) -> Any:
        return self.model.step(self.seen(x).ravel(), return_std=return_std)

    @columns.by_name
    def sample(self, X: ArrayLike, count: int = 1, seed: int = 0) -> Array:
        return self.model.sample(self.seen(X), count, seed)

    def log_evidence(self) -> float:
        return self.model.log_evidence()

    def state(self) -> dict[str, Any]:
        return {"model": self.model}


def innermost(model: Model) -> Model:
    """The model inside all wrappers that recode its inputs."""
    return innermost(model.model) if isinstance(model, Recoded) else model
