"""Goals in commands, campaigns, studies, reports and pictures."""

import io
import json
import shlex
from pathlib import Path

import numpy as np
import pandas
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import gpenv
from gpenv.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def bench(survey):
    """A campaign with no goal, which has the survey's measurements."""
    names = survey.plant.input_names + survey.plant.response_names
    rows = np.hstack([survey.history.inputs, survey.history.responses])
    pandas.DataFrame(rows, columns=names).to_csv("old.csv", index=False)
    gpenv.Campaign.init("bench", survey.plant)
    command("tell bench --file old.csv")


def command(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output if status else result.stdout


@pytest.mark.slow
def test_run_with_a_goal_uses_safe_opt_and_gives_its_answer():
    answer = json.loads(command("run branin --budget 14 --minimize loss --json --out run --plot run.png"))
    agent = gpenv.load_run("run").rebuild_agent()
    assert agent.name == "safe-opt" and list(answer["best"]["inputs"].values()) == pytest.approx(agent.best())
    assert answer["best"]["measured"] and Path("run.png").exists()


def test_run_asks_an_agent_that_takes_no_goal_afterwards():
    assert "predicted" in command("run branin --agent safe-al --budget 8 --minimize loss")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run branin --minimize los", "'los'"),
        ("run branin --agent safe-al --minimize los", "'los'"),
        ("run branin --agent safe-opt", "no goal"),
        ("run valve --minimize force", "stationary"),
        ("run branin --minimize loss --where loss=a:b", "'a'"),
        ("run branin --minimize loss --where loss=nan", "not a number"),
        ("run branin --minimize loss --over loss=1:2", "LOW:HIGH:COUNT"),
        ("run branin --minimize loss --over loss=1:2:1e9", "COUNT"),
        ("study branin --agent safe-opt", "no goal"),
    ],
)
def test_a_wrong_goal_is_refused_before_the_run(line, message):
    assert message in command(f"{line} --out run", 2) and not Path("run").exists()


@pytest.mark.slow
def test_best_takes_conditions_and_says_whether_it_was_measured(bench):
    answer = json.loads(command("best bench --minimize loss --where heat=:0.9 --where a=0.3 --json"))
    assert answer["inputs"] == pytest.approx({"a": 0.3, "b": 0.6}, abs=0.005) and answer["measured"] is False
    assert "has been measured" in command("best bench --maximize loss")
    assert "no goal" in command("best bench", 2)
    assert "meets where: flow >= 0.8" in command("best bench --minimize loss --where flow=0.8:", 2)


@pytest.mark.slow
def test_map_prints_or_writes_a_table(bench):
    line = "map bench --minimize loss --over flow=0.1:0.5:3 --at a=0.5"
    printed = command(line)
    command(f"{line} --out map.csv --plot map.png")
    assert Path("map.csv").read_text() == printed and Path("map.png").exists()
    assert_allclose(pandas.read_csv("map.csv")["b"], [0.2, 0.6, float("nan")], atol=0.005)


@pytest.mark.slow
def test_front_prints_a_table(bench):
    rows = pandas.read_csv(io.StringIO(command("front bench --minimize heat --maximize flow --plot front.png")))
    assert list(rows) == ["a", "b", "loss", "heat", "flow"] and rows["flow"].is_monotonic_increasing


@pytest.mark.slow
def test_a_campaign_keeps_its_goal_and_plays_what_a_run_does(bowl):
    env, goal = bowl(noise=0), {"minimize": "loss", "where": {"flow": (None, 0.3)}, "budget": 12}
    run = gpenv.run(env, gpenv.make_agent("safe-opt", env.plant, **goal))
    gpenv.Campaign.init("bench", env.plant, **goal)
    for inputs, responses in zip(run.inputs, run.responses, strict=True):
        campaign = gpenv.Campaign("bench")
        assert_allclose(list(campaign.ask()["inputs"].values()), inputs, atol=1e-5)
        campaign.tell(dict(zip(["a", "b", "loss", "heat", "flow"], [*inputs, *responses], strict=True)))
    assert list(campaign.best()["inputs"].values()) == pytest.approx(run.rebuild_agent().best(), abs=1e-4)


@pytest.mark.slow
def test_a_study_gives_the_goal_to_the_agent_that_takes_one():
    table = gpenv.study_table(["branin"], ["safe-opt", "safe-al"], runs=1, jobs=1, budget=20, minimize="loss")
    seeking, mapping = (study.summary()["median"]["regret"] for study in table.studies.values())
    assert seeking < mapping


@pytest.mark.slow
@pytest.mark.parametrize(
    ("goal", "words", "label"),
    [
        ({"minimize": "loss"}, "the least loss", "measurement"),
        ({"minimize": "loss", "maximize": "flow"}, "the least loss and the most flow", "loss"),
        ({"minimize": "loss", "over": {"a": [0.2, 0.21, 0.9]}}, "the least loss for each a", "a"),
        ({"minimize": "loss", "where": {"flow": (0.9, None)}}, "No point that the agent holds safe", "measurement"),
    ],
    ids=["best", "front", "map", "unmet"],
)
def test_the_report_and_the_picture_show_the_goal(bowl, goal, words, label):
    env = bowl()
    run = gpenv.run(env, gpenv.make_agent("safe-opt", env.plant, budget=12, **goal), 0, out="run")
    assert words in gpenv.write_report("run").read_text(encoding="utf-8")
    assert run.plot_goal().axes[-1].get_xlabel() == label


def test_the_best_so_far_leaves_out_what_was_over_a_limit(bowl):
    plant, told = (
        bowl().plant,
        iter([[9, 0, 0], [3, 0, 0], [2, 0, 0], [2.5, 0, 0], [4, 0, 0], [1, 1.5, 0]]),
    )  # the first is the reset's
    agent = gpenv.make_agent("safe-opt", plant, budget=5, minimize="loss")
    run = gpenv.run(gpenv.FunctionEnv(plant, lambda x: next(told)), agent)
    assert run.plot_goal().axes[0].lines[-1].get_ydata().tolist() == [3, 2, 2, 2, 2]


def test_a_run_with_no_goal_has_no_picture_of_one(bowl):
    run = gpenv.run(env := bowl(), gpenv.make_agent("sobol", env.plant, budget=2))
    with pytest.raises(gpenv.GpenvError, match="no goal"):
        run.plot_goal()
