import numpy as np
import pytest

import gpenv


@pytest.fixture
def plant():
    """Makes a plant with inputs a and b on the unit box, any more, and a heat that must stay under 1."""

    def make(*more, start=(), step=None, **options):
        inputs = [gpenv.Input("a", 0, 1, step=step), gpenv.Input("b", 0, 1, step=step), *more]
        return gpenv.Plant(
            inputs, [gpenv.Response("loss"), gpenv.Response("heat", high=1)], [0.2, 0.2, *start], **options
        )

    return make


@pytest.fixture
def truth():
    """The heat is 0.32 at the start. A third input adds 0.1 for each of its units."""

    def responses(X):
        X = np.asarray(X, dtype=float)
        a, b, more = X[..., 0], X[..., 1], X[..., 2:].sum(axis=-1)
        return np.stack([(a - 0.7) ** 2 + (b - 0.5) ** 2 + more / 10, a + 0.6 * b + more / 10], axis=-1)

    return responses


@pytest.fixture
def play(truth, random):
    """Makes so many measurements, or all, and gives the true heats. `change(agent)` is added to the responses."""

    def run(agent, count=np.inf, change=lambda agent: 0.0):
        heats = []
        while len(heats) < count and not agent.done:
            x = agent.step()
            true = truth(x) + change(agent)
            heats.append(true[1])
            agent.update(x, random.normal(true, 0.005))
        return np.array(heats)

    return run


@pytest.fixture(params=["safe-al", "safe-opt"])
def guarded(request):
    """Makes each of the two guarded agents."""
    goal = {"minimize": "loss"} if request.param == "safe-opt" else {}
    return lambda plant, **options: gpenv.make_agent(request.param, plant, **goal, **options)
