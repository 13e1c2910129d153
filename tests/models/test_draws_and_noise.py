import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

import gpenv

NEW = np.array([[-1.0], [0.2], [0.2], [3.0], [3.5]])


@pytest.fixture
def data(random):
    X, noises = random.uniform(-2, 2, (80, 1)), random.choice([1e-4, 1.0], 80)
    return X, random.normal(np.sin(2 * X[:, 0]), np.sqrt(noises)), noises


@pytest.mark.parametrize("name", ["exact", "dtc-me", "fitc"])
def test_draws_have_the_posteriors_moments_and_a_seed_repeats_them(name, base_gp, data):
    model = base_gp(name).fit(*data[:2])
    draws, (mean, covariance) = model.sample(NEW, 40_000, seed=1), model.predict(NEW, return_cov=True)
    assert_allclose(draws.mean(axis=0), mean, atol=0.02)
    assert_allclose(np.cov(draws.T), covariance, atol=0.02)
    assert_allclose(draws[:, 1], draws[:, 2], atol=1e-6)
    assert_array_equal(model.sample(NEW, 2, 1), model.sample(NEW, 2, 1))
    assert not np.allclose(model.sample(NEW, 2, 1), model.sample(NEW, 2, 2))


def test_a_model_with_no_joint_covariance_draws_nothing(base_gp, data):
    with pytest.raises(gpenv.GpenvError, match="no joint covariance"):
        base_gp("rbcm").fit(*data[:2]).sample(NEW, 2)


def test_a_known_noise_for_each_row_matches_scikit_learn(data, tmp_path):
    X, y, noises = data
    peer = GaussianProcessRegressor(ConstantKernel() * RBF(), alpha=noises).fit(X, y)
    gpenv.make_model("exact", mean="zero").fit(X, y, noise_variance=noises).save(tmp_path / "model.gpenv")
    model = gpenv.load(tmp_path / "model.gpenv")
    assert model.log_evidence() == pytest.approx(peer.log_marginal_likelihood_value_, abs=1e-3)
    assert_allclose(model.predict(NEW, return_std=True), peer.predict(NEW, return_std=True), atol=0.01)
    assert model.noise_variance == np.median(noises)


def test_an_update_takes_known_noises_too(base_gp, data):
    whole = base_gp().fit(*data)
    parts = base_gp().update(*(each[:30] for each in data)).update(*(each[30:] for each in data))
    assert_allclose(parts.predict(NEW, return_std=True), whole.predict(NEW, return_std=True), atol=1e-6)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda X, y: gpenv.make_model("exact").fit(X, y, noise_variance=[1, 2]), "one value for each row"),
        (lambda X, y: gpenv.make_model("exact").fit(X, y, noise_variance=0 * y), "above 0"),
        (lambda X, y: gpenv.make_model("sod").fit(X, y, noise_variance=y**2), "no noise for each row"),
        (lambda X, y: gpenv.make_model("dtc-me", noise_variance=y**2), "Give one for each row to 'exact'"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(mistake, message, data):
    with pytest.raises(gpenv.GpenvError, match=message):
        mistake(*data[:2])
