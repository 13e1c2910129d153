"""A kernel from the user's own formula."""

import copy
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.kernels.algebra import Leaf
from gpenv.numerics import Array

_STEP = 1e-5  # of central differences: in a hyperparameter's logarithm, and in spreads of an input
_BLOCK = 64  # rows, whose covariances give their variances
_PROBES = 12  # points on which the formula is checked


class Custom(Leaf):
    """A kernel from your own formula: variance × function(X, Z, **hyperparameters).

    The function gives the covariances between the rows of X and those of Z.
    Each hyperparameter is above 0, and is one number or an array. A model learns them, from the values given here.
    It is not compiled, and its gradients are finite differences.
    """

    is_compiled = False

    def __init__(
        self, function: Callable[..., ArrayLike], variance: float | None = None, **hyperparameters: Any
    ) -> None:
        if not callable(function):
            raise GpenvError(f"A Custom kernel needs a function of X and Z, and not {function!r}.")
        self.function, self.name = function, getattr(function, "__name__", type(function).__name__)
        self.variance = None if variance is None else checks.positive("variance", variance)
        self.hyperparameters = {name: _checked(name, value) for name, value in hyperparameters.items()}
        self.probes: Array | None = None
        """Some points like the data, once a model has shown it those."""

    def __repr__(self) -> str:
        given = {"variance": self.variance, **self.hyperparameters}
        listed = (f", {name}={np.asarray(value).tolist()!r}" for name, value in given.items() if value is not None)
        return f"Custom({self.name}{''.join(listed)})"

    def learned(self) -> dict[str, Array]:
        values = {"variance": self.variance or 1.0, **self.hyperparameters}
        return {name: np.ravel(value) for name, value in values.items()}

    def with_learned(self, values: Iterator[float]) -> Self:
        changed = copy.copy(self)
        changed.variance = float(next(values))
        changed.hyperparameters = {
            name: np.reshape([next(values) for _ in np.ravel(old)], np.shape(old))[()]
            for name, old in self.hyperparameters.items()
        }
        return changed

    def scaled_to(self, centre: Array, spread: Array, variance: float, keep: bool = True) -> Self:
        scaled = copy.copy(self)
        scaled.probes = centre + spread * np.random.default_rng(0).uniform(-1, 1, (_PROBES, len(centre)))
        covariance = self._formula(scaled.probes, scaled.probes)
        size = float(covariance.diagonal().mean())
        is_symmetric = np.allclose(covariance, covariance.T, rtol=0, atol=1e-9 * abs(size))
        if not (size > 0 and is_symmetric and np.linalg.eigvalsh(covariance)[0] > -1e-8 * size):
            raise GpenvError(
                f"{self.name} is no kernel: among {_PROBES} points like the data, its matrix is not symmetric and "
                "positive semi-definite. Check its formula."
            )
        if self.variance is None or not keep:
            scaled.variance = variance / size
        return scaled

    def _formula(self, X: Array, Z: Array) -> Array:
        values = checks.floats(f"The result of {self.name}", self.function(X.copy(), Z.copy(), **self.hyperparameters))
        if values.shape != (len(X), len(Z)):
            raise GpenvError(
                f"{self.name} gave the shape {values.shape} for {len(X)} and {len(Z)} rows. It must give a row for "
                "each of X's, with a covariance for each of Z's."
            )
        return checks.finite(f"The result of {self.name}", values)

    def __call__(self, X: ArrayLike, Z: ArrayLike | None = None) -> Array:
        X = checks.rows(X)
        Z = X if Z is None else checks.rows(Z, X.shape[1], "Z")
        return (self.variance or 1.0) * self._formula(X, Z) if len(X) and len(Z) else np.zeros((len(X), len(Z)))

    def diagonal(self, X: ArrayLike, white: bool = True) -> Array:
        X = checks.rows(X)
        return np.concatenate([np.zeros(0), *(self(X[k : k + _BLOCK]).diagonal() for k in range(0, len(X), _BLOCK))])

    def gradients(self, X: ArrayLike, Z: ArrayLike | None, weights: ArrayLike) -> tuple[Array, Array]:
        X, pull = checks.rows(X), checks.floats("weights", weights)
        Z = X if Z is None else Z
        return self._differences(lambda kernel, rows: np.sum(pull * kernel(rows, Z), axis=1), X)

    def diagonal_gradients(self, X: ArrayLike, weights: ArrayLike, white: bool = True) -> tuple[Array, Array]:
        pull = checks.floats("weights", weights)
        return self._differences(lambda kernel, rows: pull * kernel.diagonal(rows), checks.rows(X))

    def _differences(self, terms: Callable[["Custom", Array], Array], X: Array) -> tuple[Array, Array]:
        """The gradients of the sum of `terms`, which has one for each row of X: by `log_parameters`, and by X."""
        logarithms, spreads = self.log_parameters, (X if self.probes is None else self.probes).std(axis=0)
        by_parameters, by_X = np.empty(len(logarithms)), np.empty(X.shape)
        for k, step in enumerate(_STEP * np.eye(len(logarithms))):
            above, below = (terms(self.with_log_parameters(logarithms + each), X) for each in (step, -step))
            by_parameters[k] = np.sum(above - below) / (2 * _STEP)
        for k, step in enumerate(np.diag(_STEP * np.where(spreads > 0, spreads, 1.0))):
            by_X[:, k] = (terms(self, X + step) - terms(self, X - step)) / (2 * step[k])
        return by_parameters, by_X

    def row(self, dimensions: int) -> Array:
        raise self._not_compiled()

    def gather(self, by_row: Array) -> Array:
        raise self._not_compiled()

    def _not_compiled(self) -> GpenvError:
        return GpenvError(
            f"The kernel {self.name} is Python code, and cannot be compiled or exported. Use a standard one."
        )


def _checked(name: str, value: Any) -> Any:
    array = checks.finite(name, value)
    if name in ("mean", "noise_variance"):
        raise GpenvError(f"{name} is the model's own. Give the kernel's hyperparameter another name.")
    if not array.size or array.min() <= 0:
        raise GpenvError(f"{name} must be above 0, not {value!r}.")
    return array[()]
