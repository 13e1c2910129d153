"""Records of random linear plants, in open and in closed loops, with the true step responses."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import signal

KINDS = ("open", "open, two inputs", "closed", "closed, two inputs", "integrating", "unstable")
_FREQUENCIES = np.exp(1j * np.geomspace(1e-3, np.pi, 200))
_MOST_SENSITIVITY = {"unstable": 3.0}  # of the loop; else 1.8
_HORIZON, _MOST_GROWTH = 60, 10  # of a step response: its samples, and the growth of an unstable one


class Recorded(NamedTuple):
    """y = (Σ numerators · u + load) / denominator + drift + noise, with polynomials in the delay."""

    kind: str
    denominator: np.ndarray
    numerators: np.ndarray  # a row for each input. Each begins with a 0, and then has the dead time.
    controller: tuple[np.ndarray, np.ndarray]  # the numerator and the denominator from the error to the first input
    colour: float  # the pole of the disturbance
    is_load: bool  # whether it enters with the first input, or else at the output
    sizes: tuple[float, float]  # the stds of the disturbance and of the noise
    hold: int  # the mean number of samples between the steps of the excitation
    moves_set_point: bool  # or else it adds to the input
    is_logged_after: bool  # whether a row has the reading after its inputs, as in an env, or the one before
    samples: int

    def steps(self):
        """The response to a step of each input, in the rows' own timing."""
        radius = abs(np.roots(self.denominator)).max()
        length = min(_HORIZON, int(np.log(_MOST_GROWTH) / np.log(max(radius, 1.001))))
        shifted = self.numerators[:, int(self.is_logged_after) :]
        return np.array([signal.lfilter(numerator, self.denominator, np.ones(length)) for numerator in shifted]).T

    def record(self, random, samples=None, load=0.0):
        """u and y. A `load` adds to the first input from the middle on."""
        count, inputs = (samples or self.samples) + 201, len(self.numerators)
        switches = np.cumsum(random.random((count, inputs)) < 1 / self.hold, axis=0)
        u = np.take_along_axis(random.uniform(-1.7, 1.7, (count + 1, inputs)), switches, axis=0)
        coloured = signal.lfilter([np.sqrt(1 - self.colour**2)], [1, -self.colour], random.normal(size=count))
        disturbance, noise = self.sizes[0] * coloured, self.sizes[1] * random.normal(size=count)
        loads = self.is_load * disturbance + load * (np.arange(count) > 100 + count // 2)
        set_point = self.moves_set_point * u[:, 0]
        u[:, 0] *= not self.moves_set_point

        (top, bottom), drives = self.controller, u + np.outer(loads, np.arange(inputs) == 0)
        loop = np.polynomial.polynomial.polyadd(
            np.convolve(self.denominator, bottom), np.convolve(self.numerators[0], top)
        )
        parts = [*zip(self.numerators, drives.T, strict=True)]
        parts.append((self.denominator, (not self.is_load) * disturbance + noise - set_point))
        u[:, 0] -= sum(signal.lfilter(np.convolve(each, top), loop, drive) for each, drive in parts)
        y = set_point + sum(signal.lfilter(np.convolve(each, bottom), loop, drive) for each, drive in parts)
        return u[200:-1], y[201:] if self.is_logged_after else y[200:-1]


def _log_uniform(random, low, high):
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def _poles(kind, random):
    """In continuous time, with a sample as the unit."""
    slowest = 1 / _log_uniform(random, 3, 25)
    if kind in ("integrating", "unstable"):
        first = 0.0 if kind == "integrating" else _log_uniform(random, 0.03, 0.2)
        return [first, *[-1 / _log_uniform(random, 0.5, 2)] * random.integers(2)], slowest
    if random.random() < 0.3:
        pair = 2 * slowest * (-random.uniform(0.15, 0.7) + 1j)
        return [pair, pair.conjugate()], slowest
    return [-slowest, *(-slowest * random.uniform(2, 6, random.integers(3)))], slowest


def _numerator(poles, slowest, dead_time, random):
    """Of the plant behind a hold, with a gain of about 1 and any sign. Some have a zero, on either side."""
    gain = random.choice([-1, 1]) * np.prod([abs(pole) or slowest for pole in poles]) * random.uniform(0.5, 2)
    zero = random.uniform(-0.3, 0.6) / slowest if len(poles) > 1 and poles[0].real < 0 and random.random() < 0.4 else 0
    top = np.trim_zeros(gain * np.array([zero, 1.0]), "f")
    numerator = signal.cont2discrete((top, np.poly(poles).real), 1.0)[0].ravel()
    return np.pad(numerator, (dead_time, 12 - dead_time))


def _controller(kind, numerator, denominator, random):
    """The briskest of some P, PI or PID controllers whose loop is stable, and not too sensitive."""
    integral = random.choice([0.0, 1.0], p=[0.25, 0.75])
    bottom, found = np.array([1.0, -integral]), []
    for gain, reset, rate in product(np.geomspace(0.03, 5, 25), (10, 30, 100), (0, random.choice([0, 2]))):
        top = np.array([1 + rate, -rate, 0.0]) * np.sign(numerator.sum()) * gain
        top = top - integral * (1 - 1 / reset) * np.roll(top, 1)
        free = np.convolve(denominator, bottom)
        loop = np.polynomial.polynomial.polyadd(free, np.convolve(numerator, top))
        peak = abs(np.polyval(free[::-1], _FREQUENCIES) / np.polyval(loop[::-1], _FREQUENCIES)).max()
        if peak < _MOST_SENSITIVITY.get(kind, 1.8) and abs(np.roots(loop)).max() < 0.998:
            found.append((gain / reset**0.5, top))
    return (max(found, key=lambda each: each[0])[1], bottom) if found else None


def plant(seed):
    """Its kind goes round with the seed."""
    random, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    is_open, controller = kind.startswith("open"), None
    while controller is None:
        poles, slowest = _poles(kind, random)
        denominator = np.poly(np.exp(poles)).real
        dead_times = random.choice([0, 0, 1, 2, 5, 10], 2 if "two" in kind else 1)
        numerators = np.array([_numerator(poles, slowest, dead_time, random) for dead_time in dead_times])
        controller = (np.zeros(1), np.ones(1)) if is_open else _controller(kind, numerators[0], denominator, random)
    disturbance = _log_uniform(random, 0.1, 0.7 if is_open else 2.0)
    return Recorded(
        kind, denominator, numerators, controller,
        colour=random.uniform(0.7, 0.98),
        is_load=bool(random.random() < 0.5),
        sizes=(disturbance, _log_uniform(random, 0.01, 0.1)),
        hold=int(random.choice([1, 5, 20])),
        moves_set_point=bool(not is_open and random.random() < 0.3),
        is_logged_after=bool(random.random() < 0.5),
        samples=int(random.choice([1000, 2000, 4000])),
    )  # fmt: skip
