"""The lightest or cheapest part that bears its load."""

import numpy as np

from gpenv.numerics import Array
from gpenv_envs.published.base import PublishedEnv


class Spring(PublishedEnv):
    """The lightest coil spring (Belegundu, 1982; Arora, 1989), in inches. Only a thin sliver of the box is safe."""

    box = {"wire": (0.05, 2.0), "coil": (0.25, 1.3), "turns": (2.0, 15.0)}
    scoring_box = ((0.05, 0.2), (0.25, 1.3), (2.0, 15.0))
    limits = {"stiffness": 0.0, "shear": 0.0, "surge": 0.0, "diameter": 0.0}
    start, loss_noise = (0.075, 0.8, 8.0), 0.003

    def formula(self, x: Array) -> list[Array]:
        wire, coil, turns = x
        index = coil / wire
        deflection = index**3 * turns / (71785 * wire)
        with np.errstate(divide="ignore"):  # a coil as thin as its wire is far over the other limits
            shear = (index * (4 * index - 1) / (12566 * (index - 1)) + 1 / 5108) / wire**2
        frequency = 140.45 / (index * coil * turns)
        return [(turns + 2) * coil * wire**2, 1 - deflection, shear - 1, 1 - frequency, (coil + wire) / 1.5 - 1]


class Truss(PublishedEnv):
    """The lightest three-bar truss (Nowacki, 1974): cross-sections in cm², and stresses in kN/cm²."""

    box = {"outer": (0.01, 1.0), "middle": (0.01, 1.0)}
    limits = {"left_stress": 2.0, "right_stress": 2.0, "middle_stress": 2.0}
    start, loss_noise = (0.95, 0.9), 1.0
    _LENGTH, _LOAD = 100, 2

    def formula(self, x: Array) -> list[Array]:
        outer, middle = x
        in_middle = self._LOAD / (outer + np.sqrt(2) * middle)
        in_right = in_middle * middle / (np.sqrt(2) * outer)
        return [self._LENGTH * (np.sqrt(8) * outer + middle), in_middle + in_right, in_right, in_middle]


class WeldedBeam(PublishedEnv):
    """The cheapest welded beam (Ragsdell and Phillips, 1976, as Coello gave it in 2000), in inches and pounds."""

    box = {"weld": (0.1, 2.0), "length": (0.1, 10.0), "height": (0.1, 10.0), "width": (0.1, 2.0)}
    limits = {"shear": 13_600.0, "bending": 30_000.0, "deflection": 0.25, "buckling": 0.0, "overhang": 0.0}
    start, loss_noise = (0.6, 5.0, 7.0, 1.0), 0.4
    _LOAD, _SPAN, _YOUNG, _RIGIDITY = 6000, 14, 30e6, 12e6

    def formula(self, x: Array) -> list[Array]:
        weld, length, height, width = x
        area, half_depth = np.sqrt(2) * weld * length, (weld + height) / 2
        twist = self._LOAD * (self._SPAN + length / 2) / (2 * area * (length**2 / 12 + half_depth**2))
        shear = np.hypot(self._LOAD / area + twist * length / 2, twist * half_depth)
        bending = 6 * self._LOAD * self._SPAN / (width * height**2)
        deflection = 4 * self._LOAD * self._SPAN**3 / (self._YOUNG * width * height**3)
        relief = 1 - height / (4 * self._SPAN) * np.sqrt(self._YOUNG / self._RIGIDITY)
        critical_load = 4.013 * self._YOUNG * height * width**3 / (6 * self._SPAN**2) * relief
        cost = 1.10471 * weld**2 * length + 0.04811 * height * width * (self._SPAN + length)
        return [cost, shear, bending, deflection, self._LOAD - critical_load, weld - width]


class Vessel(PublishedEnv):
    """The cheapest pressure vessel (Sandgren, 1990; Kannan and Kramer, 1994), in inches, with walls of any gauge."""

    box = {"shell": (0.0625, 6.1875), "head": (0.0625, 6.1875), "radius": (10.0, 200.0), "length": (10.0, 200.0)}
    limits = {"thin_shell": 0.0, "thin_head": 0.0, "missing_volume": 0.0}
    start, loss_noise = (3.0, 2.0, 70.0, 120.0), 5000.0

    def formula(self, x: Array) -> list[Array]:
        shell, head, radius, length = x
        steel = 0.6224 * shell * radius * length + 1.7781 * head * radius**2
        welding = shell**2 * (3.1661 * length + 19.84 * radius)
        volume = np.pi * radius**2 * (length + 4 / 3 * radius)
        return [steel + welding, 0.0193 * radius - shell, 0.00954 * radius - head, 1_296_000 - volume]


class Cantilever(PublishedEnv):
    """The lightest cantilever of five hollow sections whose tip is stiff enough (Svanberg, 1987)."""

    box = {f"side{k}": (1.0, 10.0) for k in range(1, 6)}
    limits, start, loss_noise = {"deflection": 1.0}, (8.0,) * 5, 0.02

    def formula(self, x: Array) -> list[Array]:
        return [0.0624 * x.sum(axis=0), np.array([61, 37, 19, 7, 1]) @ x**-3]
