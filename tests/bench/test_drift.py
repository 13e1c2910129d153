import numpy as np
import pytest

import gpenv
from gpenv import GpenvWarning
from gpenv.plants.drift import Drift


def warming(total):
    """The heat rises by so much over the budget."""
    return lambda agent: np.array([0, total * agent.spent / (agent.budget - 1)])


def repeats(plant, heats, times=None):
    """What these readings at the start say, of which the first four follow each other, and the others are ten apart."""
    rows = np.append(np.arange(4), 10 * np.arange(1, len(heats) - 3))
    X, Y = np.linspace([0.3, 0.3], [0.6, 0.3], rows[-1] + 1), np.zeros((rows[-1] + 1, 2))
    X[rows], Y[rows, 1] = 0.2, heats
    return Drift(plant, X, Y, np.arange(len(X), dtype=float) if times is None else times)


@pytest.mark.slow
def test_a_drift_is_told_modelled_and_kept_from_the_limit(guarded, plant, play, truth):
    agent = guarded(plant(), budget=60, seed=1)
    with pytest.warns(GpenvWarning, match=r"drifting.*heat by \+0.\d"):
        heats = play(agent, change=warming(0.2))
    assert agent.drifting and 0.85 < heats.max() <= 1
    assert agent.models["heat"].predict([0.2, 0.2]) == pytest.approx(0.52, abs=0.03)
    assert 0.8 < truth(agent.best("loss"))[1] + 0.2 <= 1
    X = np.random.default_rng(0).random((2000, 2))
    assert np.mean(truth(X[agent.is_safe(X)])[:, 1] + 0.2 > 1) < 0.01


def test_the_answer_is_not_held_back_to_the_few_measurements_that_a_drift_has_left_safe(plant, truth):
    agent, random = gpenv.make_agent("safe-opt", plant(), budget=35, minimize="loss"), np.random.default_rng(2)
    with pytest.warns(GpenvWarning, match="drifting"):
        while not agent.done:
            x = agent.step()
            agent.update(x, random.normal(truth(x) + warming(0.2)(agent), 0.005))
    assert 0.9 < truth(agent.best())[1] + 0.2 <= 1


@pytest.mark.slow
def test_a_steady_plant_gets_a_few_repeats_and_no_flag(guarded, plant, play):
    agent = guarded(plant(), budget=60)
    play(agent)
    at_start = np.flatnonzero(np.all(agent.history.inputs == 0.2, axis=1))
    assert not agent.drifting and 2 <= len(at_start) - 4 <= 6


@pytest.mark.slow
def test_a_measurement_that_a_drift_has_overtaken_is_no_longer_safe(plant, play, truth, random):
    agent = gpenv.make_agent("safe-al", plant(), budget=100)
    heats = play(agent, 50)
    hottest = agent.history.inputs[heats.argmax()]
    assert agent.why_not(hottest) == [] and agent.history.still_healthy.all()
    for rise in np.linspace(0.01, 0.28, 40):
        agent.update([0.2, 0.2], random.normal(truth([0.2, 0.2]) + np.array([0, rise]), 0.005))
    assert agent.drifting and agent.why_not(hottest) and not agent.is_safe(hottest).any() and not agent.suspect
    assert not agent.history.still_healthy[heats.argmax()] and not agent.history.violated_since().any()


def test_one_moved_repeat_raises_no_flag_but_is_followed_by_another(plant, play):
    agent = gpenv.make_agent("safe-al", plant(), budget=100)
    play(agent, 15)
    agent.update([0.2, 0.2], [0.34, 0.39])
    assert not agent.drifting and not agent.suspect and agent.was_measured(agent.step())


@pytest.mark.slow
def test_it_stops_before_a_drift_takes_the_start_over_its_limit(plant, play):
    agent = gpenv.make_agent("safe-al", plant(), budget=200)
    heats = play(agent, change=warming(1.0))
    assert agent.stop_reason.startswith("start not safe: a drift") and heats.max() <= 1


@pytest.mark.slow
def test_noise_alone_is_seldom_taken_for_a_drift_however_often_it_is_looked_at(plant, random):
    runs = [random.normal(0.3, 0.02, 12) for _ in range(200)]
    flagged = [any(repeats(plant(), heats[:count]).shown for count in range(5, 13)) for heats in runs]
    assert np.mean(flagged) <= 0.02


@pytest.mark.parametrize(
    "heats", [[0.3] * 7 + [0.8], [0.3, 0.301, 0.3, 0.299, 0.3, 0.8, 0.3, 0.3], [0.3] * 4 + [0.3001] * 4]
)
def test_an_outlier_or_a_harmless_change_is_no_drift(plant, heats):
    assert not repeats(plant(), heats).shown


@pytest.mark.parametrize(("rate", "is_suspected"), [(0.0, False), (0.01, True)])
def test_a_single_repeat_away_from_the_start_is_held_against_the_noise_there(plant, rate, is_suspected):
    X, Y = np.linspace([0.3, 0.3], [0.6, 0.3], 20), np.zeros((20, 2))
    X[:4], Y[:4, 1] = 0.2, [0.3, 0.31, 0.29, 0.3]
    X[19], Y[[8, 19], 1] = X[8], [0.5, 0.51]
    times = np.arange(20.0)
    Y[:, 1] += rate * times
    drift = Drift(plant(), X, Y, times)
    assert drift.is_suspected == is_suspected and not drift.shown


def test_a_line_is_followed_to_the_next_measurement(plant):
    drift = repeats(plant(), 0.3 + 0.004 * np.array([0, 1, 2, 3, 10, 20, 30, 40]))
    assert drift.shown == ["heat"] and drift.shifts[[0, 20, 40], 1] == pytest.approx([0.164, 0.084, 0.004], abs=0.002)
    assert not drift.shifts[:, 0].any() and str(drift) == "heat by +0.164"


def test_times_count_and_a_long_break_counts_for_little(plant):
    heats, times = 0.3 + 0.004 * np.array([0, 1, 2, 3, 10, 20, 30, 40]), np.arange(41.0)
    assert repeats(plant(), heats, 1.8e9 + 60 * times).shifts == pytest.approx(repeats(plant(), heats).shifts)
    assert np.array_equal(repeats(plant(), heats, times + 0.4 * np.sin(times)).shifts, repeats(plant(), heats).shifts)
    assert repeats(plant(), heats, -times).shifts[40, 1] == pytest.approx(-0.164, abs=0.01)
    assert repeats(plant(), heats, times + 1e9 * (times > 5)).shifts[0, 1] == pytest.approx(0.164, abs=0.02)


def test_a_rebuilt_agent_knows_the_same_drift(plant, truth, random):
    steps = iter(range(100))
    env = gpenv.FunctionEnv(plant(), lambda x: random.normal(truth(x) + [0, 0.005 * next(steps)], 0.005))  # noqa: RUF005
    agent = gpenv.make_agent("safe-al", env.plant, budget=40)
    rebuilt = gpenv.run(env, agent).rebuild_agent(budget=50)
    agent.budget = 50
    assert rebuilt.drifting and rebuilt.step() == pytest.approx(agent.step())


@pytest.mark.slow
def test_the_steps_of_a_coarse_sensor_still_count_as_noise_after_a_drift(plant, truth):
    agent = gpenv.make_agent("safe-al", plant(), budget=80)
    while not agent.done:
        x = agent.step()
        agent.update(x, np.round(truth(x) + warming(0.25)(agent), 1))
    assert agent.drifting and agent.branches.first.safe_set.margin_models().noise > 0.05
