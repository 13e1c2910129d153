"""Bodies that a torque moves."""

import math

from gpenv import Input, Plant, Response
from gpenv_envs.processes.base import ProcessEnv, State


class Pendulum(ProcessEnv):
    """A lightly damped pendulum with a period of 50 samples.

    Action: the `torque`, as a share of what holds it level. Observation: the `angle`, within ±1 rad.
    """

    description = Plant([Input("torque", -1, 1, max_rate=2 / 15)], [Response("angle", -1, 1, unit="rad")], [0], dt=1)
    noise, substeps = 0.005, 2

    def at_rest(self) -> State:
        return 0.0, 0.0

    def advance(self, state: State, inputs: list[float], h: float) -> State:
        angle, speed = state
        phase = 2 * math.pi / 50 * h
        speed += phase * (inputs[0] - math.sin(angle) - speed / 10)
        return angle + phase * speed, speed


class DeadZone(ProcessEnv):
    """A motor with Coulomb friction, which takes a quarter of the drive. Its time constant is 30 samples.

    Action: the `drive` in [-1, 1]. Observation: the `speed`, within ±0.35.
    """

    description = Plant([Input("drive", -1, 1, max_rate=0.1)], [Response("speed", -0.35, 0.35)], [0], dt=1)
    noise = 0.002

    def at_rest(self) -> State:
        return (0.0,)

    def advance(self, state: State, inputs: list[float], h: float) -> State:
        speed, drive = state[0], inputs[0]
        direction = math.copysign(1, drive if speed == 0 else speed)
        speed += h / 30 * (drive - direction / 4 - speed)
        return (direction * max(direction * speed, 0.0),)  # friction stops it, and never reverses it
