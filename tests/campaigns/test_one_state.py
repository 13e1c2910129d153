"""A campaign, and an agent that is rebuilt from a journal, stand where one agent in one process does."""

import itertools
import json
import subprocess
import sys

import numpy as np
import pandas
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal

import gpenv
from gpenv.cli import main

VALVE = gpenv.make_env("valve").unwrapped.plant
FIRST_TARGET = gpenv.make_agent("bezier-al", VALVE).targets.inputs[0, 0]


def bench(shuns=None, jitter=0.0):
    """Plays plans on the valve, and gives what was applied and measured. It goes home before what it `shuns`."""
    env, random = gpenv.make_env("valve"), np.random.default_rng(0)
    env.reset(seed=0)

    def play(plan):
        shunned = np.flatnonzero(plan[:, 0] == shuns)
        if len(shunned):
            turn = shunned[0] - 3
            plan = np.vstack([plan[:turn], np.linspace(plan[turn - 1], 1, 60), np.ones((200, 1))])
        return plan + jitter * random.random(plan.shape), np.array([env.step(action)[0] for action in plan])

    return play


def by_loop(name, play, budget):
    agent, plans = gpenv.make_agent(name, VALVE, budget=budget), []
    while len(plan := agent.plan()):
        plans.append(plan)
        agent.update(*play(plan))
    return plans, agent


def by_campaign(ask, tell, play, path):
    plans = []
    while not (answer := ask())["done"]:
        plans.append(np.array(answer["inputs"]["voltage"])[:, None])
        pandas.DataFrame(np.hstack(play(plans[-1])), columns=["voltage", "force"]).to_csv(path, index=False)
        tell(path)
    return plans, answer["stop_reason"]


def assert_same_plans(first, second):
    assert len(first) == len(second)
    for pair in zip(first, second, strict=True):
        assert_array_equal(*pair)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "budget", "habits"),
    [
        ("bezier-al", 3, {}),
        ("bezier-al", 1, {"shuns": FIRST_TARGET}),
        ("bezier-al", 3, {"jitter": 0.05}),
        ("bezier-al-classic", 8, {}),
    ],
    ids=["exact", "gives up", "inexact", "classic"],
)
def test_a_dynamic_campaign_plays_the_plans_of_a_loop(name, budget, habits, tmp_path, recwarn):
    plans, agent = by_loop(name, bench(**habits), budget)
    campaign = gpenv.Campaign.init(tmp_path / "c", VALVE, name, budget=budget)
    asked, reason = by_campaign(
        campaign.ask, lambda path: campaign.tell(file=path), bench(**habits), tmp_path / "r.csv"
    )
    assert_same_plans(asked, plans)
    assert reason == agent.stop_reason and campaign.status()["spent"] == agent.spent
    assert_array_equal(campaign.agent().targets.misses, agent.targets.misses)
    assert agent.targets.misses.max() == (3 if "shuns" in habits else 0)


@pytest.mark.slow
def test_so_it_does_with_a_new_process_for_every_fifth_call(tmp_path):
    calls = itertools.count()

    def command(*arguments):
        line = list(map(str, [arguments[0], tmp_path / "c", *arguments[1:], "--json"]))
        if next(calls) % 5:
            return json.loads(CliRunner().invoke(main, line).stdout)
        return json.loads(subprocess.check_output([sys.executable, "-m", "gpenv", *line]))

    plans, _ = by_loop("bezier-al", bench(), budget=1)
    gpenv.Campaign.init(tmp_path / "c", VALVE, budget=1)
    asked, _ = by_campaign(
        lambda: command("ask"), lambda path: command("tell", "--file", path), bench(), tmp_path / "r.csv"
    )
    assert_same_plans(asked, plans)


@pytest.mark.slow
def test_an_agent_that_is_rebuilt_from_a_run_has_spent_its_tries_and_probes(tmp_path):
    valve = gpenv.make_env("valve")
    valve.reset(seed=0)
    agent = gpenv.make_agent("bezier-al", VALVE, budget=1)
    env = gpenv.FunctionEnv(VALVE, lambda u: valve.step(u)[0] * (np.nan if agent.playback.arrivals else 1))
    gpenv.run(env, agent, out=tmp_path)
    rebuilt = gpenv.load_run(tmp_path).rebuild_agent()
    assert "vain_probes" in agent.playback.memory and agent.targets.misses.any()
    assert rebuilt.playback.memory == agent.playback.memory
    assert_array_equal(rebuilt.targets.misses, agent.targets.misses)


def test_a_run_and_its_campaign_agree_on_the_budget_and_on_a_violation(parabola, tmp_path):
    agent = gpenv.make_agent("sobol", parabola().plant, budget=20, stop_on_violation=True)
    agent.update(np.zeros(5), np.ones(5))
    result = gpenv.run(parabola(), agent, out=tmp_path)
    campaign = gpenv.Campaign(tmp_path)
    assert agent.spent == result.rebuild_agent().spent == campaign.status()["spent"] == 5 + result.steps
    assert agent.stop_reason == result.rebuild_agent().stop_reason
    assert campaign.ask()["stop_reason"].startswith(agent.stop_reason)
    assert not result.rebuild_agent(budget=30).done


def test_a_bench_that_never_gets_to_the_start_runs_out_of_tries(campaign, toml):
    made = campaign()
    for tries in itertools.count():
        if made.ask()["done"]:
            break
        made.tell({"load": 40, "fuel": 1 + tries % 2, "exhaust": 700})
    assert tries == 12
    made.amend(plant=toml("[2000, 20]", "[2000, 41]"))
    assert not made.ask()["done"]


class Touring(gpenv.Agent):
    plant_kinds = ("dynamic",)

    def plan(self):
        if self.targets.reached.all():
            return self.stop("toured: all are reached")
        self.targets.reached[self.targets.reached.argmin()] = True
        return np.array([[1.1], [1.0]])


def test_a_design_may_hold_a_target_twice():
    agent = Touring(VALVE)
    agent.targets = gpenv.Targets(np.array([[1.1], [1.1], [1.2]]), np.zeros((3, 1)))
    assert gpenv.run(gpenv.make_env("valve"), agent).targets.reached.tolist() == [True] * 3


def test_after_a_discarded_recording_the_plant_counts_as_back_at_the_start(tmp_path):
    class Climbing(gpenv.Agent):
        plant_kinds = ("dynamic",)

        def plan(self):
            return self.playback.position + np.array([[0.1], [0.2]])

    campaign = gpenv.Campaign.init(tmp_path / "c", VALVE, Climbing, budget=2)
    by_campaign(campaign.ask, lambda path: campaign.tell(file=path), bench(), tmp_path / "r.csv")
    campaign.amend(discard=3)
    assert campaign.ask()["inputs"]["voltage"] == [1.1, 1.2]


def test_a_second_run_keeps_the_forecasts_of_the_first(parabola):
    agent = gpenv.make_agent("safe-al", parabola().plant, budget=8)
    gpenv.run(parabola(noise=0.01), agent)
    agent.budget = 10
    rebuilt = gpenv.run(parabola(noise=0.01), agent).rebuild_agent()
    assert_array_equal(rebuilt.history.forecasts, agent.history.forecasts)


def test_measurements_keep_their_times(campaign, parabola, tmp_path):
    agent = gpenv.make_agent("sobol", parabola().plant, budget=3)
    agent.update([0], [1], info={"time": 12.5})
    agent.update([0], [1], info={"time": "noon"})
    gpenv.run(parabola(), agent, out=tmp_path / "run")
    assert gpenv.load_run(tmp_path / "run").rebuild_agent().history.times.tolist() == [12.5, 1, 2]
    assert np.all(campaign(2).agent().history.times > 1e9)
