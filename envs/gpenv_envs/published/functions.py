"""The test functions of constrained optimisation, and two that are plain on purpose."""

from typing import Any

import numpy as np

from gpenv import checks
from gpenv.numerics import Array
from gpenv_envs.published.base import PublishedEnv


class Simionescu(PublishedEnv):
    """A flower with eight petals, whose margin has a kink at the centre (Simionescu, 2014)."""

    box = {"x": (-1.25, 1.25), "y": (-1.25, 1.25)}
    limits, start, loss_noise = {"outside": 0.0}, (0.3, 0.3), 0.0015

    def formula(self, x: Array) -> list[Array]:
        rim = 1 + 0.2 * np.cos(8 * np.arctan2(*x))
        return [0.1 * x.prod(axis=0), np.sum(x**2, axis=0) - rim**2]


class Townsend(PublishedEnv):
    """A wavy loss within a safe region that has the shape of a heart (Townsend, 2014)."""

    box = {"x": (-2.25, 2.25), "y": (-2.5, 1.75)}
    limits, start, loss_noise = {"outside": 0.0}, (0.0, -1.0), 0.04

    def formula(self, x: Array) -> list[Array]:
        angle = np.arctan2(*x)
        height = np.cos(np.outer(angle, [1, 2, 3, 4])) @ [2, -1 / 2, -1 / 4, -1 / 8]
        rim = np.hypot(height, 2 * np.sin(angle))
        loss = -(np.cos((x[0] - 0.1) * x[1]) ** 2) - x[0] * np.sin(3 * x[0] + x[1])
        return [loss, np.sum(x**2, axis=0) - rim**2]


class Gramacy(PublishedEnv):
    """A linear loss between a wavy limit and a circle (Gramacy and others, 2016)."""

    box = {"x": (0.0, 1.0), "y": (0.0, 1.0)}
    limits, start, loss_noise = {"wave": 0.0, "circle": 0.0}, (0.4, 0.9), 0.01

    def formula(self, x: Array) -> list[Array]:
        ripple = np.sin(2 * np.pi * (x[0] ** 2 - 2 * x[1])) / 2
        return [x.sum(axis=0), 1.5 - x[0] - 2 * x[1] - ripple, np.sum(x**2, axis=0) - 1.5]


class Branin(PublishedEnv):
    """Branin's function (1972) within a disk (Gelbart, Snoek and Adams, 2014)."""

    box = {"x": (-5.0, 10.0), "y": (0.0, 15.0)}
    limits, start, loss_noise = {"disk": 50.0}, (3.0, 8.0), 1.8

    def formula(self, x: Array) -> list[Array]:
        turns = x[0] / np.pi
        valley = x[1] - 1.275 * turns**2 + 5 * turns - 6
        loss = valley**2 + (10 - 1.25 / np.pi) * np.cos(x[0]) + 10
        return [loss, (x[0] - 2.5) ** 2 + (x[1] - 7.5) ** 2]


class WideBox(Branin):
    """Branin's function within its disk, in a box that is ten times as wide as the disk."""

    box = {"x": (-68.0, 73.0), "y": (-63.0, 78.0)}
    scoring_box = ((-10.0, 15.0), (-5.0, 20.0))


class Hartmann(PublishedEnv):
    """Four wells in six inputs (Hartman, 1973). Only what lies deep enough in them is safe."""

    box = {f"x{k}": (0.0, 1.0) for k in range(1, 7)}
    limits, start, loss_noise = {"level": -0.3}, (0.35, 0.35, 0.45, 0.4, 0.4, 0.6), 0.03
    _WELLS = (  # the depth, the centre, and how fast it narrows in each input
        (1.0, (0.1312, 0.1696, 0.5569, 0.0124, 0.8283, 0.5886), (10, 3, 17, 3.5, 1.7, 8)),
        (1.2, (0.2329, 0.4135, 0.8307, 0.3736, 0.1004, 0.9991), (0.05, 10, 17, 0.1, 8, 14)),
        (3.0, (0.2348, 0.1451, 0.3522, 0.2883, 0.3047, 0.6650), (3, 3.5, 1.7, 10, 17, 8)),
        (3.2, (0.4047, 0.8828, 0.8732, 0.5743, 0.1091, 0.0381), (17, 8, 0.05, 10, 0.1, 14)),
    )

    def formula(self, x: Array) -> list[Array]:
        wells = [depth * np.exp(-((x.T - centre) ** 2) @ rates) for depth, centre, rates in self._WELLS]
        level = -np.sum(wells, axis=0)
        return [level, level]


class Line(PublishedEnv):
    """A straight rise, from a start at the end of the box."""

    box = {"x": (0.0, 50.0)}
    limits, start, loss_noise = {"y": 10.0}, (0.0,), 0.45

    def formula(self, x: Array) -> list[Array]:
        return [-x[0], 1 + 0.2 * x[0]]


class Hinge(PublishedEnv):
    """Flat, and then a straight rise that reaches the limit within `width` of the box. A reset draws its direction."""

    limits, loss_noise = {"y": 1.0}, 0.008
    _LIMIT_AT = 0.5  # from the start

    def __init__(self, inputs: int = 2, width: float = 0.1, **options: Any) -> None:
        self.box = {f"x{k + 1}": (0.0, 1.0) for k in range(checks.whole("inputs", inputs))}
        self.start, self.width = (0.2,) * inputs, checks.positive("width", width)
        self._direction: Array = np.full(inputs, inputs**-0.5)
        super().__init__(**options)

    def restart(self, options: dict[str, Any]) -> None:
        drawn = abs(self.np_random.normal(size=len(self.box)))
        self._direction = drawn / np.linalg.norm(drawn)

    def formula(self, x: Array) -> list[Array]:
        gone = (x.T - self.start) @ self._direction
        return [-gone, np.maximum(1 - (self._LIMIT_AT - gone) / self.width, 0.0)]
