"""What a sound sensor is expected to read, and the two ways in which a reading can fail that: far off, or too still."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from gpenv.numerics import Array, Mask

FAR = 4.0  # standard deviations: a sound sensor is doubted about once in two runs, which costs two measurements
FEWEST, FEWEST_UNLIMITED = 3, 6  # readings that show the noise: without a limit, nothing else gives a size
_WILD, _WILD_TOLERANCES = 3.0, 5.0  # times the scale, and times the tolerance
_LEAST_ERROR = 0.01  # of a margin: an error under this endangers nothing, however exact the sensor is
_LEAST_ERROR_UNLIMITED = 0.025  # of the scale of a response that has no limit
_LEAST_RANGE = 0.2  # of the size of its readings: the first ones lie too close together to show a range
FIRST_ERROR = 0.3  # of a margin, while too few readings show the noise
_STEEPEST = 30.0  # margins over the box, as one std: it bounds a forecast while the readings show no slope yet
_FARTHEST = 2.0  # times the neighbours' own extent: beyond that, nothing bounds a response that has no limit
_MOST_NEIGHBOURS = 30
_USUAL_DIFFERENCE = 0.61  # in stds of the noise: a third of all pairs of readings differ by less


class Expectation(NamedTuple):
    """A forecast of one reading from the believed readings near it, in the response's unit."""

    mean: float
    noise: float  # its std, by an estimate that errs on the low side
    tolerance: float  # by which a reading may miss the mean
    repeatability: float  # the tolerance that the noise alone would need
    scale: float  # the margin there or at the start, whichever is larger; with no limit, the range of the readings
    reach: float  # the distance to the farthest reading that it rests on

    def is_far(self, value: float) -> bool:
        return abs(value - self.mean) > self.tolerance

    def is_wild(self, value: float) -> bool:
        """Whether it is off by several margins, as a slip of the unit or a lost digit makes it."""
        return abs(value - self.mean) > max(_WILD_TOLERANCES * self.tolerance, _WILD * self.scale)


UNKNOWN = Expectation(0.0, 0.0, math.inf, math.inf, math.inf, math.inf)


@dataclass(frozen=True, eq=False)
class Expectations:
    """Those of a sensor's readings, by row. One that is not judged has `UNKNOWN`."""

    table: Array
    is_judged: Mask

    @classmethod
    def of_none(cls) -> Self:
        return cls(np.empty((0, len(UNKNOWN))), np.empty(0, bool))

    def with_room(self, rows: int) -> Self:
        more = rows - len(self.table)
        table = np.vstack([self.table, np.tile(UNKNOWN, (more, 1))])
        return type(self)(table, np.append(self.is_judged, np.zeros(more, bool)))

    def __getitem__(self, row: int) -> Expectation:
        return Expectation._make(self.table[row].tolist())

    def __setitem__(self, row: int, expected: Expectation) -> None:
        self.table[row], self.is_judged[row] = expected, True


def resolution(values: Array) -> float:
    """The step in which a sensor reads, as shows when a value comes back. Else 0."""
    levels = np.unique(values)
    if len(levels) < 2 or 2 < len(levels) == len(values):
        return 0.0
    return float(np.diff(levels).min())


def expect(points: Array, values: Array, believed: Mask, row: int, bounds: Sequence[float]) -> Expectation:
    """What is expected in `row`, at these points of the unit box. `bounds` are the response's limits."""
    from gpenv.numerics import kriging

    rows, distances = kriging.nearest(points, believed, row, min(2 * points.shape[1] + 10, _MOST_NEIGHBOURS))
    if len(rows) < (1 if bounds else FEWEST_UNLIMITED):
        return UNKNOWN
    if bounds:
        first = believed.argmax()
        known = [*values[rows].tolist(), values[rows[0] if first == row else first]]
        scale = max(min(abs(value - bound) for bound in bounds) for value in known)
    else:
        others = believed & (np.arange(len(believed)) != row)
        scale = max(float(np.ptp(values[: len(believed)][others])), _LEAST_RANGE * abs(values[rows[0]]))
        if distances[0] > _FARTHEST * np.linalg.norm(np.ptp(points[rows], axis=0)):
            return UNKNOWN
    if not scale:
        return UNKNOWN

    mean, std, noise, least_noise = float(values[rows[0]]), math.inf, FIRST_ERROR * scale, 0.0
    if len(rows) > 1:
        mean, std, noise = kriging.forecast(points, values, rows, row)
        least_noise = min(noise, kriging.usual_difference(values, rows) / _USUAL_DIFFERENCE)
        widening = 1 + 4 / (len(rows) - 1)  # about Student's t over the normal, at FAR
        std, noise = widening * std, widening * noise
        if len(rows) <= FEWEST:  # so few may lie far apart by chance, and all later ones would seem too still
            least_noise /= widening
    if bounds:
        std = min(std, math.hypot(noise, _STEEPEST * scale * distances[0]))
    least = scale * (_LEAST_ERROR if bounds else _LEAST_ERROR_UNLIMITED)
    if 1 < len(rows) < FEWEST:
        least = FIRST_ERROR * scale
    tolerance, repeatability = FAR * math.hypot(std, least), FAR * math.hypot(noise, least)
    return Expectation(mean, least_noise, tolerance, repeatability, scale, distances[-1])


def chance_of_range(width: float, count: int, noise: float) -> float:
    """An upper bound on the chance that so many readings with that noise all lie within this width of each other."""
    if width >= noise:
        return 1.0
    return min(count * (width / (math.sqrt(2 * math.pi) * noise)) ** (count - 1), 1.0)
