"""What `gpenv fit` chooses by itself."""

import json

import numpy as np
import pandas
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import gpenv
from gpenv.cli import main
from gpenv.fitting import recipes


@pytest.fixture
def fit(tmp_path):
    def run(X, y, *flags):
        pandas.DataFrame(X).add_prefix("x").assign(y=y).to_csv(tmp_path / "t.csv", index=False)
        arguments = ["fit", tmp_path / "t.csv", "--target", "y", "--out", tmp_path / "m", "--json", *flags]
        result = CliRunner().invoke(main, list(map(str, arguments)))
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout), gpenv.load(tmp_path / "m")

    return run


def steps(X):
    return np.sign(X[:, 0]) + abs(X[:, 1]) + np.floor(X[:, 2])


def test_a_smooth_table_keeps_the_plain_model_and_its_error_is_the_noise(fit, random):
    X = random.uniform(-2, 2, (150, 2))
    y = np.sin(X[:, 0]) * X[:, 1] + random.normal(0, 0.1, 150)
    report, model = fit(X, y)
    assert report["kernel"] == "SE" and report["train"]["rmse"] < report["cross_validated"]["rmse"] < 0.13
    assert 0.9 < report["cross_validated"]["in_band"] < 0.99
    assert_allclose(model.predict(X), gpenv.make_model("exact").fit(X, y).predict(X), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("is_sparse", [False, True])
def test_kinks_get_a_rougher_kernel_unless_a_model_is_named(fit, random, monkeypatch, is_sparse):
    if is_sparse:
        monkeypatch.setattr(recipes, "EXACT_ROWS", 100)
        monkeypatch.setattr("gpenv.fitting.tabular.EXACT_ROWS", 100)
    X, new = random.uniform(-2, 2, (2, 300, 3))
    y = steps(X) + random.normal(0, 0.05, 300)
    (chosen, model), (named, plain) = fit(X, y), fit(X, y, "--model", "exact")
    assert "curve" in chosen["kernel"] and chosen["model"] == ("dtc-me" if is_sparse else "exact")
    error, plain_error = (gpenv.metrics.rmse(steps(new), each.predict(new)) for each in (model, plain))
    assert error < 0.7 * plain_error and "kernel" not in named
    assert named["cross_validated"]["rmse"] == pytest.approx(plain_error, rel=0.25)


def test_a_target_that_grows_by_factors_is_learned_as_a_logarithm(fit, random):
    X, new = random.uniform(-2, 2, (2, 200, 2))
    report, model = fit(X, np.exp(2 * X[:, 0] + np.sin(X[:, 1]) + random.normal(0, 0.1, 200)))
    y = np.exp(2 * new[:, 0] + np.sin(new[:, 1]) + random.normal(0, 0.1, 200))
    mean, std = model.predict(new, return_std=True, noisy=True)
    assert "logarithm" in report["kernel"] and 0.9 < np.mean(abs(y - mean) < 1.96 * std) < 0.99
    assert model.input_names == ["x0", "x1"] and model.step({"x1": new[0, 1], "x0": new[0, 0]}) == pytest.approx(
        mean[0]
    )
    with pytest.raises(gpenv.GpenvError, match="targets above 0"):
        model.update(new[:1], [-1.0])


def test_a_band_that_held_out_rows_leave_is_widened(fit, random, monkeypatch):
    monkeypatch.setattr(recipes, "_recipes", lambda X, y: [recipes.PLAIN])  # which fits 40 rows of 20 inputs too well
    X, new = random.normal(size=(40, 20)), random.normal(size=(500, 20))
    y, y_new = X[:, 0] + random.normal(size=40), new[:, 0] + random.normal(size=500)
    shares = []
    for _, model in (fit(X, y), fit(X, y, "--model", "exact")):
        mean, std = model.predict(new, return_std=True, noisy=True)
        shares.append(np.mean(abs(y_new - mean) < 1.96 * std))
    assert shares[1] < 0.85 < shares[0]


def test_a_test_table_or_too_few_rows_give_no_cross_validation(fit, random, tmp_path):
    X = random.normal(size=(30, 1))
    assert "cross_validated" not in fit(X[:6], X[:6, 0])[0]
    assert "cross_validated" not in fit(X, np.sin(X[:, 0]), "--test", tmp_path / "t.csv")[0]
