"""Trajectories between points of the phase space (Schreiter 2020, 4.3.2).

Time is counted in samples, and rates in units a sample. A trajectory has a row for each sample after its first
point, and its last row is exactly its last point. What is checked against the bounds is those rows.
"""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

import gpenv
from gpenv.numerics import ROUNDING, Array

_BRAKING = 0.1  # the share of its range that an input takes to stop from its fastest, if there is room
_SLOWEST_RAMP = 0.05  # of the bound: a target's rate may be near 0, and its ramp would never end
_GENTLE = 1 / 8  # of the bound, where a response follows the rate as much as the input
_MOST_CROSSINGS = 20  # the longest single cubic, in the times that the slowest input takes to cross its range


class Point(NamedTuple):
    """A point of the phase space."""

    inputs: Array
    rates: Array

    @classmethod
    def at_rest(cls, inputs: Array) -> "Point":
        return cls(inputs, np.zeros_like(inputs))


def shortest_duration(distance: float, start_rate: float, end_rate: float, fall: float, rise: float) -> float:
    """The time that a cubic needs to move by `distance` without passing the bound on its rate in that direction.

    Its rate is a parabola, and the duration is shortest when the peak touches the bound.
    """
    is_falling = distance < 0 or (distance == 0 and start_rate + end_rate < 0)
    if is_falling:
        return shortest_duration(-distance, -start_rate, -end_rate, rise, fall)
    slack = math.sqrt(max((rise - start_rate) * (rise - end_rate), 0.0))
    pace = rise + start_rate + end_rate + slack
    return 3 * distance / pace if pace > 0 else math.inf


def cubic(start: float, start_rate: float, end: float, end_rate: float, samples: int) -> Array:
    """The cubic Bézier curve from x₀ to x₁ in the time T, written in powers of the time that is left.

    Its inner control points are x₀ + ẋ₀ T / 3 and x₁ - ẋ₁ T / 3 (4.42, 4.43).
    """
    left, back = np.arange(samples - 1, -1, -1) / samples, start - end
    leaving, arriving = start_rate * samples, end_rate * samples
    return end + left * (left * (3 * back + leaving + 2 * arriving - left * (2 * back + leaving + arriving)) - arriving)


def _samples(duration: float) -> int:
    return max(math.ceil(duration - ROUNDING), 1)


class Shape(ABC):
    """A way to join two points within the plant's box and rate bounds."""

    def __init__(self, plant: gpenv.Plant) -> None:
        self._low, self._high = plant.low, plant.high
        self._fall, self._rise = plant.max_changes
        self.home = Point.at_rest(np.array(plant.safe_start))

    @abstractmethod
    def direct(self, start: Point, end: Point) -> Array | None:
        """One segment, or None if that would leave the bounds."""

    @abstractmethod
    def join(self, start: Point, end: Point) -> Array:
        """A trajectory that always exists."""

    def way_back(self, start: Point) -> Array:
        """A trajectory to rest at the safe start."""
        return self.join(start, self.home)

    def retreat(self, inputs: Array, pace: float = 1.0) -> Array:
        """Straight ramps home, each at that share of its input's bound. At full pace it is the fastest way."""
        bounds = np.where(self.home.inputs < inputs, self._fall, self._rise)
        return self._ramps(inputs, self.home.inputs, pace * bounds, together=False)

    def gentle_ramp(self, start: Array, end: Array) -> Array:
        """A slow straight line."""
        return self._ramps(start, end, _GENTLE * np.where(end < start, self._fall, self._rise), together=True)

    def gentle_visit(self, point: Point) -> Array:
        """Slowly from the safe start to a point and back. Only the last sample into it has its rates."""
        home, before = self.home.inputs, np.clip(point.inputs - point.rates, self._low, self._high)
        return np.vstack([self.gentle_ramp(home, before), point.inputs, self.gentle_ramp(point.inputs, home)])

    def _ramps(self, start: Array, end: Array, speeds: Array, together: bool) -> Array:
        """Straight lines at these speeds, within the bounds. With `together`, the quicker inputs start later."""
        bounds = np.where(end < start, self._fall, self._rise)
        own = np.maximum(np.ceil(abs(end - start) / np.clip(speeds, _SLOWEST_RAMP * bounds, bounds)), 1.0)
        left = (own.max() if together else own) - np.arange(1, own.max() + 1)[:, None]
        return np.asarray(np.clip(end + (start - end) * np.clip(left / own, 0.0, 1.0), self._low, self._high))


class Ramp(Shape):
    """Straight lines. A target gives their speed, and its side gives their direction. Home is reached at full speed."""

    def direct(self, start: Point, end: Point) -> Array:
        return self._ramps(start.inputs, end.inputs, abs(end.rates), together=True)

    def join(self, start: Point, end: Point) -> Array:
        return self.retreat(start.inputs) if end is self.home else self.direct(start, end)


class _Move(NamedTuple):
    """What one input has to do, and within which bounds."""

    start: float
    start_rate: float
    end: float
    end_rate: float
    low: float
    high: float
    fall: float
    rise: float

    @property
    def duration(self) -> float:
        return shortest_duration(self.end - self.start, self.start_rate, self.end_rate, self.fall, self.rise)

    def in_one(self, samples: int) -> Array | None:
        """The values of a single cubic over so many samples, or None if it leaves the bounds."""
        values = cubic(*self[:4], samples)
        changes = values - np.concatenate([[self.start], values[:-1]])
        inside = self.low <= values.min() and values.max() <= self.high
        gentle = -self.fall <= changes.min() / (1 + ROUNDING) and changes.max() / (1 + ROUNDING) <= self.rise
        return values if inside and gentle else None

    def _parts(self) -> tuple["_Move", "_Move", "_Move"]:
        """Braking, a move from rest to rest, and a run-up. Each is monotone, so none leaves the bounds."""
        reach = _BRAKING * (self.high - self.low) / max(self.fall, self.rise)
        stop = min(max(self.start + reach * self.start_rate, self.low), self.high)
        go = min(max(self.end - reach * self.end_rate, self.low), self.high)
        return (
            self._replace(end=stop, end_rate=0.0),
            self._replace(start=stop, start_rate=0.0, end=go, end_rate=0.0),
            self._replace(start=go, start_rate=0.0),
        )

    @property
    def samples_by_rest(self) -> int:
        return sum(_samples(part.duration) for part in self._parts())

    def by_rest(self, samples: int) -> Array:
        """The values of braking, moving from rest to rest, and running up. The middle part takes up the spare time."""
        lengths = [_samples(part.duration) for part in self._parts()]
        lengths[1] += samples - sum(lengths)
        parts = [cubic(*part[:4], length) for part, length in zip(self._parts(), lengths, strict=True)]
        return np.asarray(np.clip(np.concatenate(parts), self.low, self.high))


class Bezier(Shape):
    """Cubic Bézier curves of shortest duration, which meet each point's rates."""

    @cached_property
    def _longest(self) -> float:
        return float(_MOST_CROSSINGS * np.max((self._high - self._low) / np.minimum(self._fall, self._rise)) + 1)

    def _moves(self, start: Point, end: Point) -> list[_Move]:
        columns = np.array([*start, *end, self._low, self._high, self._fall, self._rise]).T
        return [_Move(*column) for column in columns.tolist()]

    def direct(self, start: Point, end: Point) -> Array | None:
        moves = self._moves(start, end)
        # With unequal bounds, an input that moves away from its target may need any time, or have no cubic.
        duration = max(move.duration for move in moves)
        if duration > self._longest:
            return None
        columns = []
        for move in moves:
            values = move.in_one(_samples(duration))
            if values is None:
                return None
            columns.append(values)
        return np.column_stack(columns)

    def join(self, start: Point, end: Point) -> Array:
        """The `direct` trajectory, or else one in which each input that one cubic cannot serve stops on the way."""
        trajectory = self.direct(start, end)
        if trajectory is not None:
            return trajectory
        moves = self._moves(start, end)
        samples = max(move.samples_by_rest for move in moves)
        columns = []
        for move in moves:
            values = move.in_one(samples)
            columns.append(move.by_rest(samples) if values is None else values)
        return np.column_stack(columns)
