"""The limits of a trace. It is cut into a few stretches, and the worst point of each has a margin.

The worst point of a whole trace jumps from place to place, and tells nothing of the rest. A model for each point would
cost too much, and one of a few shapes would smooth a spike away. The worst of a stretch loses no point.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from gpenv.numerics import Array
from gpenv.plants.parts import Limit, Response

_STRETCHES = 6  # a journal holds a forecast for each, so this is part of its format


def firsts(response: Response) -> list[int]:
    """The first point of each stretch. A single number is one stretch."""
    length = response.length or 1
    count = min(length, _STRETCHES)
    return [stretch * length // count for stretch in range(count)]


def limits_of(responses: Sequence[Response]) -> tuple[Limit, ...]:
    return tuple(
        Limit(response.name, column, bound, sign * response.scale, stretch)
        for column, response in enumerate(responses)
        for bound, sign in ((response.low, 1), (response.high, -1))
        if bound is not None
        for stretch in range(len(firsts(response)))
    )


def distances(response: Response, points: Array) -> Array:
    """The margins of one response, from its points along the last axis.

    A trace with a gap may have been anywhere there, so it keeps only the margins that are below 0.
    """
    is_known = np.isfinite(points)
    is_whole = is_known.all(axis=-1, keepdims=True)
    if not is_whole.all():
        points = np.where(is_known, points, np.nan)
    sides = ((response.low, 1, np.fmin), (response.high, -1, np.fmax))
    parts = [
        (worst.reduceat(points, firsts(response), axis=-1) - bound) / (sign * response.scale)
        for bound, sign, worst in sides
        if bound is not None
    ]
    margins = np.concatenate([points[..., :0], *parts], axis=-1)
    return np.where(is_whole | (margins < 0), margins, np.nan)


def groups(limits: Sequence[Limit]) -> list[range]:
    """For each bound of a response, the places of its stretches among the limits."""
    starts = [k for k, limit in enumerate(limits) if limit.stretch == 0]
    return list(itertools.starmap(range, itertools.pairwise([*starts, len(limits)])))


def whole(limits: Sequence[Limit], margins: Array) -> Array:
    """The margins, with that of the whole trace in place of each stretch's. A NaN hides no margin that is known."""
    found = groups(limits)
    if len(found) == len(limits):
        return margins
    least = np.fmin.reduceat(margins, [group.start for group in found], axis=-1)
    return np.repeat(least, list(map(len, found)), axis=-1)
