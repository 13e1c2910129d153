import copy
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpenv
from gpenv.safety import GuardedAgent

PLANT = gpenv.Plant(
    [gpenv.Input("speed", 1000, 6000), gpenv.Input("load", 0, 100)],
    [gpenv.Response("fuel"), gpenv.Response("exhaust", high=880)],
    [2000, 20],
)


def exhaust_env():
    def truth(x):
        return [x[0] / 1000, 600 + x[0] * x[1] / 500]

    env = gpenv.FunctionEnv(PLANT, lambda x: env.np_random.normal(truth(x), [0.01, 2]), truth=truth)
    return env


class Hottest(GuardedAgent):
    def score(self, X):
        return X[:, 0] * X[:, 1]


def scoring(function, **options):
    return type("Scoring", (GuardedAgent,), {"score": lambda self, X: function(X)})(PLANT, **options)


@pytest.fixture(scope="module")
def explored():
    agent = gpenv.make_agent("safe-al", PLANT, budget=60)
    gpenv.run(exhaust_env(), agent)
    return agent


def test_a_score_that_seeks_the_limit_gets_near_it_and_keeps_it():
    result = gpenv.run(exhaust_env(), Hottest(PLANT, budget=50))
    assert result.violations == 0 and result.responses[:, 1].max() > 810


def test_it_passes_the_kit():
    gpenv.testing.check_agent(Hottest)


def test_score_sees_only_rows_that_pass_and_the_highest_is_measured():
    seen = []
    agent, env = scoring(lambda X: seen.append(X) or -X[:, 0], budget=12), exhaust_env()
    env.reset(seed=0)
    while not agent.done:
        action = agent.step()
        assert agent.why_not(action) == []
        if seen:
            assert agent.branches.first.safe_set.admits(seen[-1]).all() and action[0] == seen[-1][:, 0].min()
        agent.update(action, env.step(action)[0])
    assert len(seen) == 8


def test_a_row_whose_score_is_nan_is_never_measured():
    result = gpenv.run(exhaust_env(), scoring(lambda X: np.where(X[:, 0] > 2000, np.nan, X[:, 0]), budget=12))
    assert result.inputs[:, 0].max() <= 2000


@pytest.mark.parametrize(
    ("score", "message"),
    [(lambda X: X[:, 0] * np.nan, "NaN for every"), (lambda X: X, "score.*shape"), (lambda X: X.fill(99), "read-only")],
)
def test_a_broken_score_moves_nothing(score, message):
    agent = scoring(score)
    with pytest.raises(ValueError, match=message):
        gpenv.run(exhaust_env(), agent)
    assert_array_equal(agent.history.inputs, [PLANT.safe_start] * 4)


def test_why_not_names_the_guards(explored):
    assert (
        explored.why_not([5200, 90]) == explored.why_not({"load": 90, "speed": 5200}) == ["frontier", "step", "bound"]
    )
    assert explored.why_not([2010, 20]) == []
    assert explored.why_not([7000, 20]) == explored.why_not([np.nan, 20]) == ["forbidden"]
    assert Hottest(PLANT).why_not([2010, 20]) == ["start"]
    with pytest.raises(gpenv.GpenvError, match="one point"):
        explored.why_not([[2000, 20]] * 2)


def test_a_start_that_has_failed_is_no_longer_vouched_for(explored):
    agent = copy.deepcopy(explored)
    agent.update(PLANT.safe_start, [np.nan, np.nan], info={"label": -1})
    assert "neighbour" in agent.why_not(PLANT.safe_start)


def test_every_agent_means_the_same_by_safe(explored, random):
    X = PLANT.from_unit(random.random((1000, 2)))
    safe = explored.is_safe(X)
    for name in ("sobol", Hottest):
        other = gpenv.make_agent(name, PLANT, budget=60)
        other.update(explored.history.inputs, explored.history.responses)
        assert_array_equal(other.is_safe(X), safe)
    admitted = explored.branches.first.safe_set.admits(X)
    assert admitted.any() and safe[admitted].all()


def test_an_agent_can_be_pickled(explored):
    assert pickle.loads(pickle.dumps(explored)).why_not([5200, 90]) == ["frontier", "step", "bound"]


@pytest.mark.slow
@pytest.mark.parametrize("env", ["engine", "pump"])
def test_the_example_of_the_plugin_guide_keeps_the_limit_though_it_seeks_the_limit(env):
    guide = (Path(__file__).parents[2] / "docs/plugins.md").read_text(encoding="utf-8")
    names = {"gpenv": gpenv}
    exec(re.search(r"class Daring.*?\n\n\n", guide, re.DOTALL)[0], names)
    study = gpenv.study(env, names["Daring"], runs=1, jobs=1, seed=7000, budget=100)
    assert study.failed == 0 and study.runs_with_violation == 0


def test_with_a_rule_of_its_own_best_still_keeps_to_the_guards(explored):
    agent = type("Trusting", (Hottest,), {"holds_safe": lambda self, X: np.ones(len(X), bool)})(PLANT, budget=60)
    agent.update(explored.history.inputs, explored.history.responses)
    speed, load = agent.best(maximize="exhaust")
    assert 600 + speed * load / 500 < 880
