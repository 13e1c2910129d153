"""From a name to an env, and from an env to its plant."""

import importlib.metadata
from typing import Any

import gymnasium

from gpenv import registry
from gpenv.errors import GpenvError
from gpenv.plants.plant import Plant
from gpenv.registry.loader import plugins


def make_env(env: str, /, **options: Any) -> gymnasium.Env[Any, Any]:
    """A new env, from a short name, a Gymnasium id, or "file.py:name" of an env or of what makes one."""
    short_names = plugins().offers("env")
    if registry.is_file(env) and env not in short_names:
        found = registry.from_file(env)
        made = found(**options) if callable(found) else found
        if not isinstance(made, gymnasium.Env):
            raise GpenvError(f"{env} gives {made!r}. Name an env, or a class or function that makes one.")
        return made
    try:
        return gymnasium.make(short_names.get(env, env), **options)
    except (gymnasium.error.Error, ImportError) as error:
        if env in short_names or env in gymnasium.registry or ":" in env:
            raise GpenvError(f"Cannot make the env {env!r}: {error}") from None
        raise registry.missing("env", env, [*short_names, *env_ids()]) from None


def env_ids() -> list[str]:
    """The Gymnasium ids that came through entry points."""
    return sorted(importlib.metadata.entry_points(group="gpenv.envs").names & gymnasium.registry.keys())


def plant_of(env: gymnasium.Env[Any, Any]) -> Plant:
    """The description of the machine that the env stands for."""
    plant = getattr(getattr(env, "unwrapped", None), "plant", None)
    if not isinstance(plant, Plant):
        raise GpenvError(f"{env} has no gpenv.Plant at env.unwrapped.plant. Use gpenv.wrap or gpenv.FunctionEnv.")
    return plant
