import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from gpenv.kernels import SE, Linear, Matern52, Mean, NeuralNetwork, White
from gpenv_models.hyperparameters import Hyperparameters
from gpenv_models.sparse import correction
from gpenv_models.sparse.evidence import evidence

KERNELS = [SE([0.8, 1.3], 1.5), Matern52(1.0, 0.7) * NeuralNetwork(1.0, 1.0) + Linear(1.0, 0.3) * White(0.2)]
cases = pytest.mark.parametrize("kind", [correction.PLAIN, correction.VARIATIONAL, correction.INDEPENDENT])


@pytest.fixture
def data(random):
    X = random.uniform(-2, 2, (600, 2))
    return X, np.sin(2 * X).sum(axis=1) + 0.3 * random.normal(size=600), random.uniform(-2, 2, (7, 2))


@cases
@pytest.mark.parametrize("kernel", KERNELS)
def test_is_its_definition_whatever_the_memory(kind, kernel, data):
    (X, y, Z), prior = data, Hyperparameters(kernel, Mean(0.2), 0.1)
    nystrom = kernel(X, Z) @ np.linalg.solve(kernel(Z, Z), kernel(Z, X))
    left, noise = np.diag(kernel(X, X) - nystrom), 0.1 + np.diag(kernel(X) - kernel(X, X))
    expected = stats.multivariate_normal.logpdf(y - 0.2, cov=nystrom + np.diag(noise + kind.share * left))
    roomy, tight = (evidence(prior, X, y, Z, kind, memory) for memory in (1e9, 1))
    assert roomy[0] == tight[0] == pytest.approx(expected - kind.penalised * np.sum(left / noise) / 2, rel=1e-8)
    assert_allclose(roomy[2], tight[2])


@cases
@pytest.mark.parametrize("kernel", KERNELS)
def test_its_gradients_equal_finite_differences(kind, kernel, data, numeric_gradient):
    (X, y, Z), prior = data, Hyperparameters(kernel, Mean(0.2), 0.1)
    _, gradient, by_centres = evidence(prior, X, y, Z, kind, 1e9)

    def value(centres=Z, **changes):
        return evidence(prior._replace(**changes), X, y, centres, kind, 1e9)[0]

    pairs = [
        (gradient.kernel, lambda at: value(kernel=kernel.with_log_parameters(at)), kernel.log_parameters),
        (gradient.noise_variance, lambda at: value(noise_variance=float(at)), 0.1),
        (gradient.mean_values.sum(), lambda at: value(mean=Mean(float(at))), 0.2),
        (by_centres, value, Z),
    ]
    for analytic, function, at in pairs:
        assert_allclose(analytic, numeric_gradient(function, at), rtol=1e-5, atol=1e-4)
