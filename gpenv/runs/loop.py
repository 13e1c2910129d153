"""The loop between an env and an agent."""

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from gpenv import checks
from gpenv.agents.agent import Agent
from gpenv.errors import GpenvError
from gpenv.numerics import Array
from gpenv.plants import wrappers
from gpenv.plants.history import violated
from gpenv.plants.making import plant_of
from gpenv.plants.plant import Plant
from gpenv.registry import loader
from gpenv.runs.homing import way_home
from gpenv.runs.journal import Journal
from gpenv.runs.recorder import Recorder
from gpenv.runs.result import Run


def run(
    env: gymnasium.Env[Any, Any],
    agent: Agent,
    seed: int = 0,
    out: str | Path | None = None,
    *,
    observers: Iterable[object] = (),
) -> Run:
    """Lets `agent` explore `env` until it is done. A time limit on the env does not cut that short.

    `seed` seeds the env. `out` names a new directory for the journal, which keeps the measurements so far even
    if the run is interrupted or fails. `observers` are objects with observer hooks, for this run alone.
    After an error or an interruption the plant is first brought back to the safe start, if it still answers.
    A wrapper that changes the actions or the observations is refused.
    """
    plant, seed = plant_of(env), checks.whole("seed", seed, least=0)
    if (plant.input_names, plant.layout.names) != (agent.plant.input_names, agent.plant.layout.names):
        raise GpenvError("The agent was made for a plant with other signals. Make it from env.unwrapped.plant.")
    hook = loader.hook_manager(*loader.plugins().loaded.values(), *observers).hook
    env_id = env.spec.id if env.spec else None
    with contextlib.ExitStack() as stack:
        stack.enter_context(wrappers.watching(env))
        agent.playback.end_recording()  # the env is about to be reset
        recorder = Recorder(agent, env_id, seed)
        journal = None if out is None else stack.enter_context(Journal(out, recorder.log))
        try:
            obs = _reset(env, plant, seed)
            hook.gpenv_run_started(env=env, agent=agent)
            while not agent.done:
                action = plant.input_rows("The action", agent.step(obs))[0]
                recorder.propose(action)
                obs, reward, terminated, truncated, info = _measure(env, recorder, action)
                if journal is not None:
                    journal.write_if_due()
                agent.update(action, obs, reward, terminated, truncated, _for_agent(info))
                recorder.note_state()
                hook.gpenv_step_finished(env=env, agent=agent, action=action, obs=obs, reward=reward, info=info)
            recorder.stop(str(agent.stop_reason))
        except BaseException as error:
            _bring_home(env, agent, recorder, error)
            recorder.stop("interrupted: by the user" if isinstance(error, KeyboardInterrupt) else f"failed: {error}")
            raise
        finally:
            result = Run(recorder.log)
            hook.gpenv_run_finished(env=env, agent=agent, result=result)
    return result


def _measure(env: gymnasium.Env[Any, Any], recorder: Recorder, action: Array) -> tuple[Any, Any, Any, Any, Any]:
    """One step of the env, which is recorded."""
    plant = plant_of(env)
    obs, reward, terminated, truncated, info = env.step(action.copy())
    responses = plant.response_rows("obs", obs)
    info = with_cost(plant, responses, info)
    recorder.measure(action, responses, info)
    return obs, reward, terminated, truncated, info


def _bring_home(env: gymnasium.Env[Any, Any], agent: Agent, recorder: Recorder, error: BaseException) -> None:
    """Plays the way to the safe start. If that fails too, the `error` gets a note that says so."""
    try:
        for action in way_home(agent, recorder.applied, recorder.unanswered):
            recorder.propose_nothing()
            _measure(env, recorder, action)
    except Exception as second:
        error.add_note(f"The plant could not be brought back to the safe start: {second!r}")


def _reset(env: gymnasium.Env[Any, Any], plant: Plant, seed: int) -> Any:
    """The observation at the safe start, if that is safe."""
    obs, info = env.reset(seed=seed)
    responses = plant.response_rows("obs", obs)
    if with_cost(plant, responses, info)["cost"]:
        limits = ", ".join(dict.fromkeys(map(str, plant.limits)))
        values = dict(zip(plant.response_names, plant.layout.worst(responses[0]).tolist(), strict=True))
        raise GpenvError(
            f"The safe start {list(plant.safe_start)} is over a limit ({limits}): it measured {values}. "
            "Move safe_start, or correct the limit."
        )
    return obs


def with_cost(plant: Plant, responses: Array, info: dict[str, Any]) -> dict[str, Any]:
    """`info` with a cost. Where the env does not say whether the true plant broke a limit, the measurement decides."""
    if info.get("cost") is not None:
        return info
    is_infinite = plant.layout.anywhere(np.isinf(responses[0]))
    beyond_all_bounds = any(is_infinite[limit.column] for limit in plant.limits)
    return {**info, "cost": float(beyond_all_bounds or violated(plant, responses[0], info.get("label", 0.0)))}


def _for_agent(info: dict[str, Any]) -> dict[str, Any]:
    """The part of `info` that an agent may see. It has no cost, which a real plant would not tell."""
    seen = {"label": info.get("label", 0.0)}
    if "time" in info:
        seen["time"] = info["time"]
    return seen
