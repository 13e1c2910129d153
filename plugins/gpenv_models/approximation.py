"""What models share whose posterior is no single sum of kernels, and is made again from the rows when it is loaded."""

from abc import abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from gpenv import Ability, GpenvError, checks
from gpenv.numerics import Array, threads
from gpenv_models import composite, exact
from gpenv_models.base import Process, fitting
from gpenv_models.hyperparameters import Hyperparameters, Space

Layout = dict[str, Any]
"""Arrays that a fit chooses beside the hyperparameters, such as a partition. What it solved on the way is "solved"."""

_CHUNK = 2**14  # rows to predict at a time


@dataclass(frozen=True, eq=False)
class Conditioned:
    prior: Hyperparameters
    X: Array
    y: Array
    layout: Layout
    solved: Any  # what the model's `_solve` made of all that

    def arrays(self) -> dict[str, Array]:
        return {"inputs": self.X, "targets": self.y, **self.layout}


class Approximation(Process[Conditioned]):
    """A subclass chooses a prior and a layout, solves for them, and gives moments."""

    abilities: ClassVar[Collection[str]] = (Ability.PRIORS, Ability.SAFE_STD)

    @abstractmethod
    def _choose(self, space: Space, X: Array, y: Array) -> tuple[Hyperparameters, Layout]: ...

    @abstractmethod
    def _solve(self, prior: Hyperparameters, X: Array, y: Array, layout: Layout) -> Any: ...

    @abstractmethod
    def _moments(self, X: Array, noisy: bool) -> tuple[Array, Array]:
        """The mean and the variance."""

    def _learn_in_groups(self, space: Space, X: Array, y: Array) -> Hyperparameters:
        if not (self._optimize and space.informative):
            return space.given
        return composite.learn(partial(self._learn, exact.evidence), self._wishes, space, X, y, self.seed)

    def _means(self, X: Array) -> Array:
        return self._moments(X, False)[0]

    def _grown(self, X: Array, y: Array) -> Conditioned:
        """For the old rows with more after them."""
        return self._conditioned(self.posterior.prior, X, y, self.posterior.layout)

    def _conditioned(self, prior: Hyperparameters, X: Array, y: Array, layout: Layout) -> Conditioned:
        solved = layout.pop("solved") if "solved" in layout else self._solve(prior, X, y, layout)
        return Conditioned(prior, X, y, layout, solved)

    @fitting()
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X, y = checks.data(X, y)
        prior, layout = self._choose(Space(self._wishes, X, y), X, y)
        return self._adopt(self._conditioned(prior, X, y, layout))

    @fitting()
    def update(self, X: ArrayLike, y: ArrayLike) -> Self:
        if (old := self._posterior) is None:
            return self.fit(X, y)
        X, y = checks.data(X, y, old.X.shape[1])
        return self._adopt(self._grown(np.vstack([old.X, X]), np.append(old.y, y)))

    def predict(self, X: ArrayLike, return_std: bool = False, return_cov: bool = False, noisy: bool = False) -> Any:
        """The mean, alone or with the std: of the latent function, or if `noisy` of a measurement."""
        if return_cov:
            raise GpenvError(f"{type(self).__name__} has no joint covariance. Use a model that does, such as 'vfe'.")
        X = checks.rows(X, self.posterior.X.shape[1])
        parts = [X[rows] for rows in threads.chunks(len(X), _CHUNK)]
        if not return_std:
            return np.concatenate([[], *map(self._means, parts)])
        mean, variance = np.hstack([np.zeros((2, 0)), *(self._moments(part, noisy) for part in parts)])
        return mean, np.sqrt(np.maximum(variance, 0.0))

    def _restore(self, prior: Hyperparameters, arrays: dict[str, Array]) -> Conditioned:
        layout = dict(arrays)
        return self._conditioned(prior, layout.pop("inputs"), layout.pop("targets"), layout)
