"""The envs' short names. Their ids are entry points, in pyproject.toml."""

from collections.abc import Callable

import gpenv

TUNING = (
    "Parabola", "Band", "Wall", "Corridor", "Edge", "Meadow", "Engine", "Bumps", "Haystack", "Dome", "Rattle", "Spikes",
    "Stairs", "Valley", "Mixer",
)  # fmt: skip
HELD_OUT = ("Peak", "Press", "Pump", "Reactor", "Spindle", "Ridge")


@gpenv.hookimpl
def gpenv_register_envs(register: Callable[[str, str], None]) -> None:
    register("cartpole", "gpenv/CartPolePolicy-v0")
    for name in ("Arm", "EPS", "Sinc", "Valve", *TUNING, *HELD_OUT):
        register(name.lower(), f"gpenv/{name}-v0")
