import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from click.testing import CliRunner

import gpenv
from gpenv.cli import main


def bench(at_reset=lambda seed: None):
    """A closure that makes envs, and calls `at_reset` with each run's seed."""
    plant = gpenv.Plant([gpenv.Input("x", -3, 3)], [gpenv.Response("h", low=0)], [0])

    def make():
        env = gpenv.FunctionEnv(
            plant, lambda x: env.np_random.normal(1 - x**2, 0.02), lambda _: at_reset(env.np_random_seed),
            truth=lambda x: 1 - x**2,
        )  # fmt: skip
        return env

    return make


def results(study):
    return [{**run, "seconds": None} for run in study.per_run]


def dying_once(marker):
    def at_reset(seed):
        if seed == 1 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)

    return at_reset


@pytest.fixture(scope="module")
def serial():
    return results(gpenv.study(bench(), runs=4, jobs=1, budget=12, maximize="h"))


@pytest.mark.slow
def test_two_jobs_give_what_one_does_although_a_worker_is_killed(serial, tmp_path):
    study = gpenv.study(bench(dying_once(tmp_path / "died")), runs=4, jobs=2, budget=12, maximize="h")
    assert (tmp_path / "died").exists() and results(study) == serial and study.risk == 0
    assert len({run["model_error"] for run in serial}) == 4


@pytest.mark.slow
def test_so_does_dask(serial, tmp_path):
    import distributed

    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1") as dask:
        make = bench(dying_once(tmp_path / "died"))
        study = gpenv.study(make, runs=4, scheduler=dask.scheduler_address, budget=12, maximize="h")
    assert (tmp_path / "died").exists() and results(study) == serial


def test_a_run_that_raises_is_failed_and_never_safe_and_is_tried_again(tmp_path):
    study = gpenv.study(bench(lambda seed: 1 / seed), runs=2, jobs=1, budget=6, out=tmp_path)
    assert (study.failed, study.runs_with_violation, study.risk) == (1, 0, 0.5)
    assert "ZeroDivisionError" in study.per_run[0]["error"] and "counted as unsafe" in str(study)
    seeds = []
    assert gpenv.study(bench(seeds.append), runs=3, jobs=1, budget=6, out=tmp_path).risk == 0 and seeds == [0, 2]
    assert gpenv.load_study(tmp_path).runs == 3
    with pytest.raises(gpenv.GpenvError, match="holds a study with another options"):
        gpenv.study(bench(), jobs=1, budget=7, out=tmp_path)


def test_the_interval_and_the_excess_are_right():
    careless = gpenv.study(bench(), "sobol", runs=5, jobs=1, budget=8)
    assert careless.runs_with_violation == 5 and careless.risk_interval == pytest.approx((0.025**0.2, 1))
    assert 4 < careless.summary()["worst_excess"] <= 8


@pytest.mark.slow
def test_a_killed_command_goes_on_where_it_was(tmp_path):
    arguments = ["study", "parabola", "--budget", "12", "--runs", "12", "--jobs", "1", "--out", str(tmp_path / "s")]
    with subprocess.Popen([sys.executable, "-m", "gpenv", *arguments, "--quiet"]) as process:
        while process.poll() is None and not stored(tmp_path / "s"):
            time.sleep(0.02)
        process.kill()
    before = stored(tmp_path / "s")
    summary = json.loads(CliRunner().invoke(main, [*arguments, "--json", "--plot", str(tmp_path / "p.png")]).stdout)
    assert 0 < len(before) < 12 and summary["per_run"][: len(before)] == before
    assert [run["seed"] for run in summary["per_run"]] == list(range(12)) and (tmp_path / "p.png").exists()


def stored(folder):
    try:
        return gpenv.load_study(folder).per_run
    except gpenv.GpenvError:
        return []


@pytest.mark.slow
def test_a_dynamic_plant_has_targets_and_no_map():
    (run,) = gpenv.study("valve", runs=1, jobs=1, budget=3).per_run
    assert run["reached"] > 0 and run["accepted"] is None and np.isfinite(run["worst_excess"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runs": 0}, "runs"),
        ({"detla": 0.1}, "Did you mean 'delta'"),
        ({"minimize": "hh"}, "response"),
        ({"jobs": 2, "scheduler": "here"}, "only one"),
    ],
)
def test_a_mistake_is_refused_before_any_run(options, message):
    with pytest.raises(gpenv.GpenvError, match=message):
        gpenv.study(bench(pytest.fail), **options)
