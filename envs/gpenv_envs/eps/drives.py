"""Steering and speed commands for manoeuvres and drives. A manoeuvre is a speed, and wheel angles from 0 to 0."""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from gpenv.numerics import Array
from gpenv_envs.eps.physics import FRONT, PINION, REAR, SAMPLE_TIME, STEERING_ARM

Manoeuvre = tuple[float, Array]

_ANGLE_A_CURVATURE = STEERING_ARM / PINION * (FRONT + REAR)  # the car steers neutrally
_ACCELERATION = 2.5  # m/s²
_LOCK = 7.8  # rad


def _times(seconds: float) -> Array:
    return np.arange(0, seconds, SAMPLE_TIME)


def _through(angles: Array, seconds: Array) -> Array:
    """From 0 to each angle and back to 0, by half cosines that take those times."""
    stops = np.concatenate([[0], angles, [0]])
    moves = zip(itertools.pairwise(stops), seconds, strict=True)
    return np.concatenate([a + (b - a) * np.sin(np.pi / 2 * _times(time) / time) ** 2 for (a, b), time in moves])


def slalom(random: Generator) -> Manoeuvre:
    """Nine cones, 18 m apart."""
    speed = random.uniform(9, 14)
    curvature = 1.1 * (np.pi / 18) ** 2 * (-1) ** np.arange(9)
    return speed, _through(_ANGLE_A_CURVATURE * curvature, np.full(10, 18 / speed))


def lane_change(random: Generator) -> Manoeuvre:
    """ISO 3888-2: lanes at 0 to 12, 25.5 to 36.5 and 49 to 61 m, which lie 0, 3.32 and 0.49 m to the left."""
    speed = random.uniform(9, 12)
    x, length = speed * _times(61 / speed), 20.5
    swerves = [offset * np.sin(2 * np.pi * np.clip((x - at) / length, 0, 1)) for at, offset in ((8, 3.32), (32, -2.83))]
    return speed, _ANGLE_A_CURVATURE * 2 * np.pi / length**2 * np.sum(swerves, axis=0)


def parking(random: Generator, rates: tuple[float, float] = (2, 9)) -> Manoeuvre:
    """To one side and the other, at a stand or a crawl, with a pause at each. `rates` bound the wheel's fastest."""
    angles = (random.uniform(2, _LOCK, 3) * random.choice([-1, 1]) * [1, -1, 1]).repeat(2)
    seconds = np.pi / 2 * abs(np.diff(angles, prepend=0, append=0)) / random.uniform(*rates, 7)
    return max(random.uniform(-0.8, 2), 0.0), _through(angles, np.maximum(seconds, random.uniform(0.5, 1.5, 7)))


def bends(random: Generator, speeds: tuple[float, float], lateral: float, seconds: tuple[float, float]) -> Manoeuvre:
    """Eight bends of up to that lateral acceleration, each reached within those times."""
    speed = random.uniform(*speeds)
    angles = min(_ANGLE_A_CURVATURE * lateral / speed**2, _LOCK) * random.uniform(-1, 1, 8)
    slowest = np.pi / 2 * abs(np.diff(angles, prepend=0, append=0)) / 9
    return speed, _through(angles, np.maximum(random.uniform(*seconds, 9), slowest))


DRIVES: dict[str, list[Callable[[Generator], Manoeuvre]]] = {
    "slalom": [slalom],
    "lane-change": [lane_change],
    "parking": [parking],
    "test-track": [
        parking,
        partial(bends, speeds=(2, 9), lateral=6, seconds=(0.5, 3)),
        slalom,
        lane_change,
        partial(bends, speeds=(9, 22), lateral=6.5, seconds=(0.4, 3)),
        partial(bends, speeds=(22, 38), lateral=5, seconds=(0.6, 3)),
    ],
    "everyday": [
        partial(parking, rates=(2, 6)),
        partial(bends, speeds=(4, 7), lateral=2.5, seconds=(1.5, 4)),  # junctions
        partial(bends, speeds=(9, 15), lateral=2, seconds=(2, 6)),
        partial(bends, speeds=(18, 27), lateral=2.5, seconds=(3, 7)),
        partial(bends, speeds=(28, 36), lateral=1.2, seconds=(2, 7)),
    ],
}


def commands(kind: str, samples: int, random: Generator) -> Array:
    """From a stand, its manoeuvres in turn. The speed changes between them, and then has a second to settle."""
    parts, count, speed = [], 0, 0.0
    for make in itertools.cycle(DRIVES[kind]):
        before, (speed, angles) = speed, make(random)
        change = np.linspace(before, speed, 2 + int(abs(speed - before) / _ACCELERATION / SAMPLE_TIME))
        angles = np.append(np.zeros(len(change) + round(1 / SAMPLE_TIME)), angles)
        parts.append(np.column_stack([angles, np.append(change, np.full(len(angles) - len(change), speed))]))
        if (count := count + len(angles)) >= samples:
            break
    return np.vstack(parts)[:samples]
