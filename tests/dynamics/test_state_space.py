import dataclasses
import json
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, interpolate, signal

import gpenv
from gpenv.dynamics.recordings import Recording
from gpenv.dynamics.regression import arx
from gpenv.dynamics.state_space import descent, knots
from gpenv.dynamics.state_space.curves import Curve
from gpenv.dynamics.state_space.system import Sensitivities, System, linear_system


@pytest.fixture
def system(random):
    curves = tuple(Curve(np.array([-1.5, -0.2, 0.4, 1.6]), random.normal(0, 0.5, (4, 2))) for _ in range(2))
    return System(3, random.normal(0, 0.25, (5, 8)), random.normal(size=(2, 6)), curves, np.zeros((3, 0)))


@pytest.fixture
def fit(system, random):
    u = random.normal(size=(300, 2))
    y = system.run(np.zeros(3), u).y + 0.01 * random.normal(size=(300, 2))
    return descent.Fit(system, np.zeros(2, int), [Recording(u, y)], np.zeros((1, 3)))


@pytest.fixture(scope="module")
def fitted(record):
    return gpenv.StateSpace(2, 1).fit(*record())


def test_a_curve_is_a_cubic_spline_that_goes_on_straight(system):
    curve, z = system.curves[0], np.linspace(-1.5, 1.6, 50)
    spline = interpolate.CubicHermiteSpline(curve.knots, *curve.shapes.T)
    assert_allclose(curve.at(z).T, [spline(z), spline(z, 1)], atol=1e-12)
    value, slope = curve.shapes[-1]
    assert_allclose(curve.at(np.array([11.6]))[0], [value + 10 * slope, slope])


def test_the_prior_of_a_curve_is_the_integral_of_its_squared_bend(random):
    curve = Curve(np.array([-3.0, -1.0, 0.5, 4.0]), random.normal(size=(4, 2)))
    spline = interpolate.CubicHermiteSpline(curve.knots, *curve.shapes.T)
    bending = integrate.quad(lambda z: spline(z, 2) ** 2, -3, 4, points=curve.knots)[0]
    assert curve.shapes.ravel() @ curve.precision() @ curve.shapes.ravel() == pytest.approx(bending / 9, rel=1e-4)


def test_the_sensitivities_match_differences(system, random):
    u, start = random.normal(size=(40, 2)), random.normal(size=3)
    point = np.append(system.parameters, start)

    def run(at):
        return system.with_parameters(at[:-3]).run(at[-3:], u).y

    differences = [(run(point + h) - run(point - h)) / 2e-6 for h in 1e-6 * np.eye(len(point))]
    sensitivities, signals = Sensitivities(system), system.run(start, u).signals
    found = np.concatenate([sensitivities.along(signals[:15]), sensitivities.along(signals[15:])])
    assert_allclose(found, np.moveaxis(differences, 0, -1), atol=1e-6)


def test_the_basis_changes_are_those_of_in_basis(system):
    change = 1e-7 * np.eye(12)[6].reshape(3, 4)
    moved = system.in_basis(-change[:, 3], np.eye(3) + change[:, :3]).parameters - system.parameters
    assert_allclose(moved / np.linalg.norm(moved), system.basis_changes()[6], atol=1e-6)


def test_standardising_changes_no_output(fit):
    standard = descent.standardised(fit)
    assert_allclose(standard.traces[0].y, fit.traces[0].y, atol=1e-8)
    assert_allclose(np.cov(standard.signals[:, :3].T, bias=True), np.eye(3), atol=1e-6)


def test_a_knot_that_brings_nothing_is_taken_out(fit):
    curve = fit.system.curves[0]
    padded = fit.system.with_curve(0, curve.with_knots(np.append(curve.knots, 1.0)))
    pruned = knots.with_fewer(dataclasses.replace(fit, system=padded))
    assert_array_equal(pruned.system.curves[0].knots, curve.knots)


def test_past_the_data_a_curve_does_not_go_on_at_an_unstable_slope():
    rising = Curve(np.array([-1.0, 1.0]), np.array([[-0.3, 0.9], [0.3, 0.9]]))
    system = System(1, np.array([[0.5, 1, 0, 1], [1, 0, 0, 0]]), np.array([[1.0, 0, 0]]), (rising,), np.zeros((1, 0)))
    stable = system.stable_outside(system.run(np.zeros(1), 0.1 * np.sin(np.arange(99.0))[:, None]).signals)
    held = np.full((300, 1), 2.0)
    assert system.run(np.zeros(1), held).y[-1] > 1e9 and stable.run(np.zeros(1), held).y[-1] < 100


@pytest.mark.slow
def test_two_outputs_of_two_inputs_are_learned_to_their_noise_and_lie_in_the_band(fitted, record):
    u, y = record(2000, seed=1)
    run, std = fitted.simulate(u, y[:20], return_std=True)
    assert np.all(np.sqrt(np.mean((run - y) ** 2, axis=0)) < 0.023 * y.std(axis=0))
    assert 0.92 < np.mean(abs(run - y)[20:] < 1.96 * std[20:]) < 0.98
    assert (fitted.states, fitted.curves, fitted.delays, fitted.increments) == (2, 1, [0, 0], False)


def test_first_outputs_set_the_state_and_none_mean_rest(fitted, record):
    u, y = record(300, seed=2, noise=0)
    assert abs((fitted.simulate(u[100:], y[100:103]) - y[100:]) / y.std(axis=0)).max() < 0.05
    assert_allclose(fitted.simulate([[0.5, 1.0]] * 3), [[100 + 10 * np.tanh(0.75), 1.0]] * 3, atol=0.1)


def test_the_band_widens_past_the_data(fitted, record):
    u, _ = record(300, seed=1)
    near, far = (fitted.simulate(size * u, return_std=True)[1] for size in (1, 10))
    assert far[:, 0].mean() > 5 * near[:, 0].mean()


@pytest.mark.slow
def test_recordings_and_gaps_give_the_same_plant(record):
    (u, y), (u_new, y_new) = record(), record(500, seed=1, noise=0)
    u[500:520], y[900:1000, 0], y[::7, 1] = np.nan, np.nan, np.nan
    with pytest.raises(gpenv.GpenvError, match="holds NaN"):
        gpenv.StateSpace().fit(u, y)
    model = gpenv.StateSpace(2, 1).fit([u[2000:], u[:1950]], [y[2000:], y[:1950]], skip_missing=True)
    assert np.all((model.simulate(u_new, y_new[:20]) - y_new).std(axis=0) < 0.01 * y_new.std(axis=0))


@pytest.mark.slow
def test_a_second_fit_owes_nothing_to_the_first(fitted, record):
    (u, y), model = record(), gpenv.StateSpace(2, 1).fit(*record(noise=0.5))
    assert_array_equal(model.fit(u, y).simulate(u[:50], return_std=True), fitted.simulate(u[:50], return_std=True))


def test_a_dead_time_is_found(record):
    u, noise = record()[0][:, 0], np.random.default_rng(1).normal(0, 0.01, 3400)
    model = gpenv.StateSpace(1, 0).fit(u, signal.lfilter([0] * 25 + [0.2], [1, -0.8], u) + noise)
    assert model.delays in ([24], [25])


@pytest.mark.slow
def test_an_update_learns_a_wider_range_and_a_loaded_model_does_the_same(record, tmp_path):
    records = record(), record(1500, seed=1, noise=0.01, size=4), record(1500, seed=1, noise=0, size=4)
    (u, y), (wide, measured), (_, true) = ((u[:, 0], y[:, 0]) for u, y in records)
    model = gpenv.StateSpace(1, 1).fit(u, y)
    model.save(tmp_path / "plant.gpenv")
    before = abs(model.simulate(wide) - true)[50:].max()
    runs = [each.update(wide, measured).simulate(wide) for each in (model, gpenv.load(tmp_path / "plant.gpenv"))]
    assert_allclose(*runs, atol=1e-6)
    assert abs(runs[0] - true)[50:].max() < before / 3


def test_a_file_whose_arrays_do_not_fit_is_refused(fitted, tmp_path):
    fitted.save(tmp_path / "good.gpenv")
    with zipfile.ZipFile(tmp_path / "good.gpenv") as good:
        members = {name: good.read(name) for name in good.namelist()}
    for states in (9, 1):
        header = json.loads(members["model.json"])
        header["model"]["value"]["state"]["estimate"]["system"]["states"] = states
        with zipfile.ZipFile(tmp_path / "bad.gpenv", "w") as bad:
            for name, content in (members | {"model.json": json.dumps(header)}).items():
                bad.writestr(name, content)
        with pytest.raises(gpenv.GpenvError, match="do not fit each other"):
            gpenv.load(tmp_path / "bad.gpenv")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: gpenv.StateSpace(states=21), "limit of 20"),
        (lambda: gpenv.StateSpace(curves=-1), "at least 0"),
        (lambda: gpenv.StateSpace(delays=[1, 2]).fit(np.arange(200.0), np.arange(200.0)), "delays has 2 values"),
        (lambda: gpenv.StateSpace().fit(None, np.arange(200.0)), "needs an input"),
        (lambda: gpenv.StateSpace().simulate([1, 2]), "no data yet"),
        (lambda: gpenv.StateSpace().advance([1], 2), "no data yet"),
        (lambda: gpenv.StateSpace().save("never.gpenv"), "no data yet"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(mistake, message):
    with pytest.raises(gpenv.GpenvError, match=message):
        mistake()


def test_the_band_of_a_plant_at_rest_is_steady_from_the_first_sample(fitted):
    _, std = fitted.simulate(np.full((300, 2), 0.3), return_std=True)
    assert_allclose(std[0], std[-1], rtol=1e-4)


def test_the_sensitivities_of_a_predictor_match_differences(system, random):
    predictor = dataclasses.replace(system, gain=random.normal(0, 0.2, (3, 2)))
    u, y, start = random.normal(size=(40, 2)), random.normal(size=(40, 2)), random.normal(size=3)
    y[10:13], y[20, 0] = np.nan, np.nan
    point, trace = np.append(predictor.parameters, start), predictor.run(start, u, y)

    def run(at):
        return predictor.with_parameters(at[:-3]).run(at[-3:], u, y).y

    differences = [(run(point + h) - run(point - h)) / 2e-6 for h in 1e-6 * np.eye(len(point))]
    found = Sensitivities(predictor).along(trace.signals, y - trace.y)
    assert_allclose(found, np.moveaxis(differences, 0, -1), atol=1e-6)


def test_an_arx_model_predicts_the_same_as_a_system(random):
    recording, model = Recording(*random.normal(size=(2, 50, 2))), arx.Arx(random.normal(0, 0.2, (2, 15)), 2)
    predicted = linear_system(*model.matrices()).run(np.zeros(6), *recording).y
    assert_allclose(predicted[3:], (arx.rows([recording], 3)[0] @ model.weights.T)[3:], atol=1e-12)
