import contextlib
import multiprocessing
import resource
import signal
import sqlite3
import subprocess
import sys
import threading
import time

import pytest

import gpenv

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.mark.slow
def test_kills_at_random_moments_lose_and_double_nothing(campaign, random):
    made, fork = campaign(agent="sobol", budget=10**6), multiprocessing.get_context("fork")
    acknowledged = fork.RawValue("i", 0)
    made.tell({"fuel": 0, "exhaust": 0}, made.ask()["id"])

    def bench():
        while True:
            id = made.ask()["id"]
            made.tell({"fuel": id, "exhaust": 0}, id)
            acknowledged.value = id

    for _ in range(60):
        (process := fork.Process(target=bench)).start()
        time.sleep(random.uniform(0.01, 0.15))
        process.kill()
        process.join()
        told = made.agent().history.responses[1:, 0].tolist()
        assert told == list(range(3, 3 + 2 * len(told), 2)) and max(told, default=0) >= acknowledged.value
    assert acknowledged.value


SLOW_RUN = """
import sys, time, gpenv
plant = gpenv.Plant([gpenv.Input("x", 0, 1)], [gpenv.Response("y")], [0.5])
env = gpenv.FunctionEnv(plant, lambda x: time.sleep(0.02) or 1 + x)
gpenv.run(env, gpenv.make_agent("sobol", plant, budget=200), out=sys.argv[1])
"""


@pytest.mark.slow
def test_a_run_in_another_process_loses_nothing_to_a_reader_and_a_second_writer(tmp_path):
    path, told, seen, refused = tmp_path / "journal.sqlite", [], [], 0
    with subprocess.Popen([sys.executable, "-c", SLOW_RUN, tmp_path]) as run:
        while run.poll() is None and not path.exists():
            time.sleep(0.01)
        with contextlib.closing(sqlite3.connect(path)) as reader:
            open_cursor = reader.execute("SELECT * FROM events, (SELECT 1 UNION SELECT 2)")
            while run.poll() is None:
                seen.append(gpenv.Campaign(tmp_path).status()["measurements"])
                x = 1 / (len(seen) + 2.1)
                try:
                    gpenv.Campaign(tmp_path).tell({"x": x, "y": 1 + x})
                    told.append(x)
                except gpenv.GpenvError as error:
                    assert "still going" in str(error)
                    refused += 1
            open_cursor.close()
    inputs = gpenv.load_run(tmp_path).inputs.ravel().tolist()
    assert run.returncode == 0 and refused and seen == sorted(seen)
    assert len(set(inputs[:200])) == 200 and inputs[200:] == told


def test_tells_at_once_lose_nothing_and_one_id_counts_once(campaign):
    made, barrier, new = campaign(), threading.Barrier(6), []
    id = made.ask()["id"]

    def bench(number):
        barrier.wait()
        new.append(made.tell({"fuel": 0, "exhaust": 0}, id)["new"])
        made.tell({"speed": 2000, "load": 20, "fuel": number, "exhaust": 0})

    for thread in (threads := [threading.Thread(target=bench, args=[k]) for k in range(1, 7)]):
        thread.start()
    for thread in threads:
        thread.join()
    assert sum(new) == 1 and sorted(made.agent().history.responses[:, 0]) == list(range(7))


def test_a_full_disk_is_an_error_that_loses_nothing(campaign, tmp_path):
    made, limits = campaign(3), resource.getrlimit(resource.RLIMIT_FSIZE)
    (tmp_path / "old.csv").write_text(
        "speed,load,fuel,exhaust\n" + "".join(f"{2001 + k},20,{k / 500},{680 + k / 25}\n" for k in range(500))
    )
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(gpenv.GpenvError, match="Nothing new is stored"):
            made.tell(file=tmp_path / "old.csv")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert made.status()["measurements"] == 3 and made.tell(file=tmp_path / "old.csv")["new"]
