import numpy as np
import pytest
from numpy.testing import assert_allclose

from gpenv.numerics import linalg


@pytest.fixture
def matrix(random):
    root = random.normal(size=(7, 9))
    return root @ root.T


def test_extending_equals_factorising_the_whole(matrix):
    grown = linalg.extend(linalg.cholesky(matrix[:4, :4].copy()), matrix[4:, :4], matrix[4:, 4:])
    assert_allclose(grown, np.linalg.cholesky(matrix), atol=1e-12)


def test_adding_an_outer_product_equals_factorising_the_sum(matrix, random):
    vector, factor = random.normal(size=7), np.linalg.cholesky(matrix)
    linalg.add_outer(factor, vector)
    assert_allclose(factor, np.linalg.cholesky(matrix + np.outer(vector, vector)), atol=1e-12)


@pytest.mark.parametrize("shape", [(7,), (1, 7), (3, 7), (0, 7)])
def test_solves_each_row_and_leaves_it_unchanged(matrix, random, shape):
    rows = random.normal(size=shape)
    before = rows.copy()
    assert_allclose(linalg.solve(np.linalg.cholesky(matrix), rows) @ matrix, before, atol=1e-10)
    assert_allclose(rows, before, atol=0)


@pytest.mark.parametrize("corner", [-1.0, np.nan])
def test_a_matrix_without_a_factor_is_an_error(corner):
    with pytest.raises(np.linalg.LinAlgError):
        linalg.cholesky(np.diag([1.0, corner]))
