import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import gpenv

PLANT = gpenv.Plant([gpenv.Input("u", 0, 10)], [gpenv.Response("y", high=5)], [1])


def costs(env, actions):
    env.reset(seed=0)
    return [env.step(action)[4]["cost"] for action in actions]


@pytest.mark.filterwarnings("ignore:.*(symmetric and normalized|not having a spec)")
def test_passes_check_env_and_renders():
    state = {}
    env = gpenv.FunctionEnv(
        PLANT, lambda u: state["rng"].normal(u), lambda rng: state.update(rng=rng), render_mode="rgb_array"
    )
    check_env(env)
    assert env.render().shape == (480, 640, 3)


def test_the_cost_comes_from_the_truth_or_else_from_the_measurement():
    assert costs(gpenv.FunctionEnv(PLANT, lambda u: u + 2), [2, 4]) == [0, 1]
    assert costs(gpenv.FunctionEnv(PLANT, lambda u: u + 2, truth=lambda u: u), [4, 6]) == [0, 1]
    assert costs(gpenv.FunctionEnv(PLANT, lambda u: np.nan), [1]) == [1]
    assert gpenv.FunctionEnv(PLANT, abs, truth=lambda u: 2 * u[0]).truth([[1], [2]]).tolist() == [[2], [4]]


def test_breaking_a_rate_bound_has_a_cost():
    plant = gpenv.Plant([gpenv.Input("u", 0, 10, max_rate=(1, 3))], [gpenv.Response("y")], [1], dt=0.1)
    assert costs(gpenv.FunctionEnv(plant, abs), np.float32([1.3, 1.2, 1.0, 1.4])) == [0, 0, 1, 1]


def test_a_function_gives_the_label():
    env = gpenv.FunctionEnv(PLANT, abs, label=lambda inputs, responses: -1 if responses[0] > 8 else 0)
    assert [env.reset()[1]["label"], env.step(9)[4]["label"]] == [0, -1]


@pytest.mark.parametrize("result", [None, [1, 2], "hot"])
def test_a_wrong_result_is_named(result):
    with pytest.raises(gpenv.GpenvError, match="measure"):
        gpenv.FunctionEnv(PLANT, lambda u: result).reset()
