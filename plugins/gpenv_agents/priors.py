"""The agents' caution rests on priors of their own, which not every model takes."""

import warnings

import gpenv


def warn_without_priors(agent: gpenv.Agent) -> None:
    if gpenv.Ability.PRIORS not in agent.model_class.abilities:
        message = f"{agent.model_class.__name__} cannot take priors, so the agent may not keep delta."
        warnings.warn(f"{message} Prefer {agent.default_model!r}.", gpenv.GpenvWarning, stacklevel=4)
