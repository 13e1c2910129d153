"""Agents, guards, sensors and models on a plant with traces."""

import dataclasses
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpenv
from gpenv.models.trace import TraceModel

GRID = np.array(list(itertools.product(np.linspace(0, 1, 21), repeat=2)))


def told(kiln, X, random, change=lambda values, row: values):
    agent = gpenv.make_agent("safe-al", kiln.plant)
    for row, x in enumerate(X):
        agent.update(x, change(kiln.measure(x, random), row))
    return agent


@pytest.mark.slow
def test_safe_opt_finds_the_corner_of_two_parts_of_one_trace(kiln, tmp_path):
    env, agent = kiln.env(), gpenv.make_agent("safe-opt", kiln.plant, maximize="heat", budget=35)
    run = gpenv.run(env, agent, out=tmp_path / "run")
    best = agent.best()
    assert run.violations == 0 and run.responses.shape == (35, 35) and not (run.miscalibrated or agent.drifting)
    assert kiln.plant.health(kiln.truth(best)) >= 0 and best.sum() > 1.5  # 1.6 is the most
    assert_allclose(gpenv.load_run(tmp_path / "run").rebuild_agent().best(), best, rtol=1e-6)
    assert agent.why_not([1, 1]) and not agent.is_safe([[0.2, 0.9]])[0]
    curves = [line for axes in run.plot().axes for line in axes.lines if len(line.get_xdata()) == 24]
    assert_array_equal([line.get_ydata() for line in curves], run.responses[:, :24])


@pytest.mark.slow
def test_safe_al_maps_it_and_predicts_whole_curves(kiln, tmp_path):
    env, agent = kiln.env(), gpenv.make_agent("safe-al", kiln.plant, budget=60)
    assert gpenv.run(env, agent).violations == 0
    score = gpenv.score_safe_set(env, agent)
    assert score.accepted > 0.6 and score.wrongly_accepted < 0.01
    X = GRID[agent.is_safe(GRID)]
    true = kiln.plant.values_of("wall", env.truth(X))
    mean, std = agent.models["wall"].predict(X, return_std=True)
    assert np.std(mean - true) < 1.5 and np.mean(abs(mean - true) < 2 * std) > 0.95  # the noise is 2
    assert_allclose(agent.models["wall"].predict({"late": X[:, 1], "early": X[:, 0]}), mean)
    with pytest.raises(gpenv.GpenvError, match="trace 'wall' has no file"):
        agent.models["wall"].save(tmp_path / "wall.gpenv")
    assert list(agent.map(maximize="heat", over={"early": [0.3]})) == ["early", "late", "wall", "heat", "swing"]


@pytest.mark.parametrize(("rank", "rows", "length"), [(1, 30, 60), (3, 30, 1000), (4, 200, 20)])
def test_a_model_has_as_many_shapes_as_stand_above_the_noise(random, base_gp, rank, rows, length):
    curves = random.normal(size=(rows, rank)) @ random.normal(size=(rank, length))
    model = TraceModel.fitted(base_gp, random.random((rows, 2)), random.normal(curves, 0.05))
    assert len(model.shapes) == rank and np.sqrt(model.rest.mean()) == pytest.approx(0.05, rel=0.15)


def test_a_single_measurement_gives_a_model(kiln, random):
    agent = told(kiln, [[0.2, 0.2]], random)
    assert_allclose(agent.models["wall"].predict([[0.2, 0.2]]), agent.history.readings[:, :24])


def test_traces_with_gaps_vouch_for_nothing(kiln, random):
    def with_gap(values, row):
        values["swing"][row] = np.nan
        return values

    agent = told(kiln, [[0.2, 0.2]] * 5, random, with_gap)
    assert not agent.history.healthy.any() and not agent.is_safe([[0.2, 0.2]])[0]
    assert agent.why_not([0.201, 0.2]) == ["start"]
    with pytest.raises(gpenv.GpenvError, match="'swing' has no measurement"):
        agent.models["swing"]


def test_a_trace_in_another_unit_is_withheld_as_a_whole(kiln, random):
    def slipped(values, row):
        return values | {"wall": values["wall"] - 2000 * (row == 5)}

    with pytest.warns(gpenv.GpenvWarning, match=r"Wild.*: wall = -\d+\.?\d* in row 5 of the history\. It"):
        agent = told(kiln, [[0.2, 0.2]] * 6, random, slipped)
    assert np.isnan(agent.history.responses[5]).tolist() == [True] * 24 + [False] * 11


def test_a_worst_point_that_jumps_between_two_limits_is_no_alarm(kiln, random):
    def swinging(values, row):
        return values | {"swing": random.normal(0.9 * (-1) ** np.arange(10), 0.005)}

    history = told(kiln, [[0.2, 0.2]] * 12, random, swinging).history
    assert np.ptp(kiln.plant.layout.worst(history.readings)[:, 2]) > 1.7
    assert history.healthy.all() and not history.screen.in_doubt


@pytest.mark.slow
def test_a_trace_that_freezes_is_a_sensor_fault(kiln):
    walls = []

    def frozen(values, count):
        walls.append(values["wall"])
        return values | {"wall": walls[min(count, 16)]}

    agent = gpenv.make_agent("safe-opt", kiln.plant, maximize="heat", budget=40)
    with pytest.warns(gpenv.GpenvWarning, match="Sensor fault: wall no longer"):
        assert gpenv.run(kiln.env(frozen), agent).violations == 0
    assert agent.suspect == ["wall"]


def test_each_point_of_a_drifting_trace_has_its_own_shift(kiln, random):
    rates = np.where(np.arange(24) < 12, 0.0, 2.0)
    agent = told(kiln, [[0.2, 0.25]] * 20, random, lambda values, row: values | {"wall": values["wall"] + row * rates})
    assert agent.history.drift.shown == ["wall"]
    assert_allclose(agent.history.drift.shifts[0, :24], 20 * rates, atol=7)
    assert "wall by +4" in str(agent.history.drift)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sobol", "safe-al-classic"])
def test_other_agents_take_it(kiln, name):
    assert gpenv.run(kiln.env(), gpenv.make_agent(name, kiln.plant, budget=8)).steps == 8


@pytest.mark.slow
def test_a_shield_keeps_its_limits(kiln):
    env = gpenv.Shield(kiln.env())
    env.reset(seed=0)
    steps = [env.step([0.2, 1.0]) for _ in range(40)]
    assert not any(step[4]["cost"] for step in steps) and kiln.plant.values_of("wall", steps[-1][0]).max() > 500


@pytest.mark.slow
def test_it_goes_with_choices_and_slopes(kiln):
    wall = dataclasses.replace(kiln.plant.responses[0], max_slope=[600, 600, 0])
    inputs = [*kiln.plant.inputs, gpenv.Choice("fuel", ["gas", "oil"])]
    plant = gpenv.Plant(inputs, [wall, *kiln.plant.responses[1:]], [0.2, 0.2, "gas"], safe_points=[[0.2, 0.2, "oil"]])
    env = gpenv.FunctionEnv(plant, lambda x: kiln.measure(x[:2], env.np_random))
    agent = gpenv.make_agent("safe-opt", plant, maximize="heat", budget=24)
    assert gpenv.run(env, agent).violations == 0
    assert agent.models["wall"].predict({"early": 0.2, "late": 0.2, "fuel": "oil"}).max() == pytest.approx(400, abs=6)


def along_a_line(curve_at, random):
    """An agent that has measured the start and then along its one input, and its safe set."""
    plant = gpenv.Plant([gpenv.Input("x", 0, 1)], [gpenv.Response("v", high=2, length=60)], [0])
    agent = gpenv.make_agent("safe-al", plant)
    X = np.append(np.zeros(3), np.linspace(0, 0.8, 30))[:, None]
    agent.update(X, random.normal([curve_at(x) for x in X], 0.01))
    return agent, agent.branches.first.safe_set


def test_a_stretch_shows_a_limit_coming_that_the_worst_value_hides(random):
    agent, safe_set = along_a_line(lambda x: np.where(np.arange(60) < 30, 1 + 0.2 * x, -6.8 + 9.5 * x), random)
    assert safe_set.margin_models().is_stretch.all()
    worst_margin = agent.forecast(np.array([0.9]))[0].min()
    assert worst_margin < 0.55  # it is 0.25, and that of the worst points so far would be 0.82


def test_a_peak_that_travels_is_modelled_by_its_height(random):
    points = np.linspace(0, 1, 60)
    agent, safe_set = along_a_line(lambda x: (1 + x / 2) * np.exp(-(((points - x - 0.05) / 0.08) ** 2)), random)
    assert not safe_set.margin_models().is_stretch.any()
    assert_allclose(agent.forecast(np.array([0.83]))[0], 0.585, atol=0.05)
    at_once = gpenv.make_agent("safe-al", agent.plant)
    at_once.update(agent.history.inputs, agent.history.readings)
    for each in (agent, at_once):
        each.update([0.8], agent.history.readings[-1])
    assert_allclose(agent.forecast(np.array([0.9])), at_once.forecast(np.array([0.9])))


def test_a_stretch_that_no_input_moves_shortens_no_step(random):
    _, safe_set = along_a_line(lambda x: np.where(np.arange(60) < 30, 0.95, 1 + x), random)
    assert safe_set.steps().radii[8:15].min() > 2 * safe_set.terms.flat_step


@pytest.mark.filterwarnings("ignore:Wild")
@pytest.mark.parametrize(("height", "is_alarm"), [(1.8, False), (1.98, True)])
def test_the_self_check_asks_how_high_the_worst_point_is_and_not_where(random, height, is_alarm):
    plant = gpenv.Plant([gpenv.Input("x", 0, 1)], [gpenv.Response("v", high=2, length=6)], [0])
    agent = gpenv.make_agent("safe-al", plant)
    agent.update(np.zeros((8, 1)), random.normal([1.8, 0, 0, 0, 0, 0], 0.002, (8, 6)))
    agent.update([0.01], [0, height, 0, 0, 0, 0], info={"forecast": [[0.2, 2, 2, 2, 2, 2], [0.01] * 6]})
    assert agent.miscalibrated == is_alarm


def test_a_trace_takes_the_risk_of_one_limit(kiln):
    numbers = [dataclasses.replace(response, length=None) for response in kiln.plant.responses]
    plants = kiln.plant, dataclasses.replace(kiln.plant, responses=numbers)
    assert len({gpenv.make_agent("safe-al", plant).branches.first.safe_set.terms.nu() for plant in plants}) == 1
