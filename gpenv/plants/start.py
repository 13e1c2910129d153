"""The measurements at the safe start, on which all else rests."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gpenv.errors import GpenvError
from gpenv.numerics import Array, Indices, Mask
from gpenv.plants.plant import Plant

NEAR = 0.02  # a bench seldom hits a setting exactly: within this share of each range it counts as there
_REACHED = 0.1  # a bench that is farther from the start than this has not tried to get there
_STILL = 0.005  # of each range: a dynamic plant rests only while its inputs stay this near to the start
_ROOM_KEPT = 0.75  # of the first visit's margin: with less, another change of the conditions could use it up

_REMEDY = "Discard a wrong reading, move safe_start to where the plant is safe, or correct the limit."


def rows_near(plant: Plant, inputs: Array, point: ArrayLike, tolerance: float = NEAR) -> Mask:
    """For each row of inputs, whether it counts as being at that point."""
    gaps = plant.to_unit(inputs) - plant.to_unit(np.asarray(point))
    return np.asarray(np.all(abs(gaps) <= tolerance, axis=1))


def trailing(flags: Mask) -> int:
    """How many of the last flags are true in a row."""
    return int(np.cumprod(flags[::-1]).sum())


@dataclass(frozen=True)
class Start:
    """What these measurements say of a `point` that is known to be safe, such as the safe start."""

    plant: Plant
    point: Array
    inputs: Array
    asked: Array
    responses: Array
    labels: Array
    recordings: Array

    @property
    def visits(self) -> Mask:
        """For each measurement, whether it was made there, or as near to it as the bench got when asked.

        An input that is not settable may have had any value, unless the measurement then failed or was over a limit.
        """
        plant, point = self.plant, self.point
        went_wrong = (self.labels < 0) | np.any(plant.margins(self.responses) < 0, axis=1)
        inputs = np.where(plant.settable | went_wrong[:, None], self.inputs, point)
        was_asked = np.all((self.asked == point) | ~plant.settable, axis=1)
        return np.asarray(rows_near(plant, inputs, point) | (was_asked & rows_near(plant, inputs, point, _REACHED)))

    def under(self, held: Array, reach: float) -> Array | None:
        """The point with the values that are `held` (NaN for none), or None if it is not known to be safe with those.

        Only inputs that are not settable may differ. On the unit box they must be within `reach` of the point, or of
        a visit that kept most of the first visit's margins.
        """
        plant = self.plant
        moved = np.where(np.isnan(held), self.point, held)
        if not np.allclose(moved[plant.settable], self.point[plant.settable], rtol=1e-12, atol=0):
            return None
        if any(moved[column] != self.point[column] for column in plant.choices) or not plant.allows(moved):
            return None
        rows = np.flatnonzero(self.visits & (self.labels >= 0))
        margins = plant.margins(self.responses[rows])
        has_room = np.all((margins > 0) & (margins >= _ROOM_KEPT * margins[:1]), axis=1)
        known = np.vstack([self.point, self.inputs[rows[has_room]]])
        distances = np.linalg.norm((plant.to_unit(known) - plant.to_unit(moved))[:, ~plant.settable], axis=1)
        return moved if distances.min() <= reach * (1 + 1e-9) else None

    @property
    def _conclusive(self) -> Mask:
        complete = ~np.isnan(self.plant.margins(self.responses)).any(axis=1)
        return np.asarray(complete | (self.labels < 0))

    @property
    def _still(self) -> Mask:
        tolerance = _STILL * (self.plant.high - self.plant.low)
        return np.asarray(np.all(abs(self.inputs - self.plant.safe_start) <= tolerance, axis=1))

    def rows(self, most: int) -> Indices:
        """The first measurements at the safe start that have a value for every limit, or that failed."""
        return np.flatnonzero(self.visits & self._conclusive)[:most]

    def resting_rows(self) -> Indices:
        """The samples of a dynamic plant from the beginning of each recording until it leaves the safe start."""
        recordings = np.split(self._still, np.flatnonzero(np.diff(self.recordings)) + 1)
        resting = np.concatenate([np.logical_and.accumulate(still) for still in recordings])
        return np.flatnonzero(resting & self._conclusive)

    @property
    def samples_at_rest(self) -> int:
        """The number of samples since the inputs last were away from the safe start."""
        return trailing(self._still)

    def checked_margins(self, rows: Indices) -> Array:
        """The margins in those rows. It raises if they show that the start is not safe, since all else rests on it."""
        start, margins = list(self.plant.safe_start), self.plant.margins(self.responses[rows])
        for limit, values in zip(self.plant.limits, margins.T, strict=True):
            if len(values) and values.mean() < 0:
                measured = limit.bound + limit.scale * values.mean()
                raise GpenvError(
                    f"The safe start {start} is over the limit {limit}: it measured {measured:g}. {_REMEDY}"
                )
        if np.any(self.labels[rows] < 0):
            raise GpenvError(f"A measurement at the safe start {start} failed. {_REMEDY}")
        return margins
