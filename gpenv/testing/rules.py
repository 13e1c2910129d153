"""A rule is a function that says whether it is kept. Its docstring states it."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpenv.errors import GpenvWarning


def enforce(what: str, rules: Sequence[Callable[[Any], object]], subject: Any) -> None:
    """A rule whose check raises an error is broken."""
    broken, cause = [], None
    for rule in rules:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", GpenvWarning)
                detail = None if rule(subject) else ""
        except Exception as error:
            detail, cause = f" ({type(error).__name__}: {error})", cause or error
        if detail is not None:
            broken.append(f"- {rule.__name__}: {rule.__doc__}{detail}")
    if broken:
        raise AssertionError("\n".join([f"{what} breaks these rules:", *broken])) from cause


def same(first: Any, second: Any, tolerance: Any = 1e-7) -> bool:
    return np.shape(first) == np.shape(second) and np.allclose(first, second, tolerance, tolerance, equal_nan=True)
