"""An amendment that changes a unit converts all that is stored, or is refused."""

from dataclasses import replace

import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose

import gpenv
from gpenv.runs import events, journal

SPEED, LOAD = gpenv.Input("speed", 1200, 6000, unit="rpm"), gpenv.Input("load", 0, 100, unit="%")
FUEL, EXHAUST = gpenv.Response("fuel", unit="g/s"), gpenv.Response("exhaust", high=880, unit="degC", scale=10)
ENGINE = gpenv.Plant([SPEED, LOAD], [FUEL, EXHAUST], [1800, 20])
IN_KELVIN = replace(ENGINE, responses=[FUEL, replace(EXHAUST, high=1153.15, unit="K")])
ALL_CHANGED = gpenv.Plant(
    [gpenv.Input("speed", 20, 100, unit="Hz"), LOAD],
    [gpenv.Response("fuel", unit="kg/h"), gpenv.Response("exhaust", high=1616, unit="degF", scale=18)],
    [30, 20],
)


def with_exhaust(**changes):
    return replace(ENGINE, responses=[FUEL, replace(EXHAUST, **changes)])


def as_last_release(made, plant):
    """Stores an amendment unchecked, as version 0.2 did."""
    journal.append(made.directory, [events.amendment(plant, {})])


@pytest.mark.slow
def test_a_campaign_in_new_units_stands_where_it_stood(campaign, tmp_path):
    made = campaign(9, ENGINE)
    before = made.agent().history
    made.amend(plant=ALL_CHANGED)
    after = made.agent().history
    assert_allclose(after.inputs, before.inputs / [60, 1])
    assert_allclose(after.readings, before.readings * [3.6, 1.8] + [0, 32])
    assert_allclose(after.forecasts, before.forecasts)
    assert np.isfinite(after.forecasts).any()
    asked = made.ask()
    assert asked["predicted"]["exhaust"] == pytest.approx(
        32 + 1.8 * (600 + 0.12 * np.prod(list(asked["inputs"].values()))), abs=30
    )
    assert_allclose(pandas.read_csv(made.dump(tmp_path / "d")["measurements"]).exhaust, after.readings[:, 1])


def test_each_measurement_is_converted_from_the_unit_that_it_was_told_in(campaign):
    made = campaign(0, ENGINE)
    made.tell({"speed": 1800, "load": 20, "fuel": 1, "exhaust": 700})
    made.amend(plant=IN_KELVIN)
    made.tell({"speed": 1800, "load": 21, "fuel": 1, "exhaust": 1173.15})
    made.amend(plant=replace(IN_KELVIN, responses=[gpenv.Response("noise"), *IN_KELVIN.responses]))
    made.amend(plant=replace(ALL_CHANGED, responses=[gpenv.Response("noise"), *ALL_CHANGED.responses]))
    assert_allclose(made.agent().history.readings, [[np.nan, 3.6, 1292], [np.nan, 3.6, 1652]])
    assert made.status()["violations"] == 1


def test_a_proposal_from_before_is_answered_in_the_new_units(campaign):
    made = campaign(0, ENGINE)
    id = made.ask()["id"]
    made.amend(plant=ALL_CHANGED)
    made.tell({"fuel": 1, "exhaust": 1300}, id)
    assert_allclose(made.agent().history.inputs, [[30, 20]])


def test_a_table_that_was_told_in_the_old_units_counts_once(campaign, tmp_path):
    made = campaign(2, ENGINE)
    table = made.dump(tmp_path / "d")["measurements"]
    made.amend(plant=IN_KELVIN)
    assert not made.tell(file=table)["new"]


def test_the_goal_is_converted(campaign):
    made = campaign(0, ENGINE, minimize="fuel", where={"exhaust": (None, 800)}, over={"speed": [1800, 3000]})
    made.amend(plant=ALL_CHANGED)
    goal = made.agent().goal
    assert goal.where["exhaust"] == (-np.inf, 1472) and goal.over["speed"] == pytest.approx([30, 50])


def test_steps_slopes_constraints_and_a_logarithm_do_not_keep_a_unit_from_changing(campaign):
    def oven(unit, zero, size):
        heat = gpenv.Input("heat", *(zero + size * np.array([250, 350])), unit=unit, step=size * 2.5, log=not zero)
        wall = gpenv.Response("wall", high=9, max_slope=[0.5 / size, 0.1])
        most = gpenv.Constraint({"heat": 1 / size, "load": 1}, high=400 + zero / size)
        return gpenv.Plant([heat, LOAD], [wall], [zero + size * 300, 20], constraints=[most])

    made = campaign(0, oven("K", 0, 1))
    made.tell({"wall": 1}, made.ask()["id"])
    made.amend(plant=oven("degF", -459.67, 1.8))
    assert_allclose(made.agent().history.inputs, [[80.33, 20]])


@pytest.mark.slow
def test_recordings_and_plans_are_converted(tmp_path):
    def valve(size, flow, pressure):
        inputs = [gpenv.Input("u", 0, 9 * size, max_rate=50 * size, unit=flow)]
        return gpenv.Plant(inputs, [gpenv.Response("y", high=9 * size, unit=pressure, scale=size)], [size], dt=0.01)

    made = gpenv.Campaign.init(tmp_path / "c", valve(1, "l/s", "kPa"))
    for seed in range(3):
        u = pandas.read_csv(made.ask()["file"]).u
        pandas.DataFrame({"u": u, "y": u + np.random.default_rng(seed).normal(0, 0.01, len(u))}).to_csv(tmp_path / "r")
        made.tell(file=tmp_path / "r")
    before = made.agent().history
    made.amend(plant=valve(1000, "ml/s", "Pa"))
    after = made.agent().history
    assert_allclose([after.inputs, after.readings], [1000 * before.inputs, 1000 * before.readings])
    assert_allclose(after.forecasts, before.forecasts, atol=1e-12)
    assert 500 < np.mean(made.ask()["inputs"]["u"]) < 9000


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (ENGINE, with_exhaust(unit="bar", high=5), "cannot convert"),
        (ENGINE, with_exhaust(unit="K"), "its high has the same number"),
        (ENGINE, with_exhaust(unit="", high=1153.15), "amend the unit alone"),
        (with_exhaust(unit=""), IN_KELVIN, "amend the unit alone"),
        (with_exhaust(unit="K", high=90), with_exhaust(high=80), "as a difference"),
        (
            replace(ENGINE, inputs=[replace(SPEED, max_step=50), LOAD]),
            replace(ALL_CHANGED, inputs=[replace(ALL_CHANGED.inputs[0], max_step=50), LOAD]),
            "its max_step has the same number",
        ),
    ],
)
def test_a_change_that_leaves_a_number_in_doubt_is_refused(campaign, old, new, cause):
    made = campaign(0, old)
    made.tell({"speed": 1800, "load": 20, "fuel": 1, "exhaust": 70})
    with pytest.raises(gpenv.GpenvError, match=cause):
        made.amend(plant=new)
    assert made.plant == old


@pytest.mark.parametrize(
    ("old", "new", "reading"),
    [
        (with_exhaust(unit=""), ENGINE, 70),
        (ENGINE, with_exhaust(unit="°C", high=900), 70),
        (with_exhaust(unit="K", high=90), with_exhaust(unit="delta_degF", high=150), 126),
        (with_exhaust(high=90), with_exhaust(unit="degF", high=162), 126),
    ],
)
def test_a_label_leaves_the_numbers_and_a_difference_converts_as_one(campaign, old, new, reading):
    made = campaign(0, old)
    made.tell({"speed": 1800, "load": 20, "fuel": 1, "exhaust": 70})
    made.amend(plant=new)
    assert made.agent().history.readings[0, 1] == pytest.approx(reading)


def test_any_unit_may_change_while_nothing_is_stored_in_it(campaign):
    made = campaign(0, ENGINE)
    made.amend(plant=with_exhaust(unit="bar"))
    assert made.plant == with_exhaust(unit="bar")


@pytest.mark.parametrize("option", ["prior", "noise_variance"])
def test_what_holds_only_in_the_old_units_is_refused_and_left_out_of_an_older_journal(campaign, random, option):
    X = random.uniform(ENGINE.low, ENGINE.high, (9, 2))
    prior = {"exhaust": gpenv.make_model("exact", optimize=False).fit(X, 600 + X.prod(axis=1) / 500)}
    made = campaign(0, ENGINE, **{option: prior if option == "prior" else 4.0})
    with pytest.raises(gpenv.GpenvError, match="only in the old units"):
        made.amend(plant=IN_KELVIN)
    as_last_release(made, IN_KELVIN)
    assert not made.agent().playback.priors and not made.agent().model_options


@pytest.mark.parametrize(
    ("new", "reading"),
    [(IN_KELVIN, 973.15), (with_exhaust(unit="K"), 700), (with_exhaust(unit="counts", high=900), 700)],
)
def test_an_older_journal_with_such_an_amendment_opens(campaign, new, reading):
    made = campaign(0, ENGINE)
    made.tell({"speed": 1800, "load": 20, "fuel": 1, "exhaust": 700})
    as_last_release(made, new)
    assert made.agent().history.readings[0, 1] == pytest.approx(reading)
