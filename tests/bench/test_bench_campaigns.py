import json
import multiprocessing
import shlex
import shutil
import time
from pathlib import Path

import numpy as np
import pandas
import pytest
from click.testing import CliRunner

import gpenv
from gpenv import Campaign, GpenvError, GpenvWarning, Input, Response
from gpenv.cli import main

TOML = """
safe_start = {a = 0.2, b = 0.2, gear = "1", room = 0}
safe_points = [{a = 0.2, b = 0.2, gear = "2", room = 0}]
inputs = [
    {name = "a", low = 0, high = 1, step = 0.05},
    {name = "b", low = 0, high = 1},
    {name = "gear", choices = [1, 2]},
    {name = "room", low = -3, high = 3, settable = false},
]
responses = [{name = "loss"}, {name = "heat", high = 1}]
"""


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("plant.toml").write_text(TOML)


@pytest.fixture
def tell(truth, random):
    def answer(campaign, proposal, warmth=0.0):
        loss, heat = random.normal(truth(campaign.plant.input_rows("x", proposal["inputs"])[0]), 0.005)
        return campaign.tell({"loss": loss, "heat": heat + warmth}, proposal["id"])

    return answer


@pytest.fixture
def started(plant, tell):
    def start(count, described=None, name="c", **options):
        campaign = Campaign.init(name, described or plant(), **options)
        for _ in range(count):
            tell(campaign, campaign.ask())
        return campaign

    return start


def command(line, code=0):
    result = CliRunner().invoke(main, shlex.split(line))
    assert result.exit_code == code, result.output
    return json.loads(result.stdout) if "--json" in line and not code else result.output


def ids(answer):
    return [proposal["id"] for proposal in answer["proposals"]]


@pytest.mark.slow
def test_a_bench_with_a_grid_gears_and_weather_runs_from_the_command_line(tell):
    command("init c --plant plant.toml --budget 32 --minimize loss --where gear=2")
    while not (asked := command("ask c --count 4 --at room=0.1 --json"))["done"]:
        for proposal in asked["proposals"][::-1]:
            assert proposal["inputs"]["room"] == 0.1 and proposal["inputs"]["gear"] in ("1", "2")
            tell(Campaign("c"), proposal)
    assert asked["way_back"] == [{"a": 0.2, "b": 0.2, "gear": "1", "room": 0.1}]
    assert "the way back to the safe start" in command("ask c")
    assert (
        command("best c --json")["inputs"]["gear"] == "2"
        and command("best c --at gear=1 --json")["inputs"]["gear"] == "1"
    )
    assert [line[0] for line in command("map c --over gear=2,1 --plot m.png").splitlines()[1:]] == ["2", "1"]
    command("tell c a=0.2 b=0.25 gear=2 room=0 loss=0.4 heat=0.45")
    assert "Unknown choice of gear" in command("tell c a=0.2 b=0.25 gear=3 room=0 loss=0.4 heat=0.45", 2)

    command("dump c --out d")
    table = pandas.read_csv("d/measurements.csv")
    assert set(table["gear"]) == {1, 2} and table["gear"].iloc[-1] == 2
    predicted = np.loadtxt(command("predict d/heat.gpenv d/measurements.csv").splitlines()[1:], delimiter=",")
    assert predicted[:, 0] == pytest.approx(table["heat"], abs=0.02)
    assert not command("tell c --file d/measurements.csv --json")["new"]
    command("init again --plant plant.toml")
    command("tell again --file d/measurements.csv")
    assert np.array_equal(Campaign("again").agent().history.inputs, Campaign("c").agent().history.inputs)
    command("report c")
    page = Path("c/report.html").read_text(encoding="utf-8")
    assert "Whether to go on" in page and "Measured from 20" in page and "cannot be shown" not in page


def test_it_waits_for_other_conditions_and_withdraws_what_was_asked_for_the_old_ones():
    command("init c --plant plant.toml")
    first = command("ask c --at room=0.1 --json")
    assert command("ask c --json") == command("ask c --at room=0.1 --json") == first and not first["waiting"]
    waiting = command("ask c --at room=2.9 --json")
    assert waiting["waiting"] and not waiting["done"] and waiting["id"] is None and "room = 2.9" in waiting["reason"]
    assert "waiting: Nothing is known to be safe" in command("ask c --at room=2.9 --count 3")
    assert command("status c --json")["pending"] is None and "No proposal is pending" in command("tell c heat=0.3", 2)
    assert command("ask c --at room=0.2 --at gear=2 --json")["inputs"] == {"a": 0.2, "b": 0.2, "gear": "2", "room": 0.2}


def test_a_batch_stays_pending_until_each_is_told_and_is_topped_up(started, tell):
    campaign = started(12)
    single = campaign.ask()
    asked = campaign.ask(count=4)
    assert ids(asked)[0] == single["id"] and campaign.ask(count=4) == asked and campaign.ask() == single
    tell(campaign, asked["proposals"][2])
    assert campaign.status()["all_pending"] == [ids(asked)[k] for k in (0, 1, 3)]
    with pytest.raises(GpenvError, match="Say which proposal"):
        campaign.tell({"loss": 0, "heat": 0.3})
    by_inputs = asked["proposals"][1]["inputs"] | {"loss": 0.3, "heat": 0.35}
    assert [(told["id"], told["new"]) for told in map(campaign.tell, [by_inputs] * 2)] == [
        (ids(asked)[1], True),
        (ids(asked)[1], False),
    ]
    again = ids(campaign.ask(count=4))
    assert again[:2] == [ids(asked)[0], ids(asked)[3]] and min(again[2:]) > max(ids(asked))
    campaign.amend(budget=16)
    assert len(ids(campaign.ask(count=4))) == 2 and tell(campaign, single)["new"]


@pytest.mark.slow
def test_a_proposal_that_is_never_told_does_not_hold_up_the_end(started, tell):
    campaign = started(0, budget=40)
    forgotten = ids(campaign.ask(count=3))[0]
    for _ in range(40):
        for proposal in campaign.ask(count=3)["proposals"]:
            if proposal["id"] != forgotten:
                tell(campaign, proposal)
    assert campaign.ask(count=3)["done"] and campaign.status()["spent"] == 40


@pytest.mark.slow
def test_a_violation_withdraws_the_proposals_near_it_and_offers_the_way_back(started):
    campaign = started(20)
    *others, first = campaign.ask(count=4)["proposals"]
    campaign.tell(
        {"loss": 0, "heat": 1.2} | {name: value + 1e-3 for name, value in first["inputs"].items()}, others[1]["id"]
    )
    asked = campaign.ask(count=4)
    assert first["id"] not in ids(asked) and asked["way_back"] == [{"a": 0.2, "b": 0.2}]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning", "ignore::gpenv.GpenvWarning")
def test_four_processes_that_ask_and_tell_at_once_lose_and_double_nothing_under_kills(started, random, truth):
    kills = 16
    campaign, fork = started(5, budget=10**4), multiprocessing.get_context("fork")
    acknowledged = fork.RawArray("b", 10**5)

    def bench(number):
        while True:
            proposal = campaign.ask(count=4)["proposals"][number]
            loss, heat = np.random.default_rng(proposal["id"]).normal(truth(list(proposal["inputs"].values())), 0.005)
            campaign.tell({"loss": round(loss, 4) + proposal["id"] / 1e9, "heat": heat}, proposal["id"])
            acknowledged[proposal["id"]] = 1

    def begun(number):
        (process := fork.Process(target=bench, args=[number])).start()
        return process

    processes, ends = [begun(number) for number in range(4)], []
    for turn in range(kills + 4):
        time.sleep(random.uniform(0.05, 0.5))
        process = processes[turn % 4]
        process.kill()
        process.join()
        ends.append(process.exitcode)
        if turn < kills:
            processes[turn % 4] = begun(turn % 4)
    told = (np.round(1e9 * campaign.agent().history.readings[5:, 0]).astype(int) % 10**5).tolist()  # the last digits
    assert len(told) == len(set(told)) > 4 and set(np.flatnonzero(acknowledged)) <= set(told) and set(ends) == {-9}
    assert campaign.status()["spent"] == 5 + len(told)


@pytest.mark.slow
def test_status_tells_of_a_drift_and_best_predicts_the_plant_as_it_is(started, tell):
    campaign = started(0, budget=45)
    with pytest.warns(GpenvWarning, match="drifting"):
        for step in range(45):
            tell(campaign, campaign.ask(), 0.005 * step)
    status, best = campaign.status(), campaign.best("loss")
    assert status["drifting"] and "drifting, heat by +0.2" in status["advice"]
    assert best["predicted"]["heat"] == pytest.approx(best["inputs"]["a"] + 0.6 * best["inputs"]["b"] + 0.22, abs=0.04)
    assert "The plant is drifting" in gpenv.write_report("c").read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.parametrize(("options", "settled"), [({}, 130), ({"minimize": "loss"}, 45)])
def test_the_advice_is_to_go_on_while_it_learns_and_then_to_stop(plant, truth, random, options, settled):
    advice = []
    for count in (6, 20, settled):
        env = gpenv.FunctionEnv(plant(), lambda x: random.normal(truth(x), 0.005))
        agent = gpenv.make_agent("safe-opt" if options else "safe-al", env.plant, budget=count, **options)
        gpenv.run(env, agent, out=f"run{count}")
        advice.append(Campaign(f"run{count}").status()["advice"])
    assert (
        "too few" in advice[0]
        and advice[1].startswith("Raise the budget and go on: over")
        and advice[2].startswith("You can stop")
    )
    stages = Campaign("run20").status()["progress"]
    assert [stage["measurements"] for stage in stages] == [10, 15, 20] and stages[0]["safe_region"] < stages[2][
        "safe_region"
    ]
    assert "safe share of the box" in command("status run20")


@pytest.mark.slow
def test_a_sisters_models_are_copied_in(started, tell, truth):
    started(40, name="sister")
    command("init c --like sister --budget 10")
    shutil.rmtree("sister")
    campaign = Campaign("c")
    for _ in range(6):
        tell(campaign, campaign.ask(), 0.05)
    campaign.dump("d")
    assert gpenv.load("d/heat.gpenv").predict([0.5, 0.4]) == pytest.approx(truth([0.5, 0.4])[1] + 0.05, abs=0.03)


def test_a_sister_with_other_signals_or_no_measurements_is_refused(started, plant):
    started(0, name="empty")
    started(1, plant(Input("c", 0, 1, unit="V"), start=[0]), name="wider")
    for sister, described, message in [
        ("empty", plant(), "measured none"),
        ("wider", plant(), "has the input 'c'"),
        ("wider", plant(Input("c", 0, 1, unit="mV"), start=[0]), "same unit"),
    ]:
        with pytest.raises(GpenvError, match=message):
            Campaign.init("c", described, like=sister)
    assert not Path("c").exists()


def widened(plant, response):
    return gpenv.Plant(plant.inputs, [response, *plant.responses], plant.safe_start)


def test_an_added_response_is_missing_in_what_was_told_before(started):
    campaign = started(12)
    before = campaign.agent().history.readings
    campaign.amend(plant=widened(campaign.plant, Response("noise")))
    asked = campaign.ask()
    campaign.tell({"noise": 70, "loss": 0.3, "heat": asked["predicted"]["heat"]}, asked["id"])
    gpenv.load_run("c").save("copy")
    for readings in (campaign.agent().history.readings, Campaign("copy").agent().history.readings):
        assert np.array_equal(readings[:12, 1:], before) and np.isnan(readings[:12, 0]).all() and readings[12, 0] == 70
    assert asked["inputs"] != {"a": 0.2, "b": 0.2} and set(campaign.dump("d")["models"]) == {"noise", "loss", "heat"}


@pytest.mark.slow
def test_an_added_limit_is_explored_anew_from_the_start(started, truth, random):
    campaign = started(25)
    with pytest.warns(GpenvWarning, match="begins again at the safe start"):
        campaign.amend(plant=widened(campaign.plant, Response("noise", high=1)))
    assert not campaign.agent().is_safe(campaign.agent().history.inputs).any()
    for _ in range(20):
        x = list(campaign.ask()["inputs"].values())
        campaign.tell(dict(zip(["noise", "loss", "heat"], random.normal([3 * x[1], *truth(x)], 0.005), strict=True)))
    X = campaign.agent().history.inputs[25:]
    assert np.all(X[:4] == 0.2) and X[:, 1].max() <= 1 / 3 and np.ptp(X, axis=0).max() > 0.15


def test_choices_may_only_be_added_at_the_end(started):
    campaign = started(0, "plant.toml")
    Path("plant.toml").write_text(TOML.replace("[1, 2]", "[2, 1]"))
    with pytest.raises(GpenvError, match="must keep its choices"):
        campaign.amend(plant="plant.toml")
    Path("plant.toml").write_text(TOML.replace("[1, 2]", "[1, 2, 3]"))
    campaign.amend(plant="plant.toml")
    with pytest.warns(GpenvWarning, match="gear = '3' to be safe. Add a safe_points entry"):
        campaign.ask()
