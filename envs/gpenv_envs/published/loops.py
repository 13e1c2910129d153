"""The gains of a control loop, judged by its answer to a unit step. The loss is the integral of the absolute error."""

from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import signal

from gpenv.numerics import Array
from gpenv_envs.published.base import PublishedEnv

_SAMPLE_TIME = 0.04
_DERIVATIVE_FILTER = 0.1  # seconds; the derivative is of the output alone
_DIFFERENCE, _SMOOTHING = np.array([1.0, -1.0]), np.array([1.0, _SAMPLE_TIME / _DERIVATIVE_FILTER - 1])


class Loop(PublishedEnv):
    """A sampled PID controller around `numerator` / `denominator`, which is a function of s, and a `delay`.

    The limited responses are the overshoot, and the peak of the controller's effort.
    """

    numerator: ClassVar[tuple[float, ...]]
    denominator: ClassVar[tuple[float, ...]]
    delay: ClassVar[float] = 0.0
    seconds: ClassVar[float]

    def _through(self, polynomial: Array, gains: Array) -> Array:
        """The controller's numerator times this polynomial, for each row of gains. All are polynomials in 1/z."""
        proportional = np.convolve(_DIFFERENCE, _SMOOTHING)
        integral = np.append(_SAMPLE_TIME * _SMOOTHING, 0.0)
        derivative = np.convolve(_DIFFERENCE, _DIFFERENCE) / _DERIVATIVE_FILTER
        terms = [np.convolve(polynomial, term) for term in (proportional, integral, derivative)]
        return np.asarray(gains @ terms[: gains.shape[1]])

    @cached_property
    def _process(self) -> tuple[Array, Array]:
        """The numerator and the denominator of the sampled process with its delay, equally long."""
        (numerator,), denominator, _ = signal.cont2discrete((self.numerator, self.denominator), _SAMPLE_TIME)
        waiting = np.zeros(round(self.delay / _SAMPLE_TIME))
        return np.append(waiting, numerator), np.append(denominator, waiting)

    def formula(self, x: Array) -> list[Array]:
        numerator, denominator = self._process
        gains = x.T
        closed_loops = np.convolve(denominator, np.convolve(_DIFFERENCE, _SMOOTHING)) + self._through(numerator, gains)
        on_set_point = gains[:, :2]  # P and I, since the derivative is of the output alone
        to_outputs = self._through(numerator, on_set_point)
        to_efforts = self._through(denominator, on_set_point)
        step = np.ones(round(self.seconds / _SAMPLE_TIME))
        scores = np.empty((3, len(gains)))
        for row, closed_loop in enumerate(closed_loops):
            error = 1 - signal.lfilter(to_outputs[row], closed_loop, step)
            effort = signal.lfilter(to_efforts[row], closed_loop, step)
            scores[:, row] = _SAMPLE_TIME * abs(error).sum(), max(-error.min(), 0.0), abs(effort).max()
        return list(scores)


class PIDelayed(Loop):
    """A PI controller on a lag of 2 s, behind a delay of 1 s."""

    numerator, denominator, delay, seconds = (1.0,), (2.0, 1.0), 1.0, 30.0
    box = {"P": (0.05, 4.0), "I": (0.02, 2.0)}
    limits, start, loss_noise = {"overshoot": 0.25, "effort": 3.0}, (0.4, 0.15), 0.2


class PIDResonant(Loop):
    """A PID controller on 4 / ((s + 1)(s² + 0.4 s + 4)). The overshoot is exactly 0, and then rises steeply."""

    numerator, denominator, seconds = (4.0,), (1.0, 1.4, 4.4, 4.0), 40.0
    box = {"P": (0.0, 2.0), "I": (0.02, 1.0), "D": (0.0, 1.0)}
    limits, start, loss_noise = {"overshoot": 0.25, "effort": 2.0}, (0.1, 0.1, 0.1), 0.25
