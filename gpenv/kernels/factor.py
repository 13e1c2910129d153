"""The hyperparameters of one standard kernel: checking them, scaling them and laying them out."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.kernels.algebra import Leaf
from gpenv.numerics import Array
from gpenv.numerics.covariance import KIND, SHAPE, VARIANCE, WEIGHTS

_FOR_EACH_COLUMN = ("lengthscale", "period", "centre")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Factor(Leaf):
    """A standard kernel, on all columns of its input or on the chosen `columns`.

    A hyperparameter that is None is unset: a model takes it from its data, and on its own it counts as 1
    (a centre as 0). A length scale, period or centre is one number, or one for each column.
    """

    kind: ClassVar[int]
    columns: Sequence[int] | None = dataclasses.field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.columns is not None:
            columns = tuple(checks.whole("A column", c, least=0) for c in np.ravel(self.columns).tolist())
            if not columns or len(set(columns)) < len(columns):
                raise GpenvError(f"columns must name at least one column, and none twice: got {self.columns}.")
            object.__setattr__(self, "columns", columns)
        for name, value in self._values().items():
            if value is not None:
                object.__setattr__(self, name, _checked(name, value))

    def _values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _hyperparameter_names(type(self))}

    def __repr__(self) -> str:
        given = {**self._values(), "columns": self.columns}
        listed = (f"{name}={np.asarray(value).tolist()!r}" for name, value in given.items() if value is not None)
        return f"{type(self).__name__}({', '.join(listed)})"

    def learned(self) -> dict[str, Array]:
        values = self._values()
        return {name: np.atleast_1d(1.0 if v is None else v) for name, v in values.items() if name != "centre"}

    def with_learned(self, values: Iterator[float]) -> Self:
        changes: dict[str, Any] = {
            name: [next(values) for _ in old] if np.ndim(getattr(self, name)) else next(values)
            for name, old in self.learned().items()
        }
        return dataclasses.replace(self, **changes)

    def _columns(self, dimensions: int) -> list[int]:
        columns = list(range(dimensions) if self.columns is None else self.columns)
        if max(columns) >= dimensions:
            raise GpenvError(f"{self!r} uses column {max(columns)}, but X has only columns 0 to {dimensions - 1}.")
        for name, value in self._values().items():
            if isinstance(value, np.ndarray) and len(value) != len(columns):
                raise GpenvError(
                    f"{name} of {type(self).__name__} has {len(value)} values for {len(columns)} columns. "
                    "Give one number, or one for each column."
                )
        return columns

    def _natural(self, centre: Array, spread: Array, variance: float) -> dict[str, Any]:
        # Two typical points are then about 1.4 length scales apart, in any number of dimensions.
        return {"lengthscale": spread * np.sqrt(len(spread)), "variance": variance, "alpha": 1.0, "centre": centre}

    def scaled_to(self, centre: Array, spread: Array, variance: float, keep: bool = True) -> Self:
        columns = self._columns(len(spread))
        natural = self._natural(centre[columns], spread[columns], variance)
        changes: dict[str, Any] = {}
        for name, value in self._values().items():
            if value is None:
                changes[name] = natural[name]
            elif not keep and name != "centre":
                changes[name] = natural[name] if np.ndim(value) else np.exp(np.mean(np.log(natural[name])))
        return dataclasses.replace(self, **changes)

    def _places(self, dimensions: int) -> dict[str, Any]:
        return _places(tuple(self._columns(dimensions)), dimensions)

    def row(self, dimensions: int) -> Array:
        row, places = np.zeros(WEIGHTS + 2 * dimensions), self._places(dimensions)
        row[KIND] = self.kind
        for name, value in self._values().items():
            power = {"lengthscale": -2, "period": -1}.get(name, 1)
            row[places[name]] = float(name != "centre") if value is None else value**power
        return row

    def gather(self, by_row: Array) -> Array:
        places = self._places((len(by_row) - WEIGHTS) // 2)
        parts = [by_row[places[name]].reshape(len(values), -1) for name, values in self.learned().items()]
        return np.concatenate([part.sum(axis=1) for part in parts])


@functools.cache
def _hyperparameter_names(kind: type[Factor]) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(kind)[1:])


@functools.lru_cache(maxsize=1024)
def _places(columns: tuple[int, ...], dimensions: int) -> dict[str, Any]:
    """Where each hyperparameter stands in a row of `factors`."""
    weights = WEIGHTS + np.array(columns)
    locations, variance, shape = weights + dimensions, np.array([VARIANCE]), np.array([SHAPE])
    return {
        "variance": variance,
        "alpha": shape,
        "odds": shape,
        "lengthscale": weights,
        "period": locations,
        "centre": locations,
    }


def _checked(name: str, value: Any) -> float | Array:
    array = checks.finite(name, value)
    if array.ndim > (name in _FOR_EACH_COLUMN) or not array.size:
        shapes = "one number, or one for each column" if name in _FOR_EACH_COLUMN else "one number"
        raise GpenvError(f"{name} must be {shapes}, not {value!r}.")
    if name != "centre" and array.min() <= 0:
        raise GpenvError(f"{name} must be above 0, not {value!r}.")
    array.flags.writeable = False
    return array if array.ndim else float(array)
