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
    assert dataclasses.replace(ENGINE, responses=[Response("y", low=0)]).health([value]) < 0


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
