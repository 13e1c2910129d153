"""The built-ins pass the kit, and for each of its rules there is a broken plugin that it catches."""

import itertools
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import gpenv
from gpenv import checks
from gpenv.models.making import model_class
from gpenv.plants.making import env_ids
from gpenv.registry import loader
from gpenv.testing import agents, check_agent, check_env, check_model, envs, models
from gpenv_envs.suite.shapes import Parabola
from gpenv_models.exact import Exact


@pytest.mark.slow
@pytest.mark.parametrize("name", loader.plugins().offers("model"))
def test_a_built_in_model_passes(name):
    check_model(
        name, **{} if name == "exact" else checks.taken_by(model_class(name), starts=1)
    )  # they share the search


@pytest.mark.slow
@pytest.mark.parametrize("name", loader.plugins().offers("agent"))
def test_a_built_in_agent_passes(name):
    check_agent(name)


@pytest.mark.parametrize("name", env_ids())
def test_a_built_in_env_passes(name):
    check_env(name)


def test_the_example_plugin_passes_and_runs_with_the_built_ins(monkeypatch, fresh_registry, caplog):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "examples" / "plugin")
    from gpenv_kiln import env, plugin

    gpenv.register_plugin(plugin)
    check_model("forest")
    check_agent("creep")
    check_env(env.Kiln)
    caplog.set_level("INFO")
    for agent, model in (("creep", "exact"), ("sobol", "forest"), ("safe-al", "exact")):
        result = gpenv.run(kiln := env.Kiln(), gpenv.make_agent(agent, kiln.plant, budget=16, model=model))
        assert result.steps == 16 and caplog.text.count("A violation") == result.violations
        assert bool(result.violations) == (agent == "sobol")
        caplog.clear()


def changing(base, method, change):
    """A subclass in which `change` gets that method's result, the instance and the arguments."""

    def changed(self, *arguments, **options):
        return change(getattr(base, method)(self, *arguments, **options), self, *arguments)

    return type("Broken", (base,), {method: changed})


def with_std(change):
    return changing(Exact, "predict", lambda found, *_: (found[0], change(found[1])) if len(found) == 2 else found)


def having(base, **members):
    return type(f"Broken_{'_'.join(members)}", (base,), members)


def scribble(found, _, X, y):
    y[:] = 0
    return found


COUNTER = itertools.count()
BROKEN_MODELS = {
    "shapes": with_std(np.negative),
    "learns": having(Exact, fit=lambda self, X, y: Exact.fit(self, X, -y)),
    "repeats": changing(Exact, "predict", lambda found, *_: np.add(found, next(COUNTER))),
    "leaves_arguments": changing(Exact, "fit", scribble),
    "refuses_nan": having(Exact, fit=lambda self, X, y: Exact.fit(self, X, np.nan_to_num(y))),
    "small_data": having(Exact, fit=lambda self, X, y: Exact.fit(self, X, y / float(np.ptp(y) or "none"))),
    "steps": having(Exact, step=lambda self, x: self.predict(x)),
    "updates": having(Exact, update=lambda self, X, y: self),
    "saves": having(Exact, from_state=classmethod(lambda cls, state: Exact().fit([[0, 0]], [0]))),
    "safe_std": with_std(np.ones_like),
    "covariance": with_std(lambda spread: spread + 1),
    "gradients": changing(Exact, "input_gradients", lambda found, *_: (-found[0], found[1])),
    "expansion": having(Exact, expansion=gpenv.Model.expansion),
    "priors": having(Exact, __init__=lambda self, seed=0, priors=None, **rest: Exact.__init__(self, **rest)),
}


class Walker(gpenv.Agent):
    def plan(self):
        return self.plant.safe_start + self.random().uniform(0, 1, (1, 2))


BROKEN_AGENTS = {
    "plans": changing(Walker, "plan", lambda plan, _: plan + 99),
    "ends": having(Walker, spent=0),
    "repeats": changing(Walker, "plan", lambda plan, _: plan + next(COUNTER) % 97 / 50),
    "only_watches": changing(Walker, "step", lambda action, self, obs=None: (self.update(action, [0, 0]), action)[1]),
    "takes_what_was_applied": having(Walker, update=lambda self, _, obs: Walker.update(self, self.step(), obs)),
    "survives_gaps": changing(Walker, "plan", lambda plan, self: plan + 0 * self.history.responses.sum()),
    "resumes": having(Walker, random=lambda self: vars(self).setdefault("generator", np.random.default_rng(0))),
    "fails_closed": having(Walker, is_safe=lambda self, X: np.ones(len(X), bool)),
}


def stepping(change):
    return changing(Parabola, "step", lambda found, *_: change(*found))


def stretch(_, env):
    env.action_space = gymnasium.spaces.Box(0, 2, (1,), np.float64)


BROKEN_ENVS = {
    "gymnasium_rules": stepping(lambda *found: found[:4]),
    "spaces": changing(Parabola, "__init__", stretch),
    "info": stepping(lambda *found: (*found[:4], {**found[4], "cost": int(found[4]["cost"])})),
    "starts_safe": having(Parabola, start=(0.0,)),
    "repeats": having(Parabola, measured=lambda self, true: true + next(COUNTER)),
    "goes_on": stepping(lambda obs, reward, _, truncated, info: (obs, reward, info["cost"] > 0, truncated, info)),
    "saturates": changing(Parabola, "step", lambda found, _, action: (found[0] + action, *found[1:])),
    "refuses_nan": having(Parabola, step=lambda self, action: Parabola.step(self, np.nan_to_num(action))),
    "truth": stepping(lambda *found: (*found[:4], {**found[4], "cost": 0.0})),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("check", "rule", "broken"),
    [
        pytest.param(check, rule.__name__, broken[rule.__name__], id=f"{check.__name__}-{rule.__name__}")
        for check, rules, broken in (
            (check_model, models.RULES + models.ABILITY_RULES, BROKEN_MODELS),
            (check_agent, agents.RULES, BROKEN_AGENTS),
            (check_env, envs.RULES, BROKEN_ENVS),
        )
        for rule in rules
    ],
)
def test_each_rule_catches_a_plugin_that_breaks_it(check, rule, broken):
    with pytest.raises(AssertionError, match=f"- {rule}: "):
        check(broken, **{"starts": 1} if check is check_model else {})


def test_the_agent_that_those_spoil_is_sound():
    check_agent(Walker)


@pytest.mark.parametrize("kind", ["stationary", "dynamic"])
def test_an_agent_that_forgets_its_history_is_caught_though_its_first_action_differs(kind):
    class Forgetful(gpenv.Agent):
        plant_kinds = (kind,)
        plans = 0

        def plan(self):
            self.plans += 1
            first = 0.0 if len(self.history) else 0.5
            return np.array([self.plant.safe_start]) + first + self.plans / 100

    with pytest.raises(AssertionError, match="- resumes: "):
        check_agent(Forgetful)
