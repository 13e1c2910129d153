import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

import gpenv


class Plane(gpenv.Model):
    """A plugin with nothing but fit and predict."""

    def fit(self, X, y):
        self.weights = np.linalg.lstsq(X, y)[0]

    def predict(self, X, return_std=False):
        return (X @ self.weights, np.zeros(len(X))) if return_std else X @ self.weights


def lag(u, pole=0.5):
    return signal.lfilter([0, 1], [1, -pole], u)


@pytest.fixture
def wavy(random):
    """Two inputs, and an output that is not linear in its past."""
    u, y = random.uniform(-1, 1, (400, 2)), np.zeros(400)
    for t in range(3, 400):
        y[t] = 0.7 * np.sin(y[t - 1]) - 0.2 * y[t - 2] + u[t, 0] + 0.5 * u[t - 3, 1] ** 2
    return u, y


@pytest.fixture
def fitted(wavy):
    return gpenv.Narx("dtc-me", output_lags=2, input_lags=[[0], [3]], size=80, starts=1).fit(*(a[:300] for a in wavy))


@pytest.mark.parametrize(("model", "options"), [("exact", {"mean": "linear"}), (Plane, {})])
@pytest.mark.parametrize("kind", [int, float])
def test_a_free_run_needs_only_its_start_and_changes_nothing(model, options, kind, random):
    u = random.normal(size=60)
    narx, ones, start = gpenv.Narx(model, **options).fit(u, lag(u)), np.ones(5, kind), np.zeros(1, kind)
    for _ in range(2):
        assert_allclose(narx.simulate(ones, start), [0, 1, 1.5, 1.75, 1.875], atol=1e-5)
    assert ones.tolist() == [1] * 5 and start.tolist() == [0]


def test_learns_from_chosen_lags_of_several_inputs(fitted, wavy):
    u, y = (a[300:] for a in wavy)
    assert_array_equal(fitted.regressors(u, y)[9], [y[8], y[7], u[9, 0], u[6, 1]])
    assert abs(fitted.simulate(u, y[:3]) - y).max() < 0.01 and abs(fitted.predict(u, y) - y).max() < 0.01


def test_the_compiled_run_equals_steps_and_one_step_predictions_of_itself(fitted, wavy):
    u, y = (a[300:] for a in wavy)
    run = fitted.simulate(u, y[:3])
    fitted.reset(u[:3], y[:3])
    assert_allclose([fitted.step(row) for row in u[3:]], run[3:], atol=1e-6)
    assert_allclose(fitted.predict(u, run), run, atol=1e-6)


def test_no_lag_reaches_across_recordings_or_gaps(random):
    inputs = [random.normal(size=20) + level for level in (0, 50, -50)]
    outputs = [lag(u) for u in inputs]
    outputs[1][7] = np.nan
    narx = gpenv.Narx(Plane).fit(inputs, outputs, skip_missing=True)
    assert_allclose(narx.model.weights, [0.5, 0, 1], atol=1e-10)


def test_the_band_grows_as_errors_are_fed_back(random):
    u, errors = random.normal(size=(2, 3000))
    narx = gpenv.Narx(Plane).fit(u, lag(u + 0.1 * errors, 0.9))
    _, std = narx.simulate(u[:600], [0], return_std=True)
    assert_allclose(std, 0.1 * np.sqrt((1 - 0.81 ** np.arange(600)) / 0.19), rtol=0.05)


def test_the_band_widens_away_from_the_data(fitted, wavy):
    near, far = (fitted.simulate(size * wavy[0], wavy[1][:3], return_std=True)[1] for size in (1, 3))
    assert far.mean() > 10 * near.mean() > 0


@pytest.mark.parametrize("filters", [False, True])
def test_saves_and_goes_on_learning(filters, wavy, tmp_path):
    (u, y), path = wavy, tmp_path / "narx.gpenv"
    narx = gpenv.Narx(output_lags=[2], input_lags=1, filters=filters, size=30, starts=1).fit(u[:150], y[:150])
    narx.save(path)
    loaded = gpenv.load(path)
    assert_array_equal(loaded.simulate(u, y[:2], return_std=True), narx.simulate(u, y[:2], return_std=True))
    before = narx.predict(u, y)
    assert_allclose(*(each.update(u[150:], y[150:]).predict(u, y) for each in (narx, loaded)), atol=1e-8)
    assert not np.allclose(before, narx.predict(u, y))


@pytest.mark.parametrize(("model", "options"), [("exact", {"mean": "linear"}), (Plane, {})])
def test_a_run_that_diverges_says_so(model, options, random):
    u = random.normal(size=30)
    narx = gpenv.Narx(model, **options).fit(u, lag(u, 1.2))
    with pytest.raises(gpenv.DivergenceError, match="diverged"):
        narx.simulate(np.ones(9000), [0])
    narx.reset([1], [0])
    with pytest.raises(gpenv.DivergenceError, match="diverged"):
        for _ in range(500):
            narx.step(1)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: gpenv.Narx(output_lags=5).fit(np.ones(5), np.ones(5)), "5 samples is too short for lags up to 5"),
        (lambda: gpenv.Narx().fit(np.ones(5), np.ones(6)), "Give one y for each"),
        (lambda: gpenv.Narx().fit(np.ones(3), [1, np.nan, 2]), "NaN"),
        (lambda: gpenv.Narx(output_lag=2), "Did you mean 'output_lags'"),
        (lambda: gpenv.Narx(output_lags=[0, 1]), "Each of output_lags"),
        (lambda: gpenv.Narx(output_lags=10**9), "the most is 1,000"),
        (lambda: gpenv.Narx(input_lags=[[0], [1]]).fit(np.ones(5), np.ones(5)), "lists for 2 inputs"),
        (lambda: gpenv.Narx("laplace"), "classifier"),
        (lambda: gpenv.Narx().simulate([1, 2], [0]), "no data yet"),
        (lambda: gpenv.Narx(Plane).fit(np.ones(5), np.ones(5)).simulate([1, 2]), "at least 1 values"),
        (lambda: gpenv.Narx(Plane).fit(np.ones(5), np.ones(5)).step(1), "Call reset"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(mistake, message):
    with pytest.raises(gpenv.GpenvError, match=message):
        mistake()
