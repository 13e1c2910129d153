"""A mixture of Gaussian-process priors, for hyperparameters known only roughly (Schreiter 2020, 4.2.2)."""

import copy
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

import gpenv
from gpenv import Ability
from gpenv.kernels import SE, Kernel, Mean, parse
from gpenv.numerics import Array
from gpenv_models.exact import Exact

_STRETCHES = (0.25, 0.5, 1.0, 2.0)  # of the length scales, where one kernel stands for the whole mixture


class PriorMixture(gpenv.Model):
    """Exact Gaussian processes with fixed hyperparameters, each weighted by its evidence.

    kernels: one for each component. Without them the components are `kernel`, with its length scales stretched
    by ¼, ½, 1 and 2; with `optimize`, that kernel and the noise are learned first.
    The other options are those of the exact model.
    """

    abilities = (Ability.COVARIANCE, Ability.GRADIENTS, Ability.SAFE_STD)

    def __init__(
        self,
        *,
        kernels: Sequence[Kernel | str] | None = None,
        kernel: Kernel | str | None = None,
        mean: str | float | Mean = "constant",
        noise_variance: float | None = None,
        normalize: bool = True,
        optimize: bool = True,
        seed: int = 0,
    ) -> None:
        super().__init__(seed=seed)
        if kernels is not None and (not isinstance(kernels, list | tuple) or not kernels or kernel is not None):
            raise gpenv.GpenvError("Give kernels as a list of at least one, or give kernel, and not both.")
        self._kernels = [parse(each) for each in kernels or ()]
        self._shared: dict[str, Any] = {"mean": mean, "noise_variance": noise_variance, "normalize": normalize}
        self._centre = Exact(kernel=kernel or SE(), optimize=optimize, seed=seed, **self._shared)
        self._components: list[Exact] = []

    @property
    def components(self) -> list[Exact]:
        if not self._components:
            raise self._not_fitted()
        return self._components

    @property
    def weights(self) -> Array:
        """The components' shares of the evidence: ω_j = p(y | θ_j) / Σ p(y | θ_k) (4.13)."""
        return np.asarray(special.softmax([component.log_evidence() for component in self.components]))

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        kernels, shared = self._kernels, self._shared
        if not kernels:
            centre = copy.copy(self._centre).fit(X, y)
            lengths = np.array(centre.kernel.parameter_names) == "lengthscale"
            kernels = [
                centre.kernel.with_log_parameters(centre.kernel.log_parameters + math.log(s) * lengths)
                for s in _STRETCHES
            ]
            shared = {"mean": centre.mean, "noise_variance": centre.noise_variance}
        self._components = [Exact(kernel=kernel, optimize=False, **shared).fit(X, y) for kernel in kernels]
        return self

    def update(self, X: ArrayLike, y: ArrayLike) -> Self:
        if not self._components:
            return self.fit(X, y)
        self._components = [copy.copy(component).update(X, y) for component in self._components]
        return self

    def log_evidence(self) -> float:
        """With the components equally likely beforehand."""
        return float(
            special.logsumexp([each.log_evidence() for each in self.components]) - math.log(len(self.components))
        )

    def step(self, x: ArrayLike, return_std: bool = False) -> Any:
        weights = self.weights
        if not return_std:
            return float(weights @ [component.step(x) for component in self.components])
        means, stds = np.transpose([component.step(x, return_std=True) for component in self.components])
        mean = float(weights @ means)
        return mean, math.sqrt(weights @ (stds**2 + (means - mean) ** 2))

    def predict(self, X: ArrayLike, return_std: bool = False, return_cov: bool = False, noisy: bool = False) -> Any:
        """The mixture's moments: the mean μ = Σ ω_j μ_j, and the variance Σ ω_j (σ_j² + (μ_j - μ)²) (4.11)."""
        weights = self.weights
        parts = [component.predict(X, return_std, return_cov, noisy) for component in self.components]
        if not (return_std or return_cov):
            return weights @ parts
        means, spreads = map(np.array, zip(*parts, strict=True))
        gaps = means - weights @ means
        if return_cov:
            return weights @ means, np.tensordot(weights, spreads, 1) + (gaps.T * weights) @ gaps
        return weights @ means, np.sqrt(weights @ (spreads**2 + gaps**2))

    def input_gradients(self, X: ArrayLike) -> tuple[Array, Array]:
        weights, means = self.weights, np.array([component.predict(X) for component in self.components])
        by_mean, by_variance = map(np.array, zip(*(each.input_gradients(X) for each in self.components), strict=True))
        gaps = (means - weights @ means)[..., None]
        return np.tensordot(weights, by_mean, 1), np.tensordot(weights, by_variance + 2 * gaps * by_mean, 1)

    def state(self) -> dict[str, Any]:
        return {"options": self.given_options, "components": self.components}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        model = cls(**state["options"])
        model._components = state["components"]
        return model
