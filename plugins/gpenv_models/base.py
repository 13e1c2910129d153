"""What the Gaussian-process models share: options, prediction and storage around a posterior."""

import contextlib
from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

import numpy as np
import psutil
from numpy.typing import ArrayLike

import gpenv
from gpenv import Ability, checks
from gpenv.kernels import Expansion, Kernel, LogNormal, Mean, Variance
from gpenv.numerics import Array, linalg, threads
from gpenv_models import learning
from gpenv_models.hyperparameters import Hyperparameters, Space, Wishes

_CHUNK = 2**21  # covariances held at a time while predicting


class Stored(Protocol):
    @property
    def prior(self) -> Hyperparameters: ...

    def arrays(self) -> dict[str, Array]:
        """What the model's `_restore` makes it from again."""


class Posterior(Stored, Protocol):
    """Its mean is k(x, centres) weights, and its covariance k(x, z) - k(x, centres) Q k(centres, z)."""

    @property
    def centres(self) -> Array: ...
    @property
    def weights(self) -> Array: ...
    @property
    def log_evidence(self) -> float: ...

    @property
    def variance(self) -> Variance: ...

    def roots(self, cross: Array) -> tuple[Array, Array]:
        """Two matrices with a row for each of `cross`'s, A and B, such that cross Q crossᵀ = A Aᵀ - B Bᵀ."""

    def solve(self, cross: Array) -> Array:
        """cross Q."""


S = TypeVar("S", bound=Stored)
P = TypeVar("P", bound=Posterior)


class Process(gpenv.Model, Generic[S]):
    """A Gaussian process. Every hyperparameter, given or read, is in the units of the user's data.

    kernel: a kernel or its text. The default is the squared exponential with a length scale for each input.
    mean: "zero", "constant", "linear" or "quadratic", which are fitted; or a number or a `Mean`, which is kept.
    noise_variance: of one measurement.
    normalize: take hyperparameters that are not given from the data's scales, and not from unit ones.
    optimize: maximise the evidence. Given hyperparameters are then the first of `starts`.
    priors: a `LogNormal` for any of "lengthscale", "variance", "noise_variance", "period", "alpha" and "odds".
    shrink: pulls each length scale towards its input's spread, which helps with few rows of many inputs. It is the
        precision of a normal prior on the logarithm: 1 is moderate.
    """

    _posterior: S | None = None
    _scout_rows, _tolerance = learning.SCOUT_ROWS, learning.TOLERANCE

    def __init__(
        self,
        *,
        kernel: Kernel | str | None = None,
        mean: str | float | Mean = "constant",
        noise_variance: float | None = None,
        normalize: bool = True,
        optimize: bool = True,
        starts: int = 3,
        priors: Mapping[str, LogNormal] | None = None,
        seed: int = 0,
        shrink: float = 0.0,
    ) -> None:
        super().__init__(seed=seed)
        self._wishes = Wishes.checked(kernel, mean, noise_variance, normalize, priors)
        self._wishes.shrink = checks.positive("shrink", shrink) if shrink else 0.0
        self._optimize, self._starts = checks.flag("optimize", optimize), checks.whole("starts", starts)

    @abstractmethod
    def _restore(self, prior: Hyperparameters, arrays: dict[str, Array]) -> S: ...

    def _learn(
        self, evidence: learning.Evidence, space: Space, X: Array, targets: Array, steps: int = learning.STEPS
    ) -> Hyperparameters:
        if not (self._optimize and space.informative):
            return space.given
        random = np.random.default_rng(self.seed)
        return learning.learn(
            evidence, space, X, targets, self._starts, random, steps, self._scout_rows, self._tolerance
        )

    def _some(self, X: Array, y: Array, count: int) -> tuple[Array, Array]:
        """At most `count` of the rows, chosen at random and kept in their order."""
        rows = np.sort(np.random.default_rng(self.seed).choice(len(X), min(count, len(X)), replace=False))
        return X[rows], y[rows]

    def _adopt(self, posterior: S) -> Self:
        """The last step of a fit or an update, so that one that fails leaves the model as it was."""
        self._posterior = posterior
        return self

    @property
    def posterior(self) -> S:
        if self._posterior is None:
            raise self._not_fitted()
        return self._posterior

    @property
    def kernel(self) -> Kernel:
        return self._wishes.kernel if self._posterior is None else self._posterior.prior.kernel

    @property
    def mean(self) -> Mean:
        return self.posterior.prior.mean

    @property
    def noise_variance(self) -> float:
        return self.posterior.prior.noise_variance

    def state(self) -> dict[str, Any]:
        return {
            "options": self.given_options,
            "prior": self.posterior.prior._asdict(),
            "arrays": self.posterior.arrays(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        model = cls(**state["options"])
        return model._adopt(model._restore(Hyperparameters(**state["prior"]), state["arrays"]))


class GaussianProcess(Process[P]):
    """One whose mean is a sum of kernels around some centres."""

    abilities: ClassVar[Collection[str]] = tuple(Ability)

    def _adopt(self, posterior: P) -> Self:
        if not np.isfinite(posterior.weights).all():
            raise np.linalg.LinAlgError("the weights are not finite")
        vars(self).pop("_expansion", None)
        return super()._adopt(posterior)

    def log_evidence(self) -> float:
        return self.posterior.log_evidence

    @cached_property
    def _expansion(self) -> Expansion:
        posterior, has_own_std = self.posterior, type(self).predict is not GaussianProcess.predict
        variance = None if has_own_std else self._variance()
        return Expansion(posterior.centres.copy(), posterior.weights.copy(), self.kernel, self.mean, variance)

    def _variance(self) -> Variance:
        return self.posterior.variance

    def expansion(self) -> Expansion:
        return self._expansion

    def step(self, x: ArrayLike, return_std: bool = False) -> Any:
        if not return_std:
            return self._expansion.step(x)
        if self._expansion.has_compiled_std:
            return self._expansion.step_with_std(x)
        return super().step(x, return_std)

    def predict(self, X: ArrayLike, return_std: bool = False, return_cov: bool = False, noisy: bool = False) -> Any:
        """The mean, alone or with the std or the covariance: of the latent function, or if `noisy` of a measurement."""
        if return_std and return_cov:
            raise gpenv.GpenvError("Ask for return_std or for return_cov, not for both.")
        if not (return_std or return_cov):
            return self._expansion(X)
        posterior, noise = self.posterior, self.noise_variance if noisy else 0.0
        X = checks.rows(X, posterior.centres.shape[1])
        if return_cov:
            require_memory(len(X), 3, "A joint covariance", "Ask for return_std, or for fewer rows.")
            lost, regained = posterior.roots(self.kernel(X, posterior.centres))
            covariance = self.kernel(X) - linalg.inner(lost, lost) + linalg.inner(regained, regained)
            np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 0.0) + noise)
            return self._expansion(X), covariance
        mean, variance = self._moments(X)
        return mean, np.sqrt(variance + noise)

    def _moments(self, X: Array) -> tuple[Array, Array]:
        return latent_moments(self.posterior, X)

    def input_gradients(self, X: ArrayLike) -> tuple[Array, Array]:
        centres, weights = self.posterior.centres, self.posterior.weights
        X = checks.rows(X, centres.shape[1])
        _, by_mean = self.kernel.gradients(X, centres, np.tile(weights, (len(X), 1)))
        _, explained = self.kernel.gradients(X, centres, self.posterior.solve(self.kernel(X, centres)))
        _, by_prior = self.kernel.diagonal_gradients(X, np.ones(len(X)))
        return by_mean + self.mean.input_gradient(X), by_prior - 2 * explained


def latent_moments(posterior: Posterior, X: Array) -> tuple[Array, Array]:
    """The mean and the variance."""
    kernel = posterior.prior.kernel
    mean, variance = posterior.prior.mean(X), kernel.diagonal(X)
    for rows in threads.chunks(len(X), 256 + _CHUNK // (1 + len(posterior.centres))):
        cross = kernel(X[rows], posterior.centres)
        mean[rows] += np.einsum("ij,j->i", cross, posterior.weights)
        lost, regained = map(linalg.squared_norms, posterior.roots(cross))
        variance[rows] = np.maximum(variance[rows] - lost, 0.0) + regained
    return mean, variance


def require_memory(size: int, matrices: float, what: str, remedy: str) -> None:
    """Refuses work that needs more square `matrices` of that size than free memory holds."""
    needed = 8 * matrices * size**2
    if needed > 2**27 and needed > (free := psutil.virtual_memory().available):
        raise gpenv.GpenvError(
            f"{what} of {size:,} points needs {needed / 1e9:,.1f} GB of memory, "
            f"and {free / 1e9:.1f} GB are free. {remedy}"
        )


@contextlib.contextmanager
def fitting() -> Iterator[None]:
    """Around a fit or an update: it runs on gpenv's own threads, and a failed factorisation is explained."""
    try:
        with threads.own_threads:
            yield
    except np.linalg.LinAlgError as error:
        raise gpenv.GpenvError(
            f"The model is unchanged, because {error}. Give a larger noise_variance, or shorter length scales."
        ) from None
