"""The measurements that an agent has been given."""

from statistics import NormalDist
from typing import Any

import numpy as np

from gpenv.numerics import Array, Mask
from gpenv.plants.plant import Plant

_FALSE_ALARM = 0.01  # the chance that a run with correct forecasts is called miscalibrated


def violated(plant: Plant, responses: Array, labels: Any) -> Mask:
    """Whether a measurement, or each of several, failed or was over a limit."""
    return np.asarray((np.asarray(labels) < 0) | np.any(plant.margins(responses) < 0, axis=-1))


class History:
    """Read-only arrays with a row for each measurement, in order. A missing response is NaN."""

    def __init__(self, plant: Plant) -> None:
        self._plant, self._count = plant, 0
        self._ends = np.cumsum([0, len(plant.inputs), len(plant.responses), 1, 1, 2 * len(plant.limits)]).tolist()
        self._table = np.empty((64, self._ends[-1]))

    def __len__(self) -> int:
        return self._count

    def append(self, inputs: Array, responses: Array, labels: Array, forecasts: Array, recordings: Array) -> None:
        start, end = self._count, self._count + len(inputs)
        if end > len(self._table):
            self._table = np.resize(self._table, (2 * end, self._ends[-1]))
        parts = [inputs, responses, labels[:, None], recordings[:, None], forecasts[:, 0], forecasts[:, 1]]
        self._table[start:end] = np.concatenate(parts, axis=1)
        self._count = end

    def _part(self, index: int) -> Array:
        part = self._table[: self._count, self._ends[index] : self._ends[index + 1]]
        part.flags.writeable = False
        return part

    @property
    def inputs(self) -> Array:
        return self._part(0)

    @property
    def responses(self) -> Array:
        return self._part(1)

    @property
    def labels(self) -> Array:
        return self._part(2)[:, 0]

    @property
    def recordings(self) -> Array:
        """The number of each row's recording. On a dynamic plant, the rows of one follow each other in time."""
        return self._part(3)[:, 0]

    def by_recording(self, rows: Array | Mask) -> list[Any]:
        """An array with a row for each measurement, split where a new recording begins."""
        return np.split(rows, np.flatnonzero(np.diff(self.recordings)) + 1)

    @property
    def forecasts(self) -> Array:
        """The mean and the std that were expected of each margin, or NaN, with shape (rows, 2, limits)."""
        return self._part(4).reshape(self._count, 2, len(self._plant.limits))

    @property
    def surprises(self) -> Array:
        """By how many standard deviations the worst margin fell short of its forecast. NaN without one."""
        mean, std = self.forecasts.transpose(1, 0, 2)
        shortfalls = (mean - self._plant.margins(self.responses)) / np.maximum(std, 1e-300)
        shortfalls[(self.labels[:, None] < 0) & np.isfinite(mean)] = np.inf
        return np.asarray(np.fmax.reduce(shortfalls, axis=1, initial=np.nan))

    @property
    def healthy(self) -> Mask:
        """Whether the measurement neither failed, nor broke a limit, nor left one unmeasured."""
        return np.asarray((self._plant.health(self.responses) >= 0) & (self.labels >= 0))

    def violated_since(self, row: int = 0) -> Mask:
        """For each measurement from that row on, whether it failed or was over a limit."""
        return violated(self._plant, self.responses[row:], self.labels[row:])

    @property
    def miscalibrated(self) -> bool:
        """Whether some measurement was worse than its forecast by more than chance explains."""
        checked = self.surprises[~np.isnan(self.surprises)]
        if not len(checked):
            return False
        return bool(checked.max() > -NormalDist().inv_cdf(_FALSE_ALARM / (len(checked) * len(self._plant.limits))))
