import numpy as np
import pytest
from scipy import stats

from gpenv.numerics import orthant


@pytest.mark.parametrize("length", range(1, 11))
def test_is_close_to_scipy(length, random):
    for _ in range(5):
        root = random.normal(size=(length, length + 2))
        covariance = root @ root.T
        mean = np.sqrt(covariance.diagonal()) * random.uniform(0, 3, length)
        normal = stats.multivariate_normal(cov=covariance, seed=0)
        normal.abseps, normal.releps = 3e-4, 0  # SciPy 1.15 does not take them as arguments
        expected = normal.cdf(mean)
        assert orthant.probability(mean, covariance) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("lengthscale", [10, 300, 1e9])
@pytest.mark.parametrize("level", [-20, 0, 2.5, 50])
def test_a_long_and_nearly_singular_path_stays_between_the_bounds(lengthscale, level):
    times = np.arange(300)
    covariance, mean = np.exp(-0.5 * ((times - times[:, None]) / lengthscale) ** 2), level + (times / 150 - 1) ** 2
    chances = stats.norm.cdf(mean)
    assert 0.99 * chances.prod() - 1e-15 <= orthant.probability(mean, covariance) <= chances.min()


def test_a_nan_is_never_safe():
    assert orthant.probability(np.array([9, np.nan]), np.eye(2)) == 0
    assert orthant.risk(np.array([9.0, 9]), np.array([1, np.nan]), None, 0.5) == 1


def test_the_bounds_decide_the_easy_cases_and_correlation_the_rest():
    mean, std = np.full(20, 2.0), np.ones(20)
    assert orthant.risk(mean, std, None, 0.01) > 0.01 and orthant.risk(mean, std, None, 0.5) < 0.5
    together = orthant.risk(mean, std, lambda rows: np.ones((len(rows), len(rows))), 0.2)
    apart = orthant.risk(mean, std, lambda rows: np.eye(len(rows)), 0.2)
    assert together < 0.2 and apart == pytest.approx(1 - stats.norm.cdf(2) ** 20, abs=1e-3)
