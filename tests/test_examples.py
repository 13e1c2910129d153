import re
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def example(python):
    """Runs one, with pairs of its own settings and quicker ones."""

    def run(name, *shortcuts):
        code = (ROOT / "examples" / name).read_text(encoding="utf-8")
        for own, quicker in shortcuts:
            code = code.replace(own, quicker)
        return python(code)

    return run


def number_after(words, text):
    return float(re.search(rf"{words} (-?[\d.]+)", text)[1])


@pytest.mark.slow
def test_the_agent_loop_spends_its_budget_safely(example):
    printed = example("agent_loop.py")
    assert "100 of 100, with 0 violations" in printed and number_after("predicted loss", printed) < 0.15


@pytest.mark.slow
def test_the_fit_finds_the_torque_and_the_noise(example):
    printed = example("fit_model.py")
    assert number_after("NMSE", printed) < 0.001
    assert number_after("noise std", printed) == pytest.approx(0.05, abs=0.01)
    assert number_after("at rest:", printed) == pytest.approx(4.12, abs=0.05)


@pytest.mark.slow
def test_a_wrapped_simulator_is_explored_past_its_stationary_limit(example):
    printed = example("own_simulator.py")
    assert "with 0 violations" in printed and number_after("peak power", printed) > 800
    assert number_after("RMSE", printed) < 0.3


@pytest.mark.slow
def test_a_learned_feedforward_beats_a_rule_of_thumb_and_high_gains(example):
    rows = {name: cells for name, *cells in map(str.split, example("own_controller.py").splitlines())}
    low, high, mine, learned = (np.array(rows[name][:3], float) for name in ("pd-low", "pd-high", "mine", "learned"))
    assert np.all((learned < high / 2) & (learned < low / 10) & (learned < mine) & (mine < low))
    assert int(rows["learned"][3].rstrip("%")) > 70 and rows["learned"][4] == "0"


@pytest.mark.slow
def test_the_steerings_power_is_predicted_from_a_tenth_of_the_data(example):
    shortcuts = ("4000, 1400, 500", "400, 100, 100"), ("size=SIZE", "size=SIZE, sample=300, starts=1")
    dry, wet = example("steering_power.py", *shortcuts).splitlines()
    assert number_after("NRMSE", dry) < 1.5 and number_after("NRMSE", wet) < 2.5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "words", "least", "limit"),
    [
        ("wrap_pendulum.py", "largest angle", 0.4, 0.6),
        ("wrap_upright.py", "largest angle", 0.15, 0.25),
        ("wrap_motor.py", "largest current", 60, 80),
    ],
)
def test_a_wrapped_env_gets_near_its_limit(example, name, words, least, limit):
    printed = example(name, ("budget=20", "budget=8"))
    assert "with 0 violations" in printed and least < number_after(words, printed) < limit


@pytest.mark.slow
def test_a_mujoco_robots_feedforward_is_learned(example):
    rows = {name: cells for name, *cells in map(str.split, example("mujoco_feedforward.py").splitlines())}
    assert np.all(np.array(rows["learned"][:2], float) < np.array(rows["feedback"][:2], float) / 50)


@pytest.mark.slow
def test_an_mpc_on_the_learned_valve_tracks_under_its_limit(example):
    printed = example("valve_mpc.py", ("budget=30", "budget=14"))
    assert "with 0 violations" in printed and 4.7 < number_after("6 N:", printed) < 5
    assert number_after("3 N:", printed) == pytest.approx(3, abs=0.05)


@pytest.mark.slow
def test_an_mpc_from_the_record_of_a_loop_beats_that_loop(example):
    pi, mpc = (line.split()[1:] for line in example("loop_to_mpc.py").splitlines()[1:])
    assert float(mpc[0]) < 0.85 * float(pi[0]) and float(mpc[1]) < 0.02 and int(mpc[2]) == 0 < int(pi[2])
