import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import gpenv
from gpenv.kernels import SE


@pytest.fixture
def data(random):
    X = random.uniform(-3, 3, (600, 2))
    return X, np.sin(X).prod(axis=1) + 0.05 * random.normal(size=600)


@pytest.mark.parametrize("first", [600, 590])
def test_is_the_plain_formula_after_a_fit_or_updates(first, base_gp, data, random):
    (X, y), Z, points, kernel = data, *random.uniform(-3, 3, (2, 12, 2)), SE(1.0, 1.0)
    model = base_gp("fitc", pseudo_inputs=Z).fit(X[:first], y[:first])
    for row in range(first, len(X)):
        model.update(X[row], y[row])
    projection = np.linalg.solve(kernel(Z), kernel(Z, X))
    covariance, cross = kernel(X, Z) @ projection, kernel(points, Z) @ projection
    np.fill_diagonal(covariance, 1.01)
    gain = np.linalg.solve(covariance, cross.T).T
    expected = [gain @ y, np.sqrt(1 - np.sum(gain * cross, axis=1))]
    assert_allclose(model.predict(points, return_std=True), expected, atol=1e-8)
    assert model.log_evidence() == pytest.approx(stats.multivariate_normal.logpdf(y, cov=covariance), rel=1e-9)
    assert_array_equal(model.pseudo_inputs, Z)


def test_moving_the_pseudo_inputs_improves_the_fit(data):
    (X, y), truth = data, np.sin(data[0]).prod(axis=1)
    fixed, moved = (gpenv.make_model("fitc", size=12, steps=steps, sample=200).fit(X, y) for steps in (0, 100))
    assert moved.log_evidence() > fixed.log_evidence() + 100
    assert gpenv.metrics.mse(truth, moved.predict(X)) < 0.5 * gpenv.metrics.mse(truth, fixed.predict(X))


def test_coinciding_pseudo_inputs_count_once(base_gp, data):
    once, twice = (base_gp("fitc", pseudo_inputs=data[0][:9].repeat(count, axis=0)).fit(*data) for count in (1, 2))
    assert_allclose(twice.predict(data[0], return_std=True), once.predict(data[0], return_std=True), atol=1e-6)


def test_duplicates_a_constant_column_and_little_rank_give_a_sound_model(random):
    x = random.random(200).repeat(2)
    X = np.column_stack([x, np.ones(400)])
    model = gpenv.make_model("fitc", size=1000).fit(X, np.sin(3 * x))
    assert len(model.pseudo_inputs) < 30 and abs(model.predict(X) - np.sin(3 * x)).max() < 1e-4


@pytest.mark.parametrize("name", ["fitc", "vfe", "pep", "pitc", "pic", "svgp"])
def test_updates_fill_the_room_that_a_small_fit_has_left(name, base_gp):
    model = base_gp(name).fit([0], [0]).update([1], [1]).update([2], [0])
    assert model.predict([0.5]) == pytest.approx(0.661668, abs=1e-6)
