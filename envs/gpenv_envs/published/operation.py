"""The best operating point of a machine in the steady state."""

import numpy as np

from gpenv.numerics import Array
from gpenv_envs.published.base import PublishedEnv


class Motor(PublishedEnv):
    """A permanent-magnet motor in the steady state, with the default parameters of gym-electric-motor.

    The speed is in rpm, the currents in A, the loss in W, the temperature in °C and the torque in Nm.
    """

    box = {"speed": (500.0, 4000.0), "d_current": (-240.0, 0.0), "q_current": (0.0, 240.0)}
    limits = {"voltage": 150.0, "temperature": 130.0, "torque": 400.0}
    start, loss_noise, noise_share = (1000.0, -20.0, 20.0), 7.0, 0.004
    _POLE_PAIRS, _RESISTANCE, _MAGNET, _D_INDUCTANCE, _Q_INDUCTANCE = 3, 0.018, 0.066, 0.37e-3, 1.2e-3

    def formula(self, x: Array) -> list[Array]:
        frequency, current = self._POLE_PAIRS * x[0] * 2 * np.pi / 60, x[1] + 1j * x[2]
        flux = self._MAGNET + self._D_INDUCTANCE * x[1] + 1j * self._Q_INDUCTANCE * x[2]
        induced = 1j * frequency * flux
        loss = 1.5 * self._RESISTANCE * abs(current) ** 2 + 0.02 * abs(induced) ** 2  # in the copper and in the iron
        torque = 1.5 * self._POLE_PAIRS * np.imag(flux.conj() * current)
        return [loss, abs(self._RESISTANCE * current + induced), 25 + 0.06 * loss, torque]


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
