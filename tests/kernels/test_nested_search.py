import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpenv
from gpenv.discovery import structures
from gpenv.kernels import SE

A, B, C = (SE(0.3, 1.0, columns=[k]) for k in range(3))


def test_a_bracket_is_its_terms_with_fewer_hyperparameters(random):
    nested, X = (((((A,), (B,))), C),), random.random((9, 3))
    flat = structures.expanded(nested)
    assert (structures.outline(nested), structures.outline(flat)) == ("(SE1 + SE2) * SE3", "SE1 * SE3 + SE2 * SE3")
    assert_allclose(structures.kernel_of(nested)(X), structures.kernel_of(flat)(X))
    assert structures.parameter_count(nested) == structures.parameter_count(flat) - 1


@pytest.mark.slow
def test_the_nested_search_keeps_a_product_of_a_sum(random):
    X = random.random((150, 3))
    y = random.multivariate_normal(np.zeros(150), ((A + B) * C)(X) + 0.01 * np.eye(150))
    found = gpenv.discover(X, y, nested=True, seconds=600)
    assert found.outline == "(SE1 + SE2) * SE3" and len(found.components) == 3
    assert_allclose(found.kernel(X), found.model.kernel(X) + found.model.noise_variance * np.eye(150))
