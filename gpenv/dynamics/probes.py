"""Free runs on inputs that are like the data's, and yet new. They need no measurements, and show what is brittle."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gpenv.dynamics.dynamic_model import DynamicModel
from gpenv.dynamics.recordings import Recording
from gpenv.errors import DivergenceError
from gpenv.numerics import Array

_SAMPLES, _LARGER = 30_000, 1.2
_REPEATING = 0.95  # the correlation of an input with itself, a period later
_JOLT_WIDTHS, _JOLT_SIZE, _JOLT_SPACING = (1, 4, 10), 2.5, 150  # in samples, in stds of an input, and in samples
_JOLTED, _JUDGED = 0.7, 0.15  # the shares of a run: at its start, and at its end


class Probes:
    def __init__(self, data: list[Recording]) -> None:
        self._u, self._y = (signal[:_SAMPLES] for signal in max(data, key=lambda recording: len(recording.y)))

    def _run(self, model: DynamicModel, u: Array) -> Array:
        try:
            return model.free_run(u[:0], self._y[:0], u)
        except DivergenceError:
            return np.full(self._y.shape, np.inf)

    def _runs(self, model: DynamicModel) -> Array:
        """On the inputs backwards in time, and on larger ones."""
        centre = self._u.mean(axis=0)
        return np.concatenate([self._run(model, u) for u in (self._u[::-1], centre + _LARGER * (self._u - centre))])

    def runs_away(self, model: DynamicModel) -> bool:
        return bool(np.isinf(self._runs(model)).any())

    def most_usual(self, models: Sequence[DynamicModel], spreads: Array) -> DynamicModel:
        """Of models that fit the data equally well, the one that agrees best with the others on new inputs."""
        runs = np.array([self._runs(model) for model in models]) / spreads
        distances = np.mean(abs(runs - np.median(runs, axis=0)), axis=(1, 2))
        return models[int(np.argmin(np.nan_to_num(distances, nan=np.inf)))]

    @cached_property
    def inputs_repeat(self) -> bool:
        """Then a held-out stretch is a copy of one that was learned from, and a model may know it by heart."""
        u, half = self._u - self._u.mean(axis=0), len(self._u) // 2
        if not u.any():
            return False
        u = u / np.where(u.any(axis=0), u.std(axis=0), 1.0)
        power = np.sum(abs(np.fft.rfft(u, 2 * len(u), axis=0)) ** 2, axis=1)
        covariances = np.fft.irfft(power)[:half] / (len(u) - np.arange(half))
        has_moved_on = np.maximum.accumulate(covariances < 0)
        return bool(np.any(has_moved_on & (covariances > _REPEATING * covariances[0])))

    def lasting_change(self, model: DynamicModel) -> Array:
        """Of each output, long after brief jolts of the inputs that add up to nothing, whichever way they go."""
        jolts, widest = np.zeros(self._u.shape), 2 * max(_JOLT_WIDTHS)
        for k, first in enumerate(range(0, int(_JOLTED * len(jolts)) - widest, _JOLT_SPACING)):
            width = _JOLT_WIDTHS[k % len(_JOLT_WIDTHS)]
            jolts[first : first + width], jolts[first + width : first + 2 * width] = _JOLT_SIZE, -_JOLT_SIZE
        below, plain, above = (self._run(model, self._u + way * jolts * self._u.std(axis=0)) for way in (-1, 0, 1))
        change = ((below + above) / 2 - plain)[-int(_JUDGED * len(jolts)) :]
        return np.asarray(np.nan_to_num(np.sqrt(np.mean(change**2, axis=0)), nan=np.inf))
