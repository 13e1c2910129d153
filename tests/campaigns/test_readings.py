"""What a bench reports is checked where it enters."""

import warnings

import numpy as np
import pandas
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import gpenv
from gpenv.cli import main
from gpenv.numerics import wild

pytestmark = pytest.mark.filterwarnings("ignore:.*missing value:gpenv.GpenvWarning")
VALVE = gpenv.Plant([gpenv.Input("u", 0, 9, max_rate=50)], [gpenv.Response("y", high=9)], [1], dt=0.01)


@pytest.fixture
def csv(tmp_path):
    def write(text):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return tmp_path / "t.csv"

    return write


def agent_with(readings, response, start=()):
    """An agent that has these readings, on a line of inputs or at the places `start`."""
    agent = gpenv.make_agent("safe-al", gpenv.Plant([gpenv.Input("x", 0, 1)], [response], [0]))
    for x, y in zip(start or np.linspace(0, 0.6, len(readings)), readings, strict=True):
        agent.update([x], [y])
    return agent


@pytest.mark.parametrize("header", ["speed [Hz],load,fuel,exhaust (K)", "speed,load,fuel,exhaust\nHz,%,g,K"])
def test_a_table_in_other_units_is_converted_and_judged_in_the_plants(campaign, csv, header):
    made = campaign()
    assert made.tell(file=csv(f"{header}\n50,20,1,1000\n60,30,2,1173.15\n"))["violations"] == 1
    assert_allclose(made.agent().history.inputs[:, 0], [3000, 3600])
    assert_allclose(made.agent().history.responses[:, 1], [726.85, 900])


def test_a_unit_that_does_not_fit_is_refused_and_one_that_is_typed_is_converted(campaign, csv):
    made = campaign()
    with pytest.raises(gpenv.GpenvError, match="'bar', and is needed in '°C'"):
        made.tell(file=csv("speed,load,fuel,exhaust [bar]\n2000,20,1,700\n"))
    made.tell({"fuel": -1, "exhaust [K]": 1000}, made.ask()["id"], missing=-1)
    assert_allclose(made.agent().history.responses, [[np.nan, 726.85]])


def test_a_text_may_be_the_code_for_a_missing_reading_and_does_not_hide_an_infinite_one(campaign):
    made = campaign()
    with pytest.raises(gpenv.GpenvError, match="exhaust must be a finite number"):
        made.tell({"fuel": 1, "exhaust": np.inf}, made.ask()["id"], missing="ERR")
    made.tell({"fuel": "ERR", "exhaust": 700}, missing="ERR")
    made.ask()
    told = CliRunner().invoke(main, ["tell", str(made.directory), "fuel=ERR", "exhaust=701", "--missing", "ERR"])
    assert told.exit_code == 0, told.output
    assert_allclose(made.agent().history.readings, [[np.nan, 700], [np.nan, 701]])


def test_failed_may_be_the_result_of_a_numpy_comparison(campaign):
    made = campaign()
    assert made.tell({"fuel": 1, "exhaust": 700}, made.ask()["id"], failed=np.False_)["violations"] == 0
    assert made.tell({}, made.ask()["id"], failed=np.True_)["violations"] == 1


@pytest.mark.slow
@pytest.mark.parametrize(("name", "factor"), [("fuel", 1e37 * 99), ("fuel", 1e3), ("exhaust", -14)])
def test_a_wild_value_is_named_kept_and_as_good_as_missing(campaign, engine, tmp_path, name, factor):
    made = campaign(20)
    asked = made.ask()
    values = engine(asked["inputs"], 0)
    with pytest.warns(gpenv.GpenvWarning, match=f"{name} = .* id {asked['id']}.*--discard {asked['id']}"):
        made.tell({**values, name: values[name] * factor})
    column = made.plant.response_names.index(name)
    assert np.isnan(made.agent().history.responses[-1, column]) and made.status()["wild"] == [asked["id"]]
    best = made.best(minimize="fuel")
    assert best["predicted"] == pytest.approx(engine(best["inputs"], 0), rel=0.03, abs=0.1)
    assert pandas.read_csv(made.dump(tmp_path / "d")["measurements"])[name].iloc[-1] == pytest.approx(
        values[name] * factor
    )
    made.amend(discard=asked["id"])
    assert made.status()["wild"] == [] and not made.ask()["done"]


@pytest.mark.slow
def test_a_reading_in_a_thousandth_of_its_unit_vouches_for_nothing(campaign, engine):
    made = campaign(20)
    asked = made.ask()
    values = engine(asked["inputs"], 0)
    with warnings.catch_warnings(action="ignore"):
        assert made.tell({**values, "exhaust": values["exhaust"] / 1000})["doubted"] == ["exhaust"]
    assert not made.agent().history.healthy[-1] and made.status()["wild"] == [asked["id"]]


def test_a_wild_value_over_a_limit_is_a_violation_and_its_place_unsafe(campaign):
    made = campaign(15)
    asked = made.ask()
    with pytest.warns(gpenv.GpenvWarning, match="Wild"):
        assert made.tell({"fuel": 0, "exhaust": 9.9e37})["violations"] == 1
    assert made.status()["violations"] == 1 and not made.agent().is_safe(asked["inputs"])
    assert made.agent().history.labels[-1] == -1 and gpenv.load_run(made.directory).responses[-1, 1] == 9.9e37


def test_a_row_that_is_cut_short_is_wild(campaign, csv):
    rows = "".join(f"{2000 + 100 * k},20,1,{700 + 15 * k}\n" for k in range(9))
    with pytest.warns(gpenv.GpenvWarning, match="exhaust = 8 in the measurement with id 10"):
        campaign().tell(file=csv(f"speed,load,fuel,exhaust\n{rows}2900,20,1,8"))


def test_a_repeat_confirms_a_wild_value():
    with pytest.warns(gpenv.GpenvWarning, match="y = 2000 in row 6"):
        agent = agent_with([2, 2.1, 2.05, 2.1, 2.15, 2.1, 2000], gpenv.Response("y"))
    assert np.isnan(agent.history.responses[-1, 0])
    agent.update([0.6], [2010])
    assert agent.history.responses[-2:].tolist() == [[2000], [2010]]


@pytest.mark.filterwarnings("ignore:Wild")
def test_a_response_that_explodes_is_borne_out_by_each_next_reading():
    readings = np.exp(4 * np.arange(9.0))
    assert_allclose(agent_with(readings, gpenv.Response("y")).history.responses[:-1, 0], readings[:-1])


def test_a_first_reading_is_exposed_by_later_ones_and_what_was_learned_from_it_is_dropped():
    readings, places = [0.7, 700, 701, 699, 700, 702, 705, 709], [0] * 6 + [0.02, 0.04]
    agent = agent_with(readings[:1], gpenv.Response("y", high=880), places[:1])
    first = agent.branches.first.safe_set
    for x, y in zip(places[1:], readings[1:], strict=True):
        agent.update([x], [y])
    assert np.isnan(agent.history.responses[0, 0]) and agent.branches.first.safe_set is not first


@pytest.mark.parametrize(
    ("readings", "response", "places"),
    [
        (1 / (1.001 - np.linspace(0, 1, 12)) ** 2, gpenv.Response("y", high=5e5), ()),
        ([0] * 9 + [5], gpenv.Response("y"), ()),
        ([0.01] * 9 + [120], gpenv.Response("y", high=100), ()),
        ([1e-7, -2e-7, 1.5e-7, 1e-7, 0.5], gpenv.Response("y"), [0, 0, 0, 0, 0.05]),
        ([1, 1 + 1e-9, 1, 1 - 1e-9, -3], gpenv.Response("y"), [0, 0, 0, 0, 0.05]),
        ([1, 0.8, 0.6, 0.4, 0.2, 0.001], gpenv.Response("y", low=0), ()),
        ([0.2] * 9 + [0], gpenv.Response("y", high=1), ()),
        (np.maximum(np.linspace(1, -0.2, 13), 0), gpenv.Response("y", high=1.1), ()),
        (np.linspace(-1, 0.001, 9) ** 2, gpenv.Response("y"), ()),
    ],
)
def test_an_honest_surprise_is_not_wild(readings, response, places):
    assert not agent_with(readings, response, places).history.wild_since().any()


@pytest.mark.parametrize(
    ("reading", "limits", "label"),
    [
        (0.7, {"low": 0, "high": 880}, -1), (0.7, {"low": 500}, -1), (7e5, {"high": 880}, -1),
        (0.7, {"high": 880}, 0), (0, {"high": 880}, 0), (7e5, {"low": 0}, 0), (7e5, {}, 0),
    ],
)  # fmt: skip
def test_a_wild_value_is_a_failure_if_it_is_off_towards_a_limit_and_else_missing(reading, limits, label):
    readings, places = [700, 701, 699, 700, 704, 709, 713], [0, 0, 0, 0, 0.03, 0.06, 0.09, 0.12]
    response, grid = gpenv.Response("y", **limits), np.linspace(0, 1, 201)[:, None]
    with pytest.warns(gpenv.GpenvWarning, match="Wild"):
        agent = agent_with([*readings, reading], response, places)
    assert agent.history.labels[-1] == label and np.isnan(agent.history.responses[-1, 0])
    without = agent_with([*readings, np.nan], response, places)
    assert not np.any(agent.is_safe(grid) & ~without.is_safe(grid))


def test_bad_news_within_the_margin_s_own_size_is_taken_as_it_reads():
    readings, places = [700, 701, 699, 700, 704, 709, 713, 0.7], [0, 0, 0, 0, 0.03, 0.06, 0.09, 0.12]
    agent = agent_with(readings, gpenv.Response("y", low=0), places)
    assert agent.history.responses[-1, 0] == 0.7 and not agent.is_safe([0.13]) and agent.step() < 0.1


def test_a_spike_in_a_recording_is_wild(tmp_path, csv):
    made, y = gpenv.Campaign.init(tmp_path / "c", VALVE), 2 + np.sin(np.arange(200) / 20)
    y[77] *= 1000
    with pytest.warns(gpenv.GpenvWarning, match="Wild"):
        assert made.tell(file=csv("u,y\n" + "".join(f"1,{each}\n" for each in y)))["violations"] == 1
    assert np.flatnonzero(made.agent().history.wild_since()).tolist() == [77]


@pytest.mark.parametrize(
    ("values", "message"), [({"fuel": 1e200}, "fuel = 1e\\+200"), ({"fuel": 1, "speed": 2e6}, "far outside its box")]
)
def test_what_no_model_could_learn_is_refused_when_it_is_told(campaign, csv, values, message):
    made, row = campaign(), {"speed": 2000, "load": 20, "exhaust": 700, **values}
    with pytest.raises(gpenv.GpenvError, match=message):
        made.tell(row)
    with pytest.raises(gpenv.GpenvError, match=f"line 2: .*{message}"):
        made.tell(file=csv(f"{','.join(row)}\n{','.join(map(str, row.values()))}\n"))
    assert made.status()["measurements"] == 0


def test_an_input_cannot_become_logarithmic_after_a_reading_at_zero(campaign, toml):
    made = campaign()
    id = made.tell({"speed": 2000, "load": 0, "fuel": 1, "exhaust": 600})["id"]
    logarithmic = toml("low = 0, high = 100", "low = 1, high = 100, log = true")
    with pytest.raises(gpenv.GpenvError, match=f"--discard {id}"):
        made.amend(plant=logarithmic)
    made.amend(plant=logarithmic, discard=id)
    with pytest.raises(gpenv.GpenvError, match="load = 0 is not above 0"):
        made.tell({"speed": 2000, "load": 0, "fuel": 1, "exhaust": 601})


def test_a_campaign_that_is_told_its_own_dump_keeps_each_row_once(campaign, tmp_path):
    made = campaign(12)
    made.tell(id=made.ask()["id"], failed=True)
    assert not made.tell(file=made.dump(tmp_path / "d")["measurements"])["new"]
    assert made.status()["measurements"] == 13


def test_a_dump_of_recordings_counts_once_and_keeps_them_apart(tmp_path, csv):
    made, copy = (gpenv.Campaign.init(tmp_path / name, VALVE) for name in "ab")
    for level in (1, 2):
        made.tell(file=csv("u,y\n" + "".join(f"{level + k / 99},{level + k / 50}\n" for k in range(40))))
    table = made.dump(tmp_path / "d")["measurements"]
    assert [each.tell(file=table)["new"] for each in (made, copy, copy)] == [False, True, False]
    assert copy.agent().history.recordings.tolist() == made.agent().history.recordings.tolist()


@pytest.mark.parametrize(
    ("title", "time"), [("time", "{}e-1"), ("t [ms]", "{}00"), ("Time", "10:00:00.{}"), ("time_ms", "{}00")]
)
def test_a_recording_at_another_rate_is_refused_with_both_times(tmp_path, csv, title, time):
    made = gpenv.Campaign.init(tmp_path / "c", VALVE)
    with pytest.raises(gpenv.GpenvError, match=r"every 0\.1 s.*dt is 0\.01 s"):
        made.tell(file=csv(f"{title},u,y\n" + "".join(f"{time.format(k)},1,2\n" for k in range(9))))


def test_a_recording_is_split_where_its_time_jumps(tmp_path, csv):
    made = gpenv.Campaign.init(tmp_path / "c", VALVE)
    with pytest.warns(gpenv.GpenvWarning, match="line 5: the time jumps"):
        made.tell(file=csv("t [ms],u,y\n" + "".join(f"{t},1,2\n" for t in (0, 10, 20, 70, 80))))
    assert made.agent().history.recordings.tolist() == [0, 0, 0, 1, 1]


def test_what_a_masked_array_hides_is_missing():
    agent, y = agent_with([], gpenv.Response("y")), np.ma.masked_equal([1, -9999, 2], -9999)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        agent.update([[0.0], [0.1], [0.2]], y)
        agent.update([0.3], [y[1]])
    assert np.isnan(agent.history.readings).ravel().tolist() == [False, True, False, True]
    with pytest.raises(gpenv.GpenvError, match="NaN at index"):
        gpenv.make_model("exact").fit([0, 1, 2], y)


@pytest.mark.parametrize("mean", [0.5, 1, 2])
def test_noise_that_comes_to_zero_is_not_wild(mean):
    values = np.random.default_rng(0).normal(mean, 1, 20_000)
    assert not wild.wild(np.arange(20_000.0)[:, None], values).any()
