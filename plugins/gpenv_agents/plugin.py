"""The agents' names."""

from collections.abc import Callable

import gpenv


@gpenv.hookimpl
def gpenv_register_agents(register: Callable[[str, str], None]) -> None:
    register("safe-al", "gpenv_agents.stationary.safe_al:SafeActiveLearner")
    register("safe-al-classic", "gpenv_agents.stationary.classic:ClassicSafeActiveLearner")
    register("sobol", "gpenv_agents.baselines:Sobol")
