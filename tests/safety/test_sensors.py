"""Good news must be earned: in runs, in batches, in campaigns and behind a shield."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpenv

pytestmark = pytest.mark.filterwarnings("ignore:Wild", "ignore:Sensor fault")
FAULTS = {
    "stuck": lambda reading, last: last,
    "zero": lambda reading, last: 0.0,
    "the room": lambda reading, last: 20 + reading % 0.1,
    "a tenth": lambda reading, last: reading / 10,
    "the other sign": lambda reading, last: -reading,
    "a code": lambda reading, last: -999.0,
}
LINE = gpenv.Plant([gpenv.Input("x", 0, 1)], [gpenv.Response("y", high=100)], [0])


def optimised(engine, name="safe-opt", budget=35):
    goal = {"maximize": "power"} if name == "safe-opt" else {}
    agent = gpenv.make_agent(name, engine.plant, budget=budget, **goal)
    return agent, gpenv.run(engine.env(), agent)


@pytest.mark.parametrize("name", ["safe-opt", "safe-al"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_run_notices_a_dead_sensor_goes_home_and_stops(Engine, fault, name):
    engine = Engine(FAULTS[fault])
    agent, result = optimised(engine, name)
    assert (agent.stop_reason, agent.suspect, result.violations) == ("sensor fault", ["exhaust"], 0)
    assert tuple(result.inputs[-1]) == engine.plant.safe_start and result.steps < 22 and not agent.drifting
    assert np.isnan(agent.history.responses[engine.onset :]).all() and engine.is_safe(agent.best(maximize="power"))
    assert agent.why_not([2000, 21]) == ["sensor"]


def test_the_way_back_after_a_fault_keeps_the_max_step(Engine):
    agent, result = optimised(Engine(FAULTS["zero"], onset=25, max_step=150), budget=80)
    assert agent.stop_reason == "sensor fault" and result.inputs[:, 0].max() > 2500
    assert abs(np.diff(result.inputs[:, 0])).max() <= 150 + 1e-6 and result.inputs[-1].tolist() == [2000, 20]


def test_the_way_to_a_check_leads_back_over_the_doubted_measurements():
    plant = gpenv.Plant([gpenv.Input("x", 0, 1, max_step=0.02)], LINE.responses, [0])
    agent, history = gpenv.make_agent("safe-al", plant), on_a_line((0.22, 70.1), (0.24, 70.1), (0.26, 70.1))
    for x, y in zip(history.inputs, history.readings, strict=True):
        agent.update(x, y)
    assert agent.history.screen.in_doubt and agent.step() == pytest.approx(0.24)


def test_the_warning_names_the_sensor_and_the_rows_to_discard(Engine):
    with pytest.warns(gpenv.GpenvWarning, match=r"Sensor fault: exhaust .* The rows \d+ to \d+"):
        optimised(Engine(FAULTS["stuck"]))


@pytest.mark.slow
@pytest.mark.parametrize(
    "sensor",
    [
        {"noise": 0.0},
        {"misreading": lambda reading, last: 20 * round(reading / 20), "onset": 1},
        {"misreading": lambda reading, last: max(reading, 700), "onset": 1},
    ],
    ids=["free of noise", "coarse", "clipped"],
)
def test_a_sound_sensor_is_left_in_peace(Engine, sensor):
    engine = Engine(**sensor)
    engine.readings.append(680)
    agent, result = optimised(engine)
    assert agent.stop_reason.startswith("budget") and not agent.suspect and result.violations == 0
    assert engine.truth(agent.best())[0] > 12.5  # of 14


def test_a_drift_is_followed_and_a_step_of_the_same_size_is_a_fault(Engine):
    def run(offset):
        engine = Engine(lambda reading, last: reading + offset(len(engine.readings)), onset=1)
        return optimised(engine, "safe-al", budget=70)[0]

    drifted, stepped = run(lambda count: -count), run(lambda count: -70 * (count > 20))
    assert (drifted.drifting, drifted.suspect) == (True, [])
    assert (stepped.drifting, stepped.suspect) == (False, ["exhaust"])


@pytest.mark.slow
def test_a_single_slip_costs_two_measurements_and_teaches_nothing(Engine):
    engine = Engine(lambda reading, last: reading - 150 * (len(engine.readings) == 15))
    agent, result = optimised(engine)
    slip = 14  # the reading at the reset is not in the history
    assert agent.stop_reason.startswith("budget") and np.isnan(agent.history.responses[:, 1]).nonzero()[0] == [slip]
    assert result.inputs[slip + 1].tolist() in result.inputs[:slip].tolist()
    assert_allclose(result.inputs[slip + 2], result.inputs[slip])


LEVEL = [(0.22, 70.3), (0.24, 69.8), (0.26, 70.2), (0.28, 69.9), (0.3, 70.1)]


def on_a_line(*more):
    """The history of y = 50 + 100 x, measured up to 0.2 with a noise of 0.2, and then of these places and values."""
    agent, x = gpenv.make_agent("safe-al", LINE), np.append(np.zeros(3), np.linspace(0, 0.2, 11))
    agent.update(x, np.random.default_rng(0).normal(50 + 100 * x, 0.2))
    for place, value in more:
        agent.update([place], [value])
    return agent.history


@pytest.mark.parametrize(
    "more",
    [[(0.22, 40.0)], [(0.201, 70.1), (0.202, 70.1), (0.203, 70.1)], LEVEL],
    ids=["far better than its forecast", "it has lost its noise", "it no longer follows the input"],
)
def test_each_sign_withholds_the_reading_until_a_repeat_confirms_the_sensor(more):
    assert on_a_line(*more).screen.in_doubt and not on_a_line(*more).healthy[-1]
    assert not on_a_line(*more, (0, 50.1)).screen.in_doubt


def test_good_news_counts_once_the_sensor_is_confirmed_and_it_is_read_again():
    assert np.isnan(on_a_line((0.22, 40.0), (0, 50.5)).responses[-2, 0])
    assert on_a_line((0.22, 40.0), (0, 50.5), (0.22, 41.0), (0, 49.6)).responses[[-4, -2], 0].tolist() == [40, 41]


def test_bad_news_counts_at_once():
    assert on_a_line((0.22, 95.0)).responses[-1, 0] == 95


def test_a_repeat_that_a_stuck_sensor_would_pass_confirms_nothing():
    assert on_a_line(*LEVEL, (0.2, 70.2)).screen.in_doubt


def test_batches_stop_for_a_dead_sensor(Engine):
    engine = Engine(FAULTS["stuck"], onset=18)
    agent = gpenv.make_agent("safe-opt", engine.plant, maximize="power", budget=80)
    while len(X := agent.batch(4)):
        for x in X:
            agent.update(x, engine.measure(x))
    assert agent.stop_reason == "sensor fault" and engine.is_safe(agent.history.inputs) and len(agent.history) < 36


@pytest.mark.slow
def test_a_campaign_names_the_ids_to_discard_and_goes_on_without_them(Engine, tmp_path):
    engine = Engine(FAULTS["stuck"])
    made = gpenv.Campaign.init(tmp_path / "c", engine.plant, maximize="power", budget=45)

    def go_on():
        while not (asked := made.ask())["done"]:
            values = engine.measure(list(asked["inputs"].values()))
            made.tell(dict(zip(engine.plant.response_names, values, strict=True)))
        return asked

    ended, status = go_on(), made.status()
    assert (ended["stop_reason"], status["suspect"], ended["way_back"]) == ("sensor fault", ["exhaust"], [])
    assert f"--discard {','.join(map(str, status['wild']))}." in ended["reason"]
    made.amend(discard=status["wild"])
    engine.misreading = None
    assert go_on()["stop_reason"].startswith("budget") and made.status()["suspect"] == []
    assert 13 < made.best()["predicted"]["power"] < 14


@pytest.mark.slow
def test_a_mistyped_objective_is_doubted_until_it_is_confirmed(Engine, tmp_path):
    engine = Engine()
    made = gpenv.Campaign.init(tmp_path / "c", engine.plant, maximize="power")

    def tell(factor=1):
        inputs = made.ask()["inputs"]
        power, exhaust = engine.measure(list(inputs.values()))
        return made.tell({"power": factor * power, "exhaust": exhaust})["doubted"], inputs

    assert not any(tell()[0] for _ in range(14))
    with pytest.warns(gpenv.GpenvWarning, match="Wild.*power"):
        doubted, place = tell(factor=10)
    assert doubted == ["power"] and made.best()["predicted"]["power"] < 14
    assert place in [tell()[1] for _ in range(2)] and made.best()["predicted"]["power"] < 14


@pytest.mark.parametrize("fault", ["stuck", "zero", "a tenth"])
def test_a_shield_takes_the_plant_home_and_then_refuses(Engine, fault):
    engine, played = Engine(FAULTS[fault]), []
    env = gpenv.Shield(engine.env())
    env.reset(seed=0)
    with pytest.raises(gpenv.GpenvError, match="Sensor fault: exhaust"):
        for _ in range(60):
            played.append(env.step([6000, 100])[-1]["action"])
    assert engine.is_safe(played) and played[-1].tolist() == [2000, 20]


def test_an_agent_with_no_guards_stops_too_if_its_repeats_expose_the_sensor():
    agent = gpenv.make_agent("sobol", LINE)
    history = on_a_line((0.22, 0.0), (0.2, 0.0), (0.1, 0.0), (0.04, 0.0))
    agent.update(history.inputs, history.readings)
    agent.update([0.04], [0.0])
    assert agent.suspect == ["y"] and agent.step() == [0]


def test_an_outlier_among_the_first_readings_does_not_make_the_others_look_still():
    env = gpenv.make_env("ridge")
    result = gpenv.run(env, gpenv.make_agent("safe-al", env.unwrapped.plant, budget=14, seed=1), seed=1)
    assert abs(result.responses[1, 2] - result.responses[0, 2]) > 0.15 and result.stop_reason.startswith("budget")


@pytest.mark.parametrize(("room", "is_checked"), [(0.74, True), (0.95, False)])
def test_a_doubt_in_changing_weather_is_checked_at_the_start_unless_the_weather_has_jumped(random, room, is_checked):
    inputs = [gpenv.Input("x", 0, 1), gpenv.Input("room", 0, 1, settable=False)]
    agent = gpenv.make_agent("safe-al", gpenv.Plant(inputs, LINE.responses, [0, 0.5]))
    for x, weather in zip([0, 0, 0, 0, 0.01, 0.02, 0.03, 0.04], np.linspace(0.5, 0.64, 8), strict=True):
        agent.update([x, weather], random.normal([50 + 100 * x], 0.2))
    agent.update([[0.04, 0.67], [0.04, 0.7]], [[0.0], [0.0]])
    agent.fix({"room": room})
    if is_checked:
        assert agent.step().tolist() == [0, room]
    else:
        with pytest.raises(gpenv.WaitingError):
            agent.step()


def test_three_first_readings_that_lie_far_apart_by_chance_do_not_make_the_next_seem_frozen():
    plant = gpenv.Plant([gpenv.Input("x", 0, 1)], [gpenv.Response("y", high=0.9)], [0])
    agent = gpenv.make_agent("safe-al", plant)
    for reading in (0.3136, 0.2391, 0.2793, 0.2745, 0.278, 0.2767, 0.2805, 0.2765, 0.2833, 0.26, 0.2576, 0.2853):
        agent.update([0], [reading])
    assert not np.isnan(agent.history.responses).any()
