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


def derivatives(function, inputs):
    """A function of a point that gives the gradient and the Hessian of each output, stacked."""
    x = casadi.MX.sym("x", inputs)
    pairs = [casadi.hessian(output, x) for output in function(x)]
    both = casadi.Function("both", [x], [casadi.horzcat(*(pair[k] for pair in pairs)) for k in (1, 0)])
    return lambda point: [part.full() for part in both(point)]


@pytest.mark.parametrize("name", ["exact", "dtc"])
def test_two_derivatives_of_every_kernel_match_differences_at_and_near_its_centres(name, kernel, data):
    size = {"size": 8} if name == "dtc" else {}
    model = gpenv.make_model(name, kernel=kernel, noise_variance=0.1, optimize=False, **size)
    centres = model.fit(data[0][:12], data[1][:12]).expansion().centres
    at, steps = derivatives(gpenv.to_casadi(model), 2), 1e-6 * np.eye(2)
    offsets = [0.1] if kernel == "Matern12" else [0, 1e-14, 1e-9, 3e-6, 3e-5, 0.1]  # it has a kink at each centre
    for x in np.concatenate([centres[:3] + offset for offset in offsets]):
        gradients, hessians = at(x)
        values = [np.subtract(*np.transpose(model.predict([x + h, x - h], True))) / 2e-6 for h in steps]
        slopes = np.array([(at(x + h)[0] - at(x - h)[0]).T.ravel() / 2e-6 for h in steps])
        assert_allclose(gradients, values, rtol=1e-4, atol=1e-5)
        assert_allclose(hessians, slopes, rtol=1e-3, atol=1e-4)


def test_the_tip_of_a_kink_has_the_mean_of_its_slopes_and_no_spike():
    x = np.linspace(0, 1, 9)
    model = gpenv.make_model("exact", kernel="Matern12", optimize=False).fit(x, np.sin(4 * x))
    at = derivatives(gpenv.to_casadi(model), 1)
    assert_allclose(at(0.5)[0], (at(0.5 - 1e-9)[0] + at(0.5 + 1e-9)[0]) / 2, atol=1e-5)
    assert abs(at(0.5)[1][0, 0]) < 100


@pytest.mark.parametrize("options", [{}, {"increments": True}])
def test_a_narx_gives_the_std_of_one_step_if_asked(options, data):
    u, y = data[0], np.column_stack([data[1], np.cumsum(data[0][:, 0])])
    narx = gpenv.Narx("exact", output_lags=2, optimize=False, **options).fit(u, y, check=False)
    function, state = gpenv.to_casadi(narx, std=True), narx.start(u[:30], y[:30])
    assert function.name_out() == ["next_state", "y", "std"] and gpenv.to_casadi(narx).n_out() == 2
    expected = np.array(narx.predict(u, y, return_std=True))[:, 30]
    assert_allclose([part.full().ravel() for part in function(state, u[30])[1:]], expected, atol=1e-7)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::gpenv.GpenvWarning")
def test_the_std_of_a_state_space_model_is_refused(random):
    u = random.normal(size=200)
    model = gpenv.StateSpace(1, 0, delays=0, increments=False).fit(u, np.convolve(u, 0.5 ** np.arange(9))[:200])
    with pytest.raises(gpenv.GpenvError, match="no formula for its std"):
        gpenv.to_casadi(model, std=True)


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
