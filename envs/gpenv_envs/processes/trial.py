"""Dynamic plants that are held out for evaluation. No agent is tuned on them.

The equations and their constants are the published ones. The boxes, rates, limits and noise are our choice.
"""

import math

from gpenv import Input, Plant, Response
from gpenv_envs.processes.base import ProcessEnv, State

_AREAS = (28.0, 32.0, 28.0, 32.0)  # of the four tanks, cm²
_OUTFLOWS = tuple(hole * math.sqrt(2 * 981) for hole in (0.071, 0.057, 0.071, 0.057))  # cm³/s at a level of 1 cm

_ACID, _BUFFER = 16.6, 0.55  # ml/s into the neutralizer
_VOLUME = 2900.0  # ml
_PK1, _PK2 = 6.35, 10.25  # of carbonic acid
_BISECTIONS = 30  # which find the pH to about 1e-8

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


class Neutralizer(ProcessEnv):
    """Nitric acid and a carbonate buffer, neutralised in a stirred tank of fixed volume (Henson and Seborg 1994).

    Action: the flow of the `base` in ml/s. Observation: the `pH`, between 5.5 and 9.
    The titration curve is flat where the buffer acts, and steep on both sides of that.
    """

    description = Plant([Input("base", 0, 30, unit="ml/s", max_rate=0.3)], [Response("pH", 5.5, 9)], [15.6], dt=5)
    noise, substeps = 0.01, 5

    def _mixed(self, base: float) -> State:
        """The two reaction invariants of the inflow in mol/l: the excess of charge, and all the carbonate."""
        flow = _ACID + _BUFFER + base
        return (3e-3 * _ACID - 3e-2 * _BUFFER - 3.05e-3 * base) / flow, (3e-2 * _BUFFER + 5e-5 * base) / flow

    def at_rest(self) -> State:
        return self._mixed(self.plant.safe_start[0])

    def advance(self, state: State, inputs: list[float], h: float) -> State:
        renewed = h * (_ACID + _BUFFER + inputs[0]) / _VOLUME
        return tuple(old + renewed * (new - old) for old, new in zip(state, self._mixed(inputs[0]), strict=True))

    def responses(self, state: State) -> list[float]:
        """The pH at which the charges balance, by bisection."""
        charge, carbonate = state
        low, high = 0.0, 14.0
        for _ in range(_BISECTIONS):
            pH = (low + high) / 2
            valence = (1 + 2 * 10 ** (pH - _PK2)) / (1 + 10 ** (_PK1 - pH) + 10 ** (pH - _PK2))
            if charge + 10 ** (pH - 14) - 10**-pH + carbonate * valence > 0:
                high = pH
            else:
                low = pH
        return [(low + high) / 2]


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
