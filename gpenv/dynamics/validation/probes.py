"""Free runs on inputs that are like the data's, and yet new. They need no measurements, and show what is brittle."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gpenv.dynamics.dynamic_model import DynamicModel
from gpenv.dynamics.recordings import Recording, longest_recording
from gpenv.errors import DivergenceError
from gpenv.numerics import Array

_SAMPLES = 30_000  # of a run, at most
_LARGER = 1.2  # the factor on the inputs' swing
_FEW_VALUES = 20
_REPEATING = 0.95  # the correlation of an input with itself, a period later
_PULSE_WIDTHS, _PULSE_SIZE, _PULSE_SPACING = (1, 4, 10), 2.5, 150  # in samples, in stds of an input, in samples
_PULSED, _JUDGED = 0.7, 0.15  # the shares of a run that get pulses, at its start, and that are judged, at its end


class Probes:
    def __init__(self, data: list[Recording]) -> None:
        self._u, self._y = longest_recording(data, _SAMPLES)

    def _run(self, model: DynamicModel, u: Array) -> Array:
        try:
            return model.free_run(u[:0], self._y[:0], u)
        except DivergenceError:
            return np.full(self._y.shape, np.inf)

    def _runs(self, model: DynamicModel) -> Array:
        """The free runs on the inputs backwards in time, and on larger ones, end to end."""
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
    def _period(self) -> Array:
        """The inputs' autocorrelation over one period. It is empty unless they repeat."""
        moving = self._u[:, np.ptp(self._u, axis=0) > 0]
        u, half = moving - moving.mean(axis=0), len(moving) // 2
        if not u.any():
            return np.zeros(0)
        u = u / u.std(axis=0)
        power = np.sum(abs(np.fft.rfft(u, 2 * len(u), axis=0)) ** 2, axis=1)
        covariances = np.fft.irfft(power)[:half] / (len(u) - np.arange(half))
        has_moved_on = np.maximum.accumulate(covariances < 0)
        period = np.argmax(has_moved_on & (covariances > _REPEATING * covariances[0]))
        return np.asarray(covariances[:period] / covariances[0])

    @property
    def inputs_repeat(self) -> bool:
        """Whether the inputs are periodic. A model may then know a held-out stretch by heart from its copies."""
        return len(self._period) > 0

    @property
    def is_one_move(self) -> bool:
        """Whether they repeat, and a period has so few independent values that a large model would learn them all."""
        return self.inputs_repeat and bool(len(self._period) < _FEW_VALUES * np.sum(self._period**2))

    def lasting_change(self, model: DynamicModel) -> Array:
        """The RMS change of each output long after brief pulses of the inputs that add up to nothing.

        It is the mean over both signs of the pulses, so that a linear response cancels.
        """
        pulses, widest = np.zeros(self._u.shape), 2 * max(_PULSE_WIDTHS)
        for k, first in enumerate(range(0, int(_PULSED * len(pulses)) - widest, _PULSE_SPACING)):
            width = _PULSE_WIDTHS[k % len(_PULSE_WIDTHS)]
            pulses[first : first + width] = _PULSE_SIZE
            pulses[first + width : first + 2 * width] = -_PULSE_SIZE
        below, plain, above = (self._run(model, self._u + sign * pulses * self._u.std(axis=0)) for sign in (-1, 0, 1))
        change = ((below + above) / 2 - plain)[-int(_JUDGED * len(pulses)) :]
        return np.asarray(np.nan_to_num(np.sqrt(np.mean(change**2, axis=0)), nan=np.inf))
