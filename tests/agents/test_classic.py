from types import SimpleNamespace

import numpy as np
import pytest
from scipy import optimize

import gpenv
from gpenv.kernels import SE

# Tables 4.1 and 4.2 of Schreiter (2020): budget, δ, ν and n0.
TABLES = [
    *zip(
        [40] * 6, [0.05, 0.1, 0.2, 0.3, 0.4, 0.5], [2.99, 2.77, 2.54, 2.40, 2.30, 2.21], [4, 4, 4, 3, 3, 3], strict=True
    ),
    *zip(
        [1000] * 7,
        [0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5],
        [4.26, 3.89, 3.72, 3.54, 3.43, 3.35, 3.29],
        [8, 7, 6, 6, 5, 5, 5],
        strict=True,
    ),
]


@pytest.fixture
def told(parabola):
    """Makes an agent with the base GP for health, which has seen one health at the start."""

    def make(health, probability):
        options = {"health_kernel": SE(1.0, 1.0), "kernel": SE(1.0, 1.0), "probability": probability, "n0": 1}
        agent = gpenv.make_agent("safe-al-classic", parabola().plant, **options)
        agent.update([0.0], [health])
        return agent

    return make


@pytest.mark.parametrize(("budget", "delta", "nu", "n0"), TABLES)
def test_has_the_confidence_and_start_points_of_the_thesis(parabola, budget, delta, nu, n0):
    agent = gpenv.make_agent("safe-al-classic", parabola().plant, budget=budget, delta=delta)
    assert (round(agent.nu, 2), agent.n0) == (nu, n0)


@pytest.mark.parametrize(("probability", "distance"), [(0.9, 0.6796), (0.99, 0.3976)])
def test_proposes_the_farthest_point_that_meets_the_probability(told, probability, distance):
    assert abs(told(1.0, probability).step()[0]) == pytest.approx(distance, abs=1e-4)


def test_checks_what_the_optimiser_returns(told, monkeypatch):
    agent = told(1.0, 0.99)
    results = iter(agent.plant.to_unit(np.array([[2.0], [0.3], [np.nan]])))
    monkeypatch.setattr(agent, "_candidates", lambda: np.array([[0.0], [0.1], [-0.1]]))
    monkeypatch.setattr(optimize, "minimize", lambda *_, **__: SimpleNamespace(x=next(results)))
    assert agent.step() == pytest.approx([0.3])


def test_measures_the_start_again_and_then_stops_if_nothing_is_safe(told):
    agent = told(0.1, 0.99)
    assert agent.step() == [0.0]
    agent.update([0.0], [0.1])
    assert agent.done
    assert agent.stop_reason.startswith("no safe point") and "Choose a start" in agent.stop_reason


@pytest.mark.filterwarnings("ignore:Wild")
def test_a_wrong_length_scale_shows_as_violations_and_miscalibration(parabola):
    env = parabola()
    agent = gpenv.make_agent("safe-al-classic", env.plant, budget=20, health_kernel=SE(10.0, 1.0))
    result = gpenv.run(env, agent)
    assert result.violations > 0 and result.miscalibrated


@pytest.mark.slow
def test_seldom_fails_if_health_is_drawn_from_its_prior():
    plant = gpenv.Plant([gpenv.Input("x", -6, 6)], [gpenv.Response("h", low=0)], [0])
    grid, kernel, random = np.linspace(-6, 6, 241), SE(1.0, 1.0), np.random.default_rng(0)
    draws = random.multivariate_normal(np.zeros(len(grid)), kernel(grid), 80, method="eigh")
    results = []
    for health in draws[draws[:, 120] > 0.5][:12]:
        truth = lambda x, health=health: np.interp(x, grid, health)  # noqa: E731
        env = gpenv.FunctionEnv(plant, lambda x, truth=truth: random.normal(truth(x), 0.1), truth=truth)
        results.append(gpenv.run(env, gpenv.make_agent("safe-al-classic", plant, budget=15, health_kernel=kernel)))
    assert sum(result.violations > 0 for result in results) <= 1
    assert np.median([np.ptp(result.inputs) for result in results]) > 1


@pytest.mark.parametrize(("health", "low", "high"), [(2.5, 2.4, 2.5), (200.0, 0.3, 1.0)])
def test_a_health_counts_as_measured_unless_the_prior_cannot_reach_it(health, low, high):
    plant = gpenv.Plant([gpenv.Input("x", -6, 6)], [gpenv.Response("h", low=0)], [0])
    agent = gpenv.make_agent("safe-al-classic", plant)
    agent.update([0], [health])
    assert low < agent.forecast(np.zeros(1))[0, 0] < high


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{}, {"model": "prior-mixture", "kernels": [SE(scale, 4.0) for scale in (1, 3, 9)]}]
)
def test_explores_most_of_sinc(options):
    env = gpenv.make_env("sinc")
    agent = gpenv.make_agent("safe-al-classic", env.unwrapped.plant, budget=40, **options)
    gpenv.run(env, agent)
    assert gpenv.score_safe_set(env, agent).accepted > 0.7


def test_without_limits_it_spreads_its_points_over_the_box():
    plant = gpenv.Plant([gpenv.Input("x", -20, 20)], [gpenv.Response("y")], [0])
    agent = gpenv.make_agent("safe-al-classic", plant, budget=10, n0=1)
    gpenv.run(gpenv.FunctionEnv(plant, np.sin), agent, 0)
    assert np.diff(np.sort([-20, *agent.history.inputs[:, 0], 20])).max() < 8
