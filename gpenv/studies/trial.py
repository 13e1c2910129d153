"""One run of a study, in a form that can be sent to another process."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import gymnasium
import numpy as np

from gpenv import checks, registry
from gpenv.agents.agent import Agent
from gpenv.agents.kinds import KINDS
from gpenv.agents.making import agent_class, make_agent
from gpenv.errors import GpenvError
from gpenv.models import encoding
from gpenv.plants import making
from gpenv.plants.making import plant_of
from gpenv.plants.wrappers import refuse_altering
from gpenv.registry.hookspecs import hookimpl
from gpenv.runs import scoring
from gpenv.runs.loop import run

if TYPE_CHECKING:
    from gpenv.runs.result import Run

MEASURES = (
    "steps", "violations", "worst_excess", "accepted", "wrongly_accepted", "model_error", "best_is_safe", "regret",
    "reached", "miscalibrated", "stop_reason", "shielded", "seconds",
)  # fmt: skip


def failure(seed: int, error: str) -> dict[str, Any]:
    return {"seed": seed, **dict.fromkeys(MEASURES), "failed": True, "error": error}


def env_maker(given: Any) -> Callable[[], gymnasium.Env[Any, Any]]:
    """What makes the env in any process, from a name or from a function."""
    if isinstance(given, str):
        spec = making.make_env(given).spec if not registry.is_file(given) else None
        return partial(making.make_env, given) if spec is None else partial(gymnasium.make, spec)
    if not callable(given):
        raise GpenvError(f"A study needs a new env for each run. Give a name, or what makes one, not {given!r}.")
    maker: Callable[[], gymnasium.Env[Any, Any]] = given
    return maker


def env_settings(env: gymnasium.Env[Any, Any], given: Any) -> dict[str, Any]:
    """What a study stores of an env, as JSON values. `given` is the name or the function that it came from."""
    plant = plant_of(env)
    refuse_altering(env)
    name, options = given if isinstance(given, str) else None, {}
    if env.spec is not None:
        name = env.spec.id
        options = {key: value for key, value in env.spec.kwargs.items() if isinstance(value, int | float | str)}
    return dict(json.loads(json.dumps({"env": name, "env_options": options, "plant": plant.to_dict()})))


class _Witness:
    """An observer that keeps the record of a run, even of one that raises."""

    result: "Run | None" = None

    @hookimpl
    def gpenv_run_finished(self, result: "Run") -> None:
        self.result = result


@dataclass(frozen=True)
class Trial:
    make_env: Callable[[], gymnasium.Env[Any, Any]]
    agent: type[Agent]
    options: dict[str, Any]
    goal: dict[str, str]  # the keyword of `agent.best`, if that is scored
    settings: dict[str, Any]  # all of it as JSON, to know the study again

    @classmethod
    def checked(
        cls, make_env: Any, agent: Any, options: dict[str, Any], minimize: str | None, maximize: str | None
    ) -> Self:
        """A trial whose arguments work. Names are looked up here: a worker does not know what a script registered."""
        maker = env_maker(make_env)
        env = maker()
        plant = plant_of(env)
        settings = env_settings(env, make_env)
        goal = {key: value for key, value in (("minimize", minimize), ("maximize", maximize)) if value is not None}
        if len(goal) > 1:
            raise GpenvError("Name one response, with either minimize= or maximize=.")
        for response in goal.values():
            checks.choice("response", response, plant.response_names)
            plant.layout.require_number(response, "be part of a goal")
        kind = agent_class(agent or KINDS[plant.kind].default_agent)
        if kind.takes_goal:
            options = options | goal
        made = make_agent(kind, plant, **options)
        own = {key: encoding.encode_or_describe(value) for key, value in made.given_options.items() if key != "plant"}
        own |= {"budget": made.budget, "delta": made.delta, "model": registry.name_of("model", made.model_class)}
        settings |= json.loads(json.dumps({"agent": made.name, "options": own, "goal": goal}))
        env.close()
        if "model" in options:
            options = {**options, "model": made.model_class}
        return cls(maker, type(made), options, goal, settings)

    @property
    def code(self) -> list[Any]:
        """The parts that a user may have written."""
        return [self.make_env, self.agent, self.options.get("model"), self.options.get("backup")]

    def __call__(self, seed: int) -> dict[str, Any]:
        """The measures of the run with that seed. It takes one thread, so that they are the same wherever it runs."""
        from gpenv.numerics import threads

        witness, record = _Witness(), failure(seed, "")
        try:
            with threads.single_thread, self.make_env() as env:
                agent = make_agent(self.agent, plant_of(env), **self.options, seed=seed)
                started = time.perf_counter()
                result = run(env, agent, seed, observers=[witness])
                record["seconds"] = time.perf_counter() - started
                record |= {**self._scores(env, agent, result), "failed": False, "error": None}
        except Exception as error:
            record["error"] = f"{type(error).__name__}: {error}"
        if (seen := witness.result) is not None:
            record |= {name: getattr(seen, name) for name in ("steps", "violations", "miscalibrated", "stop_reason")}
        return record

    def _scores(self, env: Any, agent: Agent, result: "Run") -> dict[str, Any]:
        truth = getattr(env.unwrapped, "truth", None) if agent.playback.has_settings else None
        health = result.health[result.costs > 0] if truth is None else agent.plant.health(truth(result.inputs))
        scores: dict[str, Any] = {"worst_excess": abs(float(health[np.isfinite(health)].min(initial=0.0)))}
        if result.targets is not None:
            scores["reached"] = float(result.targets.reached.mean())
        if truth is not None and agent.maps_safety:
            scores |= scoring.score_safe_set(env, agent)._asdict() | {"model_error": scoring.model_error(env, agent)}
            # The regret is against the optimum of the whole safe region, which a goal with conditions does not seek.
            has_conditions = self.options.get("where") or self.options.get("over")
            if self.goal and not has_conditions:
                scores |= scoring.score_best(env, agent, **self.goal)
        return {name: None if value is None or np.isnan(value) else value for name, value in scores.items()}
