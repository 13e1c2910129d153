import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.gaussian_process import kernels as peer

import gpenv
from gpenv import kernels as k

SCALES = [0.7, 1.3, 2.0, 0.9, 1.1]
STANDARD = [
    k.SE(SCALES, 1.5),
    k.SE(0.8),
    k.Matern12(SCALES, 0.5),
    k.Matern32(SCALES, 2.0),
    k.Matern52([0.6, 1.4], 2.0, columns=[3, 0]),
    k.RationalQuadratic(SCALES, 1.2, alpha=0.7),
    k.Periodic(SCALES, 1.2, period=[2.0, 1.5, 3.0, 4.0, 2.5]),
    k.Periodic(1.1, period=1.7, columns=[1]),
    k.Linear(SCALES, 0.4, centre=[0.1, -0.2, 0.3, 0.0, 1.0]),
    k.NeuralNetwork(SCALES, 1.7, centre=0.3),
    k.Constant(2.5),
    k.White(0.3),
    k.CentredPeriodic([0.8, 1.5], 1.3, period=1.7, columns=[4, 1]),
    k.Wendland([6 * scale for scale in SCALES], 1.4),
    k.Before(0.7, 1.3, centre=0.2, odds=1.5, columns=[2]),
    k.After(SCALES, 0.8, centre=-0.1, odds=0.6),
]
KERNELS = [*STANDARD, (STANDARD[0] + STANDARD[8]) * STANDARD[7] + STANDARD[9] * STANDARD[11] + STANDARD[10]]
TREES = st.recursive(
    st.sampled_from(STANDARD),
    lambda part: st.builds(k.Sum, part, part) | st.builds(k.Product, part, part),
    max_leaves=5,
)


@pytest.fixture
def points(random):
    return random.normal(size=(6, 5)), random.normal(size=(4, 5))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (k.SE(SCALES, 1.5), 1.5 * peer.RBF(SCALES)),
        (k.Matern12(SCALES), peer.Matern(SCALES, nu=0.5)),
        (k.Matern32(SCALES), peer.Matern(SCALES, nu=1.5)),
        (k.Matern52(SCALES), peer.Matern(SCALES, nu=2.5)),
        (k.RationalQuadratic(1.3, alpha=0.7), peer.RationalQuadratic(1.3, 0.7)),
        (k.Linear() + k.Constant(4.0), peer.DotProduct(2.0)),
        (k.SE(2.0) * k.Linear() + k.White(0.3), peer.RBF(2.0) * peer.DotProduct(0.0) + peer.WhiteKernel(0.3)),
    ],
)
def test_equals_scikit_learn_across_tiles_and_threads(ours, theirs, random):
    X = random.normal(size=(1100, 5))
    assert_allclose(ours(X), theirs(X), rtol=1e-11, atol=1e-13)
    assert_allclose(ours(X[:3], X), theirs(X[:3], X), rtol=1e-11, atol=1e-13)


def test_periodic_on_one_column_equals_scikit_learn(points):
    X, Z = points
    assert_allclose(k.Periodic(1.1, period=1.7, columns=[2])(X, Z), peer.ExpSineSquared(1.1, 1.7)(X[:, [2]], Z[:, [2]]))


def test_neural_network_is_the_printed_formula(points):
    X, Z = points
    a, b = X / SCALES, Z / SCALES
    norms = np.outer(2 + np.sum(a**2, axis=1), 2 + np.sum(b**2, axis=1))
    assert_allclose(k.NeuralNetwork(SCALES, 1.7)(X, Z), 1.7 * np.arcsin((1 + a @ b.T) / np.sqrt(norms)))


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_an_amplified_kernel_has_so_many_times_each_covariance(kernel, points):
    assert_allclose(kernel.amplified(3)(points[0]), 3 * kernel(points[0]))


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_gradients_equal_finite_differences(kernel, points, random, numeric_gradient):
    X, Z = points
    weights = random.normal(size=(6, 4))
    square = random.normal(size=(6, 6))
    logs = kernel.log_parameters
    at = kernel.with_log_parameters
    pairs = [
        (kernel.gradients(X, Z, weights)[0], lambda p: np.sum(weights * at(p)(X, Z)), logs),
        (kernel.gradients(X, Z, weights)[1], lambda X: np.sum(weights * kernel(X, Z)), X),
        (kernel.gradients(X, None, square)[0], lambda p: np.sum(square * at(p)(X)), logs),
        (kernel.diagonal_gradients(X, square[0])[0], lambda p: square[0] @ at(p).diagonal(X), logs),
        (kernel.diagonal_gradients(X, square[0])[1], lambda X: square[0] @ kernel.diagonal(X), X),
    ]
    for analytic, function, point in pairs:
        assert_allclose(analytic, numeric_gradient(function, point), rtol=1e-6, atol=1e-7)


def test_gradients_hold_across_tiles_and_threads(random, numeric_gradient):
    X, weights, kernel = (random.normal(size=(1100, 2)), random.normal(size=(1100, 1100)), k.SE(0.8) + k.White(0.3))
    expected = numeric_gradient(lambda p: np.sum(weights * kernel.with_log_parameters(p)(X)), kernel.log_parameters)
    assert_allclose(kernel.gradients(X, None, weights)[0], expected, rtol=1e-5)


def plainly(kernel, X):
    if isinstance(kernel, k.Sum | k.Product):
        return (np.add if isinstance(kernel, k.Sum) else np.multiply)(plainly(kernel.left, X), plainly(kernel.right, X))
    return kernel(X)


@given(TREES, st.integers(0, 100))
def test_any_sum_of_products_is_a_covariance_and_survives_as_text(kernel, seed):
    X = np.random.default_rng(seed).normal(size=(8, 5))
    matrix = kernel(X)
    assert_allclose(matrix, plainly(kernel, X), rtol=1e-10, atol=1e-12)
    assert_allclose(matrix.diagonal(), kernel.diagonal(X))
    assert np.linalg.eigvalsh(matrix)[0] > -1e-9 * matrix.max()
    assert np.array_equal(k.parse(repr(kernel))(X), matrix)


def test_a_large_offset_costs_no_digits():
    assert k.SE(1.0)([1e12], [1e12 + 1])[0, 0] == pytest.approx(np.exp(-0.5), rel=1e-14)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: k.SE(-1.0), "lengthscale must be above 0"),
        (lambda: k.SE(variance=[1, 2]), "one number"),
        (lambda: k.SE(np.nan), "NaN"),
        (lambda: k.SE([1, 2])(np.ones((2, 3))), "2 values for 3 columns"),
        (lambda: k.SE(columns=[3])(np.ones((2, 3))), "column 3"),
        (lambda: k.SE(columns=[1, 1]), "twice"),
        (lambda: k.SE()(np.ones((2, 3)), np.ones((2, 2))), r"shape \(rows, 3\)"),
        (lambda: k.SE() * 2, "Constant"),
        (lambda: k.parse("Matern5"), "Did you mean 'Matern52'"),
        (lambda: k.parse("SE(lenghtscale=2)"), "Did you mean 'lengthscale'"),
        (lambda: k.parse("SE(print('ran'))"), "is not a kernel"),
        (lambda: k.LogNormal(1, low=2, high=1), "Swap"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(gpenv.GpenvError, match=message):
        mistake()
