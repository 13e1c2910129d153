import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpenv


@pytest.fixture(scope="module")
def explored():
    """An agent after a run on the motor with dry friction, and a new signal with the true response."""
    env = gpenv.make_env("dead-zone").unwrapped
    agent = gpenv.make_agent("bezier-al", env.plant, budget=40, seed=0)
    gpenv.run(env, agent, seed=0)
    u = 0.5 * np.sin(np.arange(600) / 30)
    env.reset(seed=0)
    return agent, u, np.array([env.apply(np.array([each]))[1][0] for each in u])


@pytest.mark.slow
def test_a_state_space_model_is_chosen_where_it_is_better(explored, tmp_path):
    agent, u, y = explored
    (model,) = agent.models.values()
    assert isinstance(model, gpenv.StateSpace) and gpenv.metrics.rmse(y, model.simulate(u)) < 0.05 * y.std()
    model.save(tmp_path / "speed.gpenv")
    for copy in (gpenv.load(tmp_path / "speed.gpenv"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.simulate(u), model.simulate(u))


@pytest.mark.slow
def test_an_agent_with_model_options_keeps_a_narx(explored):
    agent, u, y = explored
    other = gpenv.make_agent("bezier-al", agent.plant, seed=0, model_options={"size": 200})
    other.update(agent.history.inputs, agent.history.responses)
    (narx,) = other.models.values()
    assert type(narx) is gpenv.Narx and gpenv.metrics.rmse(y, narx.simulate(u)) < 0.3 * y.std()
