import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

import gpenv
from gpenv.kernels import SE
from gpenv_models import laplace, learning
from gpenv_models.hyperparameters import Space, Wishes


@pytest.fixture
def mixed(random):
    X = random.uniform(-2, 2, (25, 2))
    health = 1.5 - np.sum(X**2, axis=1) + 0.1 * random.normal(size=25)
    return X, np.sign(health), np.where(abs(health) < 1, health, np.nan)


def test_equals_a_plain_laplace_approximation(base_gp, mixed):
    X, labels, values = mixed
    known, inverse = ~np.isnan(values), np.linalg.inv(SE()(X))

    def log_likelihoods(g):
        return np.where(known, stats.norm.logpdf(np.nan_to_num(values), g, 0.1), stats.norm.logcdf(labels * g))

    def slopes(g):
        return (log_likelihoods(g + 1e-4) - log_likelihoods(g - 1e-4)) / 2e-4

    mode = optimize.root(lambda g: slopes(g) - inverse @ g, np.zeros(25)).x
    precision = inverse + np.diag((slopes(mode - 1e-3) - slopes(mode + 1e-3)) / 2e-3)
    evidence = log_likelihoods(mode).sum() - 0.5 * (mode @ inverse @ mode + np.linalg.slogdet(SE()(X) @ precision)[1])
    model = base_gp("laplace").fit(X, labels, values)
    mean, covariance = model.predict(X, return_cov=True)
    assert_allclose(mean, mode, atol=1e-6)
    assert_allclose(covariance, np.linalg.inv(precision), atol=1e-6)
    assert model.log_evidence() == pytest.approx(evidence, abs=1e-5)


def test_with_values_alone_it_is_the_exact_model(base_gp, random):
    X, y = random.normal(size=(20, 2)), random.normal(size=20)
    model, exact = base_gp("laplace").fit(X, np.zeros(20), y), base_gp().fit(X, y)
    assert_allclose(model.predict(X + 0.3, return_std=True), exact.predict(X + 0.3, return_std=True), atol=1e-9)
    assert model.log_evidence() == pytest.approx(exact.log_evidence())


def test_the_probability_is_the_expected_probit(base_gp, mixed):
    model = base_gp("laplace").fit(*mixed)
    (mean,), (std,) = model.predict([[1.5, 1.9]], return_std=True)
    expected, _ = integrate.quad(lambda g: stats.norm.cdf(g) * stats.norm.pdf(g, mean, std), -20, 20, points=[mean])
    assert model.probability([[1.5, 1.9]])[0] == pytest.approx(expected)


def test_gradients_equal_finite_differences(base_gp, mixed, random, numeric_gradient):
    X, labels, values = mixed
    space = Space(Wishes.checked("SE", "linear", None, True, None), X, labels)
    targets = np.column_stack([labels, values])
    vector = space.first + 0.3 * random.normal(size=len(space.first))
    expected = numeric_gradient(
        lambda v: learning.log_posterior(laplace.evidence, space, X, targets, v)[0], vector, 1e-5
    )
    assert_allclose(
        learning.log_posterior(laplace.evidence, space, X, targets, vector)[1], expected, rtol=1e-5, atol=1e-6
    )
    model = base_gp("laplace").fit(*mixed)
    assert_allclose(
        model.input_gradients(X[:2])[1],
        numeric_gradient(lambda X: np.sum(model.predict(X, True)[1] ** 2), X[:2]),
        atol=1e-7,
    )


def test_learning_finds_the_input_that_decides(random):
    X, points = random.normal(size=(120, 2)), random.normal(size=(500, 2))
    labels = np.sign(np.sin(3 * X[:, 0]))
    model = gpenv.make_model("laplace").fit(X, labels)
    assert model.log_evidence() > gpenv.make_model("laplace", optimize=False).fit(X, labels).log_evidence() + 20
    assert gpenv.metrics.classification_error(np.sin(3 * points[:, 0]), model.probability(points) - 0.5) < 0.08


def test_an_update_equals_a_refit(base_gp, mixed):
    model = base_gp("laplace").fit(*(part[:20] for part in mixed)).update(*(part[20:] for part in mixed))
    assert_allclose(model.probability(mixed[0]), base_gp("laplace").fit(*mixed).probability(mixed[0]))


def test_survives_one_class_and_a_label_that_contradicts_a_sure_prior(base_gp):
    assert np.all(gpenv.make_model("laplace").fit([0, 1, 2], [1, 1, 1]).probability([0, 1]) > 0.7)
    assert base_gp("laplace", mean=60).fit([0, 9], [-1, 1]).predict([0, 9]) == pytest.approx([30, 60], abs=0.1)


@pytest.mark.parametrize(
    ("labels", "values", "message"),
    [([1, 0], None, "Row 1 has the label 0"), ([1, 1], [0.5], "shape"), ([1, 1], [0, np.inf], "infinity")],
)
def test_mistakes_are_named(labels, values, message):
    with pytest.raises(gpenv.GpenvError, match=message):
        gpenv.make_model("laplace").fit([0, 1], labels, values)
