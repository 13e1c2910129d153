"""A gpenv env made from a Gymnasium env that others wrote."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.numerics import Array
from gpenv.plants import wrappers
from gpenv.plants.env import PlantEnv, responses_from
from gpenv.plants.plant import Plant

Env = gymnasium.Env[Any, Any]
_ROUNDING = 1e-6  # of a bound in float32


def wrap(
    env: Env, plant: Plant, responses: Callable[[Any, dict[str, Any]], ArrayLike] | None = None,
    reset: Callable[[Env], Any] | None = None, *, action: Callable[[Array, Any], Any] | None = None,
    terminate_on_violation: bool = False,
) -> "WrappedEnv":  # fmt: skip
    """Makes a gpenv env from any Gymnasium env and a description of its `plant`.

    The result keeps the env's reward, `terminated`, `truncated` and `info`, and adds `health` and `cost` to the last.

    `responses(obs, info)` gives the plant's responses, which are the new observation; by default they are `obs`.
    `reset(env)` runs after the env's own reset, and puts it at rest at the safe start. It may return the observation.
    `action(inputs, obs)` gives the env's action, as a controller does for a set-point; by default that is the inputs.
    """
    if not isinstance(env, gymnasium.Env):
        raise GpenvError(f"wrap needs a Gymnasium env, not {env!r}. For a function, use gpenv.FunctionEnv.")
    wrappers.refuse_altering(env, wrappers.SELF_ACTING)
    checks.optional_functions(responses=responses, reset=reset, action=action)
    return WrappedEnv(env, plant, responses or (lambda obs, _: obs), reset, action, terminate_on_violation)


class WrappedEnv(PlantEnv):
    """The env that `wrap` makes. Its attribute `env` is the original."""

    def __init__(
        self, env: Env, plant: Plant, responses: Callable[[Any, dict[str, Any]], ArrayLike],
        reset: Callable[[Env], Any] | None, action: Callable[[Array, Any], Any] | None, terminate_on_violation: bool,
    ) -> None:  # fmt: skip
        super().__init__(plant, terminate_on_violation=terminate_on_violation)
        if action is None:
            _require_same_inputs(env.action_space, plant)
        self.env, self.metadata, self.render_mode = env, dict(env.metadata), env.render_mode
        self._responses, self._reset, self._action = responses, reset, action
        self._obs: Any = None
        self._info: dict[str, Any] = {}
        self._ends = False, False
        self._is_resetting = False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        self.recent.clear()
        self._obs, self._info = self.env.reset(seed=seed, options=options)
        if self._reset is not None:
            self._take_reset(self._reset(self.env))
        self._is_resetting = True
        try:
            obs, info = super().reset(seed=seed)
        finally:
            self._is_resetting = False
        return obs, self._merged(info)

    def _take_reset(self, result: Any) -> None:
        if isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping):
            self._obs, self._info = result[0], dict(result[1])
        elif result is None and self._action is not None:
            raise GpenvError("With action=, reset must return the env's observation, which the first action needs.")
        else:
            self._obs = result

    def step(self, action: ArrayLike) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        obs, reward, _, _, info = super().step(action)
        terminated, truncated = self._ends
        info = self._merged(info)
        has_violated = self.terminate_on_violation and info["cost"] > 0
        return obs, reward, terminated or has_violated, truncated, info

    def _merged(self, info: dict[str, Any]) -> dict[str, Any]:
        """The env's info with the plant's. Where both judge the step, the worse verdict counts."""
        own_cost = _verdict(self._info, "cost", missing=1.0)
        return {**self._info, **info, "cost": max(info["cost"], own_cost)}

    def apply(self, inputs: Array) -> PlantEnv.Reading:
        """Steps the original env. A reset takes a step too, unless the plant is dynamic and its observation known."""
        reward = 0.0
        if not self._is_resetting:
            reward = self._play(self.env, inputs)
        elif self._obs is None or self.plant.dt is None:
            self._play(wrappers.below_counting(self.env), inputs)
        responses = responses_from(self.plant, "responses", self._responses(self._obs, self._info))
        return self.Reading(responses, responses, reward, np.sign(_verdict(self._info, "label", missing=-1.0)))

    def _play(self, env: Env, inputs: Array) -> float:
        action = inputs if self._action is None else self._action(inputs, self._obs)
        space = self.env.action_space
        if self._action is None or isinstance(space, gymnasium.spaces.Box):
            action = _as_member(space, checks.finite("The env's action", action))
        self._obs, reward, terminated, truncated, self._info = env.step(action)
        self._ends = bool(terminated), bool(truncated)
        return float(reward)

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()


def _verdict(info: Mapping[str, Any], key: str, missing: float) -> float:
    """The number under that key, or 0 if there is none. NaN counts as `missing`, which is a failure."""
    value = np.asarray(info.get(key, 0.0))
    if value.size != 1 or value.dtype.kind not in "biuf":  # the env uses that key for something else
        return 0.0
    return missing if np.isnan(value) else float(value.item())


def _takes_whole_numbers(space: gymnasium.Space[Any]) -> bool:
    return space.dtype is not None and space.dtype.kind in "biu"


def _as_member(space: gymnasium.Space[Any], action: Array) -> Any:
    """The action in the type and the shape of the space: a scalar, if that is Discrete."""
    if _takes_whole_numbers(space):
        if not np.allclose(action, np.round(action), rtol=0, atol=_ROUNDING):
            raise GpenvError(f"The env takes whole numbers, {space}, so the action {action.tolist()} is not played.")
        action = np.round(action)
    member = action.astype(space.dtype).reshape(space.shape or ())
    return member if isinstance(space, gymnasium.spaces.Box) else member[()]


def _ends_of(space: gymnasium.Space[Any]) -> tuple[Any, Any]:
    """The least and the greatest value of each of its entries."""
    spaces = gymnasium.spaces
    if isinstance(space, spaces.Box):
        return space.low.ravel(), space.high.ravel()
    if isinstance(space, spaces.Discrete):
        return space.start, space.start + space.n - 1
    if isinstance(space, spaces.MultiDiscrete):
        return space.start.ravel(), (space.start + space.nvec - 1).ravel()
    return (0, 1) if isinstance(space, spaces.MultiBinary) else (-np.inf, np.inf)


def _require_same_inputs(space: gymnasium.Space[Any], plant: Plant) -> None:
    """Refuses inputs that are not the env's actions. It would clip or round them, and play what was not checked."""
    remedy = "Describe the env's own inputs, or give action= to translate."
    if space.shape is None or np.prod(space.shape) != len(plant.inputs):
        raise GpenvError(f"The plant has the inputs {plant.input_names}, and the env takes {space}. {remedy}")
    (low, high), slack = _ends_of(space), _ROUNDING * (plant.high - plant.low)
    if np.any(plant.low < low - slack) or np.any(plant.high > high + slack):
        raise GpenvError(f"The plant's inputs go beyond the env's actions, {space}. {remedy}")
    if _takes_whole_numbers(space):
        for signal in plant.inputs:
            if signal.step is None or signal.step % 1 or signal.low % 1:
                raise GpenvError(
                    f"The env takes whole numbers, {space}, and {signal.name!r} may lie between them. Give action= to "
                    "translate, or on a stationary plant give it step=1 and a whole low."
                )
