import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpenv


class Observer:
    def __init__(self, interrupt_at=None):
        self.seen, self.interrupt_at = [], interrupt_at

    @gpenv.hookimpl
    def gpenv_run_started(self):
        self.seen.append("started")

    @gpenv.hookimpl
    def gpenv_step_finished(self, info):
        self.seen.append(info["cost"])
        if len(self.seen) - 1 == self.interrupt_at:
            raise KeyboardInterrupt

    @gpenv.hookimpl
    def gpenv_run_finished(self, result):
        self.seen.append(result.stop_reason)


def explore(env, name="sobol", budget=8, **options):
    return gpenv.run(env, gpenv.make_agent(name, env.unwrapped.plant, budget=budget), **options)


def test_is_the_plain_loop_and_no_time_limit_cuts_it_short():
    env = gymnasium.make("gpenv/Sinc-v0", max_episode_steps=3)
    result, agent = (explore(env, "safe-al", 12, seed=5), gpenv.make_agent("safe-al", env.unwrapped.plant, budget=12))
    obs, _ = env.reset(seed=5)
    while not agent.done:
        action = agent.step(obs)
        obs, *rest = env.step(action)
        agent.update(action, obs, *rest)
    assert_array_equal(result.inputs, agent.history.inputs)
    assert_array_equal(result.health, agent.history.responses[:, 1])
    assert result.steps == 12 and result.stop_reason.startswith("budget")


def test_counts_violations_and_tells_observers(parabola, fresh_registry):
    registered, passed = Observer(), Observer()
    gpenv.register_plugin(registered)
    result = explore(parabola(), observers=[passed])
    unsafe = abs(result.inputs[:, 0]) > 1
    assert result.violations == unsafe.sum() > 0
    assert registered.seen == passed.seen == ["started", *unsafe, result.stop_reason]


def test_termination_ends_the_run(parabola):
    result = explore(parabola(terminate_on_violation=True))
    assert result.violations == result.costs[-1] == 1 and result.stop_reason.startswith("terminated")


def test_an_agent_is_not_shown_the_cost(parabola):
    agent, seen = gpenv.make_agent("sobol", parabola().plant, budget=1), []
    agent.update = lambda *step: seen.append(step[-1]) or gpenv.Agent.update(agent, *step)
    gpenv.run(parabola(), agent)
    assert seen == [{"label": 0.0}]


def test_an_interrupt_keeps_the_measurements_so_far(parabola, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        explore(parabola(), out=tmp_path / "run", observers=[Observer(interrupt_at=5)])
    kept = gpenv.load_run(tmp_path / "run")
    assert_array_equal(kept.inputs, [*explore(parabola()).inputs[:5], kept.plant.safe_start])
    assert kept.stop_reason.startswith("interrupted")


def test_a_failing_plant_keeps_the_measurements_so_far(parabola, tmp_path):
    readings = iter([1.0, 0.5, np.nan])
    with pytest.raises(StopIteration):
        explore(gpenv.FunctionEnv(parabola().plant, lambda x: next(readings)), out=tmp_path)
    assert_array_equal(gpenv.load_run(tmp_path).responses, [[0.5], [np.nan]])


def test_a_start_over_a_limit_is_refused_before_the_first_step(parabola):
    observer = Observer()
    with pytest.raises(gpenv.GpenvError, match=r"over a limit \(h >= 0\).*-3.*Move safe_start"):
        explore(parabola(start=2), observers=[observer])
    assert len(observer.seen) == 1


def test_an_env_without_a_plant_or_with_another_is_refused(parabola):
    agent = gpenv.make_agent("sobol", parabola().plant)
    with pytest.raises(gpenv.GpenvError, match="FunctionEnv"):
        gpenv.run(gymnasium.make("CartPole-v1"), agent)
    with pytest.raises(gpenv.GpenvError, match="other signals"):
        gpenv.run(gpenv.make_env("sinc"), agent)


@pytest.mark.slow
@pytest.mark.parametrize("inputs", [1, 2, 8])
def test_plots_any_plant_and_keeps_names_as_text(tmp_path, inputs):
    signals = [gpenv.Input(f"$\\oops{k}$", 0, 1) for k in range(inputs)]
    plant = gpenv.Plant(signals, [gpenv.Response("$\\y$", high=0.5)], [0] * inputs)
    figure = explore(gpenv.FunctionEnv(plant, lambda x: x[0] if x[0] < 0.8 else np.nan)).plot(tmp_path / "run.png")
    assert (tmp_path / "run.png").read_bytes().startswith(b"\x89PNG")
    assert figure.subfigs[0].axes[0].get_ylabel() == "$\\y$"


@pytest.mark.parametrize("failing", ["env", "agent"])
def test_after_an_error_the_plant_is_brought_home_within_its_max_step(failing):
    plant, applied = gpenv.Plant([gpenv.Input("x", 0, 1, max_step=0.05)], [gpenv.Response("y", high=2)], [0]), []
    agent = gpenv.make_agent("safe-al", plant)

    def fail_once(where):
        if where == failing and applied[-1] > 0.2 and not raised:
            raised.append(len(applied))
            raise OSError("no answer")

    def measure(x):
        applied.append(x[0])
        fail_once("env")
        return x

    raised, agent.update = [], lambda *step: fail_once("agent") or gpenv.Agent.update(agent, *step)
    with pytest.raises(OSError, match="no answer"):
        gpenv.run(gpenv.FunctionEnv(plant, measure), agent)
    assert applied[-1] == 0 and abs(np.diff(applied)).max() <= 0.05 + 1e-9 and len(applied) >= raised[0] + 5


def test_a_dynamic_plant_is_ramped_home_after_an_error(tmp_path):
    env = gpenv.make_env("valve")
    plant = env.unwrapped.plant
    with pytest.raises(KeyboardInterrupt):
        gpenv.run(env, gpenv.make_agent("ramp", plant), out=tmp_path, observers=[Observer(interrupt_at=40)])
    inputs = gpenv.load_run(tmp_path).inputs
    assert tuple(inputs[39]) != plant.safe_start == tuple(inputs[-1]) and not gpenv.load_run(tmp_path).violations


def test_a_plant_that_answers_no_more_is_named_as_not_at_home(parabola):
    readings = iter([1.0, 0.9, 0.8])
    with pytest.raises(StopIteration) as raised:
        explore(gpenv.FunctionEnv(parabola().plant, lambda x: next(readings)))
    assert "could not be brought back" in raised.value.__notes__[0]
