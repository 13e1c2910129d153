"""What every agent must do, on each kind of plant that it serves."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpenv.agents.agent import Agent
from gpenv.agents.making import agent_class, make_agent, resume
from gpenv.errors import GpenvError
from gpenv.numerics import Array
from gpenv.plants.parts import Input, Response
from gpenv.plants.plant import Plant
from gpenv.testing.rules import enforce, same

Make = Callable[[], Agent]
_BUDGETS = {"stationary": 12, "dynamic": 3}
_MOST_STEPS = 20_000
_RESUMED_PLANS = 8


def _plant(kind: str) -> Plant:
    dt, rate = (None, None) if kind == "stationary" else (0.1, 20.0)
    inputs = [Input("a", 10, 30, max_rate=rate), Input("b", -5, 5, max_rate=rate)]
    return Plant(inputs, [Response("free"), Response("limited", high=30)], [15, 0], dt)


def _measure(action: Array, random: np.random.Generator) -> Array:
    return np.asarray(random.normal([action[0] * action[1], action[0] + action[1]], 0.1))


def _played(agent: Agent, steps: int | None = None, missing: int = -1) -> Agent:
    random = np.random.default_rng(0)
    for step in range(steps or (_MOST_STEPS if agent.plant.dt else 10 * agent.budget)):
        if agent.done:
            break
        action = agent.step()
        agent.update(action, _measure(action, random) * (np.nan if step == missing else 1.0))
    return agent


def plans(make: Make) -> bool:
    """Its actions are finite, and keep the box and the rate bounds; and it has at least one."""
    agent = _played(make())
    changes = np.diff(agent.history.inputs, axis=0, prepend=[agent.plant.safe_start])
    inside = agent.plant.allows(agent.history.inputs).all()
    gentle = np.all(abs(changes) <= agent.plant.max_changes[0] + 1e-5)
    return bool(len(agent.history) and inside and gentle)


def ends(make: Make) -> bool:
    """It ends within its budget, and gives a reason."""
    agent = _played(make())
    return agent.done and bool(agent.stop_reason) and bool(agent.plant.dt or len(agent.history) <= agent.budget)


def repeats(make: Make) -> bool:
    """The same seed and measurements give the same actions."""
    return same(_played(make()).history.inputs, _played(make()).history.inputs)


def only_watches(make: Make) -> bool:
    """step adds no data, and gives the same action until the next update."""
    agent = make()
    actions = [agent.step(_measure(np.array(agent.plant.safe_start), np.random.default_rng(0))) for _ in range(2)]
    return same(*actions) and not len(agent.history)


def takes_what_was_applied(make: Make) -> bool:
    """update stores the action that it is given, also if that is not the one asked for."""
    agent = make()
    agent.step()
    agent.update([15.1, 0.1], [1.5, 15.2])
    return same(agent.history.inputs, [[15.1, 0.1]])


def survives_gaps(make: Make) -> bool:
    """A missing measurement, told as NaN, neither raises an error nor ends the run."""
    return len(_played(make(), 8, missing=5).history) == len(_played(make(), 8).history)


def resumes(make: Make) -> bool:
    """A new agent that is given the measurements at once plans what the first one does, as a campaign needs."""
    first, random = make(), np.random.default_rng(0)
    for _ in range(_RESUMED_PLANS):
        second = make()
        resume(second, first.playback)
        plan = first.plan()
        if not same(second.plan(), plan, 1e-5):
            return False
        if not len(plan):
            break
        first.update(plan, [_measure(action, random) for action in plan])
    return True


def fails_closed(make: Make) -> bool:
    """is_safe accepts nothing before any measurement, nothing outside the box, and no NaN."""
    agent = make()
    if not agent.maps_safety:
        return True
    if agent.is_safe([agent.plant.safe_start]).any():
        return False
    try:
        return not _played(agent).is_safe([[9.9, 0], [np.nan, 0]]).any()
    except GpenvError:
        return True


RULES = (plans, ends, repeats, only_watches, takes_what_was_applied, survives_gaps, resumes, fails_closed)


def check_agent(agent: str | type[Agent], **options: Any) -> None:
    """Raises `AssertionError` if an agent breaks the contract. Give its name or class, and options to make it with.

    It does not judge how safe the agent is: `gpenv.study` measures that.
    """
    made = agent_class(agent)
    if not made.plant_kinds or not set(made.plant_kinds) <= _BUDGETS.keys():
        raise AssertionError(f"plant_kinds must list some of {list(_BUDGETS)}, and is {made.plant_kinds!r}.")
    if made.takes_goal and not options.keys() & {"minimize", "maximize"}:
        options["maximize"] = "free"
    for kind in made.plant_kinds:
        make = partial(make_agent, made, _plant(kind), **{"budget": _BUDGETS[kind], "seed": 1, **options})
        enforce(f"On a {kind} plant, the agent {made.__name__}", RULES, make)
