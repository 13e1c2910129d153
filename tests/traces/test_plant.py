"""How a trace is described, and how its points come in."""

import collections
import dataclasses

import numpy as np
import pandas
import pytest
from numpy.testing import assert_array_equal

import gpenv

X = [gpenv.Input("x", 0, 1)]


def flat(values):
    return np.hstack(list(values.values()))


@pytest.mark.parametrize("length", [1, 5, 6, 7, 60, 1000])
def test_each_point_can_break_each_limit(length):
    plant = gpenv.Plant(X, [gpenv.Response("v", -1, 2, length=length, scale=2), gpenv.Response("y", high=5)], [0])
    spikes = np.eye(length + 1)[:length]
    assert_array_equal(plant.health(3 * spikes), -0.5)
    assert_array_equal(plant.health(-3 * spikes), -1)
    assert plant.health(np.zeros(length + 1)) == 0.5 and len(plant.limits) <= 13


def test_the_stretches_are_those_that_journals_hold_forecasts_for():
    plant = gpenv.Plant(X, [gpenv.Response("v", high=60, length=60)], [0])
    assert plant.margins(np.arange(60)).tolist() == [51, 41, 31, 21, 11, 1]


@pytest.mark.parametrize("gap", [np.nan, np.inf, -np.inf])
def test_a_gap_is_never_safe_and_hides_no_violation(kiln, gap):
    values = kiln.truth([0.2, 0.2])
    values["wall"][3] = gap
    assert kiln.plant.health(values) == -np.inf
    of_wall = [limit.name == "wall" for limit in kiln.plant.limits]
    assert np.isnan(kiln.plant.margins(values)).tolist() == of_wall
    values["wall"][2] = 710
    assert np.nanmin(kiln.plant.margins(values)) == -10


def test_it_is_taken_in_any_form(kiln):
    plant, one, two = kiln.plant, kiln.truth([0.2, 0.3]), kiln.truth([0.4, 0.1])
    row, rows = flat(one), np.array([flat(one), flat(two)])
    backwards = dict(reversed(one.items()))
    by_point = pandas.DataFrame(rows, columns=plant.layout.names).iloc[:, ::-1]
    named = collections.namedtuple("Named", backwards)(**backwards)
    for given in (backwards, row, row.tolist(), tuple(one.values()), pandas.Series(one), by_point.iloc[0], named):
        assert_array_equal(plant.response_rows("obs", given), [row])
    by_name = {name: [one[name], two[name]] for name in one}
    nested = [list(one.values()), list(two.values())]
    for given in ([one, two], by_name, rows.tolist(), list(rows), nested, pandas.DataFrame([one, two]), by_point):
        assert_array_equal(plant.response_rows("obs", given), rows)
    assert_array_equal(plant.response_rows("obs", [*nested, nested[0]]), [*rows, row])
    assert_array_equal(plant.values_of("swing", rows), [one["swing"], two["swing"]])
    assert plant.values_of("heat", row) == 0.5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda values: values | {"wall": values["wall"][1:]}, "wall has 23 points, and this trace has length = 24"),
        (lambda values: values | {"wall": 400.0}, "wall is one number"),
        (lambda values: values | {"wall": values["wall"][:, None]}, r"wall has shape \(24, 1\)"),
        (lambda values: [values["wall"], 0.4, values["swing"][:4]], "swing has 4 points"),
        (lambda values: {"heat": 1.0}, "has no 'wall'"),
        (lambda values: flat(values)[1:], r"wall \(24 points\)"),
        (lambda values: [400, 0.4, 0], r"wall \(24 points\)"),
    ],
)
def test_a_wrong_length_is_named(kiln, change, message):
    wrong = change(kiln.truth([0.2, 0.2]))
    with pytest.raises(gpenv.GpenvError, match=message):
        gpenv.make_agent("sobol", kiln.plant).update([0.2, 0.2], wrong)
    with pytest.raises(gpenv.GpenvError, match=message):
        gpenv.FunctionEnv(kiln.plant, lambda x: wrong).reset()


def test_a_description_has_the_length_only_of_a_trace(kiln, tmp_path):
    described = kiln.plant.to_dict()
    assert [each.get("length", "none") for each in described["responses"]] == [24, "none", 10]
    assert gpenv.Plant.from_dict(described) == kiln.plant
    (tmp_path / "p.toml").write_text(
        'safe_start = [0]\ninputs = [{name = "x", low = 0, high = 1}]\nresponses = [{name = "v", high = 1, length = 7}]'
    )
    assert gpenv.Plant.from_toml(tmp_path / "p.toml").responses[0].length == 7


@pytest.mark.parametrize("length", [0, -1, 2.5, "60", True, 5001])
def test_a_length_is_a_whole_number_up_to_a_limit(length):
    with pytest.raises(gpenv.GpenvError, match="length of 'v'"):
        gpenv.Response("v", high=1, length=length)


def test_what_cannot_take_a_trace_says_so(kiln, tmp_path):
    plant = kiln.plant
    refused = {
        "length serves stationary": lambda: dataclasses.replace(plant, dt=0.1),
        "limit of 16,000": lambda: gpenv.Plant(X, [gpenv.Response(name, length=5000) for name in "abcd"], [0]),
        "'wall_3' is a point": lambda: gpenv.Plant(X, [*plant.responses, gpenv.Response("wall_3")], [0]),
        "'wall' is a trace.*goal": lambda: gpenv.make_agent("safe-opt", plant, minimize="wall"),
        "'swing' is a trace.*goal": lambda: gpenv.make_agent("safe-opt", plant, maximize="heat", where={"swing": 0}),
        "'wall' is a trace.*prior": lambda: gpenv.make_agent("safe-al", plant, prior={"wall": lambda X: X[:, 0]}),
        "'wall' is a trace.*driver": lambda: gpenv.connect(plant, tmp_path / "bench.toml"),
    }
    for message, call in refused.items():
        with pytest.raises(gpenv.GpenvError, match=message):
            call()


def test_an_env_gives_flat_rows(kiln):
    env = kiln.env(render_mode="rgb_array")
    obs, _ = env.reset(seed=0)
    assert obs.shape == env.observation_space.shape == (35,) and obs in env.observation_space
    assert_array_equal(env.truth([[0.5, 0.1]]), [flat(kiln.truth([0.5, 0.1]))])
    assert [env.step(x)[4]["cost"] for x in ([0.7, 0.7], [0.1, 0.9])] == [0, 1]
    assert env.render().ndim == 3
