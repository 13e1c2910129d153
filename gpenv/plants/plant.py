"""The description of a machine: what may be set, what is measured, and what must not happen."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.numerics import Array, Indices, Mask
from gpenv.plants import stretches
from gpenv.plants.choices import indexed
from gpenv.plants.descriptions import described, parts_of
from gpenv.plants.layout import Layout, point_names
from gpenv.plants.parts import MOST_POINTS, Choice, Constraint, Input, Limit, Response, settle

_GRID_ROUNDING = 1e-6  # of a step
_TINY = 1e-300  # in place of a value that has no logarithm


@dataclass(frozen=True)
class Plant:
    """The description of a machine: its inputs, its responses, and a `safe_start` at which it is known to be safe.

    With a sample time `dt`, in seconds, the plant is dynamic. Without one it is stationary.

    A stationary plant may have `constraints` that forbid parts of the box, and further `safe_points`.
    """

    inputs: Sequence[Input]
    responses: Sequence[Response]
    safe_start: Sequence[float]
    dt: float | None = None
    _: KW_ONLY
    constraints: Sequence[Constraint] = ()
    safe_points: Sequence[Sequence[float]] = ()

    def __post_init__(self) -> None:
        for field, kind in (("inputs", Input), ("responses", Response)):
            parts = getattr(self, field)
            if not isinstance(parts, Sequence) or not parts or not all(isinstance(p, kind) for p in parts):
                raise GpenvError(f"{field} must be a list of at least one gpenv.{kind.__name__}.")
            settle(self, **{field: tuple(parts)})
        names = self.input_names + self.response_names
        if repeated := [name for name in names if names.count(name) > 1]:
            raise GpenvError(f"The name {repeated[0]!r} is used twice. Give each input and response its own.")
        self._check_traces()
        if not isinstance(self.constraints, Sequence) or not all(isinstance(c, Constraint) for c in self.constraints):
            raise GpenvError("constraints must be a list of gpenv.Constraint.")
        for name in [name for constraint in self.constraints for name in constraint.weights]:
            if isinstance(self.input(name), Choice):
                raise GpenvError(f"{name!r} is a choice, which has no size. Leave it out of the constraint.")
        if loose := [name for mixture in self.mixtures for name in mixture.weights if self.input(name).tolerance]:
            raise GpenvError(f"{loose[0]!r} is part of a mixture, so it cannot be off by itself. Remove its tolerance.")
        for response in self.responses:
            if np.shape(response.max_slope or 0) not in ((), (len(self.inputs),)):
                raise GpenvError(
                    f"max_slope of {response.name!r} needs one value, or one for each of {self.input_names}."
                )
        points = checks.finite("safe_points", self.in_order("safe_points", self.safe_points))
        settle(self, constraints=tuple(self.constraints), safe_start=self._safe_point("safe_start", self.safe_start))
        safe_points = tuple(self._safe_point("Each of safe_points", point) for point in np.atleast_1d(points))
        settle(self, safe_points=safe_points)
        self._check_kind()

    def _check_traces(self) -> None:
        traces = self.layout.traces.values()
        checks.whole("The number of points in all traces", sum(each.length or 0 for each in traces), 0, MOST_POINTS)
        for trace in traces:
            if taken := sorted({*self.input_names, *self.response_names} & set(point_names(trace))):
                raise GpenvError(f"In a table, {taken[0]!r} is a point of the trace {trace.name!r}. Rename one.")

    def _check_kind(self) -> None:
        if self.dt is None:
            if rated := [signal.name for signal in self.inputs if signal.max_rate is not None]:
                raise GpenvError(f"{rated[0]!r} has a max_rate, but the plant has no dt. Give the sample time.")
            return
        settle(self, dt=checks.positive("dt", self.dt))
        stationary = {
            "max_step": any(signal.max_step for signal in self.inputs),
            "tolerance": self.tolerances.any(),
            "log": any(signal.log for signal in self.inputs),
            "A step or a choice": any(signal.step for signal in self.inputs),
            "settable=False": not self.settable.all(),
            "max_slope": any(response.max_slope is not None for response in self.responses),
            "length": self.layout.traces,
            "constraints": self.constraints,
            "safe_points": len(self.safe_points),
        }
        if used := [name for name, given in stationary.items() if given]:
            raise GpenvError(f"{used[0]} serves stationary plants, and this one has a dt. Remove one of the two.")

    def _safe_point(self, what: str, given: ArrayLike) -> tuple[float, ...]:
        point = np.atleast_1d(checks.finite(what, self.in_order(what, given)))
        if point.shape != (len(self.inputs),):
            raise GpenvError(f"{what} has shape {point.shape}. Give one value for each of {self.input_names}.")
        for signal, value, is_off_grid in zip(self.inputs, point, self.off_grid(point), strict=True):
            if not signal.low <= value <= signal.high:
                raise GpenvError(
                    f"{what} has {signal.name} = {value:g}, outside its box from {signal.low:g} to "
                    f"{signal.high:g}. Move it inside, or widen the box."
                )
            signal.value(value)  # refuses a number that is no index of a choice
            if is_off_grid:
                raise GpenvError(
                    f"{what} has {signal.name} = {value:g}, which is not {signal.low:g} and a whole number of steps of "
                    f"{signal.step:g}. Move it onto the grid."
                )
        if not self.allows(point):
            raise GpenvError(f"{what} is {point.tolist()}, which a constraint forbids. Correct one of the two.")
        return tuple(point.tolist())

    @classmethod
    def from_toml(cls, path: str | Path) -> Self:
        """Reads a plant from a TOML file, whose keys are the arguments of `Plant` and of its parts."""
        try:
            return cls.from_dict(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
        except (OSError, ValueError) as error:
            remedy = " Save it as UTF-8." if isinstance(error, UnicodeError) else ""
            raise GpenvError(f"Cannot read the plant in {path}: {error}{remedy}") from None

    @classmethod
    def from_dict(cls, description: Mapping[str, Any]) -> Self:
        if "safe_start" not in description and description.keys() <= set(checks.keywords(cls)):
            raise GpenvError("There is no safe_start. In TOML it must come before the first [[table]].")
        checks.options("a plant", cls, description)
        inputs, responses = parts_of(Input, description["inputs"]), parts_of(Response, description["responses"])
        constraints = parts_of(Constraint, description.get("constraints", ()))
        return cls(**{**description, "inputs": inputs, "responses": responses, "constraints": constraints})

    def to_dict(self) -> dict[str, Any]:
        """The plant as plain values, which `from_dict` takes."""
        return {**asdict(self), "inputs": described(self.inputs), "responses": described(self.responses)}

    @property
    def kind(self) -> str:
        """The text "dynamic" if the plant has a `dt`, and else "stationary"."""
        return "stationary" if self.dt is None else "dynamic"

    @property
    def input_names(self) -> list[str]:
        """The inputs' names, in the order of the columns of any array of inputs."""
        return [signal.name for signal in self.inputs]

    @property
    def response_names(self) -> list[str]:
        """The responses' names, in the order of the columns of any array of responses. A trace has several."""
        return [signal.name for signal in self.responses]

    @cached_property
    def layout(self) -> Layout:
        """Where each response stands in a row of readings."""
        return Layout(self.responses)

    def values_of(self, name: str, responses: ArrayLike) -> Array:
        """One response's part of a row of responses, or of each of several: a number, or the points of a trace."""
        return self.layout.of(checks.choice("response", name, self.response_names), np.asarray(responses))

    @property
    def low(self) -> Array:
        """The lowest value of each input."""
        return np.array([signal.low for signal in self.inputs])

    @property
    def high(self) -> Array:
        """The highest value of each input."""
        return np.array([signal.high for signal in self.inputs])

    def input(self, name: str) -> Input:
        """The input with that name."""
        return self.inputs[self.input_names.index(checks.choice("input", name, self.input_names))]

    @property
    def settable(self) -> Mask:
        """For each input, whether it can be set."""
        return np.array([signal.settable for signal in self.inputs])

    @property
    def grid(self) -> Array:
        """The step of each input that is set on a grid, and 0 for the others."""
        return np.array([(signal.step or 0.0) * signal.settable for signal in self.inputs])

    @property
    def tolerances(self) -> Array:
        """That of each input, or 0."""
        return np.array([signal.tolerance or 0.0 for signal in self.inputs])

    @property
    def choices(self) -> dict[int, Choice]:
        """The inputs that are choices, by their columns."""
        return {column: signal for column, signal in enumerate(self.inputs) if isinstance(signal, Choice)}

    @property
    def mixtures(self) -> list[Constraint]:
        """The constraints that hold a sum to one value."""
        return [constraint for constraint in self.constraints if constraint.is_mixture]

    def weights_of(self, constraint: Constraint) -> Array:
        """The constraint's weight for each input, which is 0 for one that it does not name."""
        return np.array([constraint.weights.get(name, 0.0) for name in self.input_names])

    def named(self, point: Array) -> dict[str, float | str]:
        """A point by the inputs' names, with the text of each choice."""
        return {signal.name: signal.value(number) for signal, number in zip(self.inputs, point, strict=True)}

    @property
    def max_changes(self) -> Array:
        """How far each input may fall and rise in one step, as two rows. Infinite where nothing bounds it."""
        rates = [np.broadcast_to(signal.max_rate or signal.max_step or np.inf, 2) for signal in self.inputs]
        return np.asarray(np.transpose(rates) * (self.dt or 1.0))

    def input_rows(self, name: str, inputs: Any) -> Array:
        """Inputs as a user gives them, in order or by name, as rows. `name` is what an error calls them."""
        return checks.shaped(name, checks.floats(name, self.in_order(name, inputs)), len(self.inputs))

    def response_rows(self, name: str, responses: Any) -> Array:
        """Responses as a user gives them, in order or by name, as rows. `name` is what an error calls them."""
        values = checks.floats(name, self.layout.in_order(name, responses))
        if self.layout.traces and values.shape[-1:] != (self.layout.width,):
            raise GpenvError(f"{name} has shape {values.shape}. A row needs {self.layout.width} values: {self.layout}.")
        return checks.shaped(name, values, self.layout.width)

    def in_order(self, name: str, inputs: Any) -> Any:
        """Inputs in the plant's order, with the index of each choice. `name` is what an error calls them."""
        if type(inputs) is np.ndarray and inputs.dtype.kind == "f":
            return inputs
        return checks.in_order(name, indexed(inputs, self.choices, len(self.inputs)), self.input_names)

    def _ordered(self, X: Any) -> Array:
        return np.asarray(self.in_order("X", X), dtype=float)

    def allows(self, X: Array) -> Mask:
        """For a point or for each row, whether it lies in the box, keeps every constraint, and has real choices."""
        X = self._ordered(X)
        allowed = np.all((self.low <= X) & (self.high >= X), axis=-1)
        for column in self.choices:
            allowed &= X[..., column] == np.round(X[..., column])
        for constraint in self.constraints:
            terms = X * self.weights_of(constraint)
            total = terms.sum(axis=-1)
            rounding = constraint.rounding * abs(terms).sum(axis=-1)
            allowed &= constraint.low is None or total >= constraint.low - rounding
            allowed &= constraint.high is None or total <= constraint.high + rounding
        return np.asarray(allowed)

    def off_grid(self, X: Array) -> Mask:
        """For each value in X, whether it lies between two of its input's steps."""
        steps = np.divide(X - self.low, self.grid, out=np.zeros(np.shape(X)), where=self.grid > 0)
        return np.asarray(abs(steps - np.round(steps)) > _GRID_ROUNDING)

    @cached_property
    def limits(self) -> tuple[Limit, ...]:
        """Each bound on a response, in the order of the responses, with a lower one before an upper one.

        A trace has each bound once for each of a few stretches, whose margin is that of its worst point.
        """
        return stretches.limits_of(self.responses)

    def margins(self, responses: ArrayLike) -> Array:
        """The distance to each of `limits`, along the last axis. NaN where the response is not finite."""
        margins = self._distances(responses)
        margins[np.isinf(margins)] = np.nan
        return margins

    def _distances(self, responses: ArrayLike) -> Array:
        layout = self.layout
        values = np.atleast_1d(checks.floats("responses", layout.in_order("responses", responses)))
        if values.shape[-1] != layout.width:
            raise GpenvError(f"The responses have shape {values.shape}. Give one for each of {layout}.")
        if layout.traces:
            parts = zip(self.responses, layout.parts(values), strict=True)
            return np.concatenate([stretches.distances(*part) for part in parts], axis=-1)
        columns, bounds, scales = self._limit_arrays
        return np.asarray((values.take(columns, axis=-1) - bounds) / scales)

    @cached_property
    def _limit_arrays(self) -> tuple[Indices, Array, Array]:
        columns, bounds, scales = np.reshape([limit[1:4] for limit in self.limits], (-1, 3)).T
        return columns.astype(np.intp), bounds, scales

    def health(self, responses: ArrayLike) -> Any:
        """The smallest margin: a float, or one for each row. Zero or more is safe, and a NaN gives -inf."""
        margins = self._distances(responses)
        return np.where(np.isfinite(margins), margins, -np.inf).min(axis=-1, initial=np.inf)

    def to_unit(self, X: Array) -> Array:
        """Inputs as shares of their ranges; logarithmic ones as shares of their logarithms'."""
        low, high = self._warped(np.array([self.low, self.high]))
        return np.asarray((self._warped(self._ordered(X)) - low) / (high - low))

    def spread(self, U: Array) -> Array:
        """Like `from_unit` for rows, but each text of a choice gets an equal share of the unit interval."""
        X = self.from_unit(U)
        for column, choice in self.choices.items():
            X[:, column] = np.minimum(np.floor(U[:, column] * len(choice.choices)), choice.high)
        return X

    def embedded(self, X: Array) -> Array:
        """`to_unit`, with a column of 0 or 1 for each text of a choice, so that all those lie equally far apart."""
        U = self.to_unit(X)
        if not self.choices:
            return U
        flags = [np.round(X[:, [column]]) == range(len(each.choices)) for column, each in self.choices.items()]
        return np.hstack([np.delete(U, list(self.choices), axis=1), *flags])

    def _warped(self, X: Array) -> Array:
        logarithmic = [signal.log for signal in self.inputs]
        if not any(logarithmic):
            return X
        return np.where(logarithmic, np.log(np.maximum(X, _TINY)), X)

    def from_unit(self, U: Array) -> Array:
        """The inverse of `to_unit`, held within the box."""
        low, high = self._warped(np.array([self.low, self.high]))
        X = low + np.clip(self._ordered(U), 0.0, 1.0) * (high - low)
        np.exp(X, out=X, where=[signal.log for signal in self.inputs])
        return np.asarray(np.clip(X, self.low, self.high))


def units_by_name(plant: Plant) -> dict[str, str]:
    """The unit of each input and each response, which is empty where none is stated."""
    return {signal.name: signal.unit for signals in (plant.inputs, plant.responses) for signal in signals}
