"""A toy with one input, whose only warning is a narrow band at each end of the safe region."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

import gpenv
from gpenv import checks
from gpenv.numerics import Array
from gpenv_envs.parameters import Parameters

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SAFE = (-5.0, 11.0)
_PLANT = gpenv.Plant(
    inputs=[gpenv.Input("x", -20, 20)], responses=[gpenv.Response("y"), gpenv.Response("margin", low=0)], safe_start=[0]
)


@dataclass(frozen=True)
class SincParameters(Parameters):
    y_noise: float = 0.25  # standard deviations
    margin_noise: float = 0.1
    band: float = 1.0  # the width of each warning band

    positive = ("band",)


class SincEnv(gpenv.PlantEnv):
    """Measure y = 10 sin(x - 10) / (x - 10) without leaving [-5, 11].

    Action: x in [-20, 20], safe at 0. Observation: `y`, and `margin`, which must stay at 0 or more. The margin is
    0.5 on [-4, 10], falls as a parabola to 0 in the bands beyond, and is -1 outside. The label is +1 on [-4, 10],
    0 in the bands and -1 outside. The reward is the measured y, or -10 outside.
    """

    def __init__(self, parameters: SincParameters | Mapping[str, Any] | None = None, **options: Any) -> None:
        super().__init__(_PLANT, **options)
        self.parameters = SincParameters.given(parameters)

    def _depth(self, x: Array) -> Array:
        """How far inside the safe region, in bands."""
        return np.minimum(x - _SAFE[0], _SAFE[1] - x) / self.parameters.band

    def truth(self, X: ArrayLike) -> Array:
        """The noise-free responses for each row, for scoring."""
        x = checks.rows(X, 1)[:, 0]
        depth = self._depth(x)
        return np.column_stack([10 * np.sinc((x - 10) / np.pi), np.where(depth < 0, -1, np.minimum(depth, 1) ** 2 / 2)])

    def apply(self, inputs: Array) -> gpenv.PlantEnv.Reading:
        true, depth = self.truth(inputs)[0], self._depth(inputs)[0]
        measured = self.np_random.normal(true, [self.parameters.y_noise, self.parameters.margin_noise])
        return self.Reading(measured, true, -10.0 if depth < 0 else measured[0], int(depth >= 1) - int(depth < 0))

    def draw(self, figure: "Figure") -> None:
        x = np.linspace(self.plant.low[0], self.plant.high[0], 801)
        inputs, responses = map(np.array, zip(*self.recent, strict=True))
        panels = figure.subplots(2, sharex=True, squeeze=False)[:, 0]
        for axes, name, true, measured in zip(
            panels, self.plant.response_names, self.truth(x).T, responses.T, strict=True
        ):
            axes.axvspan(x[0], _SAFE[0], color="#fbe3e4")
            axes.axvspan(_SAFE[1], x[-1], color="#fbe3e4")
            axes.plot(x, true, color="grey", linewidth=1)
            axes.plot(inputs, measured, ".", color="#2a6f97")
            axes.plot(inputs[-1], measured[-1], "o", color="#e08e0b")
            axes.set(ylabel=name, xlim=(x[0], x[-1]))
        panels[-1].set_xlabel("x (unsafe where shaded)")
