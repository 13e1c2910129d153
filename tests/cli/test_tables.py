"""`fit` and `predict` on a bench's tables."""

import io
import json

import numpy as np
import pandas
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import gpenv
from gpenv.cli import main

pytestmark = pytest.mark.filterwarnings("always::gpenv.GpenvWarning")


@pytest.fixture
def frame(tmp_path, monkeypatch, random):
    monkeypatch.chdir(tmp_path)
    x = np.linspace(1, 3, 30)
    return pandas.DataFrame({"x": x, "y": 4 + np.sin(x) + 0.05 * random.normal(size=30)})


def run(line):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def test_fit_leaves_out_an_empty_column_and_a_named_code(frame):
    frame.assign(spare=np.nan, y=frame.y.mask(frame.index % 10 == 3, -200)).to_csv("t.csv", index=False)
    result = run("fit t.csv --target y --missing=-200 --json")
    assert "['spare'] are empty" in result.stderr
    assert [json.loads(result.stdout)[key] for key in ("rows", "inputs")] == [27, ["x"]]


def test_fit_names_a_wild_row_and_does_not_learn_from_it(frame):
    frame.assign(y=frame.y.mask(frame.index == 5, 4321.5)).to_csv("t.csv", index=False)
    assert "line 7: y = 4321.5 is wild" in run("fit t.csv --target y --out m").stderr
    assert_allclose(gpenv.load("m").predict(frame.x), frame.y, atol=0.2)


@pytest.mark.parametrize(("lone", "is_wild"), [(15.0, False), (1500.0, True)])
def test_fit_learns_from_a_lone_event_that_is_no_larger_than_others(lone, is_wild, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = np.linspace(0, 1, 60)
    wear = np.maximum(100 * (x - 0.8), 0.01)
    wear[10] = lone
    pandas.DataFrame({"x": x, "y": wear}).to_csv("t.csv", index=False)
    result = run("fit t.csv --target y --json")
    assert ("is wild" in result.stderr) == is_wild and json.loads(result.stdout)["rows"] == 60 - is_wild


def test_fit_joins_several_files_by_their_names_and_in_the_first_ones_units(frame):
    frame[:20].rename(columns={"x": "x [m]"}).to_csv("a.csv", index=False)
    pandas.DataFrame({"y": frame.y, "X [mm]": 1000 * frame.x})[20:].to_csv("b.csv", index=False)
    assert json.loads(run("fit a.csv b.csv --target y --out m --json").stdout)["rows"] == 30
    expected = gpenv.make_model("exact").fit(frame.x.to_numpy(), frame.y.to_numpy()).predict([2.9])
    assert_allclose(gpenv.load("m").predict([2.9]), expected, rtol=1e-4)


def test_with_lags_each_file_is_a_recording(frame):
    frame[:15].to_csv("a.csv", index=False)
    frame[15:].to_csv("b.csv", index=False)
    run("fit b.csv a.csv --target y --output-lags 1 --model exact --out m")
    x, y = ([column[15:].to_numpy(), column[:15].to_numpy()] for column in (frame.x, frame.y))
    expected = gpenv.Narx("exact", output_lags=1, input_lags=0).fit(x, y)
    assert_allclose(gpenv.load("m").simulate(x[0], y[0][:1]), expected.simulate(x[0], y[0][:1]), rtol=1e-4)


@pytest.mark.parametrize("has_several_outputs", [False, True])
def test_predict_gives_a_measurements_std_and_a_row_for_each_row(frame, has_several_outputs):
    model = gpenv.make_model("exact").fit(frame[["x"]], frame.y)
    (gpenv.MultiOutput("exact").fit(frame[["x"]], frame[["y"]]) if has_several_outputs else model).save("m")
    pandas.DataFrame({"x": [1.5, np.nan, 2], "z": [0, np.nan, 0]}).to_csv("t.csv", index=False)
    std = pandas.read_csv(io.StringIO(run("predict m t.csv --noisy").stdout)).iloc[:, 1]
    expected = model.predict([1.5, 2], return_std=True, noisy=True)[1]
    assert_allclose(std, [expected[0], np.nan, expected[1]])
