import json

import numpy as np
import pandas
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import gpenv
from gpenv import kernels
from gpenv.cli import main
from gpenv.discovery import periods

pytestmark = pytest.mark.filterwarnings("ignore:The columns .* hold dates")


@pytest.fixture
def table(random, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    day = np.sort(random.uniform(1000, 1060, 70))
    level = 0.2 * day + 3 * np.sin(2 * np.pi * day / 7) + random.normal(0, 0.3, 70)
    (frame := pandas.DataFrame({"date": "2026-01-02", "day": day, "$level": level})).to_csv("t.csv", index=False)
    return frame


def command(line):
    result = CliRunner().invoke(main, [*line.split(), "--target", "$level", "--json", "--quiet"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.slow
def test_discover_finds_a_cycle_and_a_trend_and_saves_the_model(table, tmp_path):
    found = command("discover t.csv --out m --plot p.png")
    parts = {part["kind"]: part for part in found["components"]}
    assert parts.keys() == {"trend", "periodic", "noise"} and parts["periodic"]["period"] == pytest.approx(7, rel=0.01)
    assert "raises $level by 1" in parts["trend"]["description"] and "in day" in parts["periodic"]["description"]
    assert isinstance(kernels.parse(found["kernel"]), kernels.Sum) and (tmp_path / "p.png").stat().st_size
    assert gpenv.load("m").step([1080.0]) == pytest.approx(216 + 3 * np.sin(2 * np.pi * 1080 / 7), abs=0.7)


@pytest.mark.slow
def test_in_noise_it_finds_noise(random):
    found = gpenv.discover(random.random((60, 2)), random.normal(5, 2, 60))
    assert found.outline == "White" and [part.kind for part in found.components] == ["noise"]
    assert found.components[0].std == pytest.approx(2, rel=0.2)


@pytest.mark.slow
def test_it_finds_a_changepoint_and_its_components_add_up(random):
    x = np.linspace(0, 100, 60)
    found = gpenv.discover(x, 4.0 * (x > 62) + random.normal(0, 0.3, 60))
    assert found.components[0].kind == "step" and " x1 = 6" in found.components[0].description
    assert_allclose(sum(part(x) for part in found.components) + found.model.mean(x), found.model.predict(x))


def test_a_search_that_runs_out_of_time_says_so_and_bad_data_are_refused(table):
    assert not gpenv.discover(table[["day"]], table["$level"], seconds=1e-9).finished
    with pytest.raises(gpenv.GpenvError, match="a target that varies"):
        gpenv.discover(table[["day"]], np.ones(70))


def test_compare_ranks_the_models_and_reports_one_that_fails(table, tmp_path):
    found = command("compare t.csv --models sod,ski,exact --option kernel=Linear+Periodic(period=7) --plot p.svg")
    first, _, last = found["models"]
    assert (found["rows"], found["test_rows"]) == (56, 14) and first["rmse"] < 0.5 and first["coverage"] > 0.7
    assert last["name"] == "ski" and "needs an SE kernel" in last["error"] and (tmp_path / "p.svg").stat().st_size


def test_its_measures_are_those_of_the_predictive_normal():
    class Normal(gpenv.Model):
        def fit(self, X, y):
            return self

        def predict(self, X, return_std=False):
            return (np.zeros(len(X)), np.full(len(X), 3.0)) if return_std else np.zeros(len(X))

    (row,) = gpenv.compare([0, 1], [4, -4], [Normal], test=([0, 1], [0, 10])).models  # the std is then 5
    assert (row["coverage"], row["log_density"]) == (0.5, pytest.approx(-1 - np.log(5 * np.sqrt(2 * np.pi))))
    with pytest.raises(gpenv.GpenvError, match="Did you mean 'size'"):
        gpenv.compare(range(20), range(20), sise=5)


def test_its_plot_has_plain_numbers_on_its_axes():
    rows = [
        {"name": "a", "error": None, "rmse": size, "fit_seconds": size, "predict_seconds": size} for size in (0.1, 3)
    ]
    assert "0.2" in [label.get_text() for label in gpenv.Comparison(rows, 1, 1).plot().axes[0].get_yticklabels()]


def test_copies_of_rows_hide_no_noise(random):
    x = np.arange(48.0)
    x, y = np.tile([x, np.sin(x / 3) + random.normal(0, 0.2, 48)], 3)
    assert gpenv.make_model("exact").fit(x, y).noise_variance == pytest.approx(0.04, rel=0.6)
    assert gpenv.compare(x, y, ["exact"]).models[0]["rmse"] > 0.1


def test_a_period_is_seen_among_very_many_cycles(random):
    x = np.arange(17_520.0)
    assert periods.cycles(x, random.normal(np.sin(2 * np.pi * x / 24)), 1) == [pytest.approx((24, 0.5), abs=0.03)]
