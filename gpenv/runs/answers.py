"""An agent's optimum, front or map, in the forms that the commands and the report show."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gpenv.agents.agent import Agent
from gpenv.optima.goal import Goal, Names

if TYPE_CHECKING:
    import pandas


def measured(agent: Agent) -> list[str]:
    """The responses that have a value."""
    columns = zip(agent.plant.response_names, agent.history.responses.T, strict=True)
    return [name for name, values in columns if np.isfinite(values).any()]


def own_goal(agent: Agent) -> Goal | None:
    return getattr(agent, "goal", None) if agent.takes_goal else None


def goal_of(agent: Agent, kind: str, minimize: Names, maximize: Names, **conditions: Any) -> Goal:
    """What is asked of an agent. One that has a goal of its own fills in what is left out."""
    own = own_goal(agent)
    if own is None:
        return Goal(agent.plant, minimize, maximize, **conditions).require(kind)
    return own.asked(kind, minimize, maximize, **conditions)


def best(agent: Agent, *question: Any, **conditions: Any) -> dict[str, Any]:
    """`agent.best` by name, with what is known of that point."""
    point, names = agent.best(*question, **conditions), measured(agent)
    mean, std = np.reshape([agent.models[name].predict(point[None], return_std=True) for name in names], (-1, 2)).T
    parts = {"predicted": (names, mean), "std": (names, std)}
    named = {key: dict(zip(keys, values.tolist(), strict=True)) for key, (keys, values) in parts.items()}
    return {
        "inputs": agent.plant.named(point),
        **named,
        "measured": agent.was_measured(point),
        "miscalibrated": agent.miscalibrated,
    }


def table(agent: Agent, goal: Goal, plot: str | Path | None = None) -> "pandas.DataFrame":
    """The goal's map, or the inputs of its front with their predicted responses. With `plot`, it is drawn there."""
    from gpenv import figures
    from gpenv.optima import maps, plots

    if goal.kind == "map":
        rows = agent.map(**goal.arguments())
    else:
        rows = maps.table(agent.new_search(), agent.front(**goal.arguments()))
    if plot is not None:
        figures.make(lambda figure: plots.draw_table(figure, agent.history, goal, rows), plot)
    return rows
