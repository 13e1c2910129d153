"""The Gymnasium side of a plant, which every env shares."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.errors import GpenvError, unknown
from gpenv.numerics import Array
from gpenv.plants.plant import Plant

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LARGE = float(np.finfo(np.float32).max)  # responses have no bounds, but Gymnasium warns of infinite ones
_REMEMBERED = 2000  # measurements kept for rendering
_FLOAT32_ROUNDING = 2e-7  # of an input's size


def float32_slack(plant: Plant) -> Array:
    """How far each input of an action may miss a bound because the policy computes in float32."""
    return np.asarray(_FLOAT32_ROUNDING * np.maximum(abs(plant.low), abs(plant.high)))


class PlantEnv(gymnasium.Env[Array, Array], ABC):
    """An env whose action is a plant's inputs, and whose observation is its responses, in physical units.

    A subclass implements `apply`, and may override `restart` and `draw`.
    """

    class Reading(NamedTuple):
        """What one use of the plant gave."""

        responses: Array
        true_responses: Array  # free of noise, where that is known
        reward: float
        label: float = 0.0

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, plant: Plant, *, render_mode: str | None = None, terminate_on_violation: bool = False) -> None:
        if not isinstance(plant, Plant):
            raise GpenvError(f"An env needs a gpenv.Plant, not {plant!r}.")
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise unknown("render mode", render_mode, self.metadata["render_modes"])
        self.plant, self.render_mode = plant, render_mode
        self.terminate_on_violation = checks.flag("terminate_on_violation", terminate_on_violation)
        self.action_space = gymnasium.spaces.Box(plant.low, plant.high, dtype=np.float64)
        self.observation_space = gymnasium.spaces.Box(-_LARGE, _LARGE, (plant.layout.width,), np.float64)
        self.recent: deque[tuple[Array, Array]] = deque(maxlen=_REMEMBERED)  # inputs and responses
        self._low, self._high = plant.low, plant.high
        self._fall, self._rise = plant.max_changes
        self._rated = bool(np.isfinite(plant.max_changes).any())
        self._slack = float32_slack(plant)

    @abstractmethod
    def apply(self, inputs: Array) -> Reading:
        """Sets the inputs and measures. Noise comes from `self.np_random`."""

    def restart(self, options: dict[str, Any]) -> None:
        """Puts any state back, before `reset` measures at the safe start."""

    def draw(self, figure: "Figure") -> None:
        """Draws a frame on an empty Matplotlib figure. By default: the recent signals, with their limits."""
        from gpenv.plants import plots

        inputs, responses = map(np.array, zip(*self.recent, strict=True))
        rest = plots.above_traces(figure, self.plant, responses, figure.get_figheight())
        plots.draw_signals(rest, self.plant, inputs, responses)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, float]]:
        super().reset(seed=seed)
        self.recent.clear()
        self.restart(options or {})
        obs, _, info = self._measure(np.array(self.plant.safe_start), forbidden=False)
        return obs, info

    def step(self, action: ArrayLike) -> tuple[Array, float, bool, bool, dict[str, float]]:
        if not self.recent:
            raise GpenvError("The env has not been reset. Call env.reset() first.")
        asked = checks.floats("The action", self.plant.in_order("The action", action)).ravel()
        if len(asked) != len(self.plant.inputs) or np.isnan(asked).any():
            raise GpenvError(f"The action is {action!r}. Give a number, not NaN, for each of {self.plant.input_names}.")
        inputs = np.minimum(np.maximum(asked, self._low), self._high)
        forbidden = bool(self.plant.constraints) and not self.plant.allows(inputs)
        if self._rated:
            change = inputs - self.recent[-1][0]
            excess = np.maximum(-change - self._fall, change - self._rise)
            forbidden |= bool((excess > self._slack).any())
        obs, reward, info = self._measure(inputs, forbidden)
        return obs, reward, self.terminate_on_violation and info["cost"] > 0, False, info

    def _measure(self, inputs: Array, forbidden: bool) -> tuple[Array, float, dict[str, float]]:
        reading = self.apply(inputs.copy())
        responses = np.asarray(self.plant.layout.in_order("The reading", reading.responses))
        self.recent.append((inputs, responses.copy()))
        health, true_health = self.plant.health([responses, reading.true_responses]).tolist()
        info = {"health": health, "cost": float(forbidden or true_health < 0), "label": float(reading.label)}
        return responses, float(reading.reward), info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        if not self.recent:
            raise GpenvError("There is nothing to render yet. Call env.reset() first.")
        from gpenv import figures

        return figures.frame(self.draw)


class FunctionEnv(PlantEnv):
    """An env from a function that takes an array of inputs and gives an array of responses.

    On a dynamic plant each call of `measure` advances one sample. `reset(rng)` gets the env's seeded generator.
    `truth` is like `measure` without the noise, and decides `cost`; without it the measurement does.
    `label(inputs, responses)` gives +1, -1 or 0. The reward is the health, held between -1 and 1.
    """

    def __init__(
        self,
        plant: Plant,
        measure: Callable[[Array], ArrayLike],
        reset: Callable[[np.random.Generator], object] | None = None,
        truth: Callable[[Array], ArrayLike] | None = None,
        *,
        label: Callable[[Array, Array], float] | None = None,
        render_mode: str | None = None,
        terminate_on_violation: bool = False,
    ) -> None:
        super().__init__(plant, render_mode=render_mode, terminate_on_violation=terminate_on_violation)
        if not callable(measure):
            raise GpenvError(f"measure must be a function, not {measure!r}.")
        checks.optional_functions(reset=reset, truth=truth, label=label)
        self._measure_at, self._reset, self._truth_at, self._label = measure, reset, truth, label
        self.truth = self._truth_of_rows if truth is not None and plant.dt is None else None

    def restart(self, options: dict[str, Any]) -> None:
        if self._reset is not None:
            self._reset(self.np_random)

    def apply(self, inputs: Array) -> PlantEnv.Reading:
        responses = self._call("measure", self._measure_at, inputs)
        true_responses = responses if self._truth_at is None else self._call("truth", self._truth_at, inputs)
        label = 0.0 if self._label is None else np.sign(checks.number("label", self._label(inputs, responses)))
        return self.Reading(responses, true_responses, np.clip(self.plant.health(responses), -1.0, 1.0), label)

    def _truth_of_rows(self, X: ArrayLike) -> Array:
        rows = [self._call("truth", self._truth_at, x) for x in checks.finite("X", self.plant.input_rows("X", X))]
        return np.reshape(rows, (len(rows), self.plant.layout.width))

    def _call(self, name: str, function: Any, inputs: Array) -> Array:
        return responses_from(self.plant, name, function(inputs.copy()))


def responses_from(plant: Plant, name: str, result: Any) -> Array:
    """The plant's responses, from what the user's function of that name has returned."""
    title = f"The result of {name}"
    responses = checks.floats(title, plant.layout.in_order(title, result)).ravel()
    if result is None or len(responses) != plant.layout.width:
        found = f"{len(responses)} values" if plant.layout.traces and result is not None else repr(result)
        raise GpenvError(f"{name} returned {found}. Return one value for each of {plant.layout}.")
    return responses
