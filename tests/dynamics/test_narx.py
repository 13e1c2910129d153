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


def test_with_no_first_outputs_it_starts_at_rest(random):
    u = random.normal(size=60)
    assert_allclose(gpenv.Narx(Plane).fit(u, lag(u, 0.9)).simulate([2.0] * 3), 20, atol=1e-5)


def test_several_outputs_feed_each_other_and_so_do_their_errors(random):
    A, (u, *errors) = np.array([[0.5, 0.4], [-0.6, 0.7]]), random.normal(size=(3, 4000))
    y, covariance = np.zeros((4000, 2)), np.zeros((2, 2))
    for t in range(1, 4000):
        y[t] = A @ y[t - 1] + [u[t] + 0.1 * errors[0][t], 0.01 * errors[1][t]]
    run, std = gpenv.Narx(Plane).fit(u, y).simulate(u[:400], y[:1], return_std=True)
    for t in range(1, 400):
        covariance = A @ covariance @ A.T + np.diag([0.1, 0.01]) ** 2
        assert_allclose(std[t], np.sqrt(covariance.diagonal()), rtol=0.05)
    assert (run - y[:400]).std() < 0.2


def test_increments_are_summed_and_so_are_their_errors(random):
    u, errors = random.normal(size=(2, 3000))
    narx = gpenv.Narx(Plane, increments=True).fit(u, np.cumsum(lag(u + 0.01 * errors)), check=False)
    run, std = narx.simulate(np.ones(1000), [500, 502], return_std=True)
    assert run[-1] == pytest.approx(500 + 2 * 999, rel=0.002)
    assert std[-1] == pytest.approx(0.02 * np.sqrt(1000), rel=0.05)
    assert_allclose(narx.predict(np.ones(1000), run), run)


@pytest.mark.parametrize("none", [None, np.zeros((200, 0))])
def test_a_series_needs_no_input(none, tmp_path):
    y = np.sin(np.arange(200) / 3)
    gpenv.Narx("exact", output_lags=2, mean="linear").fit(none, y).save(tmp_path / "series.gpenv")
    narx = gpenv.load(tmp_path / "series.gpenv")
    assert_allclose(narx.simulate(200 if none is None else none, y[:2]), y, atol=1e-6)
    assert narx.advance(narx.start(None, y[:2]))[1] == pytest.approx(y[2])
    assert "PAST_INPUTS 0" in gpenv.export_c(narx, tmp_path)[0].read_text()


def test_a_free_run_that_is_no_better_than_the_mean_warns(random):
    u = random.normal(size=1000)
    y = signal.lfilter([0] * 30 + [1], [1, -0.9], u)
    with pytest.warns(gpenv.GpenvWarning, match="no better than the mean"):
        gpenv.Narx(Plane).fit(u, y)
    gpenv.Narx(Plane).fit(u, y, check=False)


@pytest.mark.slow
def test_a_band_that_falls_short_on_held_out_runs_is_widened(random):
    def coverage(check):
        run, std = gpenv.Narx(Plane).fit(u[:9000], y[:9000], check=check).simulate(u[9000:], y[9000:9001], True)
        return np.mean(abs(run - y[9000:]) <= 1.96 * std)

    u, errors = random.normal(size=(2, 18_000))
    y = lag(u + 0.1 * lag(errors, 0.8), 0.9)  # the errors hang together, and the model takes them as independent
    assert coverage(check=False) < 0.7 and coverage(check=True) > 0.88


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
        (lambda: gpenv.Narx(output_lags=0).fit(None, np.ones(5)), "no input, and no output lag"),
        (lambda: gpenv.Narx(Plane).fit(np.ones(5), np.ones(5)).step(1), "Call reset"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(mistake, message):
    with pytest.raises(gpenv.GpenvError, match=message):
        mistake()
