"""Checks of what users pass in. Each returns the value in the form that gpenv computes with."""

import inspect
import math
import numbers
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpenv.errors import GpenvError, unknown
from gpenv.numerics import Array, Indices


def number(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise GpenvError(f"{name} must be a finite number, not {value!r}.")
    return float(value)


def positive(name: str, value: Any) -> float:
    if number(name, value) <= 0:
        raise GpenvError(f"{name} must be above 0, not {value!r}.")
    return float(value)


def probability(name: str, value: Any) -> float:
    if not 0 < number(name, value) < 1:
        raise GpenvError(f"{name} must lie between 0 and 1 (0.1 is 10%), not {value!r}.")
    return float(value)


def whole(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    if number(name, value) % 1 or value < least:
        raise GpenvError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if value > most:
        raise GpenvError(f"{name} is {int(value):,}, which passes the limit of {most:,}. Give a smaller one.")
    return int(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise GpenvError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def optional_functions(**functions: Any) -> None:
    """Refuses any of these arguments that is neither a function nor None."""
    for name, function in functions.items():
        if function is not None and not callable(function):
            raise GpenvError(f"{name} must be a function, not {function!r}.")


def choice(name: str, value: Any, known: Collection[str]) -> str:
    if not isinstance(value, str) or value not in known:
        raise unknown(name, value, known)
    return value


def unmasked(values: Any) -> Any:
    """The values, with NaN for what a masked array hides."""
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(np.float64), np.nan)
    if isinstance(values, list | tuple) and any(isinstance(part, np.ma.MaskedArray) for part in values):
        return [unmasked(part) for part in values]
    return values


def floats(name: str, values: ArrayLike) -> Array:
    """A copy as float64, in C order. What a masked array hides is NaN."""
    if type(values) is np.ndarray and values.dtype == np.float64:  # a small prediction comes here six times
        return values.copy()
    try:
        if isinstance(values, Mapping):
            raise TypeError("give the values in order, without their names")
        values = unmasked(values)
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        return np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise GpenvError(f"{name} must be an array of real numbers: {error}.") from None


def names_of(table: Any) -> list[str] | None:
    """The names of a table's columns, if it has some. A list of rows or of recordings has its first one's."""
    if isinstance(table, list | tuple):
        if not table:
            return None
        is_series = hasattr(table[0], "index") and hasattr(table[0], "keys") and np.ndim(table[0]) == 1
        return _if_text(table[0].keys()) if is_series else names_of(table[0])
    if isinstance(table, np.ndarray | np.void):
        return _if_text(table.dtype.names or ())
    if isinstance(table, Mapping):
        return _if_text(table)
    if hasattr(table, "column_names"):  # of Arrow, whose `columns` are the values
        return _if_text(table.column_names)
    return _if_text(getattr(table, "columns", ()))


def _if_text(labels: Any) -> list[str] | None:
    names = list(labels)
    return names if names and all(isinstance(name, str) for name in names) else None


def _names_in_row(row: Any, wanted: Sequence[str]) -> list[str] | None:
    """The names in a named tuple or a Series that is one row.

    If one signal is wanted, a Series may instead be its column. Its index then names rows, and the result is None.
    """
    if isinstance(row, tuple):
        fields = getattr(row, "_fields", ())
        return list(fields) if set(wanted) & set(fields) else None
    names = _if_text(row.keys()) if hasattr(row, "keys") else None
    if not names or len(wanted) != 1 or wanted[0] in names:
        return names
    is_column = len(names) > 1 or row.name == wanted[0]
    return None if is_column else names


def in_order(name: str, values: Any, wanted: Sequence[str] | None) -> Any:
    """The `wanted` columns or entries of values that come with names. Values without names stay as they are."""
    if wanted is None or (type(values) is np.ndarray and values.dtype.names is None):
        return values
    if isinstance(values, list | tuple) and not hasattr(values, "_fields"):
        holds_plain_numbers = not values or isinstance(values[0], numbers.Number)
        return values if holds_plain_numbers else [in_order(name, part, wanted) for part in values]
    names = names_of(values) or _names_in_row(values, wanted)
    if names is None:
        return values
    if lacking := [each for each in wanted if each not in names]:
        raise GpenvError(f"{name} has no column {lacking[0]!r}. It names {names}, and needs {list(wanted)}.")
    if hasattr(values, "loc"):  # a DataFrame or a Series stays one
        return values[list(wanted)]
    parts = [getattr(values, each) if isinstance(values, tuple) else values[each] for each in wanted]
    columns = [floats(name, part) for part in parts]
    if len({column.shape for column in columns if column.ndim}) > 1:
        raise GpenvError(f"{name} has columns of different lengths. Give as many values for each of {list(wanted)}.")
    return np.stack(np.broadcast_arrays(*columns), axis=-1)


def finite(name: str, values: ArrayLike) -> Array:
    array = floats(name, values)
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0]
        kind = "NaN" if np.isnan(np.atleast_1d(array)[tuple(place)]) else "infinity"
        raise GpenvError(
            f"{name} holds {kind} at index {place.tolist()}, and must be finite. Remove or replace that value."
        )
    return array


def shaped(name: str, array: Array, columns: int | None) -> Array:
    """The array as a matrix. A vector is one row if several `columns` are wanted, and else one column."""
    shape = array.shape
    if array.ndim < 2:
        array = array.reshape(-1, 1) if columns in (None, 1) else array.reshape(1, -1)
    if array.ndim > 2 or not array.shape[1] or columns not in (None, array.shape[1]):
        raise GpenvError(
            f"{name} has shape {shape}, but needs shape (rows, {columns or 'columns'}): one row for each point."
        )
    return array


def rows(X: ArrayLike, columns: int | None = None, name: str = "X") -> Array:
    """Finite points, one in each row."""
    return shaped(name, finite(name, X), columns)


def column(name: str, array: Array, length: int) -> Array:
    """One value for each of `length` rows."""
    if array.size != length or array.shape not in ((), (length,), (length, 1)):
        raise GpenvError(f"{name} has shape {array.shape}, but needs shape ({length},): one value for each row of X.")
    return array.ravel()


def data(X: ArrayLike, y: ArrayLike, columns: int | None = None) -> tuple[Array, Array]:
    """Training data: at least one row of inputs, and a value for each."""
    X, y = finite("X", X), finite("y", y)
    if not X.size:
        raise GpenvError(f"The data are empty: X has shape {X.shape}. Give at least one row and one column.")
    X = shaped("X", X.reshape(1, -1) if X.ndim == 1 and y.size == 1 else X, columns)
    return X, column("y", y, len(X))


def distinct(X: Array, y: Array) -> Indices:
    """The index of the first of each set of equal rows. Exact copies would make a fit believe in zero noise."""
    return np.sort(np.unique(np.column_stack([X, y]), axis=0, return_index=True)[1])


def keywords(function: Callable[..., Any]) -> list[str]:
    """The options that a function takes by name, and those that a class hands on to its base in `**`."""
    names: list[str] = []
    owners: list[Any] = [function]
    if isinstance(function, type):
        owners = [vars(base)["__init__"] for base in function.__mro__[:-1] if "__init__" in vars(base)]
    for owner in owners:
        parameters = inspect.signature(owner).parameters.values()
        names += [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        if not any(p.kind is p.VAR_KEYWORD for p in parameters):
            break
    return [name for name in dict.fromkeys(names) if name != "self"]


def options(
    what: str, function: Callable[..., Any], given: Mapping[str, Any], *arguments: Any, known: Sequence[str] = ()
) -> None:
    """Refuses an option that `function` does not name, or that is not `known`, and a call that lacks one."""
    known = known or keywords(function)[len(arguments) :]
    for name in given:
        if name not in known:
            raise unknown(f"option of {what}:", name, known)
    if isinstance(function, type):
        function = function.__init__  # type: ignore[misc]
        arguments = (None, *arguments)  # None stands for self
    try:
        inspect.signature(function).bind(*arguments, **given)
    except TypeError as error:
        raise GpenvError(f"Cannot make {what}: {error}.") from None


def taken_by(kind: type, **options: Any) -> dict[str, Any]:
    """Those of the options that a class takes."""
    return {name: options[name] for name in keywords(kind) if name in options}


def not_overridden(value: Any, base: type, methods: Sequence[str], remedy: str) -> None:
    """Refuses an object whose class has its own version of one of these methods, which compiled code ignores."""
    for method in methods:
        if getattr(type(value), method) is not getattr(base, method):
            raise GpenvError(
                f"{type(value).__name__} has its own {method}, which compiled predictions, files and the export "
                f"would ignore. {remedy}"
            )


def share_of_box(name: str, value: Any) -> float:
    """A length on the unit box: above 0, and at most 1."""
    share = positive(name, value)
    if share > 1:
        raise GpenvError(f"{name} is a share of the box (0.1 is 10%), and cannot be {value!r}.")
    return share
