"""Named columns: a fit remembers their columns' names, and later calls find the columns by those."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from gpenv import checks
from gpenv.plants.choices import indexed

Method = TypeVar("Method", bound=Callable[..., Any])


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


def _in_order(model: Any, X: Any) -> Any:
    if model.input_choices:
        X = indexed(X, model.input_choices, len(model.input_names))
    return checks.in_order("The table", X, model.input_names)


def remembering(fit: Method) -> Method:
    """Makes `fit` keep the names of its first argument's columns in `input_names`."""

    def around(self: Any, X: Any, call: Callable[[Any], Any]) -> Any:
        if self.input_choices:  # it has known its columns from the first
            return call(_in_order(self, X))
        names = checks.names_of(X)
        result = call(checks.in_order("X", X, names))
        refits_same_columns = isinstance(X, np.ndarray) and X.shape[1:] == (len(self.input_names or ()),)
        if names or not refits_same_columns:
            self.input_names = names
        return result

    return _wrapped(fit, around)


def point_by_name(step: Method) -> Method:
    """`by_name` for a method of one point, whose time counts in microseconds."""
    general = by_name(step)

    @functools.wraps(step)
    def call(self: Any, *arguments: Any, **options: Any) -> Any:
        if arguments and type(arguments[0]) is np.ndarray:
            return step(self, *arguments, **options)
        return general(self, *arguments, **options)

    return cast(Method, call)


def by_name(method: Method) -> Method:
    """Makes a method get its first argument's columns in the order of `input_names`."""

    def around(self: Any, X: Any, call: Callable[[Any], Any]) -> Any:
        return call(_in_order(self, X))

    return _wrapped(method, around)
