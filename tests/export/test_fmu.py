import subprocess
import zipfile

import fmpy
import numpy as np
import pytest
from click.testing import CliRunner
from fmpy.fmi1 import FMICallException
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
@pytest.mark.parametrize("model", [gpenv.Narx(size=20), gpenv.StateSpace(2, 1, delays=0, increments=False)])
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
