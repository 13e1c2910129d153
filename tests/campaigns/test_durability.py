import multiprocessing
import resource
import signal
import threading
import time

import pytest

import gpenv

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def test_kills_at_random_moments_lose_and_double_nothing(campaign, random):
    made, fork = campaign(agent="sobol", budget=10**6), multiprocessing.get_context("fork")
    acknowledged = fork.RawValue("i", 0)
    made.tell({"fuel": 0, "exhaust": 0}, made.ask()["id"])

    def bench():
        while True:
            id = made.ask()["id"]
            made.tell({"fuel": id, "exhaust": 0}, id)
            acknowledged.value = id

    for _ in range(25):
        (process := fork.Process(target=bench)).start()
        time.sleep(random.uniform(0.01, 0.15))
        process.kill()
        process.join()
        told = made.agent().history.responses[1:, 0].tolist()
        assert told == list(range(3, 3 + 2 * len(told), 2)) and max(told, default=0) >= acknowledged.value
    assert acknowledged.value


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
    (tmp_path / "old.csv").write_text("speed,load,fuel,exhaust\n" + "2000,20,1,700\n" * 500)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(gpenv.GpenvError, match="Nothing new is stored"):
            made.tell(file=tmp_path / "old.csv")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert made.status()["measurements"] == 3 and made.tell(file=tmp_path / "old.csv")["new"]
