import json

import numpy as np
import pandas
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

import gpenv
from gpenv.cli import main
from gpenv.dynamics.recordings import is_list_of_recordings, recordings
from gpenv.dynamics.validation import screening
from gpenv.dynamics.validation.choice import TimeLimit
from gpenv.dynamics.validation.held_out import Folds
from gpenv.fitting.recorded import identify_tables

LONG = 1000  # seconds: no test waits for the clock


@pytest.mark.slow
def test_it_finds_a_plant_to_its_noise_and_a_seed_repeats_it(record):
    (u, y), (u_new, y_new) = record(), record(1500, seed=1)
    model, again = (gpenv.identify(u, y, LONG, seed=3) for _ in range(2))
    run, std = model.simulate(u_new, y_new[:50], return_std=True)
    assert np.all((run - y_new).std(axis=0) < 0.025 * y_new.std(axis=0))
    assert 0.9 < np.mean(abs(run - y_new)[50:] < 1.96 * std[50:]) < 0.99
    assert {each["kind"] for each in model.candidates} == {"Narx", "StateSpace"}
    assert_allclose(model.candidates[0]["error"], 0.02 * y.std(axis=0), rtol=0.2)
    assert_array_equal(again.simulate(u_new, y_new[:50]), run)


@pytest.mark.slow
def test_a_series_with_no_input_gets_lags(random):
    y = np.sin(np.arange(4200) / 3) + 0.3 * np.sin(np.arange(4200) / 1.1) + random.normal(0, 1e-4, 4200)
    model = gpenv.identify(None, pandas.Series(y[:4000], name="level"), LONG)
    assert model.target_name == "level"
    assert abs(model.simulate(200, y[4000:4050]) - y[4000:]).max() < 0.05


def test_with_no_time_it_still_gives_a_model_and_says_that_it_is_poor(record):
    u, y = record()
    with pytest.warns(gpenv.GpenvWarning) as caught:
        model = gpenv.identify(u, np.roll(y[:, 0], 500), seconds=1e-9)
    assert "no better than the mean" in str(caught[-1].message)
    assert len(model.candidates) == 1 and np.isfinite(model.simulate(u)).all()


def test_no_search_goes_on_past_its_deadline(record):
    candidates = gpenv.StateSpace().candidates_on(Folds(recordings(*record())), TimeLimit(search=0.0))
    search, *_ = candidates.of_free_runs().values()
    assert [trial.options["states"] for trial in search] == [0]


@pytest.mark.parametrize("lengths", [[600], [9000], [300, 40, 700]])
def test_a_model_is_judged_only_on_samples_that_were_hidden_from_it(lengths):
    marks = np.split(np.arange(float(sum(lengths))), np.cumsum(lengths)[:-1])
    folds = Folds(recordings(marks, marks))
    for training, stretches in zip(folds.training, folds.stretches, strict=True):
        judged = np.concatenate([stretch.y[np.isfinite(stretch.y)] for stretch in stretches])
        assert len(judged) > sum(lengths) / 10
        assert not np.isin(judged, np.concatenate([y for _, y in training])).any()


def test_where_the_input_repeats_a_model_that_jolts_would_move_for_good_is_not_trusted(record):
    def score(u):
        folds = Folds(recordings(u, np.cumsum(u**2 - 1)))
        narx = gpenv.Narx(output_lags=0, input_lags=0, increments=True, mean="quadratic", size=9, starts=1)
        return folds.trial({}, [narx.fit(*folds.training[0][0], skip_missing=True, check=False)], 1.0, None).score

    u = record(4000)[0][:, 0]
    assert score(u) < 1e-3 and score(np.tile(u[:1000], 4)) > 1


def test_a_model_that_runs_away_on_larger_inputs_is_not_trusted(record):
    class Brittle(gpenv.Narx):
        def free_run(self, u_past, y_past, u):
            if abs(u).max() > largest:
                raise gpenv.DivergenceError
            return super().free_run(u_past, y_past, u)

    u, y = record()
    folds, largest = Folds(recordings(u, y)), abs(u).max()
    models = [kind(size=9, sample=50, starts=1, rounds=0).fit(u, y, check=False) for kind in (gpenv.Narx, Brittle)]
    sound, brittle = (folds.trial({}, [model], 1.0, None).score for model in models)
    assert brittle == pytest.approx(3 * sound)


@pytest.mark.slow
def test_white_errors_end_no_search_when_the_input_is_white_too(random):
    u = random.normal(size=3400)
    model = gpenv.StateSpace(states=0, delays=0).fit(u, u**2 + random.normal(0, 0.01, 3400))
    assert model.curves >= 1 and model.simulate([2.0])[0] == pytest.approx(4, abs=0.05)


def test_a_constant_input_among_others_has_no_effect_and_is_named(record):
    u, y = record()
    with pytest.warns(gpenv.GpenvWarning, match="column 2 is constant"):
        model = gpenv.StateSpace(1, 1, delays=0).fit(np.column_stack([u[:, 0], np.full(3400, 0.1)]), y[:, 0])
    assert_allclose(*(model.simulate(np.column_stack([u[:99, 0], np.full(99, level)])) for level in (0.1, 5)))


RAMP = np.arange(300.0)


@pytest.mark.parametrize(
    ("u", "y", "options", "message"),
    [
        (RAMP[:60], RAMP[:60], {}, "too short: 60 samples"),
        (RAMP, np.where(RAMP < 50, RAMP, np.nan), {}, "of which 50 are known"),
        (np.where(RAMP % 9, RAMP, np.nan), RAMP, {}, "of which 0 are known and lie in stretches of 20"),
        (0 * RAMP, RAMP, {}, "The input is constant"),
        (RAMP, 0 * RAMP, {}, "The output is constant"),
        (RAMP * np.nan, RAMP, {}, "Each sample of u has a missing value"),
        (RAMP, RAMP + np.inf, {}, "infinity"),
        (RAMP, RAMP[1:], {}, "Give one y for each"),
        (RAMP, RAMP, {"seconds": 0}, "seconds must be above 0"),
    ],
)
def test_a_record_that_can_tell_nothing_is_refused(u, y, options, message):
    with pytest.raises(gpenv.GpenvError, match=message):
        gpenv.identify(u, y, **options)


def test_a_gap_in_the_inputs_splits_the_recording():
    u = np.where((RAMP >= 100) & (RAMP < 110), np.nan, RAMP)
    assert [len(y) for _, y in screening.informative(u, RAMP, skip_missing=True)] == [100, 190]


def test_of_very_many_stretches_the_longest_are_used():
    marks = [np.arange(20.0 + k) for k in range(130)]
    with pytest.warns(gpenv.GpenvWarning, match="130 stretches, of which the 100 longest"):
        assert min(len(y) for _, y in screening.informative(marks, marks, skip_missing=False)) == 50


def test_a_wild_value_is_named_and_missing_and_a_peak_that_fades_is_kept():
    with pytest.warns(gpenv.GpenvWarning, match="1 wild values, such as -9999"):
        [(_, y)] = screening.informative(RAMP, np.where(RAMP == 70, -9999, RAMP), skip_missing=False)
    assert np.flatnonzero(np.isnan(y)).tolist() == [70]
    samples = np.arange(20_000)
    peak = np.sin(samples) + 100 * (samples >= 70) * 0.9 ** abs(samples - 70)
    assert np.isfinite(screening.informative(samples, peak, skip_missing=False)[0].y).all()


def command(*arguments):
    return CliRunner().invoke(main, [str(each) for each in arguments])


@pytest.mark.filterwarnings("ignore:The free run is no better", "ignore:The time ran out")
@pytest.mark.parametrize(("name", "is_input"), [("t", False), ("time_s", False), ("Time [ms]", False), ("T", True)])
def test_a_time_column_is_no_input_even_if_it_is_coarse(name, is_input, tmp_path):
    pandas.DataFrame({name: RAMP // 10, "u": np.sin(RAMP**2), "y": np.cos(RAMP)}).to_csv(
        tmp_path / "r.csv", index=False
    )
    assert identify_tables(tmp_path / "r.csv", ["y"], seconds=1e-9)[1]["inputs"] == [name] * is_input + ["u"]


@pytest.mark.slow
def test_the_command_reports_plots_and_saves(record, tmp_path, monkeypatch):
    monkeypatch.setattr("gpenv.dynamics.identification._narx_trials", lambda *_: iter(()))  # which lose, and take long
    monkeypatch.chdir(tmp_path)
    for name, seed in (("train.csv", 0), ("test.csv", 1)):
        table = pandas.DataFrame(np.hstack(record(seed=seed)), columns=["a", "b", "p", "q"])
        table.insert(0, "Time (s)", 0.1 * table.index)
        table.drop(range(1000, 1100) if name == "train.csv" else []).to_csv(name, index=False)
    flags = ["--target", "p,q", "--test", "test.csv", "--seconds", LONG, "--out", "plant.gpenv", "--plot", "run.png"]
    with pytest.warns(gpenv.GpenvWarning, match="line 1002: the time jumps in 'Time .s.'"):
        _, report = identify_tables("train.csv", ["p", "q"], seconds=LONG)
    assert report["inputs"] == ["a", "b"] and report["train"]["rmse"] < 0.15

    table.to_csv("train.csv", index=False)
    report = json.loads(command("identify", "train.csv", *flags, "--json").stdout)
    assert report["test"]["rmse"] < 0.11 and 0.9 < report["test"]["in_band"] < 0.99
    assert report["chosen"] == report["candidates"][0] and (tmp_path / "run.png").stat().st_size > 9999
    assert command("predict", "plant.gpenv", "test.csv").stdout.startswith("mean_p,mean_q,std_p,std_q")
    assert command("export", "plant.gpenv", "--out", "c").exit_code == 0

    shown = command("identify", "train.csv", "--target", "p", "--inputs", "a", "--seconds", LONG).stdout
    assert "StateSpace(states=" in shown and "train, free run" in shown
    assert "smaller --initial" in command("identify", "train.csv", "--target", "p", "--initial", 9999).stderr


@pytest.mark.slow
def test_one_move_that_repeats_gets_a_small_model(random):
    u = np.tile(np.repeat([0.0, 2.0, -1.0, 0.5], 150), 6)
    y = signal.lfilter([0, 0.1], [1, -0.9], np.tanh(u)) + random.normal(0, 0.002, len(u))
    model = gpenv.identify(u, y, LONG)
    assert {each["kind"] for each in model.candidates} == {"StateSpace"} and model.states + model.curves <= 3
    assert (model.simulate(u) - y).std() < 0.003


def test_a_list_of_one_recording_with_one_sample_is_a_list_of_recordings():
    assert is_list_of_recordings([np.zeros((1, 2))], [np.zeros(1)])
    assert not is_list_of_recordings([[0.0, 0.0]], [[0.0]])
