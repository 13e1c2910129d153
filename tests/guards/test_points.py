"""Each guard of a stationary plant has a case that it alone refuses, and that is admitted once it is switched off."""

import numpy as np
import pytest

import gpenv
from gpenv.safety import GuardedAgent, SafeSet

GRID = np.linspace(0, 1, 2001)[:, None]


class Rightwards(GuardedAgent):
    """It goes as far up the first input as the guards let it. `without` names one to switch off."""

    def __init__(self, plant, without=None, **options):
        super().__init__(plant, **options)
        self.without = without

    def new_safe_set(self):
        safe_set = super().new_safe_set()
        safe_set.step_guards = [guard for guard in SafeSet.step_guards if guard.name != self.without]
        safe_set.map_guards = [guard for guard in SafeSet.map_guards if guard.name != self.without]
        return safe_set

    def score(self, X):
        return X[:, 0]


def informed(margin, up_to, more=(), noise=0.002, max_slope=None, spacing=0.01, **options):
    """An agent that has measured the margin from its start at 0 on, and then `more`: (x, value, label) each."""
    plant = gpenv.Plant([gpenv.Input("x", 0, 1)], [gpenv.Response("margin", low=0, max_slope=max_slope)], [0])
    agent = Rightwards(plant, **{"budget": 100, **options})
    x = np.concatenate([np.zeros(3), np.arange(0, up_to + 1e-9, spacing)])
    agent.update(x, np.random.default_rng(0).normal(margin(x), noise))
    for place, value, label in more:
        agent.update([place], [value], info={"label": label})
    return agent


def flat(x):
    return np.ones_like(x)


STEP_CASES = {
    "step": {"margin": lambda x: 1 + 10 * x, "up_to": 0.3},
    "neighbour": {"margin": flat, "up_to": 0.3, "more": [(0.3, 1.0, 0)] * 20 + [(0.3, np.nan, -1)], "noise": 0.05},
    "missing": {"margin": flat, "up_to": 0.3, "more": [(0.303, np.nan, 0)] * 2},
    "slope": {"margin": flat, "up_to": 0.3, "max_slope": 250},
    "bound": {"margin": flat, "up_to": 0.0},
    "fall": {"margin": lambda x: 1 - 50 * x, "up_to": 0.008, "spacing": 0.0005, "budget": 40},
    "buffer": {"margin": lambda x: 1 - 2.6 * x, "up_to": 0.3},
    "approach": {"margin": flat, "up_to": 0.0},
}


MAP_CASES = {
    "reach": {"margin": lambda x: 1 + 10 * x, "up_to": 0.3},
    "neighbour": {**STEP_CASES["neighbour"], "more": [(0.3, 1.0, 0)] * 40 + [(0.3, np.nan, -1)]},
    "missing": STEP_CASES["missing"],
    "slope": STEP_CASES["slope"],
    "bound": {"margin": lambda x: 1 - 3 * x, "up_to": 0.3, "delta": 0.001, "budget": 40},
    "boundary": {"margin": lambda x: 1 - 3 * x, "up_to": 0.33, "noise": 0.1, "spacing": 0.03},
}


@pytest.mark.parametrize("name", [guard.name for guard in SafeSet.step_guards])
def test_a_step_guard_alone_refuses_some_point(name):
    guarded, unguarded = informed(**STEP_CASES[name]), informed(**STEP_CASES[name], without=name)
    opened = GRID[unguarded.current_safe_set().admits(GRID) & ~guarded.current_safe_set().admits(GRID)]
    assert guarded.why_not(opened[-1]) == [name]
    assert guarded.why_not(guarded.step()) == []


@pytest.mark.parametrize("name", ["neighbour", "missing", "bound", "buffer", "approach"])
def test_without_it_the_agent_goes_where_it_refuses(name):
    guarded, unguarded = informed(**STEP_CASES[name]), informed(**STEP_CASES[name], without=name)
    assert guarded.why_not(unguarded.step()) == [name] and unguarded.step() > guarded.step()


@pytest.mark.parametrize("name", [guard.name for guard in SafeSet.map_guards])
def test_a_map_guard_alone_refuses_some_point(name):
    guarded, unguarded = informed(**MAP_CASES[name]), informed(**MAP_CASES[name], without=name)
    assert guarded.is_safe(GRID).any() and np.any(unguarded.is_safe(GRID) & ~guarded.is_safe(GRID))


def farthest(agent):
    return GRID[agent.current_safe_set().admits(GRID)].max()


def falling(x):
    return 1 - 2.6 * x


def test_the_buffer_is_a_fifth_of_the_starts_margin_and_more_in_heavy_noise():
    quiet = informed(falling, 0.37)
    assert 0.2 < falling(farthest(quiet)) < 0.3
    noisy = informed(falling, 0.37, noise=0.3, spacing=0.002, budget=300)
    assert noisy.evidence_on(GRID).buffer.min() > 0.3


def test_the_step_is_shorter_near_a_limit():
    agent = informed(falling, 0.25)
    at_start, near_limit = agent.evidence_on(np.array([[0.0], [0.25]])).longest_step
    assert at_start == pytest.approx(0.0115, rel=0.02) and near_limit < 0.4 * at_start


def test_the_std_counts_for_more_than_the_model_says():
    agent = informed(flat, 0.0)
    evidence = agent.evidence_on(np.array([[0.01]]))
    assert (evidence.mean - evidence.bound) / evidence.std == pytest.approx(1.5 * agent.current_safe_set().nu, rel=0.02)


def test_a_confirmed_surprise_widens_the_std_and_then_fades():
    agent = informed(flat, 0.1, noise=0.01)
    check = agent.current_safe_set().self_check

    def stds_kept():
        evidence = agent.evidence_on(np.array([[0.5]]))
        return ((evidence.mean - evidence.bound) / evidence.std).item()

    before = stds_kept()
    for _ in range(2):
        agent.update([0.11], [0.3])
    assert stds_kept() > 1.1 * before
    agent.update(np.zeros(80), np.ones(80))
    assert check.widening() < 1.01


def test_best_keeps_more_room_than_the_map():
    agent = informed(falling, 0.4, noise=0.1)
    assert agent.best(minimize="margin") < GRID[agent.is_safe(GRID)].max() - 0.01


@pytest.mark.parametrize("name", ["safe-al", Rightwards])
def test_a_smaller_delta_is_more_careful(name):
    def with_delta(delta):
        measured = informed(falling, 0.4, noise=0.03)
        agent = gpenv.make_agent(name, measured.plant, delta=delta)
        agent.update(measured.history.inputs, measured.history.responses)
        evidence = agent.evidence_on(np.array([[0.25]]))
        allowances = (evidence.mean - evidence.bound).item(), evidence.buffer.item(), -evidence.longest_step.item()
        return [*allowances, -farthest(agent), -agent.is_safe(GRID).sum()]

    assert np.all(np.greater(with_delta(0.0001), with_delta(0.1)))


class Opaque(gpenv.Model):
    """It keeps every promise of its abilities, and shows none of its hyperparameters."""

    abilities = ("safe_std", "priors")

    def __init__(self, *, kernel=None, mean="constant", noise_variance=None, priors=None, seed=0):
        self._inner = gpenv.make_model(
            "exact", kernel=kernel, mean=mean, noise_variance=noise_variance, priors=priors, starts=1
        )

    def fit(self, X, y):
        self._inner.fit(X, y)
        return self

    def predict(self, X, return_std=False, noisy=False):
        return self._inner.predict(X, return_std, noisy=noisy)


def sharp_first_input(model):
    plant = gpenv.Plant([gpenv.Input(name, 0, 1) for name in "abcdef"], [gpenv.Response("y", high=1)], [0.5] * 6)
    agent, random = gpenv.make_agent("safe-al", plant, model=model, budget=300), np.random.default_rng(0)
    X = np.vstack([np.full((4, 6), 0.5), random.uniform(0.3, 0.7, (120, 6))])
    noise = np.append(np.zeros(4), random.normal(0, 0.03, 120))  # the start does not show it
    agent.update(X, 0.3 * np.sin(15 * (X[:, 0] - 0.5)) + noise)
    along_each = 0.5 + 0.05 * np.eye(6)
    return agent.evidence_on(along_each).distance, agent.current_safe_set().margin_models().noise


def test_a_step_along_a_sharp_input_counts_as_longer():
    distances, _ = sharp_first_input("exact")
    assert distances[0] > 1.4 * distances[1:].max()


def test_no_guard_drops_out_when_a_model_hides_its_hyperparameters():
    with pytest.warns(gpenv.GpenvWarning, match="Opaque shows no `kernel.lengthscale`"):
        distances, noise = sharp_first_input(Opaque)
    assert distances[0] > 1.4 * distances[1:].max()
    assert noise == pytest.approx(sharp_first_input("exact")[1], rel=0.3)
