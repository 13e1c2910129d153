"""The contract of a model: one output, learned from rows of inputs."""

import dataclasses
import functools
import inspect
from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping
from enum import StrEnum
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks, metrics, registry
from gpenv.errors import GpenvError, unknown
from gpenv.models import columns
from gpenv.models.predictor import Columns, Formula, SingleOutput, complete_rows, names_of_target, predict_rows
from gpenv.numerics import Array
from gpenv.registry.options import Remembered, is_new_in
from gpenv.tables import Table

if TYPE_CHECKING:
    from gpenv.kernels import Expansion


class Ability(StrEnum):
    """What a model can do beyond `fit` and `predict`."""

    COVARIANCE = "covariance"  # predict(X, return_cov=True)
    GRADIENTS = "gradients"  # input_gradients(X)
    EXPANSION = "expansion"  # expansion()
    PRIORS = "priors"  # the options kernel, mean, noise_variance and priors, and predict(..., noisy=True)
    SAFE_STD = "safe_std"  # its std grows away from the data


_CHECKED_POINTS = 100  # centres at which an export compares a subclass's `predict` with its expansion

# The methods that take columns by their names, each with what makes it do so.
_NAMED: dict[str, Callable[[Any], Any]] = {
    "fit": columns.remembering,
    "step": columns.point_by_name,
    **dict.fromkeys(("update", "predict", "input_gradients", "probability"), columns.by_name),
}


class Model(Remembered, SingleOutput, file_tag="model"):
    """Subclass it, and implement `fit` and `predict`. The constructor's keywords are its options, `seed` among them.

    The base updates by refitting, and saves the options and the data.
    """

    abilities: ClassVar[Collection[str]] = ()
    classifier: ClassVar[bool] = False  # it is fitted to labels, and has `probability(X)`
    most_inputs: ClassVar[float] = np.inf

    _training_data: tuple[Array, Array] | None = None

    def __init__(self, *, seed: int = 0) -> None:
        self.seed = checks.whole("seed", seed, least=0)

    def __init_subclass__(cls, file_tag: str | None = None) -> None:
        super().__init_subclass__(file_tag)
        for ability in cls.abilities:
            if ability not in list(Ability):
                raise unknown(f"ability of {cls.__name__}:", ability, map(str, Ability))
        if is_new_in(cls, Model, "predict"):
            cls._follow_own_predict()
        for name, wrap in _NAMED.items():
            if not is_new_in(cls, Model, name):
                continue
            method = getattr(cls, name)
            if name == "fit" and (cls.update is Model.update or cls.state is Model.state):
                method = _keeping_data(method)
            setattr(cls, name, wrap(method))

    @classmethod
    def _follow_own_predict(cls) -> None:
        """Turns off the compiled shortcuts of a base, which ignore this class's `predict`, unless it sets them anew."""
        if cls.expansion is Model.expansion or any(is_new_in(cls, Model, name) for name in ("expansion", "abilities")):
            return
        cls.abilities = [ability for ability in cls.abilities if ability != Ability.EXPANSION]
        if not is_new_in(cls, Model, "step"):
            cls.step = Model.step  # type: ignore[method-assign]

    @classmethod
    def option_names(cls, given: Mapping[str, Any]) -> list[str]:
        """The options that it takes, beside the `given` ones."""
        return checks.keywords(cls)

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

    @columns.point_by_name
    def step(self, x: ArrayLike, return_std: bool = False) -> Any:
        """The mean at one point, or the mean and the latent standard deviation, as floats."""
        width = None if self._training_data is None else self._training_data[0].shape[1]
        row = checks.rows(checks.floats("x", x).reshape(1, -1), width, "x")
        if not return_std:
            return float(np.ravel(self.predict(row))[0])
        mean, std = np.ravel(self.predict(row, return_std=True)).tolist()
        return mean, std

    @columns.by_name
    def sample(self, X: ArrayLike, count: int = 1, seed: int = 0) -> Array:
        """Draws of the latent function from the posterior: a row for each, with its values at the rows of X."""
        count, random = checks.whole("count", count), np.random.default_rng(checks.whole("seed", seed, least=0))
        if Ability.COVARIANCE not in self.abilities:
            raise self._lacks("joint covariance, and so no sample")
        mean, covariance = cast(Any, self).predict(X, return_cov=True)
        variances, axes = np.linalg.eigh(covariance)
        along_axes = random.normal(size=(count, len(mean))) * np.sqrt(np.maximum(variances, 0.0))
        return np.asarray(mean + along_axes @ axes.T)

    def log_evidence(self) -> float:
        """The log probability density of the targets so far, in their own units."""
        raise self._lacks("log_evidence")

    def input_gradients(self, X: ArrayLike) -> tuple[Array, Array]:
        """The gradients of the mean and of the latent variance by the inputs, each with the shape of X."""
        raise self._lacks("input_gradients")

    def expansion(self) -> "Expansion":
        """The predictive mean as plain arrays."""
        raise self._lacks("expansion")

    def joint_covariance(self, X: Array) -> Array:
        """The latent covariance among the rows.

        Without that ability they count as independent, which overstates the risk of a smooth path.
        """
        if Ability.COVARIANCE in self.abilities:
            return np.asarray(cast(Any, self).predict(X, return_cov=True)[1])
        return np.diag(self.predict(X, return_std=True)[1] ** 2)

    def state(self) -> dict[str, Any]:
        """What `from_state` needs: nested dicts and lists of JSON values, arrays, kernels, means and models."""
        if self._training_data is None:
            raise self._not_fitted()
        return {"options": self.given_options, "X": self._training_data[0], "y": self._training_data[1]}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The model that gave this state."""
        return cls(**state["options"]).fit(state["X"], state["y"])

    def to_record(self) -> dict[str, Any]:
        return {"name": registry.name_of("model", type(self)), **super().to_record()}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """A plugin's model is of the class that the record names."""
        if cls is not Model:
            return super().from_record(record)
        loaded: Self = registry.stored_class("model", record["name"], Model).from_record(record)
        return loaded

    def mean_formula(self) -> Formula:
        expansion = self.expansion()
        if Ability.EXPANSION not in self.abilities:
            points = expansion.centres[:_CHECKED_POINTS]
            if not np.allclose(np.ravel(self.predict(points)), expansion(points)):
                name = type(self).__name__
                raise GpenvError(f"{name} predicts other values than its expansion() gives. Override both.")
            expansion = dataclasses.replace(expansion, variance=None)  # its own `predict` may give another std
        return Formula([[expansion]], names_of_target(self), expansion.centres.shape[1])

    def training_data_of(self, table: Table, rows: Array) -> tuple[Array, Array]:
        complete = complete_rows(table, rows, "They are left out.")
        rows = rows if complete.all() else rows[complete]  # a large table is not copied
        return rows[:, :-1], rows[:, -1]

    def errors_on(self, X: Array, y: Array) -> dict[str, Any]:
        if self.classifier:
            return metrics.classification_errors(y, cast(Any, self).probability(X) >= 0.5)
        return metrics.regression_errors(y, self.predict(X))

    def predict_table(self, table: Table, noisy: bool = False) -> Columns:
        def predict(X: Array) -> Columns:
            moments = measurement_moments(self, X) if noisy else self.predict(X, return_std=True)
            mean, std = (checks.column("A prediction", np.asarray(part), len(X)) for part in moments)
            if self.classifier:
                return ["mean", "std", "probability"], np.column_stack([mean, std, cast(Any, self).probability(X)])
            return ["mean", "std"], np.column_stack([mean, std])

        table.choices = {choice.name: choice.choices for choice in self.input_choices.values()}
        return predict_rows(table, self.input_names, predict)

    def _lacks(self, method: str) -> GpenvError:
        return GpenvError(f"{type(self).__name__} has no {method}(). Use a model that does, such as 'exact'.")

    def _not_fitted(self) -> GpenvError:
        return GpenvError(f"This {type(self).__name__} has no data yet. Call fit(X, y) first.")


def measurement_moments(model: Any, X: Array) -> tuple[Array, Array]:
    """The mean and the std of a measurement at each row."""
    parameters = inspect.signature(model.predict).parameters.values()
    if model.classifier or not any(each.name == "noisy" or each.kind is each.VAR_KEYWORD for each in parameters):
        raise GpenvError(f"{type(model).__name__} does not know the noise of a measurement. Leave out --noisy.")
    mean, std = model.predict(X, return_std=True, noisy=True)
    return mean, std


def _keeping_data(fit: Callable[..., Any]) -> Any:
    """Makes `fit` keep its data, which the base's `update` and `state` need."""

    @functools.wraps(fit)
    def fit_and_keep(self: Model, X: ArrayLike, y: ArrayLike, *arguments: Any, **options: Any) -> Model:
        X, y = checks.data(X, y)
        fit(self, X.copy(), y.copy(), *arguments, **options)
        self._training_data = X, y
        return self

    return fit_and_keep
