"""Data frames: a fit remembers their columns' names, and later calls find the columns by those."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from gpenv.errors import GpenvError

Method = TypeVar("Method", bound=Callable[..., Any])


def names_of(table: Any) -> list[str] | None:
    """A list of tables, such as recordings, has its first one's."""
    names = list(getattr(table[0] if isinstance(table, list | tuple) and table else table, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def in_order(table: Any, wanted: list[str] | None) -> Any:
    """Those columns of it, if both have names."""
    if wanted is None or (names := names_of(table)) is None:
        return table
    if isinstance(table, list | tuple):
        return [in_order(part, wanted) for part in table]
    if lacking := [name for name in wanted if name not in names]:
        raise GpenvError(f"The table has no column {lacking[0]!r}. The model was fitted to {wanted}.")
    return table[wanted]


def _wrapped(method: Method, around: Callable[[Any, Any, Callable[[Any], Any]], Any]) -> Method:
    """`around` gets the model, the first argument, and the call to make with that."""
    first = [*inspect.signature(method).parameters, "X"][1]

    @functools.wraps(method)
    def call(self: Any, *arguments: Any, **options: Any) -> Any:
        if not arguments and first not in options:
            return method(self, **options)
        X = arguments[0] if arguments else options.pop(first)
        return around(self, X, lambda given: method(self, given, *arguments[1:], **options))

    return cast(Method, call)


def remembering(fit: Method) -> Method:
    def around(self: Any, X: Any, call: Callable[[Any], Any]) -> Any:
        names = names_of(X)
        result = call(in_order(X, names) if isinstance(X, list | tuple) else X)
        if names or not isinstance(X, np.ndarray) or X.shape[1:] != (len(self.input_names or ()),):
            self.input_names = names
        return result

    return _wrapped(fit, around)


def by_name(method: Method) -> Method:
    def around(self: Any, X: Any, call: Callable[[Any], Any]) -> Any:
        return call(in_order(X, self.input_names))

    return _wrapped(method, around)
