import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as peer

import gpenv
from gpenv.kernels import SE, LogNormal, Matern52, Mean
from gpenv_models import exact, learning
from gpenv_models.hyperparameters import Space, Wishes


@pytest.fixture
def data(random):
    X = random.normal(size=(80, 3))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] + 0.1 * random.normal(size=80)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(SE([0.8, 2, 3], 1.7), 1.7 * peer.RBF([0.8, 2, 3])), (Matern52(1.2, 0.5), 0.5 * peer.Matern(1.2, nu=2.5))],
)
def test_equals_scikit_learn(ours, theirs, normalize, base_gp, data, random):
    model, X = base_gp(kernel=ours, normalize=normalize).fit(*data), random.normal(size=(30, 3))
    reference = GaussianProcessRegressor(theirs, alpha=0.01, optimizer=None).fit(*data)
    assert_allclose(model.predict(X, return_std=True), reference.predict(X, return_std=True), rtol=0, atol=1e-8)
    assert_allclose(model.predict(X, return_cov=True)[1], reference.predict(X, return_cov=True)[1], rtol=0, atol=1e-8)
    assert model.log_evidence() == pytest.approx(reference.log_marginal_likelihood_value_, abs=1e-8)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_learns_an_evidence_as_high_as_scikit_learn(data):
    reference = GaussianProcessRegressor(1.0 * peer.RBF(np.ones(3)) + peer.WhiteKernel(0.1)).fit(*data)
    model = gpenv.make_model("exact", mean="zero").fit(*data)
    assert model.log_evidence() > reference.log_marginal_likelihood_value_ - 0.01
    assert model.kernel.lengthscale[2] > 20 * model.kernel.lengthscale[0]
    assert model.noise_variance == pytest.approx(0.01, rel=0.5)


def test_the_objective_has_the_gradient_of_its_finite_differences(data, random, numeric_gradient, monkeypatch):
    monkeypatch.setattr(learning, "_NOISE_FLOOR", 0.01)  # large enough to show in the gradient
    priors = {"lengthscale": LogNormal(2.0, 0.5), "noise_variance": LogNormal(0.1)}
    space = Space(Wishes.checked("Matern32 + Linear", "quadratic", None, True, priors), *data)
    vector = space.first + 0.3 * random.normal(size=len(space.first))
    expected = numeric_gradient(lambda v: learning.log_posterior(exact.evidence, space, *data, v)[0], vector)
    assert_allclose(learning.log_posterior(exact.evidence, space, *data, vector)[1], expected, rtol=1e-5, atol=1e-5)


def test_priors_pull_and_bound(data):
    priors = {
        "lengthscale": LogNormal(0.5, 0.001),
        "variance": LogNormal(1, low=9),
        "noise_variance": LogNormal(1, low=0.2, high=0.2),
    }
    model = gpenv.make_model("exact", priors=priors).fit(*data)
    assert_allclose(
        [*model.kernel.lengthscale, model.kernel.variance, model.noise_variance], [0.5, 0.5, 0.5, 9, 0.2], rtol=1e-3
    )


def test_further_starts_escape_a_poor_first_one(random):
    x = random.uniform(0, 10, 80)
    y, poor = (np.sin(4 * x) + 0.05 * random.normal(size=80), {"kernel": SE(300.0, 1e-4), "noise_variance": 0.5})
    assert gpenv.make_model("exact", starts=1, **poor).fit(x, y).noise_variance > 0.3
    assert gpenv.make_model("exact", **poor).fit(x, y).noise_variance < 0.01


def test_many_rows_give_the_same_optimum_with_or_without_scouting(random):
    X = random.normal(size=(650, 2))
    y = np.sin(2 * X[:, 0]) + 0.02 * X[:, 1] + 0.1 * random.normal(size=650)
    scouted = gpenv.make_model("exact").fit(X, y).log_evidence()
    assert scouted == pytest.approx(
        gpenv.make_model("exact", starts=1, scout_rows=1000).fit(X, y).log_evidence(), abs=0.1
    )


def test_a_failed_start_is_passed_over_and_if_all_fail_the_old_model_stays(data, monkeypatch):
    model, evidence, calls = gpenv.make_model("exact"), exact.evidence, []
    expected = gpenv.make_model("exact").fit(*data).log_evidence()

    def failing(times):
        def evidence_or_failure(*arguments):
            calls.append(1)
            if len(calls) <= times:
                raise np.linalg.LinAlgError
            return evidence(*arguments)

        return evidence_or_failure

    monkeypatch.setattr(exact, "evidence", failing(1))
    assert model.fit(*data).log_evidence() == pytest.approx(expected, abs=0.05)
    before = model.predict(data[0])
    monkeypatch.setattr(exact, "evidence", failing(np.inf))
    with pytest.raises(gpenv.GpenvError, match="any of 3 starts, so the model is unchanged"):
        model.fit(data[0], -data[1])
    assert_array_equal(model.predict(data[0]), before)


def test_a_singular_covariance_names_the_remedy(base_gp):
    with pytest.raises(gpenv.GpenvError, match="larger noise_variance"):
        base_gp(noise_variance=1e-30).fit([1, 1], [1, 2])


def test_a_model_of_noise_free_data_can_take_its_own_rows_again():
    x = np.linspace(0, 1, 50)
    model = gpenv.make_model("exact").fit(x, x**2).update(np.tile(x, 4), np.tile(x**2, 4))
    assert model.step(0.505) == pytest.approx(0.505**2, abs=1e-5)


@pytest.mark.parametrize(
    ("mean", "expected"), [("linear", lambda x: 1 + 2 * x), ("quadratic", lambda x: 1 + 2 * x - x**2)]
)
def test_a_fitted_mean_extrapolates(mean, expected, random):
    x = random.uniform(-1, 1, 50)
    model = gpenv.make_model("exact", mean=mean).fit(x + 1000, expected(x) + 0.01 * random.normal(size=50))
    assert model.step(1005) == pytest.approx(expected(5), rel=0.03)


@pytest.mark.parametrize(("mean", "far"), [("zero", 0), (7, 7), (Mean(1, [2]), 2e6 + 1)])
def test_a_given_mean_is_kept(mean, far):
    assert gpenv.make_model("exact", kernel=SE(1.0), mean=mean, optimize=False).fit([0, 1], [50, 60]).step(1e6) == far


def test_too_many_rows_for_memory_are_refused_before_any_work(monkeypatch):
    monkeypatch.setattr(learning, "learn", None)
    with pytest.raises(gpenv.GpenvError, match=r"2,000,000 points needs .* GB of memory.*dtc-me"):
        gpenv.make_model("exact").fit(np.arange(2e6), np.arange(2e6))
