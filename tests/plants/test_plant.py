import dataclasses

import numpy as np
import pytest

import gpenv
from gpenv import Input, Plant, Response

TOML = """
safe_start = [2000, 20]

[[inputs]]
name = "speed"
low = 1000
high = 6000

[[inputs]]
name = "load"
low = 0
high = 100
unit = "%"

[[responses]]
name = "fuel"

[[responses]]
name = "exhaust"
low = 200
high = 880
scale = 100
unit = "°C"
"""
ENGINE = Plant(
    [Input("speed", 1000, 6000), Input("load", 0, 100, unit="%")],
    [Response("fuel"), Response("exhaust", low=200, high=880, scale=100, unit="°C")],
    safe_start=[2000, 20],
)


def test_health_is_the_smallest_scaled_distance_to_a_limit():
    assert ENGINE.health([[1, 780], [1, 150], [np.nan, 880]]).tolist() == [1, -0.5, 0]
    assert isinstance(ENGINE.health([1, 780]), float)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_what_is_not_a_number_is_never_safe(value):
    plant = dataclasses.replace(ENGINE, responses=[Response("y", low=0)])
    assert plant.health([value]) < 0
    assert np.isnan(plant.margins([value])).all()


def test_is_frozen_and_survives_as_a_dict():
    with pytest.raises(dataclasses.FrozenInstanceError):
        ENGINE.dt = 1
    dynamic = Plant([Input("u", 0, 1, max_rate=[1, 2])], [Response("y")], [0], dt=0.1)
    assert {Plant.from_dict(plant.to_dict()) for plant in (ENGINE, dynamic)} == {ENGINE, dynamic}


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_reads_toml(tmp_path, encoding, newline):
    (tmp_path / "plant.toml").write_text(TOML, encoding, newline=newline)
    assert Plant.from_toml(tmp_path / "plant.toml") == ENGINE


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("high = 880", "hihg = 880", "Did you mean 'high'"),
        ("high = 880", 'high = "880"', "finite number"),
        ("high = 880", "high = nan", "finite number"),
        ("high = 880", "high = 8,80", "line 21"),
        ("high = 6000", "", "missing .* 'high'"),
        ("high = 6000", "high = 600", "less than high"),
        ("high = 6000", "high = 6000\nmax_rate = 5", "no dt"),
        ("high = 6000", "high = 6000\nmax_rate = [-5, 5]", "above 0"),
        ("[2000, 20]", "[900, 20]", "speed = 900, outside its box .* Move it inside"),
        ("[2000, 20]", "[2000]", "one value for each"),
        ("safe_start", "safestart", "Did you mean 'safe_start'"),
        ('"fuel"', '"load"', "used twice"),
        ("scale = 100", "scale = 0", "above 0"),
    ],
)
def test_a_mistake_in_toml_is_named(tmp_path, old, new, message):
    (tmp_path / "plant.toml").write_text(TOML.replace(old, new), "utf-8")
    with pytest.raises(gpenv.GpenvError, match=f"plant.toml.*{message}"):
        Plant.from_toml(tmp_path / "plant.toml")


def test_what_benches_need_is_read_from_toml_and_stored_whole(tmp_path):
    (tmp_path / "plant.toml").write_text(
        """
        safe_start = [1, 0]
        safe_points = [[10, 1]]
        inputs = [{name = "a", low = 1, high = 100, log = true}, {name = "b", low = 0, high = 9, max_step = 2}]
        responses = [{name = "y", high = 1, max_slope = [1, 0.5]}]
        constraints = [{weights = {a = 1, b = 10}, high = 50}]
        """
    )
    plant = gpenv.Plant.from_toml(tmp_path / "plant.toml")
    assert plant.allows(np.array([[10, 4], [11, 4], [0.5, 0]])).tolist() == [True, False, False]
    assert plant.to_unit(np.array([10, 9])).tolist() == pytest.approx([0.5, 1])
    assert gpenv.Plant.from_dict(plant.to_dict()) == plant


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constraints": [gpenv.Constraint({"x": 1}, low=0.5)]}, "a constraint forbids"),
        ({"constraints": [gpenv.Constraint({"xx": 1}, low=0)]}, "Did you mean 'x'"),
        ({"safe_points": [[2]]}, "outside its box"),
        ({"safe_points": [[1]], "dt": 0.1}, "serves stationary plants"),
    ],
)
def test_a_need_that_cannot_be_met_is_refused(options, message):
    with pytest.raises(gpenv.GpenvError, match=message):
        gpenv.Plant([gpenv.Input("x", 0, 1)], [gpenv.Response("y")], [0], **options)
