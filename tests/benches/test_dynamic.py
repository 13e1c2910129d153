"""Dynamic plants: the sample clock, whole campaigns, FMUs, and control."""

import subprocess
import sys
import zipfile
from pathlib import Path

import fmpy
import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpenv
from gpenv.benches import clocks
from gpenv.runs import journal

LAG = gpenv.Plant([gpenv.Input("gas", 0, 10, max_rate=0.5)], [gpenv.Response("wall", high=700)], [2], dt=1)
SIGNALS = '[signals]\ngas = "holding:0"\nwall = "input:10"'

SOURCE = r"""
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
typedef struct { double value[3]; unsigned seed; bool is_set; } Lag; /* gas, wall, gain */
void *fmi3InstantiateCoSimulation() { return calloc(1, sizeof(Lag)); }
void fmi3FreeInstance(Lag *lag) { free(lag); }
int fmi3EnterInitializationMode() { return 0; }
int fmi3ExitInitializationMode(Lag *lag) {
    lag->value[1] = 300 + lag->value[2] * lag->value[0];
    lag->is_set = false;
    return 0;
}
int fmi3SetFloat64(Lag *lag, unsigned *at, size_t n, double *x) { lag->value[*at] = *x; lag->is_set = true; return 0; }
int fmi3GetFloat64(Lag *lag, unsigned *at, size_t n, double *x) {
    *x = lag->value[*at] + (*at == 1) * (rand_r(&lag->seed) / (double)RAND_MAX - 0.5);
    return lag->is_set ? 3 : 0; /* the standard wants a step between */
}
int fmi3DoStep(Lag *lag, double t, double h, bool a, bool *b, bool *ends) {
    lag->value[1] += (1 - exp(-h / 4)) * (300 + lag->value[2] * lag->value[0] - lag->value[1]);
    *ends = t >= 5000;
    lag->is_set = false;
    return lag->value[0] > 9.9 ? 2 : 0; /* discard */
}
"""
DESCRIPTION = """<?xml version="1.0" encoding="UTF-8"?>
<fmiModelDescription fmiVersion="3.0" modelName="lag" instantiationToken="lag"><CoSimulation modelIdentifier="lag"/>
<ModelVariables><Float64 name="time" valueReference="9" causality="independent"/>
<Float64 name="u" valueReference="0" causality="input" start="0"/>
<Float64 name="y" valueReference="1" causality="output"/>
<Float64 name="gain" valueReference="2" causality="parameter" variability="fixed" start="0"/></ModelVariables>
<ModelStructure><Output valueReference="1"/><InitialUnknown valueReference="1"/></ModelStructure></fmiModelDescription>
"""


@pytest.fixture(scope="module")
def lag_fmu(tmp_path_factory):
    """A lag of 4 s in FMI 3, written by hand. FMPy looks up every function of the standard, so the others are empty."""
    folder = tmp_path_factory.mktemp("fmu")
    header = next(Path(fmpy.__file__).parent.rglob("fmi3Functions.h")).read_text(encoding="utf-8")
    names = {word for word in header.split() if word.startswith("fmi3") and word.endswith(";")}
    others = "".join(f"int {name[:-1]}() {{ return 3; }}\n" for name in names if f"{name[:-1]}(" not in SOURCE)
    (folder / "lag.c").write_text(SOURCE + others)
    subprocess.run(["cc", "-shared", "-fPIC", "lag.c", "-o", "binary", "-lm"], cwd=folder, check=True)
    with zipfile.ZipFile(folder / "lag.fmu", "w") as archive:
        archive.writestr("modelDescription.xml", DESCRIPTION)
        archive.write(folder / "binary", f"binaries/{fmpy.platform_tuple}/lag{fmpy.sharedLibraryExtension}")
    text = 'driver = "fmu"\nurl = "lag.fmu"\nparameters = {gain = 70}\n[signals]\ngas = "u"\nwall = "y"'
    (folder / "bench.toml").write_text(text)
    return folder / "bench.toml"


class Time:
    """Stands in for the clock on the wall, so that a busy computer makes no sample late."""

    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds + 1e-9


@pytest.fixture
def lag(machine, monkeypatch):
    """Makes the machine a lag of 4 s on that clock, which it gives. `readings` has the time of each."""
    clock, level = Time(), [440.0]
    clock.readings, clock.reading_takes = [0.0], lambda: 0.0
    monkeypatch.setattr(clocks, "time", clock)

    def wall():
        level[0] += (1 - np.exp((clock.readings[-1] - clock.now) / 4)) * (300 + 70 * machine.values["gas"] - level[0])
        clock.readings.append(clock.now)
        clock.now += clock.reading_takes()
        return level[0] + 0.3 * machine.noise.normal()

    machine.wall = wall
    return clock


def assert_kept_the_rate_and_came_home(machine):
    assert machine.is_home and abs(np.diff([[2, 30], *machine.settings], axis=0)).max() < 0.5 + 1e-5


def assert_mpc_controls(env):
    agent = gpenv.make_agent("mpc", LAG, track=["wall"], budget=250)
    assert gpenv.run(env, agent).violations == 0
    control, (obs, _), walls = agent.controller(), env.reset(), []
    for setpoint in [550] * 60 + [760] * 60:
        obs = env.step(control({"wall": setpoint}, obs))[0]
        walls.append(obs[0])
    assert abs(np.mean(walls[50:60]) - 550) < 2 and walls[-1] > 650 and max(walls) < 700
    assert control.status == "limited"


@pytest.mark.slow
def test_mpc_controls_through_an_fmu(lag_fmu):
    with gpenv.connect(LAG, lag_fmu) as env:
        assert_mpc_controls(env)


@pytest.mark.slow
def test_mpc_controls_through_modbus(lag, bench, machine):
    with gpenv.connect(LAG, bench(signals=SIGNALS, settle=30).file) as env:
        assert_mpc_controls(env)
    assert_kept_the_rate_and_came_home(machine)


def test_a_ramp_home_keeps_the_rate_though_a_step_is_refused(lag, bench, machine):
    refusals, times = iter([True] * 2), []
    machine.on_set = lambda: times.append(lag.now)
    with gpenv.connect(LAG, bench(signals=SIGNALS).file) as env:
        env.reset()
        for gas in (2.5, 3, 3.5, 4):
            env.step([gas])
        machine.refuses = lambda *_: next(refusals, False)
    assert_kept_the_rate_and_came_home(machine)
    assert [gas for gas, _ in machine.settings] == [2, 2.5, 3, 3.5, 4, 3.5, 3, 2.5, 2]
    assert_allclose(np.diff(times), [1, 1, 1, 1, 3, 1, 1, 1], atol=1e-3)


@pytest.mark.slow
def test_an_fmu_starts_at_the_safe_start_keeps_its_own_time_and_says_where_it_fails(lag_fmu):
    plant = gpenv.Plant([gpenv.Input("gas", 0, 10)], LAG.responses, [2], dt=2)
    with gpenv.connect(plant, lag_fmu) as env:
        for _ in range(2):
            found = [env.reset()[0], *(env.step([4])[0] for _ in range(3))]
            assert_allclose(np.ravel(found), 580 - 140 * np.exp(-np.arange(4) / 2), atol=0.5)
        with pytest.raises(gpenv.GpenvError, match="has failed at 10 s"):
            env.step([10])
        with pytest.raises(gpenv.GpenvError, match="has ended the simulation at 5000 s"):
            for _ in range(2500):
                env.step([2])


@pytest.mark.slow
@pytest.mark.parametrize(("settle", "wall"), [(0, 440), (100, 580)])
def test_an_fmu_is_never_read_between_a_write_and_a_step(settle, wall, lag_fmu):
    file = lag_fmu.with_name("settling.toml")
    file.write_text(f"settle = {settle}\n{lag_fmu.read_text()}")
    with gpenv.connect(gpenv.Plant([gpenv.Input("gas", 0, 10)], LAG.responses, [2]), file) as env:
        env.reset()
        assert_allclose(env.step([4])[0], wall, atol=0.5)


@pytest.mark.slow
def test_a_campaign_runs_on_an_fmu_of_version_2(campaign, random, tmp_path):
    X = random.uniform([0, 0], [10, 100], (40, 2))
    model = gpenv.make_model("exact", starts=1).fit(X, 300 + 70 * X[:, 0] - X[:, 1])
    gpenv.export_fmu(model, tmp_path / "wall.fmu")
    text = 'driver = "fmu"\nurl = "wall.fmu"\nsettle = 3600\n[signals]\ngas = "x1"\nair = "x2"\nwall = "y"'
    (tmp_path / "bench.toml").write_text(text)
    made = campaign()
    assert made.drive(tmp_path / "bench.toml")["measurements"] == 8
    assert_allclose(made.agent().history.readings[:, 0], model.predict(made.agent().history.inputs), atol=1e-3)
    (tmp_path / "bench.toml").write_text(text.replace('"x1"', '"y"'))
    with pytest.raises(gpenv.GpenvError, match="neither an input"):
        made.drive(tmp_path / "bench.toml")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "options"), [("bezier-al", {"budget": 10}), ("mpc", {"budget": 120, "track": "wall"})]
)
def test_a_dynamic_campaign_runs_to_its_end_and_replays_as_it_was_played(agent, options, lag, bench, campaign, machine):
    made, spent = campaign(LAG, agent, **options), []
    answer = made.drive(bench(signals=SIGNALS).file, on_measured=spent.append)
    history = made.agent().history
    assert answer["done"] and not answer["violations"] and made.ask()["done"] and np.ptp(history.inputs) > 0.3
    assert_allclose(history.inputs[:, 0], np.array(machine.settings)[: len(history), 0], atol=1e-5)
    assert len(set(history.recordings)) == 1 and answer["spent"] == spent[-1] > 0
    assert_kept_the_rate_and_came_home(machine)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::gpenv.GpenvWarning")
def test_the_monitor_turns_a_drive_back_and_that_way_is_journalled_first(lag, bench, campaign, machine):
    made, lengths, faults = campaign(LAG, budget=10), [], []

    def is_bad():
        """Once, at the first sample of a plan for a target."""
        if not faults and lengths and lengths[-1] not in lengths[:-1]:
            plan = journal.read(made.directory)[-1].data
            faults.extend(left for left in plan["targets"]["rows_left"] if left < len(plan["inputs"]) - 1)
            return bool(faults)
        return False

    machine.is_bad, machine.on_set = is_bad, lambda: lengths.append(journal.length(made.directory))
    assert made.drive(bench(signals=SIGNALS).file)["done"]
    events = journal.read(made.directory)
    assert [len(event.data["inputs"]) for event in events if event.data.get("missed")] == [1]
    assert made.agent().targets.misses.sum() == 1
    for (gas, _), length in zip(machine.settings, lengths, strict=True):
        assert events[length - 1].kind in ("plan", "moved")
        assert np.isclose(events[length - 1].data["inputs"], gas, atol=1e-5).any()


def test_samples_keep_their_times_however_long_each_part_takes(lag, bench):
    lag.reading_takes = lambda: 0.2
    with gpenv.connect(LAG, bench(signals=SIGNALS).file) as env:
        env.reset()
        lag.sleep(600)  # an agent plans, at the safe start
        for thinking in (0.0, 0.7, 0.3, 0.6):
            lag.sleep(thinking)
            assert np.isfinite(env.step([2.5])[0])
    assert_allclose(np.diff(lag.readings[-4:]), 1, atol=1e-6)


@pytest.mark.parametrize("slow", ["agent", "bench"])
def test_a_late_sample_is_missing(slow, lag, bench):
    with gpenv.connect(LAG, bench(signals=SIGNALS).file) as env:
        env.reset()
        env.step([2.5])
        lag.sleep(1.2 * (slow == "agent"))
        lag.reading_takes = iter([0.6 * (slow == "bench"), 0]).__next__
        with pytest.warns(gpenv.GpenvWarning, match="overrun"):
            assert np.isnan(env.step([2.5])[0])
        assert np.isfinite(env.step([2.5])[0])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::gpenv.GpenvWarning")
def test_a_long_overrun_ends_a_drive_at_the_safe_start_and_keeps_its_samples(lag, bench, campaign, machine):
    made = campaign(LAG, budget=3)
    lag.reading_takes = lambda: 9.0 * (abs(machine.values["gas"] - 2) > 0.2)
    with pytest.raises(gpenv.GpenvError, match=r"sample clock was overrun.*The bench is at the safe start"):
        made.drive(bench(signals=SIGNALS).file)
    assert made.status()["measurements"] == len(lag.readings) - 3  # less the first time, the check and the late one
    assert_kept_the_rate_and_came_home(machine)


@pytest.mark.slow
def test_a_trip_ends_a_dynamic_drive_as_a_failure(lag, bench, campaign, machine):
    made = campaign(LAG, budget=3)
    machine.on_set = lambda: machine.values.update(trip=int(abs(machine.values["gas"] - 2) > 0.2))
    with pytest.raises(gpenv.GpenvError, match=r"has tripped.*The bench is at the safe start"):
        made.drive(bench(lines='tripped = {address = "input:22", type = "int16"}', signals=SIGNALS).file)
    assert made.agent().history.told_labels[-2:].tolist() == [0, -1]


def test_a_bench_that_is_found_away_is_ramped_home_but_not_through_what_is_outside_the_box(lag, bench, machine):
    machine.values["gas"], file = 4.0, bench(signals=SIGNALS).file
    with gpenv.connect(LAG, file) as env:
        env.reset()
    assert [gas for gas, _ in machine.settings[:4]] == [3.5, 3, 2.5, 2] and lag.now > 3
    machine.values["gas"] = 12.0
    with gpenv.connect(LAG, file) as env, pytest.raises(gpenv.GpenvError, match="by hand"):
        env.reset()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="its timer is coarse")
def test_on_the_real_clock_a_slow_bench_overruns(bench, machine):
    plant = gpenv.Plant([gpenv.Input("gas", 0, 10)], LAG.responses, [2], dt=0.01)
    machine.wall = lambda: clocks.time.sleep(0.1) or 400
    with pytest.raises(gpenv.GpenvError, match="overrun"), gpenv.connect(plant, bench(signals=SIGNALS).file) as env:
        env.reset()
    assert machine.is_home
