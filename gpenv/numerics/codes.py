"""Which value among readings is a logger's code for a missing one."""

import re

import numpy as np

from gpenv.numerics import Array

_NINES = re.compile(r"-?9{3,}(\.9*)?|-99(\.9*)?|-32768|32767|65535")
_FEWEST_LEVELS = 5  # of the other values: an input that takes a few levels has no code among them
_LEVELS_TESTED = 1000  # values, among which those levels are counted
_FARTHEST_GAP = 10  # times the range of the others


def missing_code(values: Array) -> float | None:
    """The least or the greatest value, if it looks like a logger's code for a missing one."""
    if np.isnan(values).all():
        return None
    for code in (float(np.nanmin(values)), float(np.nanmax(values))):
        if not (is_customary(code) or (code and code.is_integer())):
            continue
        others = values[(values != code) & ~np.isnan(values)]
        if len(np.unique(others[:_LEVELS_TESTED])) < _FEWEST_LEVELS:
            continue
        is_far = np.min(abs(others - code)) > (1 if is_customary(code) else _FARTHEST_GAP) * np.ptp(others)
        is_alone_below_zero = code < -1 and others.min() >= 0
        if (is_far or is_alone_below_zero) and (is_customary(code) or np.count_nonzero(values == code) > 1):
            return code
    return None


def is_customary(code: float) -> bool:
    return _NINES.fullmatch(f"{code:.10g}") is not None
