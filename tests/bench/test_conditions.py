"""Inputs that are fixed or only measured, batches, and the way back."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import gpenv
from gpenv import GpenvError, Input, WaitingError

ROOM = Input("room", -3, 3, settable=False)


@pytest.mark.slow
def test_it_follows_the_weather_and_maps_the_usual_conditions(guarded, plant, play, truth):
    agent, heats = guarded(plant(ROOM, start=[0]), budget=60), []
    for tick in range(60):
        agent.fix({"room": 1.5 * np.sin(tick / 6)})
        heats += play(agent, 1).tolist()
    assert agent.history.inputs[:, 2] == pytest.approx(1.5 * np.sin(np.arange(60) / 6)) and max(heats) <= 1
    agent.fix({})
    assert agent.best("loss")[2] == agent.history.inputs[-1, 2]
    best = agent.best("loss", at={"room": 0})
    assert best[2] == 0 and truth(best)[1] <= 1 and truth(best)[0] < truth([0.2, 0.2, 0])[0] / 2


def test_an_input_that_is_not_settable_keeps_its_last_measured_value(plant, truth):
    agent = gpenv.make_agent("safe-al", plant(ROOM, start=[0]))
    assert agent.step()[2] == 0
    agent.update([0.2, 0.2, 0.1], truth([0.2, 0.2, 0.1]))
    assert agent.step().tolist() == [0.2, 0.2, 0.1]


@pytest.mark.slow
@pytest.mark.parametrize("measured", [0, 25])
@pytest.mark.parametrize("values", [{"room": 2.9}, {"room": 7}, {"a": 1.0}])
def test_where_nothing_is_safe_it_waits_and_later_goes_on(guarded, plant, play, measured, values):
    agent = guarded(plant(ROOM, start=[0]), budget=40)
    play(agent, measured)
    agent.fix(values)
    assert not agent.done and agent.stop_reason is None
    for call in (agent.step, agent.plan, lambda: agent.batch(3)):
        with pytest.raises(WaitingError, match=f"Nothing is known to be safe at.*{next(iter(values))} = "):
            call()
    agent.fix({})
    assert len(play(agent, 3)) == 3


def test_the_start_is_not_followed_into_conditions_that_eat_its_margin(plant):
    agent = gpenv.make_agent("safe-al", plant(ROOM, start=[0]))
    for room, heat in ((0, 0.0), (0.3, 0.5)):
        agent.fix({"room": room})
        agent.update(agent.step(), [0, heat])
    agent.fix({"room": 0.6})
    with pytest.raises(WaitingError):
        agent.step()


@pytest.mark.parametrize("is_told", [False, True])
def test_a_point_that_is_known_in_other_conditions_serves_as_the_start(plant, play, truth, is_told):
    point = [0.1, 0.4, 2.5]
    agent = gpenv.make_agent("safe-al", plant(ROOM, start=[0], safe_points=[] if is_told else [point]), budget=20)
    if is_told:
        agent.update(point, truth(point))
    agent.fix({"room": 2.5})
    play(agent)
    assert agent.spent == 20 and set(agent.history.inputs[:, 2]) == {2.5} and np.ptp(agent.history.inputs[:, :2]) > 0.32


@pytest.mark.slow
def test_a_fixed_input_holds_in_proposals_and_answers_until_it_is_freed(guarded, plant, play):
    agent = guarded(plant(), budget=50)
    play(agent, 20)
    fixed = agent.history.inputs[-1, 0]
    agent.fix({"a": fixed})
    play(agent, 10)
    assert set(agent.history.inputs[20:, 0]) == {fixed} and agent.best("loss")[0] == fixed
    assert agent.why_not([0.2, 0.2]) == ["fixed"]
    agent.fix({})
    play(agent, 10)
    assert len(set(agent.history.inputs[30:, 0])) > 3


@pytest.mark.parametrize(
    ("values", "message"),
    [({"aa": 1}, "Did you mean 'a'"), ({"a": 2}, "from 0 to 1"), ({"a": 0.22}, "steps of 0.05"),
     ({"a": np.nan}, "finite"), ([1], "by name")],
)  # fmt: skip
def test_a_value_that_cannot_be_kept_is_refused(plant, values, message):
    with pytest.raises(GpenvError, match=message):
        gpenv.make_agent("safe-al", plant(step=0.05)).fix(values)


def test_a_dynamic_plant_has_no_batches_and_no_fixed_inputs():
    agent = gpenv.make_agent("bezier-al", gpenv.make_env("valve").unwrapped.plant)
    for call in (lambda: agent.batch(2), lambda: agent.fix({"voltage": 1})):
        with pytest.raises(GpenvError, match="stationary plants"):
            call()


@pytest.mark.slow
def test_batches_lie_apart_are_safe_without_each_other_and_may_be_told_in_any_order(guarded, plant, truth, random):
    agent = guarded(plant(), budget=67)
    while len(X := agent.batch(8)):
        assert len(X) == min(8, 67 - agent.spent) and np.array_equal(X, agent.batch(8))
        if len(agent.history):
            nearest = np.linalg.norm(X[:, None] - agent.history.inputs, axis=2).min(axis=1)
            assert nearest.max() <= 0.2 and pdist(X).min() > 0
        X = random.permutation(X)
        agent.update(X, random.normal(truth(X), 0.005))
    history = agent.history
    assert agent.done and 0.6 < truth(history.inputs)[:, 1].max() <= 1
    assert np.array_equal(history.asked, history.inputs) and np.isfinite(history.forecasts[8:]).all()


def test_a_batch_keeps_away_from_what_is_still_pending(plant, play):
    agent = gpenv.make_agent("safe-al", plant())
    play(agent, 20)
    first = agent.batch(4)
    more = agent.batch(6, pending=first)
    assert len(more) == 2 and pdist(np.vstack([first, more])).min() > 0.01


@pytest.mark.parametrize("name", ["safe-al", "sobol"])
def test_the_rows_of_a_batch_are_within_max_step_of_each_other(name, play):
    inputs = [Input(name, 0, 1, max_step=0.02) for name in "ab"]
    described = gpenv.Plant(inputs, [gpenv.Response("loss"), gpenv.Response("heat", high=1)], [0.2, 0.2])
    agent = gpenv.make_agent(name, described)
    for _ in range(5):
        play(agent, 4)
        X = agent.batch(6)
        assert len(X) and pdist(X, "chebyshev").max(initial=0) <= 0.02 + 1e-9


def test_a_batch_keeps_off_the_faces_of_the_box(truth, random):
    inputs = [Input(name, 0, 1) for name in "abc"]
    described = gpenv.Plant(inputs, [gpenv.Response("loss"), gpenv.Response("heat", high=1)], [0.05, 0.3, 0.5])
    agent = gpenv.make_agent("safe-al", described, budget=80)
    while len(X := agent.batch(8)):
        agent.update(X, random.normal(truth(X), 0.005))
    assert agent.history.inputs.min() > 0.01


def test_a_violation_within_a_batch_stops_the_run(plant, play):
    agent = gpenv.make_agent("safe-al", plant(), stop_on_violation=True)
    play(agent, 8)
    agent.update(agent.batch(3)[::-1], [[0, 0.3], [0, 1.2], [0, 0.3]])
    assert agent.stop_reason.startswith("violation") and not len(agent.batch(3))


def test_the_way_back_keeps_max_step_and_stops_only_at_healthy_measurements(play):
    inputs = [Input(name, 0, 1, max_step=0.06) for name in "ab"]
    described = gpenv.Plant(inputs, [gpenv.Response("loss"), gpenv.Response("heat", high=1)], [0.2, 0.2])
    agent = gpenv.make_agent("safe-opt", described, minimize="loss", budget=30)
    assert not len(agent.way_back())
    play(agent)
    way = agent.way_back()
    assert len(way) > 3 and way[-1] == pytest.approx([0.2, 0.2])
    assert abs(np.diff([agent.playback.position, *way], axis=0)).max() <= 0.06 + 1e-9
    assert np.linalg.norm(way[:, None] - agent.history.inputs, axis=2).min(axis=1).max() < 0.01
    agent.update([0.9, 0.0], [0, 0.9])
    with pytest.raises(GpenvError, match="no healthy measurements lead back"):
        agent.way_back()
