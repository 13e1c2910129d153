"""Records as they are really made: under feedback, of unstable plants, from a warm start, and of plants that change."""

import numpy as np
import pandas
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import signal

import gpenv
from gpenv.cli import main
from gpenv.numerics import jit

LONG = 1000  # seconds: no test waits for the clock


def held(random, samples, hold=10):
    return np.repeat(random.uniform(-1, 1, samples // hold + 1), hold)[:samples]


def coloured(random, samples, pole=0.95):
    return signal.lfilter([np.sqrt(1 - pole**2)], [1, -pole], random.normal(size=samples))


def under_feedback(pole, push, controller, dither=0.1, samples=3000, seed=0, valve=lambda u: u, is_logged_after=False):
    """A first-order plant with a coloured load, under PI control."""
    random, (gain, reset) = np.random.default_rng(seed), controller
    level, integral, rows = 0.0, 0.0, []
    for extra, load in zip(dither * held(random, samples, 3), 0.3 * coloured(random, samples), strict=True):
        reading = level + 0.002 * random.normal()
        integral += reset * reading
        rows.append([extra - gain * reading - integral, reading])
        level = pole * level + push * (valve(rows[-1][0]) + load)
    u, y = np.transpose(rows)
    return (u[:-1], y[1:]) if is_logged_after else (u, y)


def lag(samples=1500, gain=1.0, seed=0, delay=1):
    random = np.random.default_rng(seed)
    u = held(random, samples)
    return u, signal.lfilter([0] * delay + [0.2 * gain], [1, -0.8], u) + random.normal(0, 0.02, samples)


@pytest.fixture(scope="module")
def model():
    return gpenv.identify(*lag(delay=4), LONG, dt=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("is_logged_after", [False, True])
def test_feedback_brings_no_bias(is_logged_after):
    u, y = under_feedback(0.9, 0.088, (2.0, 0.2), dither=0.3, is_logged_after=is_logged_after)
    assert gpenv.identify(u, y, LONG).report(u, y).gains.item() == pytest.approx(0.88, rel=0.2)


@pytest.mark.slow
def test_a_curved_valve_is_found_under_feedback():
    u, y = under_feedback(0.8, 0.2, (1.0, 0.1), dither=2.0, samples=2000, valve=np.tanh)
    model = gpenv.identify(u, y, LONG)
    levels = [model.simulate(np.full(200, level))[-1] for level in (-1.5, -0.5, 0.5, 1.5)]
    assert_allclose(np.diff(levels), np.diff(np.tanh([-1.5, -0.5, 0.5, 1.5])), rtol=0.2)


@pytest.mark.slow
@pytest.mark.parametrize("pole", [1.213, 1.05, 1.0])
def test_a_plant_that_is_not_stable_gives_such_a_model(pole):
    u, y = under_feedback(pole, 0.2, (2.5, 0.1), dither=0.5)
    model = gpenv.identify(u, y, LONG)
    report = model.report(u, y)
    assert not model.stable and np.isnan(report.gains).all()
    assert report.poles[0] == pytest.approx(pole, abs=0.015)
    gpenv.testing.check_forecaster(model, *under_feedback(pole, 0.2, (2.5, 0.1), dither=0.5, samples=300, seed=1))


def test_an_unstable_model_rests_in_its_equilibrium():
    model = gpenv.identify(*under_feedback(1.213, 0.2, (2.5, 0.1), dither=0.5), LONG)
    assert_allclose(model.simulate(np.full(20, 0.5)), -0.1 / 0.213, rtol=0.15)


@pytest.mark.slow
def test_a_run_from_a_warm_start_begins_at_the_measured_outputs(random):
    def heater(first):
        u = 50 + 50 * held(random, 1500, 60)
        core = signal.lfilter([0, 0.004], [1, -0.994], u, zi=[first])[0]
        return u, 21 + signal.lfilter([0.05], [1, -0.95], core, zi=[0.95 * first])[0] + random.normal(0, 0.05, 1500)

    model, (u, y) = gpenv.identify(*heater(0.0), LONG), heater(60.0)
    run, std = model.simulate(u, y[:50], return_std=True)
    assert abs(run - y).max() < 1 and np.mean(abs(run - y)[50:] < 1.96 * std[50:]) > 0.85


def test_a_plant_with_no_steady_gain_is_found(random):
    u, new = held(random, 1000, 4), held(random, 300, 4)
    model = gpenv.identify(u, np.diff(u, prepend=u[0]) + random.normal(0, 0.01, 1000), LONG)
    assert_allclose(model.simulate(new), np.diff(new, prepend=new[0]), atol=0.01)


@pytest.mark.parametrize("frequencies", [[0.1], [0.07, 0.9]])
def test_sines_are_refused(frequencies, random):
    u = np.sin(np.outer(np.arange(600), frequencies)).sum(axis=1).round(3)
    with pytest.raises(gpenv.GpenvError, match="one or two sines"):
        gpenv.identify(u, signal.lfilter([0, 0.2], [1, -0.8], u) + random.normal(0, 0.02, 600))


def test_a_loop_that_nothing_excites_is_refused():
    with pytest.raises(gpenv.GpenvError, match="nothing excites"):
        gpenv.identify(*under_feedback(0.9, 0.088, (2.0, 0.2), dither=0.0))


def frames(dt, seed=0, samples=600):
    index = pandas.date_range("2026-01-05", periods=samples, freq=pandas.Timedelta(seconds=dt))
    u, y = lag(samples, seed=seed)
    return pandas.DataFrame({"valve": u}, index), pandas.Series(y, index, name="level")


@pytest.mark.slow
@pytest.mark.parametrize("clock", ["dates", "durations", "column", "named index"])
def test_the_sample_time_comes_from_a_clock(clock):
    u, y = frames(0.1)
    if clock == "durations":
        u.index = y.index = u.index - u.index[0]
    elif clock != "dates":
        u, y = u.reset_index(drop=True).assign(**{"time [ms]": 100 * np.arange(600)}), y.to_numpy()
        u = u.set_index("time [ms]") if clock == "named index" else u
    model = gpenv.identify(u, y, LONG)
    assert (model.dt, model.input_names) == (0.1, ["valve"])
    assert abs(model.simulate(u) - y)[20:].max() < 0.1


def test_another_rate_is_refused():
    (u, y), (slow_u, slow_y) = frames(0.1), frames(0.5, seed=1)
    model = gpenv.Narx(size=20, sample=50, starts=1, rounds=0).fit(u, y, check=False)
    for mistake in [
        lambda: gpenv.identify([u, slow_u], [y, slow_y]),
        lambda: gpenv.identify(u, y, dt=0.5),
        lambda: model.update(slow_u, slow_y),
        lambda: model.update(u.to_numpy(), y.to_numpy(), dt=0.5),
        lambda: model.simulate(slow_u),
        lambda: model.start(slow_u, slow_y),
    ]:
        with pytest.raises(gpenv.GpenvError, match=r"a sample every 0\.[15] s"):
            mistake()


def test_a_gap_in_a_time_index_splits_the_recording():
    u, y = (part.drop(part.index[300:400]) for part in frames(0.1, samples=900))
    with pytest.warns(gpenv.GpenvWarning, match="the time jumps"):
        model = gpenv.identify(u, y, LONG)
    assert model.report(*lag()).gains.item() == pytest.approx(1, rel=0.02)


def test_a_file_and_an_fmu_have_the_sample_time(model, tmp_path):
    import fmpy

    model.save(tmp_path / "plant.gpenv")
    fmu = gpenv.export_fmu(gpenv.load(tmp_path / "plant.gpenv"), tmp_path / "plant.fmu")
    assert float(fmpy.read_model_description(fmu).defaultExperiment.stepSize) == 0.1
    with pytest.raises(gpenv.GpenvError, match="would be wrong at 1 s"):
        gpenv.export_fmu(model, tmp_path / "slow.fmu", dt=1)


@pytest.mark.slow
def test_the_command_reports_the_dynamics_and_refuses_two_rates(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, dt in (("fast.csv", 0.1), ("slow.csv", 0.5)):
        u, y = lag(delay=4)
        pandas.DataFrame({"time": dt * np.arange(len(u)), "u": u, "y": y}).to_csv(name, index=False)

    def command(line):
        return CliRunner().invoke(main, line.split())

    shown = command("identify fast.csv --target y --report report.png --out plant.gpenv").stdout
    assert "dead time 0.4 s" in shown and "stable" in shown and (tmp_path / "report.png").stat().st_size > 9999
    assert "a sample every 0.5 s" in command("identify fast.csv slow.csv --target y").stderr
    assert "a sample every 0.5 s" in command("predict plant.gpenv slow.csv").stderr
    assert "a sample every 0.5 s" in command("fit fast.csv slow.csv --target y --output-lags 1").stderr


def test_the_report_has_the_plants_own_figures(model):
    report = model.report(*lag(delay=4, seed=1))
    assert_allclose([report.poles[0].real, report.gains.item(), report.dead_times.item()], [0.8, 1, 0.4], rtol=0.01)
    assert report.time_constants[0] == pytest.approx(-0.1 / np.log(0.8), rel=0.03)
    assert_allclose(report.steps[:15, 0, 0], signal.lfilter([0, 0, 0, 0, 0.2], [1, -0.8], np.ones(15)), atol=0.01)
    assert 0.0005 < report.step_stds[-1].item() < 0.005  # the noise is 0.02, and there are 1,500 samples
    assert abs(report.autocorrelations).max() < 0.1 and report.residuals.std() == pytest.approx(0.02, rel=0.1)


def test_compiling_takes_none_of_the_seconds(monkeypatch):
    ticks = iter(np.arange(0.0, 1e6, 100.0))
    stopwatch = jit._Stopwatch()
    monkeypatch.setattr(jit, "_compiling", stopwatch)
    monkeypatch.setattr(jit, "time", type("Clock", (), {"monotonic": staticmethod(lambda: next(ticks))}))
    before = jit.working_time()
    stopwatch.on_start(None)
    stopwatch.on_end(None)
    assert jit.working_time() - before == 200  # of the 300 that have passed


def test_a_search_that_is_cut_short_says_so_and_still_gives_a_good_model():
    u, y = lag()
    with pytest.warns(gpenv.GpenvWarning, match="cut the search short.*subspace.*nonlinear models"):
        model = gpenv.identify(u, y, seconds=1e-9)
    assert "subspace" in model.untried and model.candidates[0]["method"] == "ARX"
    assert (model.simulate(u) - y).std() < 0.04


def test_the_classics_are_always_candidates_and_the_seed_does_not_matter_to_a_linear_plant(model):
    assert {each.get("method") for each in model.candidates} == {"ARX", "regularised ARX", "subspace", None}
    u, y = lag(delay=4)
    assert_allclose(gpenv.identify(u, y, LONG, seed=71).simulate(u), model.simulate(u))
    assert not model.untried


KINDS = {
    "linear": gpenv.StateSpace,
    "curved": lambda: gpenv.StateSpace(1, 1, delays=0),
    "lags": lambda: gpenv.Narx(output_lags=3, input_lags=3, size=30, sample=100, starts=1, rounds=0, mean="linear"),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("gain", [1.0, 2.0])
def test_an_update_follows_a_change_and_else_keeps_what_was_learned(kind, gain):
    model, new = KINDS[kind]().fit(*lag(1700)), lag(600, gain, seed=1)
    assert model.update(*new).report(*new).gains.item() == pytest.approx(gain, rel=0.05)
    if kind != "lags":
        assert len(model.state()["data"]) == (2 if gain == 1 else 1)


def test_a_recording_at_rest_lets_nothing_go(random):
    model = gpenv.StateSpace().fit(*lag())
    model.update(np.full(300, 0.5), random.normal(0.9, 0.02, 300))
    assert len(model.state()["data"]) == 2


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_after_a_load_a_forecast_has_no_offset(kind):
    model, (u, y) = KINDS[kind]().fit(*lag(3400)), lag(700, seed=1)
    y[100:] += 0.5 * (1 - 0.8 ** np.arange(600))
    state = model.start(u[:50], y[:50])
    for sample in zip(u[50:600], y[50:600], strict=True):
        state = model.observe(state, *sample)
    for each in (state, model.start(u[:600], y[:600])):
        assert abs(np.mean(model.forecast(each, u[600:])[0] - y[600:])) < 0.02


def test_an_integrator_follows_a_load_that_its_record_never_had(random):
    u = random.normal(size=1500)
    model = gpenv.identify(u, 0.1 * np.cumsum(u) + random.normal(0, 0.02, 1500), LONG)
    state = model.start(u[:1], [0.0])
    for _ in range(400):
        state = model.observe(state, 0.5, 0.0)  # a load takes all that the input gives
    assert not model.stable and abs(model.forecast(state, np.full(50, 0.5))[0]).max() < 0.02


@pytest.mark.slow
def test_the_band_of_a_forecast_holds_at_each_horizon():
    model = gpenv.identify(*under_feedback(0.9, 0.088, (2.0, 0.2), dither=0.3), LONG)
    u, y = under_feedback(0.9, 0.088, (2.0, 0.2), dither=0.3, samples=6000, seed=1)
    state, inside = model.start(u[:50], y[:50]), []
    for t in range(50, 5950):
        if t % 10 == 0:
            run, std = model.forecast(state, u[t : t + 50])
            inside.append(abs(run - y[t : t + 50]) < 1.96 * std)
        state = model.observe(state, u[t], y[t])
    assert_allclose(np.mean(inside, axis=0)[[0, 9, 49]], 0.94, atol=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("every", [2, 10])
def test_an_output_may_be_read_less_often_than_the_input_moves(every):
    u, y = lag(1700)
    sparse = np.where(np.arange(1700) % every, np.nan, 1e-3 * y)
    model = gpenv.StateSpace(curves=0).fit(u, sparse, skip_missing=True)
    assert (1e3 * model.simulate(u) - y).std() < 0.025


@pytest.mark.slow
def test_an_unstable_plant_gets_no_integrator_beside_its_pole():
    for seed in range(3):
        random, level, rows = np.random.default_rng(seed), 0.0, []
        for wanted in held(random, 1000):
            reading = level + random.normal(0, 0.02)
            rows.append([3 * (wanted - reading), reading])
            level = 1.05 * level + 0.1 * rows[-1][0]
        u, y = np.transpose(rows)
        assert_allclose(gpenv.identify(u, y, LONG).report(u, y).poles, [1.05], atol=0.01)


@pytest.mark.slow
def test_an_update_follows_a_new_level_and_dead_time_across_gaps():
    model, (u, y) = gpenv.StateSpace().fit(*lag()), lag(1000, seed=1, delay=7)
    report = model.update(np.where(np.arange(1000) % 90, u, np.nan), y + 20, skip_missing=True).report(u, y + 20)
    assert (report.gains.item(), report.dead_times.item()) == pytest.approx((1, 7), rel=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["linear", "lags"])
def test_an_update_skips_a_spike_and_widens_a_band_that_falls_short(kind, random):
    model, (u, y) = KINDS[kind]().fit(*lag(3400)), lag(600, seed=1)
    y = y + random.normal(0, 0.06, 600)
    with pytest.warns(gpenv.GpenvWarning, match="1 wild values"):
        model.update(u, np.where(np.arange(600) == 300, 9999, y))
    assert model.report(u, y).gains.item() == pytest.approx(1, rel=0.05)
    gpenv.testing.check_forecaster(model, u, y)


def test_a_dead_sensor_lets_nothing_go(random):
    model = gpenv.StateSpace().fit(*lag())
    assert len(model.update(lag(300, seed=1)[0], random.normal(0, 0.02, 300)).state()["data"]) == 2


def test_observe_refuses_a_wild_reading_and_takes_named_ones():
    model = gpenv.identify(*frames(0.1), LONG)
    state, row = model.start([0.0]), {"valve": 0.5, "level": 0.1}
    assert_allclose(model.observe(state, row, row), model.observe(state, 0.5, 0.1))
    with pytest.raises(gpenv.GpenvError, match="far beyond all the data"):
        model.observe(state, 0.0, 9999.0)


def test_a_series_has_poles_and_is_a_forecaster(random):
    y = coloured(random, 1000, 0.7)
    model = gpenv.Narx(output_lags=1, size=20, sample=200, starts=1, rounds=0, mean="linear").fit(None, y)
    assert_allclose(model.report(None, y).poles, [0.7], atol=0.1)
    gpenv.testing.check_forecaster(model, None, y)
