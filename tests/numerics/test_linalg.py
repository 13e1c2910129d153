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


@pytest.mark.parametrize("count", [1, 20])
def test_adding_outer_products_equals_factorising_the_sum(count, matrix, random):
    rows, factor = random.normal(size=(count, 7)), np.linalg.cholesky(matrix)
    assert_allclose(linalg.with_outer_products(factor, rows), np.linalg.cholesky(matrix + rows.T @ rows), atol=1e-12)
    assert_allclose(factor @ factor.T, matrix)


def test_a_triangular_product_is_the_plain_one(random):
    lower, matrix = np.tril(random.normal(size=(250, 250))), random.normal(size=(250, 9))
    assert_allclose(linalg.triangular_product(lower, matrix.copy()), lower @ matrix, atol=1e-12)
    assert_allclose(linalg.triangular_product(lower, matrix.copy(), transposed=True), lower.T @ matrix, atol=1e-12)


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
