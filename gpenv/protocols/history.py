"""The measurements that an agent has been given."""

from collections.abc import Callable, Iterator, Mapping
from statistics import NormalDist

import numpy as np

from gpenv.errors import GpenvError, unknown
from gpenv.numerics import Array, Mask
from gpenv.plant import Plant
from gpenv.protocols.model import Model

_FALSE_ALARM = 0.01  # the chance that a run with correct forecasts is called miscalibrated


class History:
    """Read-only arrays with a row for each measurement, in order. A missing response is NaN."""

    def __init__(self, plant: Plant) -> None:
        self._plant, self._count = plant, 0
        self._ends = np.cumsum([0, len(plant.inputs), len(plant.responses), 1, 1])
        self._table = np.empty((64, self._ends[-1]))

    def __len__(self) -> int:
        return self._count

    def append(self, inputs: Array, responses: Array, labels: Array, forecasts: Array) -> None:
        """`forecasts` has shape (rows, 2, limits): the mean and std of each margin, or NaN."""
        shortfalls = (forecasts[:, 0] - self._plant.margins(responses)) / np.maximum(forecasts[:, 1], 1e-300)
        shortfalls[(labels[:, None] < 0) & np.isfinite(forecasts[:, 0])] = np.inf
        surprises = np.fmax.reduce(shortfalls, axis=1, initial=np.nan)
        start, end = self._count, self._count + len(inputs)
        if end > len(self._table):
            self._table = np.resize(self._table, (2 * end, self._ends[-1]))
        self._table[start:end] = np.column_stack([inputs, responses, labels, surprises])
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
    def surprises(self) -> Array:
        """By how many standard deviations the worst margin fell short of its forecast. NaN without one."""
        return self._part(3)[:, 0]

    @property
    def healthy(self) -> Mask:
        """Whether the measurement neither failed, nor broke a limit, nor left one unmeasured."""
        return np.asarray((self._plant.health(self.responses) >= 0) & (self.labels >= 0))

    @property
    def miscalibrated(self) -> bool:
        """Whether some measurement was worse than its forecast by more than chance explains."""
        checked = self.surprises[~np.isnan(self.surprises)]
        if not len(checked):
            return False
        return bool(checked.max() > -NormalDist().inv_cdf(_FALSE_ALARM / (len(checked) * len(self._plant.limits))))


class ResponseModels(Mapping[str, Model]):
    """A model of each response by its name, in the user's units. Each is fitted when it is asked for."""

    def __init__(self, plant: Plant, history: History, new_model: Callable[[], Model]) -> None:
        self._plant, self._history, self._new_model = plant, history, new_model
        self._fitted: dict[str, tuple[int, Model]] = {}

    def __len__(self) -> int:
        return len(self._plant.responses)

    def __iter__(self) -> Iterator[str]:
        return iter(self._plant.response_names)

    def __contains__(self, name: object) -> bool:
        return name in self._plant.response_names

    def __getitem__(self, name: str) -> Model:
        if name not in self:
            raise unknown("response", name, self)
        if self._plant.dt is not None:
            raise GpenvError("A dynamic plant needs a dynamic model, and this agent has none.")
        if name not in self._fitted or self._fitted[name][0] != len(self._history):
            values = self._history.responses[:, self._plant.response_names.index(name)]
            known = ~np.isnan(values)
            if not known.any():
                raise GpenvError(f"{name!r} has no measurement yet. Call update with one first.")
            model = self._new_model().fit(self._history.inputs[known], values[known])
            model.input_names, model.target_name = self._plant.input_names, name
            self._fitted[name] = len(self._history), model
        return self._fitted[name][1]
