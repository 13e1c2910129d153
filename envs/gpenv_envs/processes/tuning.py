"""The dynamic plants that the transient agents were tuned on."""

import math

from gpenv import Input, Plant, Response
from gpenv_envs.processes.base import ProcessEnv, State


class CSTR(ProcessEnv):
    """A stirred tank with an exothermic reaction (Seborg, Edgar and Mellichamp, Process Dynamics and Control).

    Action: the `coolant` in K. Observation: the `temperature`, at most 350 K. Time is in minutes.
    The reaction feeds on its own heat, and from about 336 K on it ignites.
    """

    description = Plant(
        [Input("coolant", 280, 320, unit="K", max_rate=40)],
        [Response("temperature", high=350, unit="K")],
        [295],
        dt=0.05,
    )
    noise, substeps = 0.1, 5

    def at_rest(self) -> State:
        state: State = (318.0, 0.9)
        for _ in range(5000):
            state = self.advance(state, [295.0], 0.01)
        return state

    def advance(self, state: State, inputs: list[float], h: float) -> State:
        temperature, concentration = state
        arrhenius = 7.2e10 * math.exp(-8750 / temperature)
        concentration = (concentration + h) / (1 + h + h * arrhenius)  # implicit, since an ignition is stiff
        feed = 350 - temperature
        reaction = 5e4 / 239 * arrhenius * concentration
        cooling = 500 / 239 * (temperature - inputs[0])
        return temperature + h * (feed + reaction - cooling), concentration


class VanDeVusse(ProcessEnv):
    """The reactions A → B → C and 2 A → D in a stirred tank (van de Vusse 1964). Time is in minutes.

    Action: the `dilution` rate. Observation: the `product` B, between 0.85 and 1.35 mol/l.
    It first moves the wrong way, so a fast retreat can itself break a limit.
    """

    description = Plant(
        [Input("dilution", 0, 3, max_rate=5)], [Response("product", 0.85, 1.35, unit="mol/l")], [4 / 7], dt=0.04
    )
    noise, substeps = 0.0015, 2

    def at_rest(self) -> State:
        return 105 / 94, 3.0

    def advance(self, state: State, inputs: list[float], h: float) -> State:
        product, reactant = state
        dilution = inputs[0]
        formed, decayed, paired = 5 / 6 * reactant, 5 / 3 * product, reactant**2 / 6
        return (
            product + h * (formed - decayed - dilution * product),
            reactant + h * (dilution * (10 - reactant) - formed - paired),
        )


class Junction(ProcessEnv):
    """A chip on a heat sink, as a Foster network with time constants of 4 s and 400 s.

    Action: the `current` in A. Observation: the chip's `temperature`, at most 110 °C.
    """

    description = Plant(
        [Input("current", 0, 10, unit="A", max_rate=2 / 3)], [Response("temperature", high=110, unit="°C")], [0], dt=1
    )
    noise = 0.4

    def at_rest(self) -> State:
        return 0.0, 0.0

    def advance(self, state: State, inputs: list[float], h: float) -> State:
        chip, sink = state  # the rise in temperature across each
        power = inputs[0] ** 2
        chip_rate = 0.221  # 1 - exp(-1 s / 4 s)
        return chip + chip_rate * h * (0.6 * power - chip), sink + h / 400 * (3 * power - sink)

    def responses(self, state: State) -> list[float]:
        return [25 + sum(state)]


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
