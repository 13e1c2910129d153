import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import gpenv
from gpenv.kernels import SE, Custom, Linear, White


def bell(X, Z, lengthscale):
    return np.exp(-cdist(X / lengthscale, Z / lengthscale, "sqeuclidean") / 2)


def both():
    """A kernel with a part of the user's, and the same of standard ones."""
    lengths = [1.0, 2.0]
    return [
        Linear(3.0, 0.5) * part + White(0.01) + part
        for part in (Custom(bell, 2.0, lengthscale=lengths), SE(lengths, 2.0))
    ]


@pytest.fixture
def data(random):
    X = random.uniform(-2, 2, (120, 2))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] + random.normal(0, 0.05, 120)


def test_values_and_gradients_are_those_of_the_compiled_kernel(random):
    (own, standard), X, Z = both(), random.normal(size=(70, 2)), random.normal(size=(5, 2))
    order = [0, 1, 3, 4, 2, 5, 7, 8, 6]  # a Custom kernel has its variance first
    assert_allclose(own.diagonal(X), standard.diagonal(X))
    for other in (None, Z):
        weights = random.normal(size=standard(X, other).shape)
        assert_allclose(own(X, other), standard(X, other))
        found, expected = (kernel.gradients(X, other, weights) for kernel in (own, standard))
        assert_allclose(found[0][order], expected[0], atol=1e-6)
        assert_allclose(found[1], expected[1], atol=1e-6)
    found, expected = (kernel.diagonal_gradients(X, X[:, 0]) for kernel in (own, standard))
    assert_allclose(np.append(found[0][order], found[1]), np.append(*expected), atol=1e-6)


@pytest.mark.parametrize("name", ["exact", "dtc-me", "fitc", "vfe", "sod", "rbcm", "laplace"])
def test_models_give_what_they_give_with_the_compiled_kernel(name, data):
    X, y = data[0], np.sign(data[1]) if name == "laplace" else data[1]
    own, standard = (gpenv.make_model(name, kernel=kernel, optimize=False).fit(X, y) for kernel in both())
    assert_allclose(own.predict(1.5 * X, return_std=True), standard.predict(1.5 * X, return_std=True), atol=1e-4)
    assert own.step(X[0]) == pytest.approx(standard.step(X[0]), abs=1e-4)


def test_its_hyperparameters_are_learned(data):
    own, standard = (gpenv.make_model("exact", kernel=k).fit(*data) for k in (Custom(bell, lengthscale=[1, 1]), SE()))
    assert own.log_evidence() == pytest.approx(standard.log_evidence(), abs=0.01)
    assert_allclose(own.kernel.hyperparameters["lengthscale"], standard.kernel.lengthscale, rtol=0.02)


def test_several_outputs_and_free_runs_do_without_compiled_code(data):
    X, y = data
    own, standard = (gpenv.Narx("exact", kernel=k, optimize=False, input_lags=0) for k in both())
    runs = [narx.fit(X[:, 1], y, check=False).simulate(X[:20, 1], y[:1], return_std=True) for narx in (own, standard)]
    assert_allclose(*runs, atol=1e-5)
    steps = [gpenv.MultiOutput("exact", kernel=k, optimize=False).fit(X, X**2).step(X[0]) for k in both()]
    assert_allclose(*steps, atol=1e-8)


def test_loading_asks_for_the_function_again_and_checks_it(data, tmp_path):
    model, path = gpenv.make_model("exact", kernel=both()[0], starts=1).fit(*data), tmp_path / "model.gpenv"
    model.save(path)
    with pytest.raises(gpenv.GpenvError, match=r"function bell.*kernel=..."):
        gpenv.load(path)
    with pytest.raises(gpenv.GpenvError, match="other values"):
        gpenv.load(path, kernel=lambda X, Z, lengthscale: bell(X, Z, 2 * lengthscale))
    for given in (bell, [cdist, bell]):
        assert_allclose(gpenv.load(path, kernel=given).predict(2 * data[0], True), model.predict(2 * data[0], True))
    with pytest.raises(gpenv.GpenvError, match="bell is Python code"):
        gpenv.export_c(model, tmp_path)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Custom(lambda X, Z: 1 + cdist(X, Z)), "positive semi-definite"),
        (lambda: Custom(lambda X, Z: np.exp(-cdist(X, Z + 0.01))), "not symmetric"),
        (lambda: Custom(lambda X, Z: X[:, 0]), "gave the shape"),
        (lambda: Custom(lambda X, Z: np.nan * cdist(X, Z)), "holds NaN"),
        (lambda: Custom(bell, lengthscale=0), "above 0"),
        (lambda: Custom(bell, noise_variance=1), "the model's own"),
        (lambda: Custom("bell"), "needs a function"),
    ],
)
def test_what_is_no_kernel_is_refused(make, message, data):
    with pytest.raises(gpenv.GpenvError, match=message):
        gpenv.make_model("exact", kernel=make()).fit(*data)
