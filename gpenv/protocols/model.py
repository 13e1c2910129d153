"""The contract of a model: one output, learned from rows of inputs."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.errors import GpenvError, unknown
from gpenv.numerics import Array
from gpenv.protocols import columns
from gpenv.protocols.options import Remembered

if TYPE_CHECKING:
    from gpenv.kernels import Expansion


class Ability(StrEnum):
    """What a model can do beyond `fit` and `predict`."""

    COVARIANCE = "covariance"  # predict(X, return_cov=True)
    GRADIENTS = "gradients"  # input_gradients(X)
    EXPANSION = "expansion"  # expansion()
    PRIORS = "priors"  # the options kernel, mean, noise_variance and priors, and predict(..., noisy=True)
    SAFE_STD = "safe_std"  # its std grows away from the data


class Model(Remembered, ABC):
    """Subclass it, and implement `fit` and `predict`. The constructor's keywords are its options, `seed` among them.

    The base updates by refitting, and saves the options and the data.
    """

    abilities: ClassVar[Collection[str]] = ()
    classifier: ClassVar[bool] = False  # it is fitted to labels, and has `probability(X)`
    most_inputs: ClassVar[float] = np.inf

    input_names: list[str] | None = None
    target_name: str | None = None
    _training_data: tuple[Array, Array] | None = None

    def __init__(self, *, seed: int = 0) -> None:
        self.seed = checks.whole("seed", seed, least=0)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for ability in cls.abilities:
            if ability not in list(Ability):
                raise unknown(f"ability of {cls.__name__}:", ability, map(str, Ability))
        if "fit" in vars(cls) and (cls.update is Model.update or cls.state is Model.state):
            cls.fit = _keeping_data(cls.fit)  # type: ignore[method-assign]
        for name in vars(cls).keys() & {"fit", "update", "predict", "input_gradients", "probability"}:
            setattr(cls, name, (columns.remembering if name == "fit" else columns.by_name)(vars(cls)[name]))

    @abstractmethod
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learns from scratch. X has a row for each value in y."""

    @abstractmethod
    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The mean at each row, or the mean and the latent standard deviation."""

    @columns.by_name
    def update(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Adds one row or several."""
        if self._training_data is None:
            return self.fit(X, y)
        old_X, old_y = self._training_data
        X, y = checks.data(X, y, old_X.shape[1])
        return self.fit(np.vstack([old_X, X]), np.concatenate([old_y, y]))

    def step(self, x: ArrayLike) -> float:
        """The mean at one point."""
        width = None if self._training_data is None else self._training_data[0].shape[1]
        return float(np.ravel(self.predict(checks.rows(checks.floats("x", x).reshape(1, -1), width, "x")))[0])

    def log_evidence(self) -> float:
        """The log probability density of the targets so far, in their own units."""
        raise self._lacks("log_evidence")

    def input_gradients(self, X: ArrayLike) -> tuple[Array, Array]:
        """The gradients of the mean and of the latent variance by the inputs, each with the shape of X."""
        raise self._lacks("input_gradients")

    def expansion(self) -> "Expansion":
        """The predictive mean as plain arrays."""
        raise self._lacks("expansion")

    def state(self) -> dict[str, Any]:
        """What `from_state` needs: nested dicts and lists of JSON values, arrays, kernels, means and models."""
        if self._training_data is None:
            raise self._not_fitted()
        return {"options": self.given_options, "X": self._training_data[0], "y": self._training_data[1]}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(**state["options"]).fit(state["X"], state["y"])

    def save(self, path: str | Path) -> None:
        """Writes a file that `gpenv.load` reads."""
        from gpenv.storage import model_file

        model_file.save(self, path)

    def _lacks(self, method: str) -> GpenvError:
        return GpenvError(f"{type(self).__name__} has no {method}(). Use a model that does, such as 'exact'.")

    def _not_fitted(self) -> GpenvError:
        return GpenvError(f"This {type(self).__name__} has no data yet. Call fit(X, y) first.")


def _keeping_data(fit: Callable[..., Any]) -> Any:
    @functools.wraps(fit)
    def fit_and_keep(self: Model, X: ArrayLike, y: ArrayLike, *arguments: Any, **options: Any) -> Model:
        X, y = checks.data(X, y)
        fit(self, X.copy(), y.copy(), *arguments, **options)
        self._training_data = X, y
        return self

    return fit_and_keep
