"""Where each response stands in a row of readings. A number takes one column, and a trace one for each point."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.numerics import Array, Mask
from gpenv.plants.parts import Response


def point_names(response: Response) -> list[str]:
    """What a table calls the columns of a response. The points of a trace count from 1."""
    if response.length is None:
        return [response.name]
    return [f"{response.name}_{point}" for point in range(1, response.length + 1)]


def points_of(what: str, response: Response, values: Any) -> Array:
    """A response's values with its points along the last axis. None or NaN for a trace is a gap at each point."""
    points = checks.floats(what, values)
    if response.length is None:
        return points[..., None]
    if points.ndim == 0 and np.isnan(points):
        return np.full(response.length, np.nan)
    if points.shape[-1:] != (response.length,):
        found = {0: "is one number", 1: f"has {points.size:,} points"}.get(points.ndim, f"has shape {points.shape}")
        raise GpenvError(
            f"{what} {found}, and this trace has length = {response.length}. Give a value for each point, "
            "with NaN for a missing one."
        )
    return points


class Layout:
    """The columns of these responses. Without a trace, each method gives its rows back as they are."""

    def __init__(self, responses: Sequence[Response]) -> None:
        self._responses = responses
        self._widths = [response.length or 1 for response in responses]
        self._firsts = [0, *itertools.accumulate(self._widths)][:-1]
        self.width = sum(self._widths)
        self.traces = {response.name: response for response in responses if response.length is not None}
        self.places: dict[str, int | slice] = {
            response.name: first if response.length is None else slice(first, first + response.length)
            for response, first in zip(responses, self._firsts, strict=True)
        }
        """By each response's name: its column, or the columns of a trace."""

    @cached_property
    def names(self) -> list[str]:
        """The name of each column."""
        return [name for response in self._responses for name in point_names(response)]

    @cached_property
    def columns(self) -> list[Response]:
        """Each column as a response of its own."""
        return [replace(each, name=name, length=None) for each in self._responses for name in point_names(each)]

    def __str__(self) -> str:
        """What a row holds, for a message."""
        return str([each.name + (f" ({each.length} points)" if each.length else "") for each in self._responses])

    def require_number(self, name: str, use: str) -> None:
        """Refuses a trace for a `use` that needs one number."""
        if name in self.traces:
            raise GpenvError(
                f"{name!r} is a trace, and only a single number can {use}. Add a response for what matters of it, "
                "such as its peak or its last point."
            )

    def of(self, name: str, rows: Array) -> Array:
        """One response's part of a row, or of each of several."""
        return rows[..., self.places[name]][()]  # a number, and no array without axes

    def split(self, rows: Array) -> dict[str, Array]:
        """Each response's part, by its name."""
        return {name: self.of(name, rows) for name in self.places}

    def parts(self, rows: Array) -> list[Array]:
        """The columns of each response, in order."""
        return [rows[..., first : first + width] for first, width in zip(self._firsts, self._widths, strict=True)]

    def in_order(self, what: str, values: Any) -> Any:
        """Responses as a user gives them, by name or in order, with each trace's points in their columns."""
        if not self.traces:
            return checks.in_order(what, values, list(self.places))
        if isinstance(values, list | tuple) and not hasattr(values, "_fields"):
            return self._from_list(what, values)
        is_structured = isinstance(values, np.ndarray | np.void) and values.dtype.names
        if hasattr(values, "_asdict"):
            values = values._asdict()
        names = list(values.keys()) if hasattr(values, "keys") and not is_structured else checks.names_of(values)
        if not any(isinstance(name, str) for name in names or ()):
            return values
        if self.traces.keys().isdisjoint(names or ()) and any(f"{name}_1" in (names or ()) for name in self.traces):
            return checks.in_order(what, values, self.names)
        if lacking := [name for name in self.places if name not in (names or ())]:
            raise GpenvError(f"{what} has no {lacking[0]!r}. It needs {self}.")
        return self.joined(what, {name: _unpacked(values[name]) for name in self.places})

    def _from_list(self, what: str, values: Sequence[Any]) -> Any:
        """A flat row, a list of rows, or an entry for each response."""
        if all(np.isscalar(value) or value is None for value in values):
            return values
        are_rows = all(hasattr(each, "keys") or _count(each) == self.width for each in values)
        if len(values) == len(self.places) and not are_rows and not any(map(_is_nested, values)):
            return self.joined(what, dict(zip(self.places, values, strict=True)))
        return [self.in_order(what, row) for row in values]

    def joined(self, what: str, values: Mapping[str, Any]) -> Array:
        """A row or rows, from the values by name. A response that is not named is missing."""
        parts = [points_of(f"{what}: {each.name}", each, values.get(each.name)) for each in self._responses]
        counts = {part.shape[:-1] for part in parts} - {()}
        if len(counts) > 1:
            raise GpenvError(f"{what} has responses with different numbers of rows. Give as many for each of {self}.")
        rows = next(iter(counts), ())
        return np.concatenate([np.broadcast_to(part, (*rows, part.shape[-1])) for part in parts], axis=-1)

    def widened(self, values: Any) -> Any:
        """From a value for each response to one for each column."""
        return np.repeat(values, self._widths, axis=-1) if self.traces else values

    def anywhere(self, flags: Mask) -> Mask:
        """From a flag for each column to whether each response has any."""
        return np.logical_or.reduceat(flags, self._firsts, axis=-1) if self.traces else flags

    def worst(self, rows: Array) -> Array:
        """A value for each response: of a trace the point that is nearest to a limit, or else the highest.

        A trace with a gap has none, unless it is over a limit.
        """
        if not self.traces:
            return rows
        worst = rows[..., self._firsts]
        for column, response in enumerate(self._responses):
            if response.length is not None:
                points = self.of(response.name, rows)
                value = np.take_along_axis(points, worst_point(response, points)[..., None], axis=-1)[..., 0]
                is_known = ~np.isnan(points).any(axis=-1) | (room(response, value) < 0)
                worst[..., column] = np.where(is_known, value, np.nan)
        return worst

    def gauges(self, rows: Array) -> Array:
        """The `worst` values, by which sensors and drift are judged. A trace with a gap has none.

        Between two limits the worst point may jump from one to the other, so it is mirrored into the upper half.
        """
        if not self.traces:
            return rows
        gauges = np.where(self.anywhere(np.isnan(rows)), np.nan, self.worst(rows))
        for column, response in enumerate(self._responses):
            if response.length is not None and response.low is not None and response.high is not None:
                gauges[..., column] = response.high - room(response, gauges[..., column])
        return gauges


def room(response: Response, values: Array) -> Array:
    """The distance from each value to the nearer limit, in the response's unit. It is negative beyond."""
    with np.errstate(invalid="ignore"):  # infinity is over a limit, or no value
        below = np.inf if response.low is None else values - response.low
        above = np.inf if response.high is None else response.high - values
    return np.asarray(np.minimum(below, above))


def worst_point(trace: Response, points: Array) -> Any:
    """The index of the point that is nearest to a limit, or else of the highest, along the last axis."""
    closeness = points if trace.low is None and trace.high is None else -room(trace, points)
    return np.where(np.isnan(closeness), -np.inf, closeness).argmax(axis=-1)


def _count(values: Any) -> int | None:
    return len(values) if isinstance(values, list | tuple) or np.ndim(values) else None


def _is_nested(values: Any) -> bool:
    """Whether this is a list with a trace in it, and so a row by itself."""
    return isinstance(values, list | tuple) and any(_count(each) is not None for each in values)


def _unpacked(values: Any) -> Any:
    """A column of a DataFrame may hold an array in each cell."""
    return values.tolist() if getattr(values, "dtype", None) == np.dtype(object) else values
