"""Checks of recordings: inputs with a row for each sample, and an output."""

from typing import Any, NamedTuple

import numpy as np

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.numerics import Array, Indices


class Recording(NamedTuple):
    u: Array  # (samples, inputs)
    y: Array  # (samples,)


def recordings(u: Any, y: Any, columns: int | None = None, skip_missing: bool = False) -> list[Recording]:
    """From one recording, or from two lists with an array for each."""
    # A list of single values is one output, even if each stands in a row of its own.
    several = isinstance(y, list | tuple) and any(np.size(part) > 1 for part in y)
    if several and (not isinstance(u, list | tuple) or len(u) != len(y)):
        raise GpenvError(f"y is a list of {len(y)} recordings. Give u as a list of as many.")
    checked: list[Recording] = []
    for inputs, output in zip(u, y, strict=True) if several else [(u, y)]:
        inputs = checks.rows(inputs, checked[0].u.shape[1] if checked else columns, "u")
        output = checks.floats("y", output)
        checks.finite("y", np.where(np.isnan(output), 0.0, output) if skip_missing else output)
        if output.shape not in ((len(inputs),), (len(inputs), 1)):
            raise GpenvError(f"y has shape {output.shape}, and u has {len(inputs)} samples. Give one y for each.")
        checked.append(Recording(inputs, output.ravel()))
    return checked


def spread_out(count: int, most: int | None) -> Indices:
    """At most `most` of `count` places, evenly spaced."""
    return np.linspace(0, count - 1, min(count, most or count)).round().astype(np.intp)
