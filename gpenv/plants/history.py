"""The measurements of a run or a campaign."""

from typing import Any

import numpy as np

from gpenv.numerics import Array, Mask
from gpenv.numerics.normal import confidence
from gpenv.plants.plant import Plant
from gpenv.plants.start import Start

_FALSE_ALARM = 0.01  # the chance that a run with correct forecasts is called miscalibrated
_FIRST_CAPACITY = 64  # rows


def violated(plant: Plant, responses: Array, labels: Any) -> Mask:
    """Whether a measurement, or each of several, failed or was over a limit."""
    return np.asarray((np.asarray(labels) < 0) | np.any(plant.margins(responses) < 0, axis=-1))


class History:
    """Read-only arrays with a row for each measurement, in order."""

    def __init__(self, plant: Plant) -> None:
        self.plant, self._count = plant, 0
        row_shapes = {
            "inputs": (len(plant.inputs),),
            "responses": (len(plant.responses),),
            "labels": (),
            "forecasts": (2, len(plant.limits)),
            "recordings": (),
            "times": (),
        }
        self._columns = {name: np.empty((_FIRST_CAPACITY, *shape)) for name, shape in row_shapes.items()}

    def __len__(self) -> int:
        return self._count

    def append(self, **columns: Array) -> None:
        """Adds rows, given as an array for each of its columns."""
        start = self._count
        end = start + len(columns["inputs"])
        for name, column in self._columns.items():
            if end > len(column):
                column = self._columns[name] = np.resize(column, (2 * end, *column.shape[1:]))
            column[start:end] = columns[name]
        self._count = end

    def _column(self, name: str) -> Array:
        filled = self._columns[name][: self._count]
        filled.flags.writeable = False
        return filled

    @property
    def inputs(self) -> Array:
        """The inputs that were applied."""
        return self._column("inputs")

    @property
    def responses(self) -> Array:
        """The responses that were measured, with NaN for a missing one."""
        return self._column("responses")

    @property
    def labels(self) -> Array:
        """-1 for a measurement that failed, +1 for one that was plainly safe, and else 0."""
        return self._column("labels")

    @property
    def forecasts(self) -> Array:
        """The mean and the std that were expected of each margin, or NaN, with shape (rows, 2, limits)."""
        return self._column("forecasts")

    @property
    def recordings(self) -> Array:
        """The number of each row's recording. On a dynamic plant, the rows of one follow each other in time."""
        return self._column("recordings")

    @property
    def times(self) -> Array:
        """When each was measured. One that came with no time has its place in the history."""
        return self._column("times")

    def by_recording(self, rows: Array | Mask) -> list[Any]:
        """An array with a row for each measurement, split where a new recording begins."""
        return np.split(rows, np.flatnonzero(np.diff(self.recordings)) + 1)

    @property
    def start(self) -> Start:
        """What the measurements say of the safe start."""
        return Start(self.plant, self.inputs, self.responses, self.labels, self.recordings)

    @property
    def surprises(self) -> Array:
        """By how many standard deviations the worst margin fell short of its forecast. NaN without a forecast."""
        mean, std = self.forecasts.transpose(1, 0, 2)
        shortfalls = (mean - self.plant.margins(self.responses)) / np.maximum(std, 1e-300)
        shortfalls[(self.labels[:, None] < 0) & np.isfinite(mean)] = np.inf
        return np.asarray(np.fmax.reduce(shortfalls, axis=1, initial=np.nan))

    @property
    def healthy(self) -> Mask:
        """Whether the measurement neither failed, nor broke a limit, nor left one unmeasured."""
        return np.asarray((self.plant.health(self.responses) >= 0) & (self.labels >= 0))

    def violated_since(self, row: int = 0) -> Mask:
        """For each measurement from that row on, whether it failed or was over a limit."""
        return violated(self.plant, self.responses[row:], self.labels[row:])

    @property
    def miscalibrated(self) -> bool:
        """Whether some measurement was worse than its forecast by more than chance explains."""
        checked = self.surprises[~np.isnan(self.surprises)]
        if not len(checked):
            return False
        return bool(checked.max() > confidence(_FALSE_ALARM, len(checked) * len(self.plant.limits)))
