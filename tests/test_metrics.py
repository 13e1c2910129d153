import math

import numpy as np
import pytest

import gpenv
from gpenv import metrics

TRUE, PREDICTED = [0, 2, 4, 10], [1, 2, 1, 10]


def test_regression_errors():
    assert metrics.mse(TRUE, PREDICTED) == 2.5
    assert metrics.rmse(TRUE, PREDICTED) == math.sqrt(2.5)
    assert metrics.nmse(TRUE, PREDICTED) == pytest.approx(2.5 / (56 / 3))
    assert metrics.nrmse(TRUE, PREDICTED) == 2 * metrics.nrmse(TRUE, PREDICTED, training=[0, 20]) == math.sqrt(2.5) / 10
    assert (metrics.max_error(TRUE, PREDICTED), metrics.normalized_max_error(TRUE, PREDICTED)) == (3, 0.3)


def test_classification_errors():
    true, predicted = [1, 1, 1, -1, -1], [True, True, False, True, False]
    assert (metrics.sensitivity(true, predicted), metrics.specificity(true, predicted)) == (2 / 3, 0.5)
    assert metrics.classification_error(true, predicted) == 0.4


def test_a_measure_with_nothing_to_divide_by_is_nan():
    assert all(map(math.isnan, [metrics.nmse([1], [2]), metrics.nrmse([1, 1], [2, 1]), metrics.specificity([1], [1])]))


def test_a_column_is_not_broadcast_against_a_row():
    assert metrics.mse([[0], [2], [4], [10]], PREDICTED) == 2.5
    with pytest.raises(gpenv.GpenvError, match="one length"):
        metrics.mse(TRUE, [1])


def test_coverage_counts_the_cells_of_the_phase_space_that_were_visited():
    plant = gpenv.Plant([gpenv.Input("u", 0, 20, max_rate=1)], [gpenv.Response("y")], [0], dt=1)
    assert gpenv.metrics.phase_space_coverage(plant, np.zeros(9)) == 1 / 400
    assert gpenv.metrics.phase_space_coverage(plant, np.arange(0, 20, 0.25)) == 21 / 400
