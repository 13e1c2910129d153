"""The cart-pole's policy space as an env."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

import gpenv
from gpenv import checks
from gpenv.numerics import Array, threads
from gpenv_envs.cartpole_policy import physics
from gpenv_envs.parameters import Parameters

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SATURATION = 4.0
_POLICIES_IN_CHUNK = 24  # their paths then fit the second-level cache
_PLANT = gpenv.Plant(
    inputs=[
        gpenv.Input("k1", 2, 8, unit="N/m"),
        gpenv.Input("k2", 2, 6, unit="N s/m"),
        gpenv.Input("k3", 20, 40, unit="N/rad"),
        gpenv.Input("k4", 3, 5.5, unit="N s/rad"),
        gpenv.Input("bias", -0.15, 0.15, unit="N"),
    ],
    responses=[
        gpenv.Response("loss"),
        gpenv.Response("position", high=1.6, unit="cm"),
        gpenv.Response("motion", high=1.6),
    ],
    safe_start=[5, 4, 30, 4.25, 0],
)


@dataclass(frozen=True)
class CartPoleParameters(Parameters):
    cart_mass: float = 0.5  # kg
    pole_mass: float = 0.5
    pole_length: float = 0.6  # m
    friction: float = 0.1  # N s/m
    gravity: float = 9.82  # m/s²
    max_force: float = 10.0  # N
    loss_noise: float = math.sqrt(0.001)  # standard deviations
    health_noise: float = 0.01

    positive = ("cart_mass", "pole_mass", "pole_length")

    @property
    def body(self) -> physics.Body:
        cart, pole, length = float(self.cart_mass), float(self.pole_mass), float(self.pole_length)
        return cart, pole, length, float(self.friction), float(self.gravity)


class CartPolePolicyEnv(gpenv.PlantEnv):
    """Try linear controllers of a cart-pole without letting the cart wander or the pole swing.

    Action: the policy u = k1 z + k2 ż + k3 θ + k4 θ̇ + bias, in SI. A step runs it at 10 Hz for 10 s from each of
    ten starts. Observation, over all those states in cm, cm/s, degrees and degrees/s: `loss`, the mean of
    1 - exp(-‖state‖²); `position`, the RMS of z; and `motion`, the RMS of ‖(ż, θ, θ̇)‖. The last two must stay at
    1.6 or less, and saturate at 4. The label is -1 if a pole fell, and else 0. The reward is minus the loss.
    """

    def __init__(self, parameters: CartPoleParameters | Mapping[str, Any] | None = None, **options: Any) -> None:
        super().__init__(_PLANT, **options)
        self.parameters = CartPoleParameters.given(parameters)

    def _roll_out(self, policies: Array) -> Array:
        return physics.roll_out(policies, self.parameters.body, float(self.parameters.max_force))

    def _summary(self, X: ArrayLike) -> Array:
        policies = checks.rows(X, len(self.plant.inputs))
        parts = threads.map_chunks(
            lambda rows: physics.summarise(self._roll_out(policies[rows])), len(policies), _POLICIES_IN_CHUNK
        )
        return np.asarray(np.minimum(np.concatenate([np.empty((0, 4)), *parts]), _SATURATION))

    def truth(self, X: ArrayLike) -> Array:
        """The noise-free responses for each row, for scoring."""
        return self._summary(X)[:, :3]

    def apply(self, inputs: Array) -> gpenv.PlantEnv.Reading:
        summary, noise = self._summary(inputs)[0], self.parameters
        measured = self.np_random.normal(summary[:3], [noise.loss_noise, noise.health_noise, noise.health_noise])
        return self.Reading(measured, summary[:3], -measured[0], -1.0 if summary[3] else 0.0)

    def draw(self, figure: "Figure") -> None:
        from gpenv_envs.cartpole_policy.drawing import draw_roll_outs

        draw_roll_outs(figure, self._roll_out(self.recent[-1][0][None]), self.parameters.pole_length)
