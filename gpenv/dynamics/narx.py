"""A dynamic model from any static one (Schreiter 2020, 2.3)."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.dynamics import tabular
from gpenv.dynamics.lags import Lags
from gpenv.dynamics.recordings import Recording, recordings, spread_out
from gpenv.errors import DivergenceError, GpenvError, unknown
from gpenv.models import columns
from gpenv.models.making import make_model, model_class
from gpenv.models.model import Model
from gpenv.models.predictor import Columns, Formula, SingleOutput
from gpenv.numerics import Array
from gpenv.tables import Table

if TYPE_CHECKING:
    from gpenv.dynamics.bank import Memory
    from gpenv.dynamics.filters import Filters

_DIVERGED = 100.0  # ranges of the training output, past which a free run has diverged


class Narx(SingleOutput, file_tag="narx"):
    """y_t = model(y at its `output_lags`, u at its `input_lags`). Other options go to the model.

    output_lags: p for y_(t-1) to y_(t-p), or a list of chosen lags.
    input_lags: q for u_t to u_(t-q), or a list of chosen lags, or a list of such lists, one for each input.
    filters: True adds the features of `gpenv.Filters` that are learned with the model; or give your own.
    most_rows: learn from at most this many samples, evenly spaced.
    """

    def __init__(
        self,
        model: str | type[Model] = "dtc-me",
        *,
        output_lags: int | Sequence[int] = 1,
        input_lags: int | Sequence[int] | Sequence[Sequence[int]] = 1,
        filters: "bool | Filters" = False,
        most_rows: int | None = None,
        **options: Any,
    ) -> None:
        from gpenv.dynamics.filters import Filters

        self.lags = Lags(output_lags, input_lags)
        self.filters = filters if isinstance(filters, Filters) else None
        self._learns_filters = self.filters is None and checks.flag("filters", filters)
        self._most_rows = None if most_rows is None else checks.whole("most_rows", most_rows)
        if self.lags.empty and not filters:
            raise GpenvError("There are no lags to learn from. Give output_lags, input_lags or filters.")
        kind = model_class(model)
        if kind.classifier:
            raise GpenvError("A classifier cannot predict an output. Choose a model such as 'dtc-me'.")
        for name in options.keys() - set(checks.keywords(kind)):
            raise unknown("option of Narx or its model:", name, checks.keywords(Narx) + checks.keywords(kind))
        self.model = make_model(kind, **options)
        self._summary: dict[str, Any] = {}  # of the training data
        self._given = np.zeros(0)  # the outputs that a run of `step` started from
        self._past: tuple[Array, Array, Memory | None] | None = None

    @property
    def order(self) -> int:
        """The longest lag: so many samples of a recording only set the state."""
        return self.lags.order

    @columns.remembering
    def fit(self, u: Any, y: Any, *, skip_missing: bool = False) -> Self:
        """Learns from a recording, or from two lists of them. No lag reaches from one into another.

        With `skip_missing`, a NaN in y is a gap, and not an error.
        """
        from gpenv.dynamics.filters import Filters

        data = self._long_enough(recordings(u, y, skip_missing=skip_missing))
        filters = Filters.learn([u for u, _ in data], [y for _, y in data]) if self._learns_filters else self.filters
        X, targets = self._rows(data, filters)
        self.model.fit(X, targets)
        self.filters, self._past = filters, None
        self._summary = {
            "inputs": data[0].u.shape[1],
            "range": [float(targets.min()), float(targets.max())],
            "spreads": X[:, : len(self.lags.output)].std(axis=0),
            "error_variance": float(np.mean((targets - np.ravel(self.model.predict(X))) ** 2)),
        }
        return self

    @columns.by_name
    def update(self, u: Any, y: Any, *, skip_missing: bool = False) -> Self:
        """Takes in further recordings, as the model's own `update` does."""
        if not self._summary:
            return self.fit(u, y, skip_missing=skip_missing)
        X, targets = self._rows(self._long_enough(recordings(u, y, self.inputs, skip_missing)), self.filters)
        self.model.update(X, targets)
        low, high = self._summary["range"]
        self._summary["range"] = [float(targets.min(initial=low)), float(targets.max(initial=high))]
        return self

    def _long_enough(self, data: list[Recording]) -> list[Recording]:
        if (shortest := min(len(y) for _, y in data)) <= self.order:
            raise GpenvError(
                f"A recording of {shortest} samples is too short for lags up to {self.order}. "
                f"Give at least {self.order + 1} samples, or shorter lags."
            )
        return data

    def _regressors(self, u: Array, y: Array, filters: "Filters | None") -> Array:
        lagged = self.lags.regressors(u, y)
        return lagged if filters is None else np.hstack([lagged, filters(u)])

    def _rows(self, data: list[Recording], filters: "Filters | None") -> tuple[Array, Array]:
        table = np.vstack([np.column_stack([self._regressors(u, y, filters), y])[self.order :] for u, y in data])
        table = table[~np.isnan(table).any(axis=1)]
        if not len(table):
            raise GpenvError(f"y has no stretch without gaps that is longer than its lags of up to {self.order}.")
        table = table[spread_out(len(table), self._most_rows)]
        return table[:, :-1], table[:, -1]

    @property
    def inputs(self) -> int:
        """The number of inputs that it was fitted to."""
        if not self._summary:
            raise GpenvError("This Narx has no data yet. Call fit(u, y) first.")
        return int(self._summary["inputs"])

    def regressors(self, u: ArrayLike, y: ArrayLike) -> Array:
        """What `model` sees at each sample. Before the recording, u and y count as held at their first values."""
        (recording,) = recordings(u, np.asarray(y), self.inputs)
        return self._regressors(*recording, self.filters)

    @columns.by_name
    def predict(self, u: ArrayLike, y: ArrayLike, return_std: bool = False) -> Any:
        """Each sample from the measured ones before it. The first `order` are y's own, with a std of 0."""
        (recording,) = self._long_enough(recordings(u, np.asarray(y), self.inputs))
        X, known = self._regressors(*recording, self.filters)[self.order :], recording.y[: self.order]
        if not return_std:
            return np.append(known, self.model.predict(X))
        mean, std = self.model.predict(X, return_std=True)
        return np.append(known, mean), np.append(0 * known, std)

    @columns.by_name
    def simulate(self, u: ArrayLike, y_initial: ArrayLike = (), return_std: bool = False) -> Any:
        """A free run as long as u, which starts with `y_initial` and goes on from its own predictions.

        The std is that of a measurement: the model's uncertainty and its one-step error, with what is fed back of both.
        """
        from gpenv.dynamics import free_run

        inputs, initial = checks.rows(u, self.inputs, "u"), checks.finite("y_initial", y_initial).ravel()
        if not self.lags.output_order <= len(initial) <= len(inputs) or not len(inputs):
            raise GpenvError(
                f"y_initial has {len(initial)} values and u has {len(inputs)} samples. The output lags need at least "
                f"{self.lags.output_order} values, and u must cover those too."
            )
        y = np.append(initial, np.zeros(len(inputs) - len(initial)))
        X = self._regressors(inputs, y, self.filters)
        free_run.fill(self.model, X, y, len(initial), self.lags.output)
        self._check_range(y, initial)
        if not return_std:
            return y
        errors = self._summary["spreads"], self._summary["error_variance"]
        return y, np.append(0 * initial, free_run.std(self.model, X[len(initial) :], self.lags.output, *errors))

    def _check_range(self, y: Array, given: Array) -> None:
        low, high = self._summary["range"]
        low, high = given.min(initial=low), given.max(initial=high)
        room = _DIVERGED * (high - low or abs(high) or 1.0) if len(self.lags.output) else np.inf
        if not (inside := (low - room < y) & (y < high + room)).all():
            raise DivergenceError(
                f"The free run diverged: sample {inside.argmin()} is {y[inside.argmin()]:.3g}, and the data lay "
                f"between {low:.3g} and {high:.3g}. Use fewer output lags, or learn from data that cover this input."
            )

    @columns.by_name
    def reset(self, u_past: ArrayLike, y_past: ArrayLike = ()) -> None:
        """Starts a run of `step` after these samples, oldest first. Before them, u counts as held."""
        inputs, outputs = checks.rows(u_past, self.inputs, "u_past"), checks.finite("y_past", y_past).ravel()
        if len(outputs) < self.lags.output_order or (not len(inputs) and (self.lags.input_order or self.filters)):
            raise GpenvError(
                f"The past has {len(inputs)} inputs and {len(outputs)} outputs. "
                f"Give at least one input, and {self.lags.output_order} outputs."
            )
        memory = None if self.filters is None else self.filters.run(inputs, self.filters.at_rest(inputs))[1]
        held = np.vstack([np.zeros((1, self.inputs)), inputs[:1].repeat(self.order, axis=0), inputs])
        self._past = held[::-1][: self.lags.input_order + 1].copy(), outputs[::-1][: self.lags.output_order], memory
        self._given = outputs

    @columns.point_by_name
    def step(self, u: ArrayLike) -> float:
        """The next sample of the free run that `reset` started."""
        if self._past is None:
            raise GpenvError("There is no run to go on with. Call reset(u_past, y_past) first.")
        (inputs, outputs, memory), now = self._past, checks.rows(u, self.inputs, "u")
        if len(now) != 1:
            raise GpenvError(f"step takes one sample, but u has shape {np.shape(u)}. Use simulate for many.")
        inputs = np.concatenate([now, inputs[:-1]])  # newest first, so that a lag is an index
        parts = [outputs[self.lags.output - 1], inputs[self.lags.places(self.inputs)]]
        if self.filters is not None and memory is not None:
            features, memory = self.filters.run(now, memory)
            parts.append(features[0])
        value = np.array([self.model.step(np.concatenate(parts))])
        self._check_range(value, self._given)
        self._past = inputs, np.concatenate([value, outputs])[: len(outputs)], memory
        return float(value[0])

    def state(self) -> dict[str, Any]:
        """What `from_state` needs. A run of `step` is not part of it."""
        return {
            "lags": {"output_lags": self.lags.output.tolist(), "input_lags": self.lags.of_inputs(self.inputs)},
            "filters": None if self.filters is None else dataclasses.asdict(self.filters),
            "learns_filters": self._learns_filters,
            "most_rows": self._most_rows,
            "model": self.model,
            "summary": self._summary,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        from gpenv.dynamics.filters import Filters

        filters, model = state["filters"] is not None and Filters(**state["filters"]), state["model"]
        narx = cls(type(model), **state["lags"], filters=filters, most_rows=state["most_rows"], **model.given_options)
        narx.model, narx._learns_filters, narx._summary = model, state["learns_filters"], state["summary"]
        return narx

    def mean_formula(self) -> Formula:
        names = None if self.target_name is None else [self.target_name]
        return Formula(self.model.mean_formula().outputs, names, self.inputs, "lags", (self.lags, self.filters))

    def training_data_of(self, table: Table, rows: Array) -> tuple[list[Array], list[Array]]:
        return tabular.recordings_of(table, rows, self.order)

    @staticmethod
    def joined(parts: Sequence[Any]) -> list[Array]:
        return [recording for part in parts for recording in part]

    def errors_on(self, X: list[Array], y: list[Array]) -> dict[str, Any]:
        return tabular.errors(self, X, y)

    def predict_table(self, table: Table, noisy: bool = False) -> Columns:
        initial = self.order if self.lags.output_order else 0
        return ["mean", "std"], tabular.free_runs(self, table, initial)
