import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist

import gpenv
from gpenv.numerics import kriging


def plain_forecast(places, values, target):
    """Ordinary kriging by its textbook formulas, for each ratio, and then weighted by the restricted likelihood."""
    length, count, ones = 3 * cdist(places, [target]).max(), len(values), np.ones(len(values))
    kernel, parts = gpenv.kernels.Matern52(length, 1.0), []
    for ratio in kriging._RATIOS:
        covariance, cross = ratio * kernel(places, places) + np.eye(count), ratio * kernel(places, [target])[:, 0]
        inverse = np.linalg.inv(covariance)
        precision = ones @ inverse @ ones
        residuals = values - ones @ inverse @ values / precision
        noise = residuals @ inverse @ residuals / (count - 1)
        mean = values[0] - residuals[0] + cross @ inverse @ residuals
        variance = noise * (ratio + 1 - cross @ inverse @ cross + (1 - ones @ inverse @ cross) ** 2 / precision)
        evidence = -(np.linalg.slogdet(covariance)[1] + np.log(precision) + (count - 1) * np.log(noise)) / 2
        parts.append((evidence, mean, variance + mean**2, noise))
    evidence, *moments = np.transpose(parts)
    mean, square, noise = np.average(moments, axis=1, weights=np.exp(evidence - evidence.max()))
    return mean, np.sqrt(square - mean**2), np.sqrt(noise)


@pytest.mark.parametrize("noise", [0.001, 0.1, 3])
def test_the_forecast_is_that_of_the_plain_formulas(random, noise):
    places = random.random((15, 2))
    values = random.normal(np.sin(places @ [2, 1]), noise)
    rows, _ = kriging.nearest(places, np.ones(15, bool), 14, 10)
    expected = plain_forecast(places[rows], values[rows], places[14])
    assert_allclose(kriging.forecast(places, values, rows, 14), expected, rtol=1e-5)


def test_the_nearest_rows_are_usable_and_in_order(random):
    places, usable = random.random((40, 3)), random.random(40) < 0.7
    distances = np.where(usable & (np.arange(40) != 7), cdist(places, places[[7]])[:, 0], np.inf)
    rows, found = kriging.nearest(places, usable, 7, 6)
    assert rows.tolist() == np.argsort(distances)[:6].tolist() and found == pytest.approx(distances[rows])


def test_a_third_of_all_pairs_differ_by_less_than_the_usual_difference(random):
    values = random.normal(size=12)
    assert kriging.usual_difference(values, np.arange(12)) == np.sort(pdist(values[:, None]))[21]
