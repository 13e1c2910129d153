"""Published engineering problems on which no agent has been tuned."""

import numpy as np

from gpenv.numerics import Array
from gpenv_envs.published.base import PublishedEnv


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


class WilliamsOtto(PublishedEnv):
    """The reactor of Williams and Otto (1960) in the steady state, as del Rio Chanona and others limited it in 2021.

    The feed of B is in kg/s and the temperature in °C. The loss is minus the profit, and the limits are mass fractions.
    """

    box = {"feed": (4.0, 7.0), "temperature": (70.0, 100.0)}
    limits, start, loss_noise = {"reactant": 0.12, "waste": 0.08}, (6.5, 80.0), 2.0
    _FEED_OF_A, _MASS, _SWEEPS = 1.8275, 2105, 100
    _REACTIONS = ((1.6599e6, 6666.7), (7.2117e8, 8333.3), (2.6745e12, 11111.0))  # factors, and activations in K

    def formula(self, x: Array) -> list[Array]:
        flow, kelvin = self._FEED_OF_A + x[0], x[1] + 273.15
        first, second, third = (self._MASS * factor * np.exp(-heat / kelvin) for factor, heat in self._REACTIONS)
        a = b = c = product = np.zeros_like(flow)
        for _ in range(self._SWEEPS):  # over the mass balances, each solved for its own fraction
            a = self._FEED_OF_A / (flow + first * b)
            b = x[0] / (flow + first * a + second * c)
            c = 2 * first * a * b / (flow + 2 * second * b + third * product)
            product = second * b * c / (flow + third * c / 2)
        income = 1043.38 * product * flow + 20.92 * 2 * second * b * c
        return [79.23 * self._FEED_OF_A + 118.34 * x[0] - income, a, 1.5 * third * c * product / flow]
