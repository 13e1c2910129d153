"""Whatever goes wrong, nothing journalled is lost, nothing unchecked is set, and the bench ends at the safe start."""

import contextlib
import itertools
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpenv
from gpenv.benches.kinds import open_bench
from gpenv.runs import journal
from tests.benches import rigs

PROTOCOLS = pytest.mark.parametrize("protocol", ["opcua", "modbus", "visa"])
STEP = 0.5  # of gas, and ten times that of air
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::gpenv.GpenvWarning")]


class Outwards(gpenv.Agent):
    """It walks away from the start as fast as it may, and thinks no time at all."""

    def plan(self):
        return self.playback.towards(np.array([5.0, 60.0]) + self.random().uniform(-0.2, 0.2, 2))[None]


class Witness:
    """Reads the journal at the moment of each write, as the machine's side sees it."""

    def __init__(self, machine, campaign):
        self.machine, self.directory, self.journals = machine, campaign.directory, []
        machine.on_set = lambda: self.journals.append(journal.read(self.directory))

    def assert_all_was_well(self, settings=None):
        final, settings = journal.read(self.directory), np.array(settings or self.machine.settings)
        assert self.machine.is_home and len(settings) == len(self.journals) > 0
        for setting, before, events in zip(settings, [[2, 30], *settings], self.journals, strict=False):
            assert final[: len(events)] == events and events[-1].kind in ("proposal", "moved")
            announced = np.vstack([events[-1].data["inputs"], before])  # SCPI sets one input after the other
            assert np.isclose(announced, setting, atol=1e-4).any(axis=0).all()
            assert np.all(abs(setting - before) <= np.array([STEP, 10 * STEP]) + 1e-4)


@pytest.fixture
def walk(campaign, machine):
    made = campaign(rigs.plant(STEP), Outwards, budget=6)
    made.witness = Witness(machine, made)
    return made


def once_far_out(machine, fault):
    faults = iter([fault])
    return lambda: machine.values["gas"] > 3 and next(faults, None)


@PROTOCOLS
@pytest.mark.parametrize("fault", ["cut", "hold"])
def test_a_dropped_connection_or_a_time_out_is_bridged(fault, protocol, bench, walk, machine):
    made = bench(protocol, timeout=2, reconnect=60)
    made.cable.fault = once_far_out(machine, fault)
    assert walk.drive(made.file)["measurements"] == 6 and made.cable.connections >= 2
    assert np.isfinite(walk.agent().history.readings).all()
    walk.witness.assert_all_was_well()


def test_a_bench_that_stays_silent_is_reported_and_the_next_drive_takes_it_home_first(bench, walk, machine):
    made = bench(reconnect=0.1)
    made.cable.fault = lambda: machine.values["gas"] > 3 and "cut"
    with pytest.raises(gpenv.GpenvError, match=r"does not answer.*MAY NOT BE AT THE SAFE START"):
        walk.drive(made.file)
    with pytest.raises(gpenv.GpenvError, match=r"does not answer.*MAY NOT BE AT THE SAFE START"):
        walk.drive(made.file)
    made.cable.fault, machine.is_bad = lambda: None, lambda: True
    with pytest.raises(gpenv.GpenvError, match=r"Not every signal can be read.*The bench is at the safe start"):
        walk.drive(made.file)
    walk.witness.assert_all_was_well()


@PROTOCOLS
def test_a_bad_quality_is_a_missing_reading(protocol, bench, walk, machine):
    machine.is_bad = once_far_out(machine, True)
    assert walk.drive(bench(protocol).file)["done"]
    assert np.isnan(walk.agent().history.readings[:, 0]).tolist() == [False, False, True, False, False, False]
    assert "wall counts as missing" in gpenv.write_report(walk.directory).read_text(encoding="utf-8")
    walk.witness.assert_all_was_well()


def test_a_sensor_that_stays_bad_ends_the_drive(bench, walk, machine):
    machine.is_bad = lambda: bool(machine.settings)
    with pytest.raises(gpenv.GpenvError, match=r"5 measurements in a row.*device failure.*is at the safe start"):
        walk.drive(bench().file)
    assert machine.is_home


@PROTOCOLS
def test_a_refused_write_ends_it(protocol, bench, walk, machine):
    machine.refuses = lambda name, value: name == "air" and value > 42
    with pytest.raises(gpenv.GpenvError, match=r"refuses.*The bench is at the safe start"):
        walk.drive(bench(protocol).file)
    assert walk.status()["measurements"] == 2
    walk.witness.assert_all_was_well()


@PROTOCOLS
def test_a_read_back_that_differs_ends_it(protocol, bench, walk, machine):
    machine.stores = lambda name, value: min(value, 3.2) if name == "gas" else value
    with pytest.raises(gpenv.GpenvError, match=r"gas was set to 3\.\d+, and reads back as 3\.2\. The bench is at the"):
        walk.drive(bench(protocol, timeout=2).file)
    assert walk.status()["measurements"] == 2 and machine.is_home


def test_a_read_back_that_is_stuck_at_the_start_does_not_pass_for_being_home(bench, walk, machine):
    machine.read = lambda name: rigs.START.get(name, 400)
    with pytest.raises(gpenv.GpenvError, match="reads back as 2"):
        walk.drive(bench(timeout=2).file)
    walk.witness.assert_all_was_well()


def test_a_write_that_lands_nowhere_known_is_undone(bench, walk, machine):
    machine.stores = lambda name, value: 9.0 if name == "gas" and value > 3.2 else value
    with pytest.raises(gpenv.GpenvError, match=r"reads back as 9\. The bench is at the safe start"):
        walk.drive(bench(timeout=2).file)
    assert_allclose(machine.settings[3], machine.settings[1])


def test_a_bench_that_something_else_has_moved_is_not_sent_back_out(bench, walk, machine):
    def watchdog(spent):
        machine.values |= rigs.START if spent == 4 else {}

    with pytest.raises(gpenv.GpenvError, match=r"Something else has moved the bench.*is at the safe start"):
        walk.drive(bench().file, on_measured=watchdog)
    assert len(machine.settings) == 4 and walk.agent().playback.at_start


def test_a_bench_that_is_found_far_from_all_measurements_is_left_there(bench, walk, machine):
    machine.values["gas"] = 8.0
    with pytest.raises(gpenv.GpenvError, match="Take it there by hand"):
        walk.drive(bench().file)
    assert machine.settings == []


def test_a_signal_that_cannot_be_read_stops_it_before_any_write(bench, walk, machine):
    machine.values["gas"], machine.is_bad = 2.3, lambda: True
    with pytest.raises(gpenv.GpenvError, match="wall: The device refuses input:10"):
        walk.drive(bench(lines='heartbeat = {address = "holding:20", type = "int16"}').file)
    assert machine.settings == machine.beats == [] and len(journal.read(walk.directory)) == 1


@pytest.mark.parametrize("is_last", [False, True])
def test_a_step_of_the_way_home_that_is_refused_is_tried_again(is_last, bench, walk, machine):
    refusals = iter([True] * 2)

    def jam(spent):
        if spent == 6:
            machine.refuses = lambda name, value: name == "gas" and (value == 2) == is_last and next(refusals, False)

    assert walk.drive(bench().file, on_measured=jam)["done"] and not list(refusals)
    walk.witness.assert_all_was_well()


def test_a_step_of_the_way_home_that_stays_refused_is_not_jumped_over(bench, walk, machine):
    def jam(spent):
        machine.refuses = lambda name, value: spent == 6 and name == "gas" and 2.8 < value < 3.2

    file = bench().file
    with pytest.raises(gpenv.GpenvError, match=r"MAY NOT BE AT THE SAFE START.*refuses"):
        walk.drive(file, on_measured=jam)
    assert 3.2 < machine.values["gas"] < 3.2 + STEP
    jam(0)
    assert walk.drive(file)["done"]
    walk.witness.assert_all_was_well()


def test_a_refused_step_is_left_out_where_the_next_is_in_reach_without_it(bench, machine):
    machine.values["gas"], machine.refuses = 2.9, lambda name, value: name == "gas" and 2.6 < value < 2.8
    with contextlib.closing(open_bench(rigs.plant(STEP), bench().file)) as made:
        made.follow(np.array([[2.7, 30], [2.5, 30], [2, 30]]))
    assert_allclose(machine.settings, [[2.5, 30], [2, 30]])


def test_a_bench_that_stays_stuck_is_not_called_home(bench, walk, machine):
    def jam(spent):
        machine.refuses = lambda name, _: spent == 6

    with pytest.raises(gpenv.GpenvError, match=r"budget spent.*MAY NOT BE AT THE SAFE START.*refuses"):
        walk.drive(bench().file, on_measured=jam)
    assert (walk.directory / "bench-away").exists()


def test_a_journal_that_is_gone_does_not_keep_the_bench_from_home(bench, walk, machine):
    def lose(spent):
        if spent == 3:
            machine.on_set = lambda: None
            (walk.directory / journal.FILE_NAME).unlink()

    with pytest.raises(gpenv.GpenvError, match=r"is gone.*The bench is at the safe start. The journal lacks"):
        walk.drive(bench().file, on_measured=lose)
    assert machine.is_home and np.max(abs(np.diff(machine.settings, axis=0))[:, 0]) < STEP + 1e-4


def test_a_run_on_a_connected_bench_goes_home_after_half_a_write(bench, machine):
    machine.refuses = lambda name, value: name == "air" and value > 42
    with gpenv.connect(rigs.plant(STEP), bench("visa").file) as env:
        with pytest.raises(gpenv.GpenvError, match="refuses"):
            gpenv.run(env, Outwards(env.plant))
        assert machine.is_home


def test_an_error_of_any_kind_takes_it_home(bench, walk):
    with pytest.raises(ZeroDivisionError, match="The bench is at the safe start"):
        walk.drive(bench().file, on_measured=lambda spent: 1 / (spent - 4))
    walk.witness.assert_all_was_well()


def test_a_violation_takes_it_home_before_the_next_setting(bench, walk, machine):
    machine.wall = lambda: 900 if len(machine.settings) == 3 else 400
    assert walk.drive(bench().file)["violations"] == 1
    assert_allclose(machine.settings[5], [2, 30])
    walk.witness.assert_all_was_well()


def test_a_trip_is_a_failure_and_one_that_stays_ends_it(bench, walk, machine):
    machine.on_set = lambda: machine.values.update(trip=int(machine.values["trip"] or machine.values["gas"] > 3))
    with pytest.raises(gpenv.GpenvError, match="tripped at the safe start"):
        walk.drive(bench(lines='tripped = {address = "input:22", type = "int16"}').file)
    assert walk.agent().history.labels.tolist() == [0, 0, -1] and machine.is_home


def test_while_it_drives_nothing_else_may_write_or_drive(bench, walk):
    file = bench().file

    def meddle(spent):
        for other in (lambda: walk.drive(file), lambda: walk.amend(budget=9)) if spent == 1 else ():
            with pytest.raises(gpenv.GpenvError, match="busy"):
                other()

    assert walk.drive(file, on_measured=meddle)["budget"] == 6


@pytest.mark.parametrize(("number", "protocol"), [(signal.SIGINT, "opcua"), (signal.SIGTERM, "modbus")])
def test_a_signal_takes_it_home_even_if_it_comes_again(number, protocol, bench, campaign, machine):
    made = campaign(rigs.plant(STEP), budget=500)
    witness = Witness(machine, made)
    command = [sys.executable, "-m", "gpenv", "drive", made.directory, "--bench", bench(protocol, settle=0.05).file]
    with subprocess.Popen(command) as process:
        rigs.until(lambda: np.any(abs(np.subtract(machine.setting, [2, 30])) > [STEP, 10 * STEP]))
        while not machine.is_home and process.poll() is None:
            process.send_signal(number)
            time.sleep(0.02)
        assert process.wait(120) in (128 + number, -number)  # the last may come after the drive
    witness.assert_all_was_well()
    assert journal.read(made.directory)[-1].data["reason"] == f"interrupted: by {number.name}"


KILLER = """
import os, signal, sys, time
import numpy as np, gpenv, gpenv.benches.drivers.modbus, gpenv.campaigns.driving.drive
from tests.benches.test_faults import Outwards

campaign, random = gpenv.Campaign(sys.argv[1]), np.random.default_rng(0)
campaign.agent().way_back()
for _ in range(20):
    if not (child := os.fork()):
        campaign.drive(sys.argv[2])
        os._exit(1)
    input()  # the drive has written something
    time.sleep(random.uniform(0, 0.25))
    os.kill(child, signal.SIGKILL)
    print(os.waitpid(child, 0)[1], flush=True)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_after_each_of_20_kills_the_next_drive_goes_home_first(bench, campaign, machine, request):
    made, file = campaign(rigs.plant(STEP), Outwards, budget=10_000), bench(settle=0.005).file
    witness, kills = Witness(machine, made), []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    command = [sys.executable, "-c", KILLER, made.directory, file]
    with subprocess.Popen(command, cwd=request.config.rootpath, **pipes) as killer:
        for _ in range(20):
            written = len(machine.settings)
            rigs.until(lambda written=written: len(machine.settings) > written)
            killer.stdin.write("\n")
            assert int(killer.stdout.readline()) == signal.SIGKILL
            kills.append(len(machine.settings))
    made.amend(budget=made.status()["spent"] + 1)
    assert made.drive(file)["done"]
    witness.assert_all_was_well()
    settings = np.array(machine.settings)
    is_home = np.isclose(settings, [2, 30]).all(axis=1)
    assert sum(not is_home[kill - 1] for kill in kills) > 8
    for kill in kills:
        is_away = (not home for home in is_home[kill - 1 :])
        way = list(itertools.takewhile(lambda pair: pair[1], enumerate(is_away, kill - 1)))[2:]  # one may be in flight
        assert all(witness.journals[write][-1].kind == "moved" for write, _ in way)
