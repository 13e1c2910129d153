import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpenv
from gpenv.kernels import SE, Expansion, Linear, Mean

CURVATURE = [[1.0, 0.5], [0.0, -2.0]]
MEANS = [Mean(), Mean(2.0), Mean(1.0, [2.0, -1.0], centre=[0.5, 1.0]), Mean(1.0, [2.0, -1.0], CURVATURE, centre=1.0)]


def test_values():
    assert [mean([[2.0, 3.0]])[0] for mean in MEANS] == [0, 2, 2, -5]


@pytest.mark.parametrize("mean", MEANS)
def test_gradients_equal_finite_differences(mean, random, numeric_gradient):
    X = random.normal(size=(4, 2))
    by_coefficients = numeric_gradient(lambda c: mean.with_coefficients(c)(X).sum(), mean.coefficients)
    assert_allclose(mean.features(X).sum(axis=0), by_coefficients, atol=1e-7)
    assert_allclose(mean.input_gradient(X), numeric_gradient(lambda X: mean(X).sum(), X), atol=1e-7)


@pytest.mark.parametrize("mean", MEANS)
def test_a_compiled_expansion_is_its_formula(mean, random):
    centres, weights, X = random.normal(size=(700, 2)), random.normal(size=700), random.normal(size=(5, 2))
    expansion = Expansion(centres, weights, SE(0.7) + Linear(), mean)
    expected = mean(X) + expansion.kernel(X, centres) @ weights
    assert_allclose(expansion(X), expected)
    assert_allclose([expansion.step(x) for x in X], expected)


def test_a_mean_of_other_inputs_is_refused():
    with pytest.raises(gpenv.GpenvError, match="3 columns"):
        MEANS[2](np.ones((1, 3)))


class Wave(Mean):
    def __call__(self, X):
        return 30 * np.sin(np.asarray(X)[:, 0])


class Doubled(SE):
    def __call__(self, X, Z=None):
        return 2 * super().__call__(X, Z)


@pytest.mark.parametrize(
    "use",
    [
        lambda: gpenv.make_model("exact", mean=Wave()),
        lambda: gpenv.make_model("rbcm", kernel=Doubled()),
        lambda: gpenv.make_model("prior-mixture", kernels=[Doubled()]),
        lambda: Linear() + Doubled(),
        lambda: Expansion(np.zeros((1, 1)), np.ones(1), SE(), Wave())([[1.0]]),
        lambda: Expansion(np.zeros((1, 1)), np.ones(1), Doubled(), Mean()).step([1.0]),
    ],
)
def test_a_formula_that_compiled_code_would_ignore_is_refused(use):
    with pytest.raises(gpenv.GpenvError, match=r"(Wave|Doubled) has its own __call__"):
        use()
