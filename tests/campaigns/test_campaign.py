import io
import json

import numpy as np
import pandas
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import gpenv
from gpenv.cli import main
from gpenv.runs import journal


def cli(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.stderr if status else result.stdout


@pytest.mark.slow
def test_it_measures_where_one_agent_in_one_process_does(campaign, engine):
    made = campaign(25, budget=25, seed=3)
    agent = gpenv.make_agent("safe-al", made.plant, budget=25, seed=3)
    for seed in range(25):
        action = agent.step()
        agent.update(action, list(engine(dict(zip(["speed", "load"], action, strict=True)), seed).values()))
    assert_allclose(made.agent().history.inputs, agent.history.inputs, rtol=1e-6)
    assert made.ask()["done"] and made.ask()["stop_reason"].startswith("budget spent")
    made.amend(budget=26)
    assert not made.ask()["done"]


def test_ask_repeats_and_says_why(campaign, engine):
    made = campaign(15)
    answer = made.ask()
    assert made.ask() == answer and made.status()["pending"] == answer["id"]
    true = engine(answer["inputs"], 0)
    assert answer["predicted"] == pytest.approx(true, rel=0.03, abs=0.1)
    assert answer["margins"] == {"exhaust <= 880": pytest.approx(880 - answer["predicted"]["exhaust"])}


def test_what_is_told_twice_counts_once_and_a_correction_needs_a_discard(campaign):
    made, values = campaign(), {"fuel": 1, "exhaust": 700}
    id = made.ask()["id"]
    assert [made.tell(values, given)["new"] for given in (None, None, id)] == [True, False, False]
    for given in (id, None):
        with pytest.raises(gpenv.GpenvError, match=f"--discard {id}"):
            made.tell({"fuel": 1, "exhaust": 701}, given)
    made.amend(discard=id)
    assert (made.status()["measurements"], made.status()["spent"]) == (0, 0)
    made.tell({"fuel": 1, "exhaust": 701}, id)
    assert made.agent().history.responses.tolist() == [[1, 701]]
    assert [event.kind for event in journal.read(made.directory)].count("measurement") == 2


def test_it_takes_the_inputs_reached_missing_responses_and_failures(campaign):
    made = campaign(10)
    asked = made.ask()
    with pytest.warns(gpenv.GpenvWarning, match="No value is given for .'fuel'"):
        made.tell({"SPEED": 2100, "exhaust": 700})
    failed = list(made.ask()["inputs"].values())
    made.tell(failed=True)
    agent = made.agent()
    assert agent.history.inputs[-2].tolist() == [2100, asked["inputs"]["load"]]
    assert np.isnan(agent.history.responses[-2, 0]) and not agent.is_safe(failed) and made.status()["violations"] == 1


def test_older_measurements_spend_no_budget_move_nothing_and_count_once(campaign, toml, tmp_path):
    made = campaign(plant=toml("high = 100}", "high = 100, max_step = 5}"), budget=2)
    (tmp_path / "old.csv").write_text("Old;\nLoad;Speed;exhaust;fuel\n20;2000;680,5;1\n;3000;1;1\n60;3000;850;\n")
    for new in (True, False):
        with pytest.warns(gpenv.GpenvWarning, match="1 of 3 rows"):
            assert made.tell(file=tmp_path / "old.csv")["new"] is new
    assert [made.status()[key] for key in ("measurements", "imported", "spent")] == [2, 2, 0]
    assert made.ask()["inputs"] == {"speed": 2000, "load": 20}


@pytest.mark.slow
def test_an_amended_limit_holds_and_raises_no_false_alarm(campaign, toml, engine):
    made = campaign(30)
    withdrawn = made.ask()
    made.amend(plant=toml("high = 880", "low = 0, high = 740"), delta=0.05)
    assert made.status()["pending"] is None and made.status()["violations"] > 0 and made.agent().delta == 0.05
    made.tell(engine(withdrawn["inputs"], 0), withdrawn["id"])
    for seed in range(8):
        made.tell(values := engine(made.ask()["inputs"], seed))
        assert values["exhaust"] < 740
    assert not made.status()["miscalibrated"]
    assert journal.read(made.directory)[0].data["plant"]["responses"][1]["high"] == 880


def test_stop_on_violation_holds_until_an_amendment(campaign):
    made = campaign(8, stop_on_violation=True)
    made.tell(id=made.ask()["id"], failed=True)
    assert made.ask()["stop_reason"].startswith("violation")
    made.amend(delta=0.05)
    assert not made.ask()["done"]


def test_it_gives_up_if_no_step_is_safe(campaign):
    made = campaign()
    while not (answer := made.ask())["done"]:
        made.tell({"fuel": 1, "exhaust": 880})
    assert answer["stop_reason"].startswith("no safe point")


def test_a_run_goes_on_as_a_campaign(tmp_path):
    cli("run", "parabola", "--budget", 8, "--out", tmp_path)
    cli("amend", tmp_path, "--budget", 9)
    assert cli("status", tmp_path, "--json")["measurements"] == 8 and not cli("ask", tmp_path, "--json")["done"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tell", "fule=1"], "Did you mean 'fuel'"),
        (["tell", "fuel=1,234"], "not plainly a number"),
        (["tell", "fuel=inf"], "not plainly a number"),
        (["tell", "speed=nan", "fuel=1"], "finite"),
        (["tell", "speed=2000"], "No response is given"),
        (["tell", "fuel=1", "--id", 7], "the pending one is 1"),
        (["amend"], "nothing to amend"),
        (["amend", "--delta", 5], "between 0 and 1"),
        (["amend", "--budget", 5, "--discard", 1], "No measurement has the id 1"),
        (["best", "--minimize", "fuel"], "no measurement yet"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(campaign, arguments, message):
    (made := campaign()).ask()
    assert message in cli(arguments[0], made.directory, *arguments[1:], status=2)
    assert len(journal.read(made.directory)) == 2


@pytest.mark.slow
def test_from_the_command_line_to_c_with_names_that_stay_text(tmp_path):
    names, folder = ["=1+1", "<script>", "'; DROP TABLE events; --", "../up"], tmp_path / "c"
    responses = "".join(f'[[responses]]\nname = "{name}"\nhigh = 9\n' for name in names[1:])
    (tmp_path / "p.toml").write_text(f'safe_start = [0]\n[[inputs]]\nname = "=1+1"\nlow = 0\nhigh = 1\n{responses}')
    cli("init", folder, "--plant", tmp_path / "p.toml", "--budget", 12)
    assert "never overwritten" in cli("init", folder, "--plant", tmp_path / "p.toml", status=2)
    while not (answer := cli("ask", folder, "--json"))["done"]:
        assert f"measurement {answer['id']}" in cli("ask", folder)
        x = answer["inputs"]["=1+1"]
        cli("tell", folder, *(f"{name}={k * x}" for k, name in enumerate(names[1:], 1)), "--id", answer["id"])
    best = cli("best", folder, "--maximize", "<script>", "--json")
    assert best["inputs"]["=1+1"] > 0.05 and best["predicted"]["../up"] == pytest.approx(
        3 * best["inputs"]["=1+1"], 0.05
    )
    files = cli("dump", folder, "--out", tmp_path / "d", "--json")
    table = pandas.read_csv(files["measurements"])
    assert list(table)[:4] == ["'=1+1", *names[1:]] and len(list((tmp_path / "d").iterdir())) == 4
    predicted = pandas.read_csv(io.StringIO(cli("predict", files["models"]["../up"], files["measurements"])))
    assert_allclose(predicted["mean"], table["../up"], atol=1e-3)
    cli("export", files["models"]["<script>"], "--out", tmp_path / "export")
    copy = gpenv.Campaign.init(tmp_path / "copy", tmp_path / "p.toml")
    assert copy.tell(file=files["measurements"])["rows"] == 12


@pytest.mark.slow
def test_a_dynamic_plant_is_asked_for_tables_and_told_recordings(tmp_path, monkeypatch):
    monkeypatch.setattr("gpenv.agents.dynamic._LEAST_COMPARED", np.inf)  # the search among models takes long
    env = gpenv.make_env("valve")
    made, costs = gpenv.Campaign.init(tmp_path / "c", env.unwrapped.plant, budget=2), 0
    for seed in range(40):
        if (answer := made.ask())["done"]:
            break
        plan = pandas.read_csv(answer["file"])
        env.reset(seed=seed)
        steps = [env.step(action) for action in plan.to_numpy()]
        costs += sum(step[4]["cost"] for step in steps)
        recording = plan.assign(force=[step[0][0] for step in steps])
        recording[["force"] if seed % 2 else list(recording)].to_csv(tmp_path / "r.csv", index=False)
        assert [made.tell(file=tmp_path / "r.csv")["new"] for _ in range(2)] == [True, False]
    assert answer["done"] and costs == 0 and made.status()["spent"] == 2
    assert len(gpenv.load(made.dump(tmp_path / "d")["models"]["force"]).simulate(np.ones(9))) == 9
    assert "free run" in gpenv.write_report(made.directory).read_text(encoding="utf-8")


def test_a_recording_that_leaves_the_plan_is_kept_and_split_at_its_gaps(tmp_path):
    made = gpenv.Campaign.init(tmp_path / "c", gpenv.make_env("valve").unwrapped.plant)
    made.ask()
    (tmp_path / "r.csv").write_text("voltage,force\n1,0\n1,0\n,0\n1,0\n")
    with pytest.warns(gpenv.GpenvWarning) as caught:
        made.tell(file=tmp_path / "r.csv")
    assert "follows the plan for 2 of" in str(caught[-1].message)
    assert made.agent().history.recordings.tolist() == [0, 0, 1]


def test_a_violation_that_is_told_after_an_amendment_stops_it(campaign):
    id = (made := campaign(6, stop_on_violation=True)).ask()["id"]
    made.amend(budget=200)
    made.tell({"fuel": 0, "exhaust": 900}, id)
    assert made.ask()["stop_reason"].startswith("violation")


def test_a_start_that_has_failed_is_not_asked_for_again(campaign):
    (made := campaign(4)).tell({"speed": 2000, "load": 20}, failed=True)
    assert made.ask()["stop_reason"].startswith("start not safe")


def test_a_measurement_far_from_its_proposal_has_the_forecast_of_its_own_place(campaign):
    made = campaign(8)
    expected = made.agent().forecast(np.array([4000.0, 34]))
    made.tell({"speed": 4000, "load": 34, "fuel": 2, "exhaust": 872}, made.ask()["id"])
    assert_allclose(made.agent().history.forecasts[-1], expected)


def test_a_table_that_has_grown_adds_only_its_new_rows(campaign, tmp_path):
    made, path = campaign(), tmp_path / "log.csv"
    for rows, added in (("2000,20,1,700\n" * 2, 2), ("2000,20,1,700\n" * 3 + "2100,20,1,710\n", 2)):
        path.write_text("speed, load, fuel, exhaust\n" + rows.replace(",", ", "))
        assert made.tell(file=path)["rows"] == added
    assert made.status()["measurements"] == 4
