"""Plants that store water, heat or a drug, and give it off slowly."""

import math

from gpenv import Input, Plant, Response
from gpenv_envs.processes.base import ProcessEnv, State

_AREAS = (28.0, 32.0, 28.0, 32.0)  # of the four tanks, cm²
_OUTFLOWS = tuple(hole * math.sqrt(2 * 981) for hole in (0.071, 0.057, 0.071, 0.057))  # cm³/s at a level of 1 cm

_BASAL_GLUCOSE, _BASAL_INSULIN = 81.0, 15.0  # mg/dl and mU/l


class FourTanks(ProcessEnv):
    """The quadruple-tank process at its non-minimum-phase setting (Johansson 2000).

    Action: the voltages of two pumps. Observation: the two lower levels, each between 6 and 20 cm.
    Most of a pump's water reaches the other pump's tank, by way of an upper one.
    """

    description = Plant(
        [Input(name, 0, 6, unit="V", max_rate=0.1) for name in ("pump1", "pump2")],
        [Response(name, 6, 20, unit="cm") for name in ("level1", "level2")],
        [3.15, 3.15],
        dt=3,
    )
    noise, substeps = 0.05, 3

    def _pumped(self, voltages: list[float]) -> State:
        first, second = 3.14 * voltages[0], 3.29 * voltages[1]
        return 0.43 * first, 0.34 * second, 0.66 * second, 0.57 * first

    def at_rest(self) -> State:
        a, b, c, d = self._pumped(list(self.plant.safe_start))
        return tuple((flow / outflow) ** 2 for flow, outflow in zip((a + c, b + d, c, d), _OUTFLOWS, strict=True))

    def advance(self, state: State, inputs: list[float], h: float) -> State:
        drained = [outflow * math.sqrt(level) for outflow, level in zip(_OUTFLOWS, state, strict=True)]
        from_above, pumped = (drained[2], drained[3], 0.0, 0.0), self._pumped(inputs)
        return tuple(max(state[k] + h * (pumped[k] + from_above[k] - drained[k]) / _AREAS[k], 0.0) for k in range(4))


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


class Glucose(ProcessEnv):
    """Bergman's minimal model of a diabetic's blood glucose (Bergman and others 1979). Time is in minutes.

    Action: the infusion of `insulin` in mU/min. Observation: the `glucose`, between 55 and 140 mg/dl.
    Insulin acts through three lags, so the glucose goes on falling long after the infusion is back.
    """

    description = Plant([Input("insulin", 0, 60, max_rate=1)], [Response("glucose", 55, 140)], [50 / 3], dt=5)
    noise, substeps = 0.3, 5

    def at_rest(self) -> State:
        return _BASAL_GLUCOSE, 0.0, _BASAL_INSULIN

    def advance(self, state: State, inputs: list[float], h: float) -> State:
        glucose, action, insulin = state
        return (
            glucose + h * (0.003 * (_BASAL_GLUCOSE - glucose) - action * glucose),
            action + h * (1.3e-5 * (insulin - _BASAL_INSULIN) - 0.025 * action),
            insulin + h * (inputs[0] / 12 - 5 / 54 * insulin),
        )
