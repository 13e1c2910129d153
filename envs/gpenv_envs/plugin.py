"""The envs' short names. Their ids are entry points, in pyproject.toml."""

from collections.abc import Callable

import gpenv


@gpenv.hookimpl
def gpenv_register_envs(register: Callable[[str, str], None]) -> None:
    register("arm", "gpenv/Arm-v0")
    register("cartpole", "gpenv/CartPolePolicy-v0")
    register("eps", "gpenv/EPS-v0")
    register("sinc", "gpenv/Sinc-v0")
    register("valve", "gpenv/Valve-v0")
