"""The gate that every action passes, whether it comes through `step`, `plan`, a campaign or a plugin.

Nothing passes that is not finite, leaves the box or its grid, or breaks a constraint, a held value or a bound on its
change; nothing that a user's own guard refuses; only the way back after a sensor fault; and nothing once the agent is
done. The methods `plan` and `step` of every agent are wrapped in it as their class is made.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np

from gpenv import checks
from gpenv.agents.state import State
from gpenv.errors import GpenvError, WaitingError
from gpenv.numerics import Array, Mask

_ROUNDING = 1e-7  # of an input's size, which lets an action in float32 follow a rate bound
SENSOR_FAULT = "sensor fault"


class Gated(Protocol):
    """What the gate needs of an agent."""

    playback: State
    budget: int

    @property
    def name(self) -> str: ...
    @property
    def spent(self) -> int: ...
    @property
    def stop_reason(self) -> str | None: ...
    @property
    def done(self) -> bool: ...
    def stop(self, reason: str) -> Array: ...
    def permits(self, X: Array) -> Mask: ...
    def way_back(self) -> Array: ...


def faults(agent: Gated, actions: Array) -> dict[str, int]:
    """What is wrong with playing these rows from the present position, each with the first row that shows it."""
    state, plant = agent.playback, agent.playback.plant
    fall, rise = plant.max_changes
    changes = np.diff(actions, axis=0, prepend=[state.position])
    excess = np.maximum(-changes - fall, changes - rise)
    slack = _ROUNDING * np.maximum(abs(plant.low), abs(plant.high))
    broken = {
        "leaves the box": np.any((actions < plant.low) | (actions > plant.high), axis=1),
        "is off its grid": plant.off_grid(actions).any(axis=1),
        "is against a value that is fixed or cannot be set": np.any(abs(actions - state.held) > slack, axis=1),
        "breaks a constraint": ~plant.allows(actions),
        f"breaks a {state.bound_on_changes}": np.any(excess > slack, axis=1),
    }
    if not np.any(list(broken.values())):  # a guard is asked only about what the plant allows
        broken = {"is refused by a guard of its own, which why_not names": ~agent.permits(actions)}
    return {fault: int(rows.argmax()) for fault, rows in broken.items() if rows.any()}


def checked(agent: Gated, title: str, plan: Any) -> Array:
    """The plan as rows, if they may be played from the present position. `title` is what an error calls it."""
    actions = checks.finite(title, agent.playback.plant.input_rows(title, plan))
    found = faults(agent, actions)
    if found:
        fault, row = next(iter(found.items()))
        raise GpenvError(f"{title} {fault}, so it is not played: row {row} is {actions[row].tolist()}.")
    return actions


def admit(agent: Gated, plan: Any) -> None:
    """Makes the plan the pending one. The pending plan passes again unchanged, and an empty one ends the run."""
    state, title = agent.playback, f"The plan of {agent.name}"
    plan = checks.finite(title, state.plant.in_order(title, plan))
    if agent.stop_reason is not None:
        state.clear()
    elif not plan.size:
        agent.stop("no plan: the agent proposed nothing more")
    elif not np.array_equal(plan, state.pending):
        actions = state.affordable(checked(agent, title, plan), agent.budget - agent.spent)
        # A subclass that changes the plan of its base still aims at the same targets.
        state.expect(actions, None, state.arrivals)


def next_action(agent: Gated) -> Array:
    """The next action of the pending plan."""
    state = agent.playback
    action = state.next_action()
    if state.plant.constraints and not state.plant.allows(action):
        raise GpenvError(
            f"From {state.position.tolist()}, the step towards {state.pending[0].tolist()} would break a constraint. "
            "Take the plant to the setting that was last asked for, and tell the agent of a measurement there."
        )
    return action


def refusal(agent: Gated) -> GpenvError:
    """The error for a step of an agent that is done."""
    return GpenvError(f"The agent is done, and has no action ({agent.stop_reason}). Check agent.done first.")


def _step_back(agent: Gated) -> Array:
    """The next step of the way back after a sensor fault. The run ends where no such step may be played."""
    if len(agent.playback.others):
        raise WaitingError("After a sensor fault the way back is taken one step at a time.")
    try:
        step = agent.way_back()[:1]
    except GpenvError:
        return agent.stop(SENSOR_FAULT)
    return step if len(step) and not faults(agent, step) else agent.stop(SENSOR_FAULT)


@contextlib.contextmanager
def _running(state: State, method: str) -> Iterator[None]:
    state.calls.add(method)
    try:
        yield
    finally:
        state.calls.discard(method)


def _ends_by_own_rule(agent: Gated) -> bool:
    """Whether `done`, which a subclass may override, ends the run. If that asks for a plan, it is not asked again."""
    if "done" in agent.playback.calls or len(agent.playback.pending):
        return False
    with _running(agent.playback, "done"):
        return agent.done


def around_plan(plan: Callable[..., Any]) -> Callable[..., Any]:
    """A `plan` that gives what is pending, and plans only if nothing is. Calls through `super()` pass unchanged."""

    @functools.wraps(plan)
    def gated_plan(agent: Gated, *arguments: Any, **options: Any) -> Any:
        state = agent.playback
        if "plan" in state.calls:
            return plan(agent, *arguments, **options)
        is_plain_call = not arguments and not options
        if agent.stop_reason is not None or (is_plain_call and _ends_by_own_rule(agent)):
            state.clear()
        elif state.waiting is not None:
            raise WaitingError(state.waiting)
        elif not len(state.pending):
            with _running(state, "plan"):
                try:
                    admit(agent, _step_back(agent) if state.history.suspect else plan(agent, *arguments, **options))
                except BaseException:
                    state.clear()  # its base may have left a plan that it had not approved
                    raise
        return state.pending.copy()

    return gated_plan


def around_step(step: Callable[..., Any]) -> Callable[..., Any]:
    """A `step` whose action is checked, unless it is the plan's. An agent that is done may only hold the safe start."""

    @functools.wraps(step)
    def gated_step(agent: Gated, *arguments: Any, **options: Any) -> Any:
        state = agent.playback
        if state.history.suspect and not agent.done:
            return next_action(agent)
        if "step" in state.calls:
            return step(agent, *arguments, **options)
        with _running(state, "step"):
            action = step(agent, *arguments, **options)
        is_done = agent.stop_reason is not None
        if not is_done and len(state.pending) and np.array_equal(action, next_action(agent)):
            return action
        rows = checked(agent, f"The action of {agent.name}", action)
        if is_done and np.any(rows != state.plant.safe_start):
            raise refusal(agent)
        return action

    return gated_step
