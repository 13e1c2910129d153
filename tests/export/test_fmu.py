import ctypes
import os
import platform
import subprocess
import sys
import zipfile
from pathlib import Path

import fmpy
import fmpy.build
import numpy as np
import pytest
from click.testing import CliRunner
from fmpy.fmi1 import FMICallException
from fmpy.fmi2 import FMU2Slave
from fmpy.validation import validate_fmu
from numpy.testing import assert_allclose

import gpenv
from gpenv.cli import main


def simulated(path, inputs, dt=1.0, **options):
    """The names of its variables, and the outputs at the start and after each row of inputs has been held for dt."""
    assert validate_fmu(str(path)) == []
    names = [variable.name for variable in fmpy.read_model_description(path).modelVariables]
    times = dt * np.arange(len(inputs))
    signals = np.rec.fromarrays(
        [times, *inputs.T], dtype=[(name, float) for name in ["time", *names[: inputs.shape[1]]]]
    )
    result = fmpy.simulate_fmu(path, input=signals, stop_time=dt * len(inputs), **{"output_interval": dt, **options})
    return names, np.column_stack([result[name] for name in names[inputs.shape[1] :]])


def test_a_static_model_matches_and_any_name_is_valid(data, tmp_path):
    X, Y = data[0], np.column_stack([data[1], -data[1], data[1] ** 2])
    model = gpenv.MultiOutput(size=20).fit(X, Y)
    model.input_names, model.target_names = ['Δp <"a"> & */', "time"], ["a\tb\x01", "a b ", "der(x[1].y"]
    names, outputs = simulated(gpenv.export_fmu(model, tmp_path / "1 größer.fmu", std=True), X)
    assert names[:5] == ['Δp <"a"> & */', "time_", "a b ", "a b _", "der(x[1].y"]
    assert_allclose(outputs[1:], np.hstack(model.predict(X, return_std=True)), atol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("model", [gpenv.Narx(size=20, sample=100), gpenv.StateSpace(1, 1, delays=0, increments=False)])
@pytest.mark.filterwarnings("ignore::gpenv.GpenvWarning")
def test_a_dynamic_model_matches_at_any_step_size(model, random, tmp_path):
    u, y = random.normal(size=(200, 2)).repeat(4, axis=0), np.zeros(800)
    for t in range(1, 800):
        y[t] = 0.8 * y[t - 1] + np.tanh(u[t, 0]) + 0.1 * u[t - 1, 1] + 0.001 * random.normal()
    path, expected = gpenv.export_fmu(model.fit(u, y), tmp_path / "plant.fmu", 0.25), model.simulate(u[:40])
    assert_allclose(simulated(path, u[:40], 0.25)[1][1:, 0], expected, atol=1e-7)
    assert_allclose(simulated(path, u[:40], 0.25, output_interval=1.0)[1][1:, 0], expected[3::4], atol=1e-7)
    held = np.tile(u[0], (40, 1))
    assert_allclose(simulated(path, held, 0.25, output_interval=0.125)[1][:, 0], expected[0], atol=1e-6)


def test_a_campaign_has_its_safe_region_and_its_sources_compile_strictly(tmp_path):
    env = gpenv.make_env("sinc")
    agent = gpenv.make_agent("safe-al", env.unwrapped.plant, budget=15)
    gpenv.run(env, agent, out=tmp_path / "run")
    assert CliRunner().invoke(main, ["export", str(tmp_path / "run"), "--out", str(tmp_path / "a.fmu")]).exit_code == 0
    X = np.linspace(-10, 10, 41)[:, None]
    names, outputs = simulated(tmp_path / "a.fmu", X)
    assert names == ["x", "y", "margin", "is_safe"] and 0 < outputs[1:, 2].sum() < 41
    assert_allclose(outputs[1:, 2], agent.is_safe(X))
    zipfile.ZipFile(tmp_path / "a.fmu").extractall(tmp_path)
    strict = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-DFMI2_FUNCTION_PREFIX=a_"]
    subprocess.run(["cc", *strict, "-c", *(tmp_path / "sources").glob("*.c")], cwd=tmp_path, check=True)


def test_each_response_of_a_dynamic_plant_runs_at_the_plants_dt(random, tmp_path):
    plant = gpenv.Plant([gpenv.Input("u", -3, 3, max_rate=1)], [gpenv.Response("a"), gpenv.Response("b")], [0], dt=0.5)
    agent, u = gpenv.make_agent("bezier-al", plant), np.sin(np.arange(300) / 9)[:, None]
    agent.update(u, random.normal(np.hstack([u, u**2]), 0.01))
    _, outputs = simulated(gpenv.export_fmu(agent, tmp_path / "two.fmu"), u[:30], 0.5)
    assert_allclose(outputs[1:].T, [model.simulate(u[:30]) for model in agent.models.values()], atol=1e-7)
    with pytest.raises(gpenv.GpenvError, match=r"every 0\.5 s, and would be wrong at 1 s"):
        gpenv.export_fmu(agent, tmp_path / "two.fmu", 1)


def test_an_output_that_is_not_finite_is_an_error(with_choices, tmp_path):
    model, X = with_choices
    path = gpenv.export_fmu(model, tmp_path / "choices.fmu")
    assert_allclose(simulated(path, X)[1][1:, 0], model.predict(X), atol=1e-7)
    with pytest.raises(FMICallException):
        simulated(path, X + 0.5)


def test_without_a_compiler_it_says_so_and_writes_nothing(base_gp, tmp_path, monkeypatch):
    monkeypatch.setenv("CC", str(tmp_path / "none"))
    with pytest.raises(gpenv.GpenvError, match="needs a C compiler"):
        gpenv.export_fmu(base_gp().fit([0], [1]), tmp_path / "model.fmu")
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def lag():
    """A model of y(t) = 0.5 y(t - 1) + 0.5 u(t)."""
    u = np.random.default_rng(0).normal(size=40)
    y = np.convolve(u, 0.5 ** np.arange(1, 41))[:40]
    options = {"kernel": "Linear", "noise_variance": 1e-8, "optimize": False}
    return gpenv.Narx("exact", output_lags=1, input_lags=0, **options).fit(u, y, check=False)


def stepped(path, inputs, times, steps):
    """The output after each step, from rest at 0."""
    description, outputs = fmpy.read_model_description(path), []
    folder, identifier = fmpy.extract(path, path.with_suffix("")), description.coSimulation.modelIdentifier
    fmu = FMU2Slave(guid=description.guid, unzipDirectory=folder, modelIdentifier=identifier)
    fmu.instantiate()
    fmu.setupExperiment(startTime=times[0])
    fmu.enterInitializationMode()
    fmu.exitInitializationMode()
    for u, time, step in zip(inputs, times, steps, strict=False):
        fmu.setReal([0], [u])
        fmu.doStep(time, step)
        outputs += fmu.getReal([1])
    fmu.freeInstance()
    return np.array(outputs)


@pytest.mark.parametrize("step", [0.1, 0.3, 1.0, 2.5])
def test_a_sample_holds_the_input_that_it_began_with(step, lag, random, tmp_path):
    u, tenths = random.normal(size=40), round(10 * step)
    found = stepped(gpenv.export_fmu(lag, tmp_path / "lag.fmu", 1), u, step * np.arange(40), [step] * 40)
    samples = lag.simulate(np.append(0, u.repeat(tenths)[::10]))
    assert_allclose(found, samples[tenths * np.arange(1, 41) // 10], atol=1e-6)


@pytest.mark.parametrize("dt", [0.1, 0.001])
def test_the_outputs_are_the_same_from_any_start(dt, lag, random, tmp_path):
    path, u = gpenv.export_fmu(lag, tmp_path / "lag.fmu", dt), random.normal(size=600)
    for steps in (np.full(600, dt), np.full(600, dt / 3)):
        expected = stepped(path, u, steps[0] * np.arange(600), steps)
        for start in (3e7, 1.7e9, -1.7e9):
            times, summed = start + steps[0] * np.arange(601), np.cumsum([start, *steps])
            for clock in ((times, steps), (times, np.diff(times)), (summed, steps)):
                assert_allclose(stepped(path, u, *clock), expected, atol=1e-12)


@pytest.mark.parametrize("step", [-1, np.inf, np.nan])
def test_a_step_that_is_no_time_is_an_error(step, lag, tmp_path):
    with pytest.raises(FMICallException):
        stepped(gpenv.export_fmu(lag, tmp_path / "lag.fmu", 1), [1], [0], [step])


def test_a_dynamic_model_needs_its_sample_time(lag, tmp_path):
    with pytest.raises(gpenv.GpenvError, match="does not know its sample time"):
        gpenv.export_fmu(lag, tmp_path / "lag.fmu")


@pytest.mark.parametrize(("names", "prefixes"), [(("pump", "fan"), ()), (("model", "model"), ("pump_", "fan_"))])
def test_the_sources_of_two_link_and_each_gives_its_own_model(names, prefixes, base_gp, tmp_path):
    models, guids = [base_gp().fit([0, 1], [level, 0]) for level in (1, -3)], []
    for k, (name, model) in enumerate(zip(names, models, strict=True)):
        model.input_names, model.target_name = ["x"], "y"
        folder = Path(fmpy.extract(gpenv.export_fmu(model, tmp_path / f"{name}.fmu", std=True), tmp_path / str(k)))
        guids.append(fmpy.read_model_description(folder).guid.encode())
        flags = [f"-DFMI2_FUNCTION_PREFIX={prefixes[k]}"] if prefixes else []
        subprocess.run(["cc", "-fPIC", *flags, "-c", *folder.glob("sources/*.c")], cwd=folder, check=True)
    subprocess.run(["cc", "-shared", *tmp_path.glob("*/*.o"), "-o", tmp_path / "both.so", "-lm"], check=True)
    library, y = ctypes.CDLL(str(tmp_path / "both.so")), np.zeros(1)
    assert not hasattr(library, "fmi2DoStep")
    for prefix, guid, model in zip(("pump_", "fan_"), guids, models, strict=True):
        instantiate = library[f"{prefix}fmi2Instantiate"]
        instantiate.restype = ctypes.c_void_p
        instance = ctypes.c_void_p(instantiate(b"a", 1, guid, None, None, 0, 0))
        library[f"{prefix}fmi2GetReal"](instance, np.ones(1, np.uint32).ctypes, ctypes.c_size_t(1), y.ctypes)
        library[f"{prefix}fmi2FreeInstance"](instance)
        assert_allclose(y, model.predict([0]))


def test_fmpy_compiles_the_sources(base_gp, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")  # FMPy brings CMake
    model = base_gp().fit([0, 1], [1, 0])
    folder = Path(fmpy.extract(gpenv.export_fmu(model, tmp_path / "pump.fmu"), tmp_path / "pump"))
    for binary in folder.glob("binaries/*/*"):
        binary.unlink()
    fmpy.build.build_platform_binary(folder)
    assert_allclose(fmpy.simulate_fmu(folder, stop_time=1)["y"], model.predict([0])[0])


@pytest.mark.parametrize(
    ("system", "machine", "files"),
    [
        ("Darwin", "arm64", {"aarch64-darwin/a.dylib", "darwin64/a.dylib"}),
        ("Linux", "aarch64", {"aarch64-linux/a.so", "linux64/a.so"}),
        ("Windows", "ARM64", {"aarch64-windows/a.dll", "win64/a.dll"}),
        ("Windows", "AMD64", {"win64/a.dll"}),
        ("Darwin", "x86_64", {"darwin64/a.dylib"}),
        ("Linux", "riscv64", {"riscv64-linux/a.so"}),
    ],
)
def test_the_binary_is_filed_under_its_platform(system, machine, files, base_gp, tmp_path, monkeypatch):
    model = base_gp().fit([0], [1])
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    with zipfile.ZipFile(gpenv.export_fmu(model, tmp_path / "a.fmu")) as archive:
        assert {name for name in archive.namelist() if "binaries" in name} == {f"binaries/{file}" for file in files}
