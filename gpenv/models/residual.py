"""A model of what a simulator, a formula or the model of a sister machine gets wrong."""

import copy
import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.models.encoding import Code, Storable, require_same
from gpenv.models.making import make_model, model_class
from gpenv.models.model import Ability, Model, measurement_moments
from gpenv.models.predictor import Formula, names_of_target
from gpenv.models.transformed import Transformed
from gpenv.numerics import Array

_ALIKE_NOISE = 0.5  # a prior learns from measurements if it expects at least this share of their noise
_PROBES = 8  # rows, at most, on which `load` checks the prior
_KEPT_ABILITIES = (Ability.COVARIANCE, Ability.SAFE_STD)


def _noise(model: Model, x: Array) -> float:
    """The std of a measurement's noise, or NaN if the model does not know it."""
    try:
        latent, noisy = model.predict(x, return_std=True)[1], measurement_moments(model, x)[1]
    except (GpenvError, TypeError):
        return math.nan
    return float(np.sqrt(np.maximum(noisy**2 - latent**2, 0.0))[0])


def _can_be_added(first: Formula, second: Formula) -> bool:
    """Whether both are plain sums of expansions, which get the same features."""
    are_sums = first.log_shift is None and second.log_shift is None
    return are_sums and (first.feed, first.feed_details) == (second.feed, second.feed_details)


class Prior:
    """A model or a function, as a checked function of rows. A model finds its own columns among the `names`."""

    def __init__(self, source: Any, names: list[str] | None) -> None:
        self.source, own = source, getattr(source, "input_names", None)
        self._function = getattr(source, "predict", source)
        if not callable(self._function):
            raise GpenvError(f"A prior must be a model, or a function of rows of inputs, and not {source!r}.")
        self.columns = None
        """The columns that it gets, or None if it gets all in their order."""
        if own and names and own != names:
            self.columns = [names.index(checks.choice("input of a prior:", name, names)) for name in own]

    def __call__(self, X: Array) -> Array:
        values = self._function(X.copy() if self.columns is None else X[:, self.columns])
        return checks.column("The result of a prior", checks.finite("The result of a prior", values), len(X))


class Residual(Transformed, file_tag="residual"):
    """A prediction that you already have, plus a learned `model` of what it gets wrong.

    `prior` is a function of rows of inputs, such as a simulator, or a fitted model. Other options go to `model`.
    Far from the data the result is the prior's, shifted by the model's mean function.
    """

    def __init__(self, prior: Any, model: str | type[Model] | Model = "dtc-me", **options: Any) -> None:
        if isinstance(model, Model) and options:
            raise GpenvError(f"The model is already made, and takes no more options: {', '.join(options)}.")
        self.model = model if isinstance(model, Model) else make_model(model, **options)
        """The model of the difference between the targets and the prior."""
        if self.model.input_choices:
            self.input_names = self.model.input_names
        self._prior = Prior(prior, self.input_names)
        if self.model.classifier:
            raise GpenvError("A classifier cannot learn a difference. Choose a model such as 'dtc-me'.")
        self.weight = 1.0  # of the prior
        self._probes = np.zeros((0, 0))  # rows on which `load` checks the prior that it is given
        vars(self)["abilities"] = [each for each in self.model.abilities if each in _KEPT_ABILITIES]

    @classmethod
    def weighted(cls, prior: Any, model: Model, weight: float, names: list[str] | None) -> Self:
        """A `Residual` of `weight` times the prior. `names` are those of the inputs."""
        residual = cls(prior, model)
        residual._prior, residual.weight, residual.input_names = Prior(prior, names), weight, names
        residual.given_options = {"prior": prior}
        return residual

    @classmethod
    def option_names(cls, given: Mapping[str, Any]) -> list[str]:
        model = given.get("model", "dtc-me")
        return ["prior", "model", *([] if isinstance(model, Model) else checks.keywords(model_class(model)))]

    def inner_inputs(self, X: ArrayLike) -> Array:
        if not len(self._probes):
            raise self._not_fitted()
        return checks.rows(X, self._probes.shape[1])

    def inner_targets(self, X: ArrayLike, y: ArrayLike) -> Array:
        rows, targets = checks.data(X, y, self._probes.shape[1])
        return targets - self.weight * self._prior(rows)

    def restored(self, X: ArrayLike, values: Any) -> tuple[Any, Any]:
        return values + self.weight * self._prior(self.inner_inputs(X)), 1.0

    def fit(self, X: ArrayLike, y: ArrayLike, **options: Any) -> Self:
        if names := checks.names_of(X):
            self._prior = Prior(self._prior.source, names)
        rows, targets = checks.data(X, y)
        self._probes = rows[:: 1 + len(rows) // _PROBES]
        return super().fit(rows, targets, **options)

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

    def update(self, X: ArrayLike, y: ArrayLike, **options: Any) -> Self:
        return super().update(X, y, **options) if len(self._probes) else self.fit(X, y, **options)

    def mean_formula(self) -> Formula:
        own = self.model.mean_formula()
        prior = self._prior.source.mean_formula() if isinstance(self._prior.source, Model) else None
        if prior is None or self._prior.columns or not _can_be_added(prior, own):
            raise GpenvError(
                "Its prior is code, or a model of other inputs or of a logarithm, and cannot be exported. "
                "Export its `model`, and add the prior in C."
            )
        weighted = [
            dataclasses.replace(
                part, weights=self.weight * part.weights,
                mean=part.mean.with_coefficients(self.weight * part.mean.coefficients), variance=None,
            )
            for part in prior.outputs[0]
        ]  # fmt: skip
        return own._replace(outputs=[own.outputs[0] + weighted], output_names=names_of_target(self))

    def state(self) -> dict[str, Any]:
        if not len(self._probes):
            raise self._not_fitted()
        source = self._prior.source
        return {
            "prior": source if isinstance(source, Storable) else Code("prior", source),
            "model": self.model,
            "weight": self.weight,
            "names": self.input_names,
            "probes": self._probes,
            "expected": self._prior(self._probes),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        residual = cls.weighted(state["prior"], state["model"], state["weight"], state["names"])
        residual._probes = state["probes"]
        require_same("prior", residual._prior(residual._probes), state["expected"])
        return residual
