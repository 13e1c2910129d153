"""Full disks, and what Windows does differently, as far as they can be simulated."""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gpenv
from gpenv import disk

PLANT = gpenv.Plant([gpenv.Input("λ", 0, 1)], [gpenv.Response("AUX", high=9), gpenv.Response("com1")], [0.5])


@pytest.fixture
def campaign(tmp_path):
    made = gpenv.Campaign.init(tmp_path / "c", PLANT, "sobol")
    for x in np.linspace(0, 1, 12):
        made.tell({"λ": x, "AUX": 1 + x, "com1": 2 - x})
    return made


@contextlib.contextmanager
def full_disk():
    resource = pytest.importorskip("resource")
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (700, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def command(*arguments, stdout=subprocess.PIPE, **environment):
    line = [sys.executable, "-m", "gpenv", *map(str, arguments)]
    return subprocess.run(line, stdout=stdout, stderr=subprocess.PIPE, env={**os.environ, **environment})


@pytest.mark.slow
@pytest.mark.parametrize("job", ["init", "dump", "export", "report", "plot"])
def test_a_full_disk_gives_a_message_leaves_nothing_and_allows_a_retry(campaign, tmp_path, job):
    out, model = tmp_path / "out", campaign.agent().models["AUX"]
    out.mkdir()
    write = {
        "init": lambda: gpenv.Campaign.init(out, PLANT),
        "dump": lambda: campaign.dump(out),
        "export": lambda: gpenv.export_c(model, out),
        "report": lambda: gpenv.write_report(campaign.directory, out / "r.html"),
        "plot": lambda: gpenv.load_run(campaign.directory).plot(out / "p.png"),
    }[job]
    with pytest.raises(gpenv.GpenvError, match=f"Cannot write {out}") as caught, full_disk():
        write()
    assert "partial" not in str(caught.value) and not list(out.iterdir())
    write()
    assert list(out.iterdir())


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no device that is always full")
def test_output_to_a_full_disk_gives_a_message(tmp_path, base_gp):
    base_gp().fit([0, 1], [0, 1]).save(tmp_path / "m")
    (tmp_path / "t.csv").write_text("x\n1\n2\n")
    with Path("/dev/full").open("w") as full:
        done = command("predict", tmp_path / "m", tmp_path / "t.csv", stdout=full)
    assert done.returncode == 2 and done.stderr.startswith(b"Error: Cannot write") and done.stderr.count(b"\n") == 1


def test_a_file_is_the_old_one_until_the_new_one_is_whole_and_synced(tmp_path, monkeypatch):
    path, seen = tmp_path / "plan.csv", []
    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", lambda _: seen.append(path.read_bytes()))
    with disk.whole_file(path) as file:
        file.write(b"new")
    assert seen[0] == b"old" and path.read_bytes() == b"new"


def test_asking_again_leaves_the_plan_that_a_bench_has_open(tmp_path):
    campaign = gpenv.Campaign.init(tmp_path, gpenv.make_env("valve").unwrapped.plant)
    before = Path(campaign.ask()["file"]).stat()
    after = Path(campaign.ask()["file"]).stat()
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


@pytest.mark.slow
def test_a_name_that_the_code_page_lacks_is_printed(campaign):
    done = command("ask", campaign.directory, PYTHONIOENCODING="cp1252")
    assert done.returncode == 0 and rb"\u03bb" in done.stdout


@pytest.mark.slow
def test_a_spawned_process_can_be_given_a_campaign(campaign):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(campaign.tell, [{"λ": 0.3, "AUX": 1.3, "com1": 1.7}])["new"]
    assert campaign.status()["measurements"] == 13


def test_no_file_gets_a_name_that_windows_reserves(campaign, tmp_path):
    models = campaign.dump(tmp_path / "d")["models"]
    assert [Path(path).name for path in models.values()] == ["AUX_.gpenv", "com1_.gpenv"]
    with pytest.raises(gpenv.GpenvError, match="Windows reserves"):
        gpenv.export_c(gpenv.load(models["AUX"]), tmp_path, name="con")
