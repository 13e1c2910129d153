import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose

import gpenv


def physics(X):
    return 3 * X[:, 0] ** 2 + X[:, 1]


@pytest.fixture
def data(random):
    X = random.uniform(-1, 1, (60, 2))
    return X, physics(X) + 0.1 * np.sin(3 * X[:, 1]) + random.normal(0, 0.001, 60)


def test_it_learns_the_difference_and_follows_the_physics_past_the_data(data):
    model, far = gpenv.Residual(physics, "dtc-me", size=30).fit(*data), np.array([[10.0, 0.5]])
    assert model.model.size == 30
    assert_allclose(model.predict(data[0]), data[1], atol=0.005)
    assert model.step(far[0]) == pytest.approx(physics(far)[0], abs=0.3)
    assert_allclose(model.sample(data[0][:5], 3), np.tile(data[1][:5], (3, 1)), atol=0.01)


def test_loading_asks_for_the_function_again_and_checks_it(data, tmp_path):
    model, path = gpenv.Residual(physics, "exact").fit(*data), tmp_path / "model.gpenv"
    model.save(path)
    with pytest.raises(gpenv.GpenvError, match=r"function physics.*gpenv.load\(path, prior=...\)"):
        gpenv.load(path)
    with pytest.raises(gpenv.GpenvError, match="other values"):
        gpenv.load(path, prior=lambda X: 1.001 * physics(X))
    loaded = gpenv.load(path, prior=physics)
    assert_allclose(*(each.update([[2, 2]], [14]).predict(2 * data[0], return_std=True) for each in (loaded, model)))


def test_a_model_as_the_prior_finds_its_own_columns_and_is_saved_along(data, tmp_path):
    table = pandas.DataFrame(data[0], columns=["a", "b"])
    prior = gpenv.make_model("exact").fit(table[["b"]], 5 * table.b)
    gpenv.Residual(prior, "exact").fit(table, 5 * table.b + table.a).save(tmp_path / "model.gpenv")
    assert gpenv.load(tmp_path / "model.gpenv").step({"b": 0.5, "a": 0.1}) == pytest.approx(2.6, abs=0.01)


def test_it_serves_a_narx(random, tmp_path):
    def lag(rows):
        return 0.8 * rows[:, 0] + rows[:, 1]

    u, y = random.normal(size=150), np.zeros(150)
    for t in range(1, 150):
        y[t] = 0.8 * y[t - 1] + u[t] + 0.1 * np.tanh(u[t])
    gpenv.Narx(gpenv.Residual, input_lags=0, prior=lag, size=20).fit(u, y).save(tmp_path / "model.gpenv")
    assert_allclose(gpenv.load(tmp_path / "model.gpenv", prior=lag).simulate(u, [0]), y, atol=0.01)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda X, y: gpenv.Residual(3.0), "must be a model, or a function"),
        (lambda X, y: gpenv.Residual(physics, sise=3), "Did you mean 'size'"),
        (lambda X, y: gpenv.Residual(physics, "laplace"), "classifier"),
        (lambda X, y: gpenv.Residual(physics, gpenv.make_model("exact"), starts=1), "already made"),
        (lambda X, y: gpenv.Residual(lambda X: X).fit(X, y), "one value for each row"),
        (lambda X, y: gpenv.Residual(lambda X: np.nan * physics(X)).fit(X, y), "holds NaN"),
        (lambda X, y: gpenv.Residual(physics).predict(X), "no data yet"),
        (lambda X, y: gpenv.export_c(gpenv.Residual(physics).fit(X, y), "never"), "prior is code"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(mistake, message, data):
    with pytest.raises(gpenv.GpenvError, match=message):
        mistake(*data)


def test_its_model_may_have_choices(base_gp):
    inner = gpenv.WithChoices(base_gp(), ["speed", gpenv.Choice("fuel", ["petrol", "diesel"])])
    prior = base_gp().fit(pandas.DataFrame({"speed": [0.0, 1.0, 2.0]}), [0.0, 1.0, 2.0])
    table = pandas.DataFrame({"fuel": ["petrol", "diesel"] * 2, "speed": [0.0, 0.0, 2.0, 2.0]})
    y = [0.0, 1.0, 2.0, 3.0]
    assert gpenv.Residual(prior, inner).fit(table, y).predict(table) == pytest.approx(y, abs=0.05)
