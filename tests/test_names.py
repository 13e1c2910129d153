"""Names count wherever they are given."""

from collections import namedtuple

import numpy as np
import pandas
import pyarrow
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpenv

INPUTS = [gpenv.Input("speed", 0, 100), gpenv.Input("load", 0, 100)]
RESPONSES = [gpenv.Response("fuel"), gpenv.Response("exhaust", high=880)]
PLANT = gpenv.Plant(INPUTS, RESPONSES, [80, 20])

FORMS = {
    "dict": dict,
    "Series": pandas.Series,
    "DataFrame": lambda row: pandas.DataFrame([row]),
    "dict of columns": lambda row: {name: [value] for name, value in row.items()},
    "list of dicts": lambda row: [row],
    "named tuple": lambda row: namedtuple("Row", row)(**row),
    "record array": lambda row: pandas.DataFrame([row]).to_records(index=False),
    "Arrow table": lambda row: pyarrow.Table.from_pylist([row]),
}
forms = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@forms
def test_an_agent_takes_them(form):
    agent = gpenv.make_agent("safe-al", PLANT)
    for _ in range(4):
        agent.update(form({"load": 20, "speed": 80}), form({"exhaust": 700, "note": 5, "fuel": 2}))
    assert agent.is_safe(form({"load": 20, "speed": 80})) and not agent.is_safe(form({"load": 80, "speed": 20}))
    assert_array_equal(agent.forecast(form({"load": 20, "speed": 80})), agent.forecast(np.array([80.0, 20])))
    agent.update([80, 20], form({"exhaust": 950, "fuel": 2}))
    assert agent.history.responses[-1].tolist() == [2, 950] and not agent.history.healthy[-1]
    assert agent.history.inputs.tolist() == [[80, 20]] * 5


@forms
def test_a_plant_and_its_env_take_them(form):
    assert np.ravel(PLANT.health(form({"exhaust": 950, "fuel": 2}))) == -70
    assert np.ravel(PLANT.to_unit(form({"load": 20, "speed": 80}))).tolist() == [0.8, 0.2]
    env = gpenv.FunctionEnv(PLANT, lambda x: form({"exhaust": 10 * x[0], "fuel": x[1]}))
    env.reset(seed=0)
    obs, *_, info = env.step(form({"load": 20, "speed": 90}))
    assert obs.tolist() == [20, 900] and info["cost"] == 1


@forms
def test_a_plan_may_have_them(form):
    agent = type("Naming", (gpenv.Agent,), {"plan": lambda self: form({"load": 20, "speed": 80})})(PLANT)
    assert agent.step().tolist() == [80, 20]


@forms
def test_a_model_takes_them(form, random):
    X = pandas.DataFrame(random.uniform(0, 1, (20, 2)), columns=["a", "b"])
    y, point = X.a + 3 * X.b, form({"b": 0.2, "a": 0.8})
    for model in (gpenv.make_model("exact", starts=1).fit(X, y), gpenv.MultiOutput("exact", starts=1).fit(X, y)):
        assert_allclose([np.ravel(model.predict(point)), np.ravel(model.step(point))], 1.4, atol=0.01)
    narx = gpenv.Narx("exact", output_lags=0, input_lags=0, starts=1).fit(X, y)
    narx.reset(point)
    assert narx.step(point) == pytest.approx(1.4, abs=0.01)


def test_a_model_learns_them_from_a_dict():
    model = gpenv.make_model("exact", starts=1).fit({"a": [0, 1, 0, 1], "b": [0, 0, 1, 1]}, [0, 1, 3, 4])
    assert model.input_names == ["a", "b"] and model.step({"b": 1, "a": 0}) == model.step([0, 1])


def test_the_safe_start_may_have_them():
    plant = gpenv.Plant(INPUTS, RESPONSES, {"load": 20, "speed": 80}, safe_points=[{"load": 1, "speed": 2}])
    assert (plant.safe_start, plant.safe_points) == ((80, 20), ((2, 1),))


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_name_that_is_lacking_is_an_error(form):
    with pytest.raises(gpenv.GpenvError, match=r"obs has no column 'exhaust'.*'Exhaust'"):
        gpenv.make_agent("sobol", PLANT).update([80, 20], form({"Exhaust": 950, "fuel": 2}))


def test_labels_that_name_no_signal_leave_the_order_as_it_is():
    agent = gpenv.make_agent("sobol", PLANT)
    agent.update(pandas.DataFrame([[80, 20]]), pandas.Series([2, 700]))
    assert agent.history.responses.tolist() == [[2, 700]]
    lone = gpenv.make_agent("sobol", gpenv.Plant(INPUTS[:1], RESPONSES[1:], [80]))
    table = pandas.DataFrame({"speed": [1, 2], "exhaust": [3, 4]}, index=["first", "second"])
    lone.update(table.speed, table.exhaust)
    assert lone.history.responses.tolist() == [[3], [4]]


def test_a_model_learns_them_from_rows():
    rows = [pandas.Series(row) for row in ({"a": 0, "b": 0}, {"b": 0, "a": 1}, {"b": 1, "a": 0}, {"a": 1, "b": 1})]
    named, plain = (gpenv.make_model("exact").fit(X, [0, 1, 3, 4]) for X in (rows, [[0, 0], [1, 0], [0, 1], [1, 1]]))
    assert named.step({"b": 1, "a": 0}) == plain.step([0, 1])
