"""Traces at a bench: commands, tables, reports and the operator's page."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pandas
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import gpenv
from gpenv.cli import main
from gpenv.live.app import make_app
from gpenv.live.desk import Desk

LOCAL = "http://127.0.0.1:8000"


def run(line):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def readings(campaign):
    return campaign.agent().history.readings


@pytest.fixture
def table(kiln):
    """The traces at the safe start, as a logger writes them. The shorter column ends in empty cells."""
    values = kiln.truth([0.2, 0.2])
    return pandas.DataFrame({"time": np.arange(24) / 2, "wall": values["wall"]}).assign(
        swing=pandas.Series(values["swing"])
    )


def test_tell_takes_a_column_for_each_trace_and_counts_it_once(kiln, campaign, table):
    made = campaign()
    table.assign(wall=table.wall + 273.15).rename(columns={"wall": "Wall [K]"}).to_csv("t.csv", index=False)
    made.ask()
    assert run("tell c heat=0.4 --trace t.csv").startswith("Stored")
    assert run("tell c heat=0.4 --trace t.csv").startswith("Already stored")
    assert_allclose(readings(made), kiln.plant.response_rows("obs", kiln.truth([0.2, 0.2])))


def test_each_trace_may_have_its_own_table(kiln, campaign, table):
    made = campaign()
    table[["time", "wall"]].to_csv("wall.csv", index=False)
    table[["swing"]].dropna().to_excel("swing.xlsx", index=False)
    run("tell c early=0.2 late=0.2 heat=0.4 --trace wall.csv --trace swing.xlsx")
    assert_allclose(readings(made), kiln.plant.response_rows("obs", kiln.truth([0.2, 0.2])))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table[:20], "t.csv has 20 rows, and 'wall' has length = 24"),
        (lambda table: table.fillna(0.5), "t.csv has 24 points of 'swing', whose length is 10"),
        (lambda table: table[["time"]].assign(other=1), "column of t.csv: 'wall'"),
    ],
)
def test_a_table_of_another_shape_stores_nothing(campaign, table, change, message):
    made = campaign()
    made.ask()
    change(table).to_csv("t.csv", index=False)
    with pytest.raises(gpenv.GpenvError, match=message):
        made.tell({"heat": 0.4}, trace="t.csv")
    assert not len(readings(made))


def test_a_trace_is_given_once_and_whole(campaign, table):
    made = campaign()
    made.ask()
    table.to_csv("t.csv", index=False)
    refused = {
        "trace of 24 points.*--trace": {"values": {"wall": 400}},
        "'wall' has 3 points": {"values": {"wall": [400] * 3}},
        "one measurement at a time": {"values": {"wall": np.ones((2, 24))}},
        "wall_1 = inf is no reading": {"values": {"wall": [np.inf] * 24}},
        "as a value and in a table": {"values": {"wall": table.wall}, "trace": "t.csv"},
        "two of the tables": {"trace": ["t.csv", "t.csv"]},
        "either traces or a file": {"trace": "t.csv", "file": "t.csv"},
        "wall_1 to wall_24.*use --trace": {"file": "t.csv"},
    }
    for message, arguments in refused.items():
        with pytest.raises(gpenv.GpenvError, match=message):
            made.tell(**arguments)


def test_a_gap_is_kept_with_a_warning_and_a_failure_may_end_early(campaign, table):
    made = campaign()
    table.assign(wall=table.wall.mask(table.index == 4, -1)).to_csv("t.csv", index=False)
    with pytest.warns(gpenv.GpenvWarning, match="'wall' lacks 1 of its 24 points, first point 5"):
        made.tell({"early": 0.2, "late": 0.2, "heat": 0.4}, trace="t.csv", missing=-1)
    table[:7].to_csv("t.csv", index=False)
    assert made.tell({"early": 0.9, "late": 0.2}, trace="t.csv", failed=True)["violations"] == 1
    assert np.isnan(readings(made)[:, :24]).sum(axis=1).tolist() == [1, 17]
    assert not made.agent().history.healthy.any()


def test_ask_gives_one_line_for_a_trace_and_for_each_of_its_limits(kiln, campaign):
    margins = campaign(4).ask()["margins"]
    true = kiln.truth([0.2, 0.2])
    assert list(margins) == ["wall <= 700", "swing >= -1", "swing <= 1"]
    expected = [700 - true["wall"].max(), true["swing"].min() + 1, 1 - true["swing"].max()]
    assert_allclose(list(margins.values()), expected, rtol=0.03)
    lines = run("ask c").splitlines()
    assert len(lines) == 11 and sum("(its worst point)" in line for line in lines) == 2


def test_a_dump_and_a_run_sheet_have_a_column_for_each_point(kiln, campaign, random):
    made = campaign(5)
    made.ask(count=2, sheet="sheet.csv")
    sheet = pandas.read_csv("sheet.csv")
    rows = kiln.plant.response_rows("obs", [kiln.measure(x, random) for x in sheet[["early", "late"]].to_numpy()])
    assert list(sheet)[3] == "wall_1 [degC]"
    sheet.iloc[:, 3:-1] = rows
    sheet.to_csv("sheet.csv", index=False)
    assert made.tell(file="sheet.csv")["rows"] == 2
    assert_allclose(readings(made)[5:], rows)

    files, other = made.dump("out"), campaign(directory="other")
    other.tell(file=files["measurements"])
    assert_allclose(readings(other), readings(made))
    assert list(files["models"]) == ["heat"]
    dumped = pandas.read_csv(files["measurements"])
    for wrong, message in [
        (dumped.drop(columns="wall_7"), "lacks wall_7"),
        (dumped.assign(wall_25=900), "wall_25 too"),
    ]:
        wrong.to_csv("wrong.csv", index=False)
        with pytest.raises(gpenv.GpenvError, match=message):
            other.tell(file="wrong.csv")


@pytest.mark.slow
def test_a_dump_of_long_traces_can_be_told_again(tmp_path, random):
    plant = gpenv.Plant([gpenv.Input("x", 0, 1)], [gpenv.Response(name, length=4000) for name in "ab"], [0])
    first, second = (gpenv.Campaign.init(tmp_path / name, plant, "sobol") for name in "12")
    first.tell({"x": 0, "a": random.random(4000), "b": random.random(4000)})
    second.tell(file=first.dump(tmp_path / "out")["measurements"])
    assert_allclose(readings(second), readings(first))


def test_an_amendment_converts_a_trace_or_adds_one_and_keeps_each_length(kiln, campaign):
    made = campaign(6)
    wall, *others = kiln.plant.responses
    before = made.agent().history
    in_kelvin = dataclasses.replace(wall, high=973.15, unit="K")
    made.amend(plant=dataclasses.replace(kiln.plant, responses=[gpenv.Response("smoke", length=3), in_kelvin, *others]))
    after = made.agent().history
    assert np.isnan(after.readings[:, :3]).all() and not np.isnan(before.forecasts[-1]).any()
    assert_allclose(after.readings[:, 3:], before.readings + 273.15 * (np.arange(35) < 24))
    assert_allclose(after.forecasts, before.forecasts)
    longer = [made.plant.responses[0], dataclasses.replace(in_kelvin, length=25), *others]
    with pytest.raises(gpenv.GpenvError, match="'wall' must stay a trace of 24 points"):
        made.amend(plant=dataclasses.replace(kiln.plant, responses=longer))


@pytest.mark.slow
def test_best_status_and_the_report_show_it(kiln, campaign):
    campaign(12, maximize="heat", budget=30)
    best = json.loads(run("best c --json"))
    curve = best["traces"]["wall"]["mean"]
    assert_allclose(curve, kiln.truth(list(best["inputs"].values()))["wall"], atol=8)
    assert best["predicted"]["wall"] == max(curve)
    assert len(run("best c").splitlines()) < 10 and len(run("status c").splitlines()) < 22
    page = Path(run("report c").strip()).read_text(encoding="utf-8")
    assert all(text in page for text in ("trace of 24 points", "The traces", "wall, worst point", "Cross-validated"))
    assert list(gpenv.Campaign.init("sister", kiln.plant, like="c").agent().playback.priors) == ["heat"]


@pytest.mark.parametrize("mark", ["\n", "\t", " ", "; ", ",", ", ", "\r\n"])
def test_the_page_takes_pasted_points(kiln, campaign, mark):
    made, true = campaign(), kiln.truth([0.2, 0.2])
    form = {"id": str(made.ask()["id"]), "response-1": "0.4"}
    form |= {"response-0": mark.join(map(str, true["wall"])), "response-2": mark.join(map(str, true["swing"]))}
    desk = Desk(made.directory, None)
    try:
        client = make_app(desk, "word").test_client()
        client.environ_base["HTTP_X_TOKEN"] = "word"
        refusal = client.post("/tell", base_url=LOCAL, json=form | {"response-2": "0.1 0.2"}).json
        assert refusal["field"] == "response-2" and "has 2 values. Paste its 10 points" in refusal["message"]
        assert client.post("/tell", base_url=LOCAL, json=form).status_code == 200
        desk.refresh()
        assert "the last trace" in client.get("/state", base_url=LOCAL).json["parts"]["courses"]
    finally:
        desk.close("the test is over")
    assert_array_equal(readings(made), kiln.plant.response_rows("obs", true))
