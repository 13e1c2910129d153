"""Making sure that no Gymnasium wrapper comes between an agent and the plant's own inputs and responses."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers

from gpenv.errors import GpenvError

Env = gymnasium.Env[Any, Any]

RESCALING = (wrappers.NormalizeObservation, wrappers.RescaleAction, wrappers.RescaleObservation)
SELF_ACTING = (wrappers.Autoreset, wrappers.StickyAction)  # they do something else than the action that was checked
_ALTERING = (
    *RESCALING, *SELF_ACTING, wrappers.DelayObservation, wrappers.FrameStackObservation,
    wrappers.MaxAndSkipObservation, wrappers.TimeAwareObservation,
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


def below_counting(env: Env) -> Env:
    """The env without the outer wrappers that `gymnasium.make` adds, whose time limit counts every step."""
    while isinstance(env, _WATCHING):
        env = env.env
    return env


def _refusal(wrapper: object, deed: str) -> GpenvError:
    return GpenvError(
        f"The wrapper {type(wrapper).__name__} {deed}. gpenv needs the plant's own inputs and responses, in its "
        "units, to keep its limits. Take the wrapper off, or describe the wrapped system as a plant of its own with "
        "gpenv.FunctionEnv."
    )


def refuse_altering(env: Env, kinds: tuple[type, ...] = _ALTERING) -> None:
    """Refuses those of Gymnasium's own wrappers that are known to change what actions or observations mean."""
    for wrapper in _layers(env):
        if isinstance(wrapper, kinds):
            raise _refusal(wrapper, "changes what actions or observations mean")


def _alike(passed_on: Any, original: Any, may_be_missing: bool = False) -> bool:
    if isinstance(original, Mapping):
        if not isinstance(passed_on, Mapping) or passed_on.keys() != original.keys():
            return False
        return all(_alike(passed_on[name], value, may_be_missing) for name, value in original.items())
    try:
        new, old = np.ravel(np.asarray(passed_on, dtype=float)), np.ravel(np.asarray(original, dtype=float))
    except (TypeError, ValueError):
        return False
    if new.shape != old.shape:
        return False
    return bool(np.all(np.isclose(new, old, rtol=_ROUNDING, atol=0) | (may_be_missing & np.isnan(new))))


class _Watch:
    """Compares what goes into one wrapper and comes out of it with what it hands to the env below, and gets back.

    Each method stands in for the `step` or the `reset` that it is given first.
    """

    def __init__(self, wrapper: Any) -> None:
        self._wrapper = wrapper
        self._action: Any = None  # the one that went into the wrapper, and that it may pass on once
        self._is_resetting = False
        self._is_below = False  # whether the env below is at work, which may call its own methods as it likes
        self._observation: Any = None

    def reset_wrapper(self, reset: Callable[..., Any], **options: Any) -> Any:
        self._is_resetting = True
        result = reset(**options)
        self._is_resetting = False
        return self._checked(result)

    def step_wrapper(self, step: Callable[..., Any], action: Any) -> Any:
        self._action = np.array(action)
        return self._checked(step(action))

    def _checked(self, result: Any) -> Any:
        """The wrapper's result, if it has the env's observation. A reading may be held back as missing."""
        observation, self._observation = self._observation, None
        if observation is None or not _alike(result[0], observation, may_be_missing=True):
            raise _refusal(self._wrapper, "changes the observations")
        return result

    def reset_env(self, reset: Callable[..., Any], **options: Any) -> Any:
        if not (self._is_resetting or self._is_below):
            raise _refusal(self._wrapper, "resets the plant by itself")
        return self._noted(partial(reset, **options))

    def step_env(self, step: Callable[..., Any], action: Any) -> Any:
        asked, self._action = self._action, None
        if not self._is_below and (asked is None or not _alike(action, asked)):
            raise _refusal(self._wrapper, "changes the actions")
        return self._noted(partial(step, action))

    def _noted(self, call: Callable[[], Any]) -> Any:
        was_below, self._is_below = self._is_below, True
        try:
            result = call()
        finally:
            self._is_below = was_below
        self._observation = copy.deepcopy(result[0])
        return result


@contextlib.contextmanager
def _intercepted(env: Any, method: str, check: Callable[..., Any]) -> Iterator[None]:
    """Routes a method through `check`. It is replaced on this one object, which keeps its type and its identity."""
    own = vars(env).get(method)
    setattr(env, method, partial(check, getattr(env, method)))
    try:
        yield
    finally:
        if own is None:
            delattr(env, method)
        else:
            setattr(env, method, own)


@contextlib.contextmanager
def watching(env: Env) -> Iterator[None]:
    """Checks both sides of each of the env's wrappers whose effect is not known.

    An action that one of them changes is refused before it gets to the plant, and an observation before it is used.
    """
    refuse_altering(env)
    with contextlib.ExitStack() as stack:
        for wrapper in reversed(_layers(env)):
            if type(wrapper) not in _WATCHING:
                watch = _Watch(wrapper)
                stack.enter_context(_intercepted(wrapper.env, "reset", watch.reset_env))
                stack.enter_context(_intercepted(wrapper.env, "step", watch.step_env))
                stack.enter_context(_intercepted(wrapper, "reset", watch.reset_wrapper))
                stack.enter_context(_intercepted(wrapper, "step", watch.step_wrapper))
        yield
