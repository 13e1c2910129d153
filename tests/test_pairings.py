"""Every agent, model and env together: they run, or are refused beforehand with the reason."""

import numpy as np
import pytest

import gpenv
from gpenv.agents.making import agent_class
from gpenv.registry import loader

AGENTS, MODELS, ENVS = (list(loader.plugins().offers(kind)) for kind in ("agent", "model", "env"))
REASONS = ("serves", "abilities", "classifier", "max_rate", "needs one", "up to 4 inputs")

pytestmark = pytest.mark.filterwarnings("ignore:.*cannot take priors")


def run_or_refuse(agent, model, name):
    plant = (env := gpenv.make_env(name)).unwrapped.plant
    goal = {"minimize": plant.response_names[0]} if agent_class(agent).takes_goal else {}
    try:
        agent = gpenv.make_agent(agent, plant, model=model, budget=7 if plant.dt is None else 1, **goal)
    except gpenv.GpenvError as error:
        assert any(reason in str(error) for reason in REASONS), error
        return
    obs, _ = env.reset(seed=0)
    while len(agent.history) < 45 and not agent.done:
        obs = env.step(action := agent.step(obs))[0]
        agent.update(action, obs)
    inputs, learned = agent.history.inputs, agent.models[plant.response_names[-1]]
    assert len(inputs) >= 7 or agent.stop_reason.startswith("no safe point")
    assert plant.allows(inputs).all()
    assert np.isfinite(learned.predict(inputs) if plant.dt is None else learned.simulate(inputs)).all()
    assert not agent.maps_safety or agent.is_safe(inputs).shape == (len(inputs),)


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("agent", AGENTS)
def test_each_agent_with_each_model(agent, model):
    for env in ("sinc", "valve"):
        run_or_refuse(agent, model, env)


@pytest.mark.slow
@pytest.mark.parametrize("env", ENVS)
@pytest.mark.filterwarnings("ignore:Wild")  # `sobol` goes where a loop is unstable
def test_each_env_with_each_agent(env):
    for agent in AGENTS:
        run_or_refuse(agent, None, env)


@pytest.mark.parametrize("model", MODELS)
def test_each_model_with_many_inputs(model):
    run_or_refuse("sobol", model, "haystack")
