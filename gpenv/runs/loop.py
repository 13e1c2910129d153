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
from gpenv.plants.making import plant_of
from gpenv.registry import loader
from gpenv.runs import events
from gpenv.runs.journal import Journal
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
    """
    plant, seed = plant_of(env), checks.whole("seed", seed, least=0)
    if (plant.input_names, plant.response_names) != (agent.plant.input_names, agent.plant.response_names):
        raise GpenvError("The agent was made for a plant with other signals. Make it from env.unwrapped.plant.")
    agent.playback.end_recording()  # the env is about to be reset
    hook = loader.hook_manager(*loader.plugins().loaded.values(), *observers).hook
    log = [events.started(agent, env.spec.id if env.spec else None, seed), *events.imported(agent)]
    targets, logged = agent.targets, set[int]()
    if targets is not None:
        log.append(events.targets(targets))
    with Journal(out, log) if out is not None else contextlib.nullcontext() as journal:
        try:
            obs, info = env.reset(seed=seed)
            if info.get("cost"):
                raise GpenvError(
                    f"The safe start {list(plant.safe_start)} is over a limit ({', '.join(map(str, plant.limits))}): "
                    f"it measured {dict(zip(plant.response_names, map(float, obs), strict=True))}. "
                    "Move safe_start, or correct the limit."
                )
            hook.gpenv_run_started(env=env, agent=agent)
            while not agent.done:
                action = agent.step(obs)
                if (forecast := agent.forecast(action)) is not None:
                    log.append(events.proposal(action, forecast))
                obs, reward, terminated, truncated, info = env.step(action.copy())
                proposal = len(log) - 1 if forecast is not None else None
                log.append(events.measurement(action, obs, info, agent.playback.recording, proposal))
                if journal is not None:
                    journal.write_if_due()
                agent.update(action, obs, reward, terminated, truncated, {"label": info.get("label", 0.0)})
                if targets is not None and np.count_nonzero(targets.reached) > len(logged):
                    log.append(events.reached(new := sorted(set(np.flatnonzero(targets.reached).tolist()) - logged)))
                    logged.update(new)
                hook.gpenv_step_finished(env=env, agent=agent, action=action, obs=obs, reward=reward, info=info)
            log.append(events.stopped(str(agent.stop_reason)))
        except BaseException as error:
            interrupted = isinstance(error, KeyboardInterrupt)
            log.append(events.stopped("interrupted: by the user" if interrupted else f"failed: {error}"))
            raise
        finally:
            result = Run(log)
            hook.gpenv_run_finished(env=env, agent=agent, result=result)
    return result
