"""From a name to an agent, and from a new agent to one that goes on."""

from collections.abc import Mapping
from typing import Any

from gpenv import checks, registry
from gpenv.agents.agent import Agent
from gpenv.agents.kinds import KINDS
from gpenv.agents.state import State
from gpenv.errors import unknown
from gpenv.models.making import model_class
from gpenv.plants.history import History
from gpenv.plants.plant import Plant


def default_agent(plant: Plant, options: Mapping[str, Any]) -> str:
    """The name of the agent for a plant, which is `safe-opt` if the options have a goal."""
    has_goal = any(options.get(word) is not None for word in ("minimize", "maximize", "where", "over"))
    return "safe-opt" if has_goal else KINDS[plant.kind].default_agent


def agent_class(agent: str | type[Agent]) -> type[Agent]:
    """The class of the agent with that name, to subclass it. A class stands for itself."""
    found: type[Agent] = registry.resolve("agent", agent, Agent)
    return found


def make_agent(agent: str | type[Agent], /, plant: Plant, **options: Any) -> Agent:
    """A new agent for `plant`, from its name or class. An option that only its model takes goes to the model."""
    kind = agent_class(agent)
    title = f"the agent {registry.name_of('agent', kind)}"
    own = checks.keywords(kind)
    if "model_options" in own:
        theirs = checks.keywords(model_class(options.get("model") or kind.default_model))
        for name in [name for name in options if name not in own]:
            if name not in theirs:
                raise unknown(f"option of {title} or its model:", name, own[1:] + theirs)
            options["model_options"] = {**(options.get("model_options") or {}), name: options.pop(name)}
    checks.options(title, kind, options, plant)
    return kind(plant, **options)


def recall(agent: Agent, history: History, count: int) -> None:
    """Gives a new agent the first measurements of a history in one `update`, which it may override."""
    agent.history.limits_measured_from = history.limits_measured_from
    agent.history.take_findings(history.screen.findings())
    if count:
        info = {"label": history.told_labels, "time": history.times}
        info |= {"forecast": history.forecasts, "recording": history.recordings, "asked_inputs": history.asked}
        first = {name: column[:count] for name, column in info.items()}
        agent.update(history.inputs[:count], history.readings[:count], info=first)


def resume(agent: Agent, state: State) -> None:
    """Brings a new agent to where a state stands."""
    recall(agent, state.history, len(state.history))
    agent.playback.resume(state)
    if agent.targets is not None and state.targets is not None:
        agent.targets.carry_over(state.targets)
