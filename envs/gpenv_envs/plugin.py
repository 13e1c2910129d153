"""The envs' short names. Their ids are entry points, in pyproject.toml."""

from collections.abc import Callable

import gpenv

DYNAMIC_TUNING = {
    "cstr": "CSTR",
    "van-de-vusse": "VanDeVusse",
    "junction": "Junction",
    "pendulum": "Pendulum",
    "dead-zone": "DeadZone",
}
DYNAMIC_TRIAL = {"four-tanks": "FourTanks", "neutralizer": "Neutralizer", "glucose": "Glucose"}

TUNING = (
    "Parabola", "Band", "Wall", "Corridor", "Edge", "Meadow", "Engine", "Bumps", "Haystack", "Dome", "Rattle", "Spikes",
    "Stairs", "Valley", "Mixer",
)  # fmt: skip
HELD_OUT = ("Peak", "Press", "Pump", "Reactor", "Spindle", "Ridge")
PUBLISHED = {
    "pid-resonant": "PIDResonant", "pi-delayed": "PIDelayed", "spring": "Spring", "motor": "Motor",
    "wide-box": "WideBox", "branin": "Branin", "simionescu": "Simionescu", "townsend": "Townsend", "gramacy": "Gramacy",
    "hartmann": "Hartmann", "line": "Line", "hinge": "Hinge",
}  # fmt: skip
TRIAL = {
    "truss": "Truss", "welded-beam": "WeldedBeam", "vessel": "Vessel", "cantilever": "Cantilever",
    "williams-otto": "WilliamsOtto",
}  # fmt: skip


@gpenv.hookimpl
def gpenv_register_envs(register: Callable[[str, str], None]) -> None:
    register("cartpole", "gpenv/CartPolePolicy-v0")
    for short_name, name in (DYNAMIC_TUNING | DYNAMIC_TRIAL).items():
        register(short_name, f"gpenv/{name}-v0")
    for name in ("Arm", "EPS", "Sinc", "Valve", *TUNING, *HELD_OUT):
        register(name.lower(), f"gpenv/{name}-v0")
    for short_name, name in (PUBLISHED | TRIAL).items():
        register(short_name, f"gpenv/{name}-v0")
