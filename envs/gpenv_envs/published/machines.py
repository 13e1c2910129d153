"""A design problem and a calibration problem."""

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
