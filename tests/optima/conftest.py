import numpy as np
import pytest

import gpenv


def responses(x):
    """The loss is least at (0.9, 0.9), which is too hot. The least within the limit is 0.18, at (0.6, 0.6)."""
    a, b = x
    return np.array([(a - 0.9) ** 2 + (b - 0.9) ** 2, a + b, a * b])


@pytest.fixture(scope="session")
def bowl():
    """Makes an env with those responses. `a` has options for that input, and the others are the plant's."""

    def make(noise=0.002, heat=1.2, a=None, **options):
        inputs = [gpenv.Input("a", **{"low": 0, "high": 1, **(a or {})}), gpenv.Input("b", 0, 1)]
        signals = [gpenv.Response("loss"), gpenv.Response("heat", high=heat), gpenv.Response("flow")]
        plant = gpenv.Plant(inputs, signals, [0.2, 0.2], **options)
        env = gpenv.FunctionEnv(plant, lambda x: env.np_random.normal(responses(x), noise), truth=responses)
        return env

    return make


@pytest.fixture(scope="session")
def surveyed(bowl):
    """Makes an agent that has measured a grid over the whole box."""

    def make(**options):
        env = bowl(noise=0.0005, **options)
        env.reset(seed=0)
        grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 9)] * 2), axis=-1).reshape(-1, 2)
        X = np.vstack([[env.plant.safe_start] * 4, grid[env.plant.allows(grid)]])
        agent = gpenv.make_agent("sobol", env.plant)
        agent.update(X, [env.step(x)[0] for x in X])
        return agent

    return make


@pytest.fixture(scope="session")
def survey(surveyed):
    return surveyed()
