import casadi
import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpenv


def results(model, X):
    return [part.full().T.reshape(len(X), -1) for part in gpenv.to_casadi(model).map(len(X))(X.T)]


@pytest.mark.parametrize("name", ["exact", "dtc"])
def test_every_kernel_matches_and_has_slopes_at_its_centres(name, kernel, data):
    size = {"size": 25} if name == "dtc" else {}
    model = gpenv.make_model(name, kernel=kernel, mean="quadratic", optimize=False, **size).fit(*data)
    X = 1.3 * data[0]
    assert_allclose(np.hstack(results(model, X)), np.transpose(model.predict(X, return_std=True)), atol=1e-6)
    x = casadi.SX.sym("x", 2)
    slopes = casadi.Function("slopes", [x], [casadi.jacobian(casadi.vertcat(*gpenv.to_casadi(model)(x)), x)])
    assert np.isfinite(slopes.map(80)(data[0].T).full()).all()


def test_several_outputs_and_choices_match(data, with_choices):
    X, Y = data[0], np.column_stack([data[1], -data[1]])
    several = gpenv.MultiOutput(size=20).fit(X, Y).adapt(X[:9], Y[:9] + 1)
    assert_allclose(results(several, X), several.predict(X, return_std=True), atol=1e-6)
    assert_allclose(gpenv.to_casadi(several, std=False)(X[0]).full().ravel(), several.step(X[0]), atol=1e-9)
    model, X = with_choices
    assert_allclose(np.hstack(results(model, X)), np.transpose(model.predict(X, return_std=True)), atol=1e-6)


def test_it_matches_where_large_weights_cancel(random):
    X = random.uniform(-1, 1, (100, 2))
    model = gpenv.make_model("exact").fit(X, X @ [1, 2] + 1e-3 * random.normal(size=100))
    mean, std = np.hstack(results(model, X / 2)).T
    stepped = np.array([model.step(x, return_std=True) for x in X / 2])
    assert_allclose([mean, stepped[:, 0]], [model.expansion()(X / 2)] * 2, atol=1e-7)
    assert_allclose([std, stepped[:, 1]], [model.predict(X / 2, return_std=True)[1]] * 2, rtol=0.2)  # all round alike
