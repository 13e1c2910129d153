"""What every built-in regression model promises."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpenv
from gpenv.numerics import linalg

every_model = pytest.mark.parametrize("name", ["exact", "dtc-me", "fitc", "prior-mixture"])
single_models = pytest.mark.parametrize("name", ["exact", "dtc-me", "fitc"])


@pytest.fixture
def data(random):
    X = random.uniform(-2, 2, (60, 2))
    return X, np.sin(2 * X[:, 0]) + 0.5 * X[:, 1] ** 2 + 0.05 * random.normal(size=60)


@every_model
def test_learns_a_smooth_function_and_is_unsure_far_from_it(name, data):
    model = gpenv.make_model(name).fit(*data)
    mean, std = model.predict([[0.5, 1.0], [30.0, 30.0]], return_std=True)
    assert mean[0] == pytest.approx(np.sin(1) + 0.5, abs=0.06)
    assert std[1] > 10 * std[0]


@every_model
def test_its_ways_of_predicting_agree(name, data):
    model, X = gpenv.make_model(name).fit(*data), data[0][:5] + 0.1
    mean, std = model.predict(X, return_std=True)
    assert_allclose(model.predict(X), mean)
    assert_allclose([model.step(x) for x in X], mean)
    assert type(model.step(X[0])) is float
    assert_allclose(model.predict(X, return_cov=True)[1].diagonal(), std**2, rtol=1e-5)
    noisy = model.predict(X, return_std=True, noisy=True)[1]
    assert_allclose(np.sqrt(noisy**2 - std**2), 0.05, rtol=0.4)
    assert_allclose(model.predict(X, return_cov=True, noisy=True)[1].diagonal(), noisy**2, rtol=1e-5)
    assert model.predict(np.empty((0, 2)), return_std=True)[1].shape == model.predict(np.empty((0, 2))).shape == (0,)


@every_model
def test_input_gradients_equal_finite_differences(name, data, numeric_gradient):
    model = gpenv.make_model(name, kernel="NeuralNetwork + SE", mean="quadratic", optimize=False).fit(*data)
    X = data[0][:3] + 0.2
    by_mean, by_variance = model.input_gradients(X)
    assert_allclose(by_mean, numeric_gradient(lambda X: model.predict(X).sum(), X), atol=1e-5)
    assert_allclose(by_variance, numeric_gradient(lambda X: np.sum(model.predict(X, True)[1] ** 2), X), atol=1e-6)


@every_model
@pytest.mark.parametrize("X", [[[1.0, 2.0]], [[0.1, 7.0], [0.2, 7.0], [0.4, 7.0]], [[0.1, 0.1]] * 3])
@pytest.mark.parametrize("mean", ["constant", "quadratic"])
def test_one_row_a_constant_target_and_a_constant_column_give_a_sound_model(name, X, mean):
    value, std = gpenv.make_model(name, mean=mean).fit(X, [5] * len(X)).predict([*X, [0.3, 7.0]], return_std=True)
    assert_allclose(value, 5)
    assert np.all((std > 0) & np.isfinite(std))


@every_model
def test_a_constant_column_changes_nothing(name, data):
    X, y = data
    padded = np.column_stack([X, np.full(len(X), 0.1)])
    assert_allclose(
        gpenv.make_model(name).fit(padded, y).predict(padded), gpenv.make_model(name).fit(X, y).predict(X), atol=5e-3
    )


@every_model
def test_results_are_in_the_units_of_the_data(name, data):
    X, y = data
    stretched = X * [1e-3, 1e4] + [7, 1e6]
    mean, std = gpenv.make_model(name).fit(X, y).predict(X[:9], return_std=True)
    large_mean, large_std = (
        gpenv.make_model(name).fit(stretched, 1000 * y + 5000).predict(stretched[:9], return_std=True)
    )
    assert_allclose(large_mean, 1000 * mean + 5000, rtol=1e-5)
    assert_allclose(large_std, 1000 * std, rtol=1e-3)


@single_models
def test_repeated_inputs_average(name, base_gp):
    model = base_gp(name).fit([1, 1, 1, 1], [1, 1, 3, 3])
    mean, std = model.predict([1], return_std=True)
    assert (mean[0], std[0] ** 2) == pytest.approx((1.995012, 0.002494), abs=1e-6)


@every_model
def test_variance_is_not_negative_when_the_covariance_is_nearly_singular(name, base_gp):
    x = np.linspace(0, 1, 10)
    model = base_gp(name, kernel=gpenv.kernels.SE(10.0, 1.0), noise_variance=1e-12).fit(x, x)
    mean, std = model.predict(np.linspace(0, 1, 91), return_std=True)
    assert_allclose(mean, np.linspace(0, 1, 91), atol=1e-3)
    assert np.all((std >= 0) & (std < 1e-3))
    assert np.all(model.predict(x, return_cov=True)[1].diagonal() >= 0)


@single_models
def test_variance_returns_to_the_prior(name, base_gp):
    mean, std = base_gp(name).fit([0, 1, 2], [0, 1, 0]).predict([0.5, 100], return_std=True)
    assert_allclose([mean, std**2], [[0.661668, 0], [0.025020, 1]], atol=1e-6)


@pytest.mark.parametrize("name", ["exact", "dtc-me", "prior-mixture"])
def test_updates_equal_a_refit_and_factorise_only_the_new_row(name, base_gp, data, monkeypatch):
    X, y = 3 * data[0][:12], data[1][:12]
    whole, model = base_gp(name).fit(X, y), base_gp(name).fit(X[:1], y[:1])
    sizes, cholesky = [], linalg.cholesky
    monkeypatch.setattr(linalg, "cholesky", lambda matrix: sizes.append(len(matrix)) or cholesky(matrix))
    for row, value in zip(X[1:], y[1:], strict=True):
        assert model.update(row, value) is model
    assert set(sizes) == {1}
    assert_allclose(model.predict(X + 0.3, return_std=True), whole.predict(X + 0.3, return_std=True), atol=1e-8)
    assert model.step(X[0]) == pytest.approx(whole.step(X[0]), abs=1e-8)
    assert model.log_evidence() == pytest.approx(whole.log_evidence(), abs=1e-8)


@single_models
def test_an_update_keeps_the_hyperparameters(name, data):
    model = gpenv.make_model(name).fit(*data)
    before = model.kernel, model.noise_variance, model.mean.offset
    model.update(data[0] + 9, data[1] + 50)
    assert (model.kernel, model.noise_variance, model.mean.offset) == before


@every_model
def test_integers_give_the_same_floats_and_nothing_is_changed(name):
    X, y = np.array([[0], [1], [2], [4]]), np.array([0, 1, 0, 3])
    floats = X.astype(float)
    model, expected = gpenv.make_model(name).fit(X, y), gpenv.make_model(name).fit(floats, y.astype(float))
    floats += 1  # the model has its own copy
    for _ in range(2):
        assert_array_equal(model.predict(X, return_std=True), expected.predict(X * 1.0, return_std=True))
    assert (X.tolist(), y.tolist()) == ([[0], [1], [2], [4]], [0, 1, 0, 3])


@every_model
def test_a_refit_starts_afresh_and_copies_agree(name, data):
    X, y = data
    model, expected = (gpenv.make_model(name).fit(100 * X[:, :1], y), gpenv.make_model(name).fit(X, y).predict(X))
    model.fit(X, y)
    for each in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert_array_equal(each.predict(X), expected)


@every_model
@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda model: model.fit(np.ones((3, 2)), np.ones(4)), r"y has shape \(4,\), but needs shape \(3,\)"),
        (lambda model: model.fit(np.ones((3, 2)), np.ones((3, 2))), "one value for each row"),
        (lambda model: model.fit(np.ones((3, 2, 2)), np.ones(3)), r"shape \(3, 2, 2\)"),
        (lambda model: model.fit([[1, 2], [3, np.nan]], [1, 2]), r"X holds NaN at index \[1, 1\]"),
        (lambda model: model.fit([[1, 2], [3, 4]], [1, np.inf]), "y holds infinity"),
        (lambda model: model.fit([], []), "empty"),
        (lambda model: model.fit([["a", "b"]], [1]), "real numbers"),
        (lambda model: model.update([[1, 2, 3]], [1]), r"needs shape \(rows, 2\)"),
        (lambda model: model.update([[1, 2]], [np.nan]), "NaN"),
        (lambda model: model.predict(np.ones((2, 3))), r"needs shape \(rows, 2\)"),
        (lambda model: model.predict([[1, np.nan]]), "NaN"),
        (lambda model: model.predict([[1, 2]], return_std=True, return_cov=True), "not for both"),
        (lambda model: model.step([1, 2, 3]), "one point of 2 values"),
        (lambda model: model.step([1, np.inf]), "infinity"),
        (lambda model: model.step([np.nan, 1]), "NaN"),
        (lambda model: type(model)().predict([[1, 2]]), "Call fit"),
    ],
)
def test_a_mistake_is_named_and_leaves_the_model_as_it_was(name, mistake, message, base_gp, data):
    model = base_gp(name).fit(*data)
    before = model.predict(data[0])
    with pytest.raises(gpenv.GpenvError, match=message):
        mistake(model)
    assert_array_equal(model.predict(data[0]), before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise_varianse": 1}, "Did you mean 'noise_variance'"),
        ({"noise_variance": 0}, "above 0"),
        ({"mean": "linaer"}, "Did you mean 'linear'"),
        ({"optimize": "no"}, "True or False"),
        ({"size": 2.5}, "whole number"),
        ({"seed": -1}, "at least 0"),
        ({"kernel": 3}, "not a kernel"),
        ({"priors": {"lengthscales": gpenv.kernels.LogNormal(1)}}, "Did you mean 'lengthscale'"),
    ],
)
def test_a_wrong_option_is_refused_at_once(options, message):
    with pytest.raises(gpenv.GpenvError, match=message):
        gpenv.make_model("dtc-me", **options)
