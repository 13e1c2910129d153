"""Plants and benches that were not made to suit the agent."""

import numpy as np
import pytest

import gpenv
from gpenv.runs import journal


def explored(env, seed=0, **options):
    options.setdefault("budget", getattr(env.unwrapped, "budget", 100))
    agent = gpenv.make_agent("safe-al", env.unwrapped.plant, seed=seed, **options)
    return agent, gpenv.run(env, agent, seed)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "budget"), [("pid-resonant", 90), ("spring", 40), ("wide-box", 60), ("hinge", 80)])
def test_steep_and_clipped_plants_keep_their_limits(name, budget):
    assert [explored(gpenv.make_env(name), seed, budget=budget)[1].violations for seed in range(2)] == [0, 0]


@pytest.mark.slow
def test_a_shorter_warning_keeps_a_limit_that_the_default_breaks():
    def violations(**options):
        envs = (gpenv.make_env("hinge", inputs=1, width=0.004) for _ in range(2))
        return [explored(env, seed, **options)[1].violations for seed, env in enumerate(envs)]

    assert sum(violations(budget=60)) > 0
    assert violations(budget=220, warning=0.004) == [0, 0]


@pytest.mark.parametrize("warning", [0, -0.1, 10, float("nan"), "0.1"])
def test_a_warning_must_be_a_share_of_the_box(warning):
    with pytest.raises(gpenv.GpenvError, match="warning"):
        gpenv.make_agent("safe-al", gpenv.make_env("line").unwrapped.plant, warning=warning)


def test_the_first_steps_are_tiny_and_grow_with_what_was_measured():
    _, run = explored(gpenv.make_env("line"), budget=20)
    reached = np.unique(np.maximum.accumulate(run.inputs[:, 0])) / 50
    steps = np.diff(reached)
    assert steps[0] <= 0.002 + 1e-9 and np.all(steps <= 0.002 + 0.6 * reached[:-1] + 1e-9) and steps.max() > 0.04


def test_the_step_does_not_follow_the_budget():
    few, many = (explored(gpenv.make_env("line"), budget=budget)[1].inputs[:12] for budget in (12, 120))
    assert few.max() == pytest.approx(many.max(), rel=0.1)


@pytest.mark.parametrize("seed", range(6))
def test_an_agent_that_hardly_left_its_start_accepts_only_what_it_has_shown(seed):
    def truth(x):
        return [128.5 + 200 * (x[0] - 0.5)]

    plant = gpenv.Plant([gpenv.Input(name, 0, 1) for name in "abc"], [gpenv.Response("temp", high=130)], [0.5] * 3)
    env = gpenv.FunctionEnv(plant, lambda x: env.np_random.normal(truth(x), 0.5), truth=truth)
    agent, run = explored(env, seed, budget=40)
    X = np.random.default_rng(0).random((4000, 3))
    accepted, width = X[agent.is_safe(X)], np.ptp(run.inputs, axis=0).max()
    assert np.all(accepted[:, 0] < 0.5075) and np.all(abs(accepted - 0.5) <= 2 * width + 0.01)


@pytest.mark.slow
def test_a_line_is_mapped_to_its_limit_and_more_budget_gives_no_less():
    env = gpenv.make_env("line")
    scores = [gpenv.score_safe_set(env, explored(env, budget=budget)[0]) for budget in (60, 100, 250)]
    accepted, wrongly = np.transpose(scores)
    assert accepted.min() > 0.9 and np.all(np.diff(accepted) > -0.01) and wrongly.max() < 0.01


def test_a_generous_start_does_not_keep_the_agent_from_the_limit():
    plant = gpenv.Plant([gpenv.Input("x", 0, 1)], [gpenv.Response("y", low=1)], [0])
    env = gpenv.FunctionEnv(plant, lambda x: 30 * np.exp(-4 * x), truth=lambda x: 30 * np.exp(-4 * x))
    agent, run = explored(env, budget=80)
    assert run.violations == 0 and run.responses.min() < 2.5 and gpenv.score_safe_set(env, agent).accepted > 0.9


ENGINE = gpenv.Plant(
    [gpenv.Input("speed", 1000, 6000), gpenv.Input("load", 10, 40)], [gpenv.Response("exhaust", high=880)], [2000, 20]
)


def exhaust(x):
    return 600 + x[0] * x[1] / 600


def on_a_bench(applied, budget=100):
    """The bench sets what `applied` makes of each request, and tells the agent that."""
    agent, random = gpenv.make_agent("safe-al", ENGINE, budget=budget), np.random.default_rng(0)
    while not agent.done:
        x = applied(agent.step())
        agent.update(x, [random.normal(exhaust(x), 1.0)])
    return agent


def test_it_moves_on_the_grid_of_a_bench_that_rounds():
    agent = on_a_bench(lambda x: [round(x[0], -2), x[1]])
    assert np.ptp(agent.history.inputs[:, 0]) >= 2000 and not agent.history.violated_since().any()


def test_it_stops_and_says_why_if_the_grid_is_too_coarse():
    agent = on_a_bench(lambda x: [round(x[0], -3), round(x[1], -1)])
    assert agent.stop_reason.startswith("inputs not followed") and len(agent.history) < 40


def test_it_goes_on_from_the_start_that_the_bench_reached():
    agent = on_a_bench(lambda x: [x[0], min(x[1] + 1, 40)], budget=60)
    assert agent.stop_reason.startswith("budget") and np.ptp(agent.history.inputs[:, 0]) > 1000


def test_best_answers_from_a_table_that_leaves_out_the_start():
    X = np.random.default_rng(0).uniform([2500, 12], [4500, 30], (60, 2))
    agent = gpenv.make_agent("safe-al", ENGINE)
    agent.update(X, exhaust(X.T))
    assert 780 < exhaust(agent.best(maximize="exhaust")) < 880


@pytest.mark.filterwarnings("ignore:Wild")
def test_the_answer_of_a_flagged_run_stays_near_its_measurements():
    env = gpenv.make_env("hinge", inputs=1, width=0.002)
    agent, run = explored(env)
    best = agent.best(minimize="loss")
    assert run.violations and run.miscalibrated and env.unwrapped.truth(best)[0, 1] < 1
    assert abs(agent.history.inputs[agent.history.healthy] - best).min() < 0.015


def test_a_bend_far_from_the_limit_raises_no_flag():
    agent, run = explored(gpenv.make_env("simionescu"), budget=60)
    assert np.nanmax(agent.history.surprises) > 3 and not run.miscalibrated


def test_a_run_of_the_first_release_keeps_its_verdict(tmp_path):
    _, run = explored(gpenv.make_env("simionescu"), budget=60)
    run.save(tmp_path / "new")
    started, *others = journal.read(tmp_path / "new")
    del started.data["self_check"]
    journal.Journal(tmp_path / "old", [started, *others]).close()
    assert [gpenv.load_run(tmp_path / name).miscalibrated for name in ("old", "new")] == [True, False]
