import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import signal as signal_tools

import gpenv
from gpenv.cli import main
from gpenv.fitting import tabular

OWN = """
import numpy as np, gpenv

def bench():
    plant = gpenv.Plant([gpenv.Input("x", 0, 1)], [gpenv.Response("y", high=2)], [0])
    calls = []

    def measure(x):
        calls.append(x)
        if len(calls) == 8:
            print("waiting", flush=True)
            input()
        return x

    return gpenv.FunctionEnv(plant, measure)

class Level(gpenv.Model):
    def fit(self, X, y):
        self.y = y
    def predict(self, X, return_std=False):
        mean = np.full(len(X), self.y.mean())
        return (mean, mean * 0 + 1) if return_std else mean
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, random):
    monkeypatch.chdir(tmp_path)
    X = random.uniform(-2, 2, (160, 2)).round(6)  # pandas 2 rounds the last of 17 digits otherwise
    rows = np.column_stack([X, np.sin(X[:, 0]) + X[:, 1], np.sign(X[:, 0])])
    np.savetxt("train.csv", rows[:100], delimiter=",", header="a,b,y,side", comments="")
    np.savetxt("test.csv", rows[100:, ::-1], fmt="%.12g", delimiter=",", header="side,y,b,a", comments="")
    Path("own.py").write_text(OWN)
    Path("empty.csv").touch()
    return rows


def output(line, status=0):
    result = CliRunner().invoke(main, line, prog_name="gpenv")
    assert result.exit_code == status, result.output or result.exception
    return result.stdout if status == 0 else result.stderr


def test_run_reports_and_writes_a_journal_and_a_plot():
    report = json.loads(output("run sinc --budget 15 --seed 2 --delta 0.2 --out run --plot run.png --json"))
    stored = gpenv.load_run("run")
    assert (report["steps"], report["violations"], report["stop_reason"]) == (15, 0, stored.stop_reason)
    assert 0 < report["safe_set"]["accepted"] < 1 and Path("run.png").stat().st_size
    assert (stored.rebuild_agent().delta, stored.rebuild_agent().seed) == (0.2, 2)


def test_run_shows_progress_on_standard_error_and_passes_options_on():
    line = "run gpenv/Sinc-v0 --agent safe-al-classic --budget 20 --option 'health_kernel=SE(300)' --option n0=2"
    result = CliRunner().invoke(main, line)
    assert "20/20" in result.stderr and "20/20" not in result.stdout
    assert "miscalibrated" in result.stdout


@pytest.mark.parametrize(("flags", "model"), [("", "exact"), ("--size 30 --option mean=linear", "dtc-me")])
def test_fit_and_predict_match_columns_by_name(flags, model, files):
    report = json.loads(
        output(f"fit train.csv --target Y --inputs 'a, b' --test test.csv --out model.gp --json {flags}")
    )
    assert (report["rows"], report["model"]) == (100, model) and report["train"]["nmse"] < 1e-5
    header, *lines = output("predict model.gp test.csv").splitlines()
    predicted = np.loadtxt(lines, delimiter=",")
    assert header == "mean,std"
    assert_allclose(predicted.T, gpenv.load("model.gp").predict(files[100:, :2], return_std=True))
    assert report["test"]["rmse"] == pytest.approx(gpenv.metrics.rmse(files[100:, 2], predicted[:, 0]), rel=1e-3)


def test_rows_with_missing_values_are_counted_and_a_recording_is_split(files):
    rows = files[:100].copy()
    rows[40, 0] = rows[70, 2] = np.nan
    np.savetxt("gaps.csv", rows, delimiter=",", header="a,b,y,side", comments="")
    with pytest.warns(gpenv.GpenvWarning, match="2 of 100 rows.*line 42.*left out"):
        model, report = tabular.fit_table("gaps.csv", "y", ["a", "b"])
    assert (report["rows"], report["missing"]) == (98, 2)
    with pytest.warns(gpenv.GpenvWarning, match="1 of 100 rows"):
        assert np.flatnonzero(np.isnan(tabular.predict_table(model, "gaps.csv")[1][:, 0])).tolist() == [40]
    with pytest.warns(gpenv.GpenvWarning, match="split there"):
        narx, _ = tabular.fit_table("gaps.csv", "y", ["a", "b"], options={"input_lags": 2})
    assert len(narx.model.expansion().centres) == 98 - 3 * 2


@pytest.mark.slow
def test_run_chooses_a_transient_agent_for_a_dynamic_plant():
    report = json.loads(output("run valve --budget 2 --plot run.svg --json"))
    assert (report["targets"], report["reached"], report["violations"]) == (2, 2, 0)
    assert report["plant_time"] == pytest.approx(1e-6 * report["steps"]) and "skipped" in Path("run.svg").read_text()


def write_lag(name, u, pole=0.5):
    y = signal_tools.lfilter([0, 1], [1, -pole], u)
    np.savetxt(name, np.column_stack([u, y]), delimiter=",", header="u,y", comments="")
    return y


def test_fit_with_lags_reports_a_free_run_and_predict_needs_only_its_start(random):
    write_lag("lag.csv", random.normal(size=150))
    y = write_lag("step.csv", np.ones(20))
    flags = "--target y --output-lags 1 --input-lags 1, --option mean=linear --test step.csv"
    assert "test, free run" in output(f"fit lag.csv {flags} --out lag.gp")
    report = json.loads(output(f"fit lag.csv {flags} --json"))
    assert report["test"]["rmse"] < 1e-4 and report["test"]["one_step"]["rmse"] < 1e-4
    Path("plan.csv").write_text("u,y\n1,0\n" + "1,\n" * 19)
    assert_allclose(np.loadtxt(output("predict lag.gp plan.csv").splitlines()[1:], delimiter=",")[:, 0], y, atol=1e-4)


@pytest.mark.filterwarnings("default::gpenv.GpenvWarning")
def test_a_free_run_that_diverges_is_reported_and_the_model_is_kept(random):
    write_lag("unstable.csv", random.normal(size=30), pole=1.2)
    write_lag("long.csv", np.ones(200))
    flags = "--target y --output-lags 1 --input-lags 1 --option mean=linear --test long.csv --out lag.gp --json"
    result = CliRunner().invoke(main, f"fit unstable.csv {flags}")
    report = json.loads(result.stdout)["test"]
    assert (report["diverged"], report["rmse"]) == (True, None) and "diverged" in result.stderr
    assert gpenv.load("lag.gp").order == 1


@pytest.mark.slow
def test_track_compares_controllers_and_its_model_predicts_and_exports():
    report = json.loads(
        output("track arm --seconds 20 --size 30 --option sample=100 --option starts=1 --out arm --json")
    )
    errors = report["tool_rmse"]
    assert list(errors) == ["pd-low", "pd-high", "linear", "learned", "perfect"] and Path("arm/tracking.png").exists()
    assert all(errors["perfect"][shape] < 0.001 < errors["pd-high"][shape] for shape in ("circle", "eight", "star"))
    names = gpenv.load("arm/feedforward.gpenv").input_names
    np.savetxt("motion.csv", np.zeros((2, 21)), delimiter=",", header=",".join(names), comments="")
    assert output("predict arm/feedforward.gpenv motion.csv").startswith("mean_tau1,mean_tau2,")
    assert output("export arm/feedforward.gpenv --out c --name arm").split() == [
        str(Path("c", f"arm.{x}")) for x in "hc"
    ]
    assert "void arm_step(const double *x, double *y);" in Path("c/arm.h").read_text()


def test_a_classifier_reports_its_own_measures():
    assert "classification_error 0 " in output("fit train.csv --target side --inputs a --model laplace --out model.gp")
    assert output("predict model.gp test.csv").startswith("mean,std,probability\n")


@pytest.mark.slow
def test_a_model_from_a_file_fits_and_predicts_in_another_process(files):
    output("fit train.csv --target y --model own.py:Level --out model.gp")
    command = [sys.executable, "-m", "gpenv", "predict", "model.gp", "test.csv"]
    assert "--model file.py:Class" in subprocess.run(command, capture_output=True, text=True).stderr
    printed = subprocess.run([*command, "--model", "own.py:Level"], capture_output=True, text=True).stdout
    assert float(printed.splitlines()[1].split(",")[0]) == pytest.approx(files[:100, 2].mean())


def test_list_names_what_is_installed():
    listed = json.loads(output("list --json"))
    assert {"sinc", "cartpole", "gpenv/Sinc-v0"} <= set(listed["envs"]) and not listed["failed"]
    assert {"safe-al", "safe-al-classic", "sobol", "exact", "dtc-me", "laplace", "prior-mixture"} <= {
        *listed["agents"],
        *listed["models"],
    }
    assert "cartpole (gpenv/CartPolePolicy-v0)" in output("list")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run snic", "Did you mean 'sinc'"),
        ("run CartPole-v1", "FunctionEnv"),
        ("run own.py:bnech", "Did you mean 'bench'"),
        ("run own.py:Level", "own.py:Level"),
        ("run sinc --option detla=0.01", "Did you mean 'delta'"),
        ("run sinc --option delta", "KEY=VALUE"),
        ("run sinc --delta 0.1 --option delta=0.5", "Give it once"),
        ("run sinc --delta nan", "finite"),
        ("run sinc --out .", "never overwritten"),
        ("run sinc --plot run.txt", ".png"),
        ("fit absent.csv --target y", "does not exist"),
        ("fit empty.csv --target y", "empty"),
        ("fit train.csv --target yy", "Did you mean 'y'"),
        ("fit train.csv --target y --inputs a,y", "not the target"),
        ("fit train.csv --target y --model exact --size 5", "'size'"),
        ("fit train.csv --target y --out train.csv", "holds your data"),
        ("fit train.csv --target y --out absent/model.gp", "not a folder"),
        ("fit train.csv --target y --output-lags 70 --test test.csv", "too short for lags up to 70"),
        ("fit train.csv --target y --input-lags 1-5", "neither a count"),
        ("run valve --agent safe-al", "serves stationary plants"),
        ("run sinc --agent bezier-al", "serves dynamic plants"),
        ("track valve", "no gains"),
        ("track arm --out .", "never overwritten"),
        ("track arm --seconds 0.1", "too short"),
        ("export train.csv --out c", "no gpenv model file"),
        ("predict train.csv test.csv", "no gpenv model file"),
    ],
)
def test_a_mistake_gives_status_2_and_its_cause(line, message):
    assert message in output(line, status=2)


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
def test_ctrl_c_keeps_the_measurements_so_far():
    command = [sys.executable, "-m", "gpenv", "run", "own.py:bench", "--out", "run"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    # A shell starts a background job with SIGINT ignored, and a child would inherit that.
    with subprocess.Popen(
        command, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **pipes
    ) as process:
        assert process.stdout.readline() == "waiting\n"
        process.send_signal(signal.SIGINT)
        process.wait(timeout=60)
        errors = process.stderr.read()
    assert process.returncode == 130 and "The 7 measurements so far are in run" in errors and "Traceback" not in errors
    *_, last_step, home = gpenv.load_run("run").inputs
    assert last_step > 0 and home == 0
