"""What all static and dynamic models share. Files, the export and tables ask this, and never the type."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from gpenv.errors import GpenvError
from gpenv.models import model_file
from gpenv.models.encoding import Storable
from gpenv.numerics import Array, Mask
from gpenv.plants.parts import Choice
from gpenv.tables import Table

if TYPE_CHECKING:
    from gpenv.kernels import Expansion

Columns = tuple[list[str], Array]  # names, and rows with a value for each


class Feature(NamedTuple):
    """One value that an expansion gets: an input, its logarithm, or whether it is that choice."""

    column: int
    choice: int | None = None
    is_logarithm: bool = False


class Formula(NamedTuple):
    """A predictor's mean as plain arrays, from which code is written."""

    outputs: list[list["Expansion"]]  # those that add up to each output
    output_names: Sequence[str] | None
    inputs: int
    feed: str = "direct"  # how the inputs reach the expansions: "direct", "features" or "lags"; or "states", with none
    feed_details: Any = None  # each `Feature`; a Narx's `Feed` and `Rest`; or a StateSpace's `Estimate` and order
    log_shift: float | None = None  # if there is one, an output is the exponential of its sum, less this


class Predictor(Storable):
    """Something that is fitted, saved and exported, and that predicts for a table."""

    input_names: list[str] | None = None

    @property
    def input_choices(self) -> Mapping[int, Choice]:
        """The inputs that are choices, by their columns."""
        return {}

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """What `from_state` needs."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The predictor that gave this state."""

    def save(self, path: str | Path) -> None:
        """Writes a file that `gpenv.load` reads."""
        model_file.save(self, path)

    @abstractmethod
    def mean_formula(self) -> Formula:
        """The predictive mean as plain arrays, for the export."""

    @abstractmethod
    def predict_table(self, table: Table, noisy: bool = False) -> Columns:
        """A row of predictions for each row of the table, with NaN where an input is missing.

        With `noisy` the std is that of a measurement.
        """


class SingleOutput(Predictor):
    """A predictor of one target, which can be fitted to a table."""

    target_name: str | None = None

    def to_record(self) -> dict[str, Any]:
        return {"state": self.state(), "input_names": self.input_names, "target_name": self.target_name}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        loaded = cls.from_state(record["state"])
        loaded.input_names, loaded.target_name = record["input_names"], record["target_name"]
        return loaded

    @abstractmethod
    def training_data_of(self, table: Table, rows: Array) -> tuple[Any, Any]:
        """The two arguments of `fit`, from rows of that table that hold the inputs and then the target."""

    @staticmethod
    def joined(parts: Sequence[Any]) -> Any:
        """One argument of `fit`, from those of several tables."""
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    @abstractmethod
    def errors_on(self, X: Any, y: Any) -> dict[str, Any]:
        """Error measures by their names, on data as `training_data_of` gives them."""


def complete_rows(table: Table, rows: Array, outcome: str) -> Mask:
    """Which of these rows of the table have all their values. A warning gives the `outcome` for the others."""
    complete: Mask = np.asarray(~np.isnan(rows).any(axis=1))
    if not complete.any():
        raise GpenvError(f"Each row of {table.path} has a missing value. Choose the filled columns with --inputs.")
    table.report_missing(~complete, outcome)
    return complete


def predict_rows(table: Table, input_names: list[str] | None, predict: Callable[[Array], Columns]) -> Columns:
    """Applies `predict` to the rows that have all inputs. Without names, every column is an input."""
    names = input_names or [name for name in table.names if name != table.clock]
    X = table.columns(names)
    complete = ~np.isnan(X).any(axis=1)
    if not complete.any():
        raise GpenvError(f"Each row of {table.path} has a missing input. Give values for {names}.")
    table.report_missing(~complete, "Their predictions are nan.")
    titles, predicted = predict(X[complete])
    rows = np.full((len(X), len(titles)), np.nan)
    rows[complete] = predicted
    return titles, rows


def moment_titles(target_names: Sequence[str] | None, outputs: int) -> list[str]:
    """The column names for the means and then the stds of several outputs. Outputs without names are numbered."""
    targets = target_names or range(1, outputs + 1)
    return [f"{moment}_{target}" for moment in ("mean", "std") for target in targets]


def names_of_target(model: SingleOutput) -> list[str] | None:
    """The `output_names` of a model's `Formula`."""
    return None if model.target_name is None else [model.target_name]
