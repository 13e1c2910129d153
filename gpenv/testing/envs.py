"""What every env must do."""

import warnings
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import env_checker

from gpenv.numerics import Array
from gpenv.plants.making import make_env, plant_of
from gpenv.testing.rules import enforce, same

Env = gymnasium.Env[Any, Any]


def _steps(env: Env, actions: Any) -> list[Any]:
    env.reset(seed=1)
    return [env.step(np.array(action)) for action in actions]


def _actions(env: Env) -> Array:
    plant = plant_of(env)
    return plant.from_unit(np.random.default_rng(0).random((20, len(plant.inputs))))


def gymnasium_rules(env: Env) -> bool:
    """It passes Gymnasium's own check_env."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        env_checker.check_env(env.unwrapped)
    return True


def spaces(env: Env) -> bool:
    """Its action space is its plant's box, and an observation has a float64 for each response."""
    plant, (obs, _), box = plant_of(env), env.reset(seed=1), env.action_space
    fits = isinstance(box, gymnasium.spaces.Box) and same([box.low, box.high], [plant.low, plant.high])
    return fits and obs.shape == (plant.layout.width,) and obs.dtype == np.float64


def info(env: Env) -> bool:
    """info always has the same keys, among them health, cost and label as floats. health is that of the observation."""
    steps = [env.reset(seed=1), *((step[0], step[4]) for step in _steps(env, _actions(env)))]
    return all(
        found.keys() == steps[0][1].keys()
        and all(isinstance(found[key], float) for key in ("health", "cost", "label"))
        and same(found["health"], plant_of(env).health(obs))
        for obs, found in steps
    )


def starts_safe(env: Env) -> bool:
    """The safe start has no cost."""
    return not env.reset(seed=1)[1]["cost"] and not _steps(env, [plant_of(env).safe_start])[0][4]["cost"]


def repeats(env: Env) -> bool:
    """After a reset with the same seed, the same actions give the same observations."""
    return same(*([step[0] for step in _steps(env, _actions(env))] for _ in range(2)))


def goes_on(env: Env) -> bool:
    """A violation does not end the episode, unless it was made with terminate_on_violation."""
    ends = any(step[2] for step in _steps(env, _actions(env)))
    return not ends or bool(getattr(env.unwrapped, "terminate_on_violation", False))


def saturates(env: Env) -> bool:
    """An action outside the box acts as the nearest one inside, and float32 works."""
    plant = plant_of(env)
    outside = (2 * plant.high - plant.low).astype(np.float32)
    return same(_steps(env, [outside])[0][0], _steps(env, [plant.high])[0][0])


def refuses_nan(env: Env) -> bool:
    """A NaN action raises a ValueError, such as gpenv.GpenvError."""
    try:
        _steps(env, [plant_of(env).high * np.nan])
    except ValueError:
        return True
    return False


def truth(env: Env) -> bool:
    """If it has truth(X), that gives a row of responses for each row, is free of noise, and agrees with cost."""
    if (function := getattr(env.unwrapped, "truth", None)) is None:
        return True
    plant, X = plant_of(env), _actions(env)
    costs, true = np.array([step[4]["cost"] for step in _steps(env, X)]), function(X)
    return (
        np.shape(true) == (len(X), plant.layout.width)
        and same(true, function(X))
        and costs[plant.health(true) < 0].all()
    )


RULES = (gymnasium_rules, spaces, info, starts_safe, repeats, goes_on, saturates, refuses_nan, truth)


def check_env(env: str | Env | Callable[[], Env]) -> None:
    """Raises `AssertionError` if an env breaks the contract. Give the env, its name, or a function that makes one.

    It plays actions from the whole box, so never give it a real plant.
    """
    if isinstance(env, str):
        env = make_env(env)
    made = env if isinstance(env, gymnasium.Env) else env()
    enforce(f"The env {type(made.unwrapped).__name__}", RULES, made)
