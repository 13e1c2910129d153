"""Making sure that no Gymnasium wrapper comes between an agent and the plant's own inputs and responses."""

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers

from gpenv.errors import GpenvError

Env = gymnasium.Env[Any, Any]

_ALTERING = (
    wrappers.Autoreset, wrappers.DelayObservation, wrappers.FrameStackObservation, wrappers.MaxAndSkipObservation,
    wrappers.NormalizeObservation, wrappers.RescaleAction, wrappers.RescaleObservation, wrappers.StickyAction,
    wrappers.TimeAwareObservation,
)  # fmt: skip
_WATCHING = (wrappers.OrderEnforcing, wrappers.PassiveEnvChecker, wrappers.TimeLimit)  # `gymnasium.make` adds these
_ROUNDING = 1e-6  # a wrapper may hand values on as float32


def _layers(env: Env) -> list[Any]:
    """Its wrappers, from the outermost in."""
    layers = []
    while isinstance(env, gymnasium.Wrapper):
        layers.append(env)
        env = env.env
    return layers


def _refusal(wrapper: object, deed: str) -> GpenvError:
    return GpenvError(
        f"The wrapper {type(wrapper).__name__} {deed}. An agent needs the plant's own inputs and responses, in its "
        "units, to keep its limits. Take the wrapper off, or describe the wrapped system as a plant of its own with "
        "gpenv.FunctionEnv."
    )


def refuse_altering(env: Env) -> None:
    """Refuses those of Gymnasium's own wrappers that are known to change what actions or observations mean."""
    for wrapper in _layers(env):
        if isinstance(wrapper, _ALTERING):
            raise _refusal(wrapper, "changes what actions or observations mean")


def _alike(passed_on: Any, original: Any, may_be_missing: bool = False) -> bool:
    try:
        new, old = np.ravel(np.asarray(passed_on, dtype=float)), np.ravel(np.asarray(original, dtype=float))
    except (TypeError, ValueError):
        return passed_on is original
    if new.shape != old.shape:
        return False
    return bool(np.all(np.isclose(new, old, rtol=_ROUNDING, atol=0) | (may_be_missing & np.isnan(new))))


class _Watch:
    """What a wrapper has been asked to do, and what has come up to it from below."""

    def __init__(self, wrapper: Any) -> None:
        self.wrapper = wrapper
        self.action: Any = None  # that may go on to the plant, once
        self.is_resetting = False
        self.observations: list[Any] = []

    def check_observation(self, obs: Any) -> None:
        """A wrapper may hold a reading back as missing, but may not make one up."""
        observations, self.observations = self.observations, []
        if not observations or not _alike(obs, observations[-1], may_be_missing=True):
            raise _refusal(self.wrapper, "changes the observations")


class _Above(gymnasium.Wrapper[Any, Any, Any, Any]):
    """It sees what goes into a wrapper, and checks what comes out."""

    def __init__(self, watch: _Watch) -> None:
        super().__init__(watch.wrapper)
        self._watch = watch

    def reset(self, **options: Any) -> Any:
        self._watch.is_resetting = True
        result = self.env.reset(**options)
        self._watch.is_resetting = False
        self._watch.check_observation(result[0])
        return result

    def step(self, action: Any) -> Any:
        self._watch.action = np.array(action)
        result = self.env.step(action)
        self._watch.check_observation(result[0])
        return result


class _Below(gymnasium.Wrapper[Any, Any, Any, Any]):
    """It checks what a wrapper hands on, before that gets to the plant."""

    def __init__(self, env: Env, watch: _Watch) -> None:
        super().__init__(env)
        self._watch = watch

    def reset(self, **options: Any) -> Any:
        if not self._watch.is_resetting:
            raise _refusal(self._watch.wrapper, "resets the plant by itself")
        result = self.env.reset(**options)
        self._watch.observations.append(copy.deepcopy(result[0]))
        return result

    def step(self, action: Any) -> Any:
        asked, self._watch.action = self._watch.action, None
        if asked is None or not _alike(action, asked):
            raise _refusal(self._watch.wrapper, "changes the actions")
        result = self.env.step(action)
        self._watch.observations.append(copy.deepcopy(result[0]))
        return result


@contextlib.contextmanager
def watched(env: Env) -> Iterator[Env]:
    """The env, with a check on both sides of each wrapper whose effect is not known.

    An action that one of them changes is refused before it gets to the plant, and an observation before it is used.
    """
    refuse_altering(env)
    links = [(wrapper, wrapper.env) for wrapper in _layers(env)]
    checked = links[-1][1] if links else env
    try:
        for wrapper, _ in reversed(links):
            if type(wrapper) in _WATCHING:
                wrapper.env, checked = checked, wrapper
            else:
                watch = _Watch(wrapper)
                wrapper.env = _Below(checked, watch)
                checked = _Above(watch)
        yield checked
    finally:
        for wrapper, inner in links:
            wrapper.env = inner
