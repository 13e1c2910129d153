"""Several outputs, with a model for each."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.models import columns
from gpenv.models.making import make_model
from gpenv.models.model import Ability, Model, measurement_moments
from gpenv.models.predictor import Columns, Formula, Predictor, moment_titles, predict_rows
from gpenv.numerics import Array
from gpenv.numerics.scaling import column_scales
from gpenv.tables import Table

if TYPE_CHECKING:
    from gpenv.kernels import Expansion
    from gpenv.kernels.expansion import Bundle

_CHANGE_SIZE = 60  # centres of a model of what has changed
_CHANGE_NOISE = 0.05  # of an output's variance: neighbouring samples share their errors, and must not count in full


class MultiOutput(Predictor, file_tag="multi-output"):
    """One model for each column of Y, in `models`. The options go to each of them."""

    target_names: list[str] | None = None

    def __init__(self, model: str | type[Model] = "dtc-me", **options: Any) -> None:
        self._kind, self._options = type(make_model(model, **options)), options
        self.models: list[Model] = []
        self._changes: list[Model] = []  # what `adapt` has learned
        self._scales: dict[str, Array] = {}

    def _checked(self, X: ArrayLike, Y: ArrayLike, fitted: bool) -> tuple[Array, Array]:
        X = checks.rows(X, self.inputs if fitted else None)
        Y = checks.rows(Y, len(self.models) if fitted else None, "Y")
        if len(X) != len(Y) or not Y.size:
            raise GpenvError(f"X has shape {X.shape}, and Y {Y.shape}. Give a row of outputs for each row of inputs.")
        return X, Y

    def _require_fit(self) -> None:
        if not self.models:
            raise GpenvError("This MultiOutput has no data yet. Call fit(X, Y) first.")

    @property
    def inputs(self) -> int:
        """The number of inputs that it was fitted to."""
        self._require_fit()
        return len(self._scales["centre"])

    @columns.remembering
    def fit(self, X: ArrayLike, Y: ArrayLike) -> Self:
        """Learns from scratch. Y has a row for each of X's, and a column for each output."""
        names = checks.names_of(Y)
        X, Y = self._checked(X, checks.in_order("Y", Y, names), fitted=False)
        self.models, self._changes = [self._kind(**self._options).fit(X, y) for y in Y.T], []
        self.target_names = names
        self._scales = {"centre": X.mean(axis=0), "inputs": column_scales(X), "outputs": column_scales(Y)}
        vars(self).pop("_bundle", None)
        return self

    @columns.by_name
    def update(self, X: ArrayLike, Y: ArrayLike) -> Self:
        """Adds rows of the same plant, as each model's own `update` does."""
        if not self.models:
            return self.fit(X, Y)
        X, Y = self._checked(X, checks.in_order("Y", Y, self.target_names), fitted=True)
        vars(self).pop("_bundle", None)
        for model, y in zip(self.models, Y.T, strict=True):
            model.update(X, y)
        return self

    @columns.by_name
    def adapt(self, X: ArrayLike, Y: ArrayLike) -> Self:
        """Adds rows of a plant that has changed since the fit, whose data would outvote them in an `update`.

        A small second model of each output learns the difference.
        """
        X, Y = self._checked(X, checks.in_order("Y", Y, self.target_names), fitted=True)
        changes = self._changes or [self._new_change(spread**2) for spread in self._scales["outputs"]]
        vars(self).pop("_bundle", None)
        for change, model, y in zip(changes, self.models, Y.T, strict=True):
            change.update(X, y - np.ravel(model.predict(X)))
        self._changes = changes
        return self

    def _new_change(self, variance: float) -> Model:
        """An unfitted model of one output's change: an offset, a plane and a gentle curve."""
        from gpenv.kernels import SE, Constant, Linear

        lengths = self._scales["inputs"] * np.sqrt(self.inputs)
        kernel = (
            Constant(9 * variance) + Linear(lengths, variance, centre=self._scales["centre"]) + SE(lengths, variance)
        )
        fixed = {"kernel": kernel, "noise_variance": _CHANGE_NOISE * variance, "mean": "zero", "optimize": False}
        return make_model("dtc-me", size=_CHANGE_SIZE, progress=False, **fixed)

    def _parts(self) -> list[list[Model]]:
        """The models that add up to each output."""
        self._require_fit()
        return [[model, *self._changes[k : k + 1]] for k, model in enumerate(self.models)]

    @columns.by_name
    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The means, with a column for each output; or those and the latent standard deviations."""
        X = checks.rows(X, self.inputs)
        if not return_std:
            return np.column_stack([sum(np.ravel(model.predict(X)) for model in parts) for parts in self._parts()])
        moments = np.array([[model.predict(X, return_std=True) for model in parts] for parts in self._parts()])
        return moments[:, :, 0].sum(axis=1).T, np.linalg.norm(moments[:, :, 1], axis=1).T

    def expansions(self) -> list[list["Expansion"]]:
        """For each output, those that add up to its mean: one, or two after `adapt`."""
        return [[model.expansion() for model in parts] for parts in self._parts()]

    @cached_property
    def _bundle(self) -> "Bundle | None":
        from gpenv.kernels.expansion import Bundle

        return Bundle.if_compiled(self.expansions()) if Ability.EXPANSION in self._kind.abilities else None

    @columns.point_by_name
    def step(self, x: ArrayLike, return_std: bool = False) -> Any:
        """The means of all outputs at one point, or those and the latent standard deviations.

        The means alone take one compiled call, if the models have an `expansion()`.
        """
        if return_std:
            moments = np.array([[model.step(x, return_std=True) for model in parts] for parts in self._parts()])
            return moments[:, :, 0].sum(axis=1), np.linalg.norm(moments[:, :, 1], axis=1)
        if (bundle := self._bundle) is not None:
            return bundle.step(x)
        return np.array([sum(model.step(x) for model in parts) for parts in self._parts()])

    def state(self) -> dict[str, Any]:
        """What `from_state` needs."""
        self._require_fit()
        return {"models": self.models, "changes": self._changes, "scales": self._scales}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        first = state["models"][0]
        loaded = cls(type(first), **first.given_options)
        loaded.models, loaded._changes, loaded._scales = state["models"], state["changes"], state["scales"]
        return loaded

    def to_record(self) -> dict[str, Any]:
        return {"state": self.state(), "input_names": self.input_names, "target_names": self.target_names}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        loaded = cls.from_state(record["state"])
        loaded.input_names, loaded.target_names = record["input_names"], record["target_names"]
        return loaded

    def mean_formula(self) -> Formula:
        outputs = [[model.mean_formula().outputs[0][0] for model in parts] for parts in self._parts()]
        return Formula(outputs, self.target_names, self.inputs)

    def predict_table(self, table: Table, noisy: bool = False) -> Columns:
        titles = moment_titles(self.target_names, len(self.models))

        def predict(X: Array) -> Columns:
            mean, std = self.predict(X, return_std=True)
            if noisy:
                latent = np.column_stack([model.predict(X, return_std=True)[1] for model in self.models])
                measured = np.column_stack([measurement_moments(model, X)[1] for model in self.models])
                std = np.sqrt(std**2 - latent**2 + measured**2)
            return titles, np.hstack([mean, std])

        return predict_rows(table, self.input_names, predict)
