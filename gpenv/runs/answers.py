"""An agent's optimum, front or map, in the forms that the commands and the report show."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gpenv.agents.agent import Agent
from gpenv.numerics import Array
from gpenv.optima.goal import Goal, Names
from gpenv.plants.layout import worst_point

if TYPE_CHECKING:
    import pandas


def measured(agent: Agent) -> list[str]:
    """The names of the responses that have been measured at least once."""
    return list(filter(agent.history.has_measured, agent.plant.response_names))


def predicted(agent: Agent, name: str, X: Array) -> tuple[Array, Array]:
    """The mean and the std of a response at each row. Of a trace they are those of its worst point."""
    mean, std = (np.reshape(each, (len(X), -1)) for each in agent.models[name].predict(X, return_std=True))
    trace = agent.plant.layout.traces.get(name)
    points = 0 if trace is None else worst_point(trace, mean)
    return mean[np.arange(len(X)), points], std[np.arange(len(X)), points]


def own_goal(agent: Agent) -> Goal | None:
    """The goal that the agent was made with, or None if it only explores."""
    return getattr(agent, "goal", None) if agent.takes_goal else None


def goal_of(agent: Agent, kind: str, minimize: Names, maximize: Names, **conditions: Any) -> Goal:
    """The goal of that kind which these arguments state. The agent's own goal fills in what they leave out."""
    own = own_goal(agent)
    if own is None:
        return Goal(agent.plant, minimize, maximize, **conditions).require(kind)
    return own.asked(kind, minimize, maximize, **conditions)


def best(agent: Agent, *question: Any, **conditions: Any) -> dict[str, Any]:
    """The inputs of `agent.best` by name, with the mean and the std of each response there.

    Of a trace those are the worst point's, and `traces` has every point's.
    """
    point = agent.best(*question, **conditions)
    names = measured(agent)
    predictions = [predicted(agent, name, point[None]) for name in names]
    mean, std = np.reshape(predictions, (-1, 2)).T
    answer: dict[str, Any] = {
        "inputs": agent.plant.named(point),
        "predicted": dict(zip(names, mean.tolist(), strict=True)),
        "std": dict(zip(names, std.tolist(), strict=True)),
        "measured": agent.was_measured(point),
        "miscalibrated": agent.miscalibrated,
    }
    for name in filter(agent.plant.layout.traces.__contains__, names):
        (curve,), (spread,) = agent.models[name].predict(point[None], return_std=True)
        answer.setdefault("traces", {})[name] = {"mean": curve.tolist(), "std": spread.tolist()}
    return answer


def table(agent: Agent, goal: Goal, plot: str | Path | None = None) -> "pandas.DataFrame":
    """The goal's map, or the inputs of its front with their predicted responses. With `plot`, it is drawn there."""
    from gpenv import figures
    from gpenv.optima import maps, plots

    if goal.kind == "map":
        rows = agent.map(**goal.arguments())
    else:
        rows = maps.table(agent.history, agent.models, agent.front(**goal.arguments()))
    if plot is not None:
        figures.make(lambda figure: plots.draw_table(figure, agent.history, goal, rows), plot)
    return rows
