"""Every agent, model and env together. `refusal` states which pairings cannot work, and all others must run."""

import numpy as np
import pytest

import gpenv
from gpenv.agents.making import agent_class
from gpenv.registry import loader

AGENTS, MODELS, ENVS = (list(loader.plugins().offers(kind)) for kind in ("agent", "model", "env"))
DYNAMIC_AGENTS = {"bezier-al", "bezier-al-classic", "mpc", "ramp", "ramp-classic"}
NO_SAFE_STD = {"poe", "ski", "sor", "ssgp"}
FEW_INPUTS = {"ski": 4}
NO_MAX_RATE = {"arm"}

pytestmark = pytest.mark.filterwarnings("ignore:.*cannot take priors")


def refusal(agent, model, env, plant):
    """The words by which the pairing must be refused, or None if it must run."""
    if (agent in DYNAMIC_AGENTS) != (plant.kind == "dynamic"):
        return "serves"
    if model == "laplace":
        return "classifier"
    if model in NO_SAFE_STD and agent != "sobol":
        return "abilities"
    if (agent, model) == ("safe-al-classic", "compact"):  # the thesis has its own kernel
        return "needs one Wendland kernel"
    if len(plant.inputs) > FEW_INPUTS.get(model, np.inf):
        return "up to 4 inputs"
    return "max_rate" if env in NO_MAX_RATE and agent != "mpc" else None  # a path is planned by its rates


def check(name, model, env_name):
    plant = (env := gpenv.make_env(env_name)).unwrapped.plant
    paths_or_samples = 100 if name == "mpc" else 1
    options = {"model": model, "budget": 7 if plant.dt is None else paths_or_samples}
    options |= {"minimize": plant.response_names[0]} if agent_class(name).takes_goal else {}
    if words := refusal(name, model, env_name, plant):
        with pytest.raises(gpenv.GpenvError, match=words):
            gpenv.make_agent(name, plant, **options)
        return
    agent = gpenv.make_agent(name, plant, **options)
    obs, _ = env.reset(seed=0)
    while len(agent.history) < 25 and not agent.done:
        obs = env.step(action := agent.step(obs))[0]
        agent.update(action, obs)
    inputs, learned = agent.history.inputs, agent.models[plant.response_names[-1]]
    assert len(inputs) >= 7 or (name == "safe-al-classic" and agent.stop_reason.startswith("no safe point"))
    assert plant.allows(inputs).all()
    assert np.isfinite(learned.predict(inputs) if plant.dt is None else learned.simulate(inputs)).all()
    assert not agent.maps_safety or agent.is_safe(inputs).shape == (len(inputs),)


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("agent", AGENTS)
def test_each_agent_with_each_model(agent, model):
    for env in ("sinc", "valve"):
        check(agent, model, env)


@pytest.mark.slow
@pytest.mark.parametrize("env", ENVS)
@pytest.mark.filterwarnings("ignore:Wild")  # `sobol` goes where a loop is unstable
def test_each_env_with_each_agent(env):
    for agent in AGENTS:
        check(agent, None, env)


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
def test_each_model_with_many_inputs(model):
    check("sobol", model, "haystack")
