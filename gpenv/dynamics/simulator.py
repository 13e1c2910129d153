"""Free runs: a dynamic model's outputs from its inputs alone."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.dynamics import frames, tabular
from gpenv.dynamics.band import Correction
from gpenv.dynamics.recordings import Recording, all_outputs, input_rows, is_list_of_recordings, output_rows, recordings
from gpenv.errors import DivergenceError, GpenvError
from gpenv.models.predictor import Columns, SingleOutput, moment_titles
from gpenv.numerics import Array
from gpenv.tables import Table

_DIVERGED = 100.0  # ranges of the training output, past which a free run has diverged
_DIVERGED_UNSTABLE = 1e6  # the same for a model that is not stable, and may rightly go far


class Extent(NamedTuple):
    """The number of inputs of the training data, and the range of their outputs."""

    inputs: int
    low: Array  # of each output
    high: Array

    @classmethod
    def of(cls, data: list[Recording]) -> Self:
        y = all_outputs(data)
        if np.isnan(y).all(axis=0).any():
            raise GpenvError("An output has no value. Give at least one.")
        return cls(data[0].u.shape[1], np.nanmin(y, axis=0), np.nanmax(y, axis=0))

    def including(self, data: list[Recording]) -> Self:
        y = np.vstack([self.low, self.high, *(y for _, y in data)])
        return self._replace(low=np.nanmin(y, axis=0), high=np.nanmax(y, axis=0))


class Simulator(SingleOutput):
    """A model of outputs over time. With one output, a sample of it is a number, and else a row."""

    target_names: list[str] | None = None  # of several outputs
    candidates: Sequence[dict[str, Any]] = ()
    """The models that were tried, the best first: each one's `kind`, its options, its `error` and its `score`."""
    untried: Sequence[str] = ()
    """What the search had no time for."""
    dt: float | None = None
    """The seconds of a sample, if they are known."""
    band_correction = Correction()

    _extent: Extent | None = None

    @property
    @abstractmethod
    def order(self) -> int:
        """The number of past samples that is enough to set the state."""

    @property
    @abstractmethod
    def stable(self) -> bool:
        """Whether the outputs come to rest when the inputs are held. A plant that integrates is not stable."""

    @abstractmethod
    def one_step(self, u: Array, y: Array) -> Array:
        """Each output's prediction from the samples before it, or NaN where it has none. y may have gaps."""

    @abstractmethod
    def _at_rest(self, u: Array) -> Array:
        """The state after this row of inputs has been held for long."""

    @abstractmethod
    def _observed(self, u_past: Array, y_past: Array) -> Array:
        """The state after these samples, which end together."""

    @abstractmethod
    def _run(self, state: Array, u: Array, offset: Array | None = None) -> tuple[Array, Array]:
        """The state after these inputs, and the outputs. From where the run overflows, they are not finite.

        Each measurement is taken to be its prediction plus the `offset`.
        """

    @abstractmethod
    def _variances(self, u_past: Array, y_past: Array, u: Array) -> Array:
        """The model's own variances of a measurement along the free run for u after that past."""

    @property
    def _fitted_extent(self) -> Extent:
        if self._extent is None:
            raise GpenvError(f"This {type(self).__name__} has no data yet. Call fit(u, y) first.")
        return self._extent

    @property
    def inputs(self) -> int:
        """The number of inputs that it was fitted to."""
        return self._fitted_extent.inputs

    @property
    def _outputs(self) -> int:
        return len(self._fitted_extent.low)

    def output_names(self) -> list[str] | None:
        return self.target_names if self.target_name is None else [self.target_name]

    def name_outputs(self, names: Sequence[str] | None) -> None:
        """Keeps a single name in `target_name`, and several in `target_names`."""
        if not names:
            self.target_name, self.target_names = None, None
        elif len(names) == 1:
            self.target_name, self.target_names = names[0], None
        else:
            self.target_name, self.target_names = None, list(names)

    def _as_given(self, rows: Array) -> Array:
        """Rows of outputs in the shape that users see: a single output has no column."""
        return rows[:, 0] if self._outputs == 1 else rows

    @property
    def signal_names(self) -> list[str]:
        return [*(self.input_names or ()), *(self.output_names() or ())]

    def _ordered(self, y: Any) -> Any:
        frames.require_rate(y, self.signal_names, self.dt)
        is_table = hasattr(y, "columns") or self._outputs > 1
        return checks.in_order("y", y, self.output_names() if is_table else None)

    def _ordered_inputs(self, u: Any) -> Any:
        frames.require_rate(u, self.signal_names, self.dt)
        return checks.in_order("The table", u, self.input_names)

    def _further(self, u: Any, y: Any, skip_missing: bool = False) -> list[Recording]:
        """The checked recordings, which must have the signals that the model was fitted to."""
        return recordings(self._ordered_inputs(u), self._ordered(y), self.inputs, self._outputs, skip_missing)

    def _recording(self, u: Any, y: Any) -> Recording:
        if is_list_of_recordings(u, y):
            y = np.asarray(y)
        return self._further(u, y)[0]

    def _state_after(self, u_past: Array, y_past: Array, u_next: Array) -> Array:
        """The state after this past. With no past outputs, the plant was at rest at its first input."""
        if len(y_past):
            return self._observed(u_past, y_past)
        first = u_past[:1] if len(u_past) else u_next[:1]
        if self.inputs and not len(first):
            raise GpenvError("The past has no inputs and no outputs. Give at least the input at which the plant rests.")
        return self._run(self._at_rest(first.ravel()), u_past)[0]

    def free_run(self, u_past: Array, y_past: Array, u: Array) -> Array:
        """The outputs for u after that past. All are checked arrays with a column for each signal."""
        _, y = self._run(self._state_after(u_past, y_past, u), u)
        self._check_range(y, y_past, len(u_past))
        return y

    def free_run_std(self, u_past: Array, y_past: Array, u: Array) -> Array:
        """The std of a measurement at each sample of `free_run`."""
        variances = self._variances(u_past, y_past, u)
        if not np.isfinite(variances).all():
            raise DivergenceError("The free run's uncertainty diverged: the model is unstable here. Fit a simpler one.")
        return self.band_correction.std(variances)

    def _check_range(self, y: Array, given: Array, first: int = 0) -> None:
        _, low, high = self._fitted_extent
        if len(given):
            low, high = np.minimum(low, given.min(axis=0)), np.maximum(high, given.max(axis=0))
        size_if_constant = np.where(high != 0, abs(high), 1.0)
        room = self._room() * np.where(high > low, high - low, size_if_constant)
        inside = (low - room < y) & (y < high + room)
        if not inside.all():
            t, k = np.argwhere(~inside)[0]
            raise DivergenceError(
                f"The free run diverged: sample {first + t} is {y[t, k]:.3g}, and the data lay between {low[k]:.3g} "
                f"and {high[k]:.3g}. Use fewer output lags or states, or learn from data that cover this input."
            )

    def _room(self) -> float:
        """How many ranges of the training data a run may leave them by."""
        return _DIVERGED if self.stable else _DIVERGED_UNSTABLE

    def simulate(self, u: ArrayLike, y_initial: ArrayLike = (), return_std: bool = False) -> Any:
        """The outputs of a free run, one for each sample of u. Each follows from the model's own earlier predictions.

        The run starts with the measured outputs `y_initial`, or without them at rest at its first input.
        With `return_std` it gives the outputs and the std of a measurement of each.
        """
        initial = output_rows(self._ordered(y_initial), self._outputs, "y_initial")
        inputs = input_rows(self._ordered_inputs(u), self.inputs, 0)
        if len(initial) > len(inputs) or not len(inputs):
            raise GpenvError(
                f"y_initial has {len(initial)} values and u has {len(inputs)} samples. u must cover those too."
            )
        u_past, u_next = np.split(inputs, [len(initial)])
        y = self._as_given(np.vstack([initial, self.free_run(u_past, initial, u_next)]))
        if not return_std:
            return y
        return y, self._as_given(np.vstack([0 * initial, self.free_run_std(u_past, initial, u_next)]))

    def plot(self, u: ArrayLike, y: ArrayLike, path: str | Path | None = None, initial: int = 50) -> Any:
        """A figure of the free run and its band beside a recording, whose first `initial` outputs set the state."""
        from gpenv import figures
        from gpenv.dynamics import plots

        inputs, outputs = self._recording(u, y)
        first = checks.whole("initial", initial, least=0, most=len(outputs) - 1)
        run = inputs[:first], outputs[:first], inputs[first:]
        runs = np.array([outputs[first:], self.free_run(*run), self.free_run_std(*run)])
        return figures.make(lambda figure: plots.draw_free_run(figure, runs, self._titles, first), path)

    @property
    def _titles(self) -> list[str]:
        return self.output_names() or [f"output {k + 1}" for k in range(self._outputs)]

    def to_record(self) -> dict[str, Any]:
        search = {"candidates": list(self.candidates), "untried": list(self.untried)}
        facts = {"target_names": self.target_names, "dt": self.dt, "band": self.band_correction._asdict()}
        return super().to_record() | search | facts

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        loaded = super().from_record(record)
        loaded.target_names, loaded.candidates = record.get("target_names"), record.get("candidates", ())
        loaded.untried, loaded.dt = record.get("untried", ()), record.get("dt")
        loaded.band_correction = Correction(**record.get("band", {}))
        return loaded

    def training_data_of(self, table: Table, rows: Array) -> tuple[list[Array], list[Array]]:
        return tabular.recordings_of(self, table, rows)

    @staticmethod
    def joined(parts: Sequence[Any]) -> list[Array]:
        return [recording for part in parts for recording in part]

    def errors_on(self, X: list[Array], y: list[Array]) -> dict[str, Any]:
        return tabular.errors(self, X, y)

    def predict_table(self, table: Table, noisy: bool = False) -> Columns:
        runs = tabular.free_runs(self, table, self._first_outputs(), self._outputs)
        if self._outputs == 1:
            return ["mean", "std"], runs
        return moment_titles(self.target_names, self._outputs), runs

    def _first_outputs(self) -> int:
        """How many of a table's first outputs a free run starts from."""
        return self.order
