import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import gpenv
from gpenv_agents.transient.trajectories import Bezier, Point, Ramp, cubic, shortest_duration

share = st.sampled_from([0.0, 0.5, 1.0]) | st.floats(0, 1)
speed = st.floats(0.005, 2)
one_input = st.tuples(st.floats(-100, 100), st.floats(0.01, 100), speed, speed, share, share, share, share, share)


@pytest.mark.parametrize("shape_class", [Bezier, Ramp])
@settings(max_examples=150)
@given(st.lists(one_input, min_size=1, max_size=3))
def test_no_trajectory_leaves_the_box_or_the_rate_bounds(shape_class, inputs):
    low, width, fall, rise, home, *shares = np.array(inputs).T
    fall, rise = fall * width, rise * width
    signals = [gpenv.Input(f"u{k}", low[k], low[k] + width[k], max_rate=(fall[k], rise[k])) for k in range(len(low))]
    plant = gpenv.Plant(signals, [gpenv.Response("y")], low + home * width, dt=1)
    start, end = (Point(low + at * width, rate * (fall + rise) - fall) for at, rate in (shares[:2], shares[2:]))
    shape = shape_class(plant)
    there = shape.join(start, end)
    assert_array_equal(there[-1], end.inputs)
    for back in (shape.way_back(end), shape.retreat(end.inputs)):
        path = np.vstack([start.inputs, there, back])
        assert_array_equal(path[-1], plant.safe_start)
        assert np.all((plant.low <= path) & (path <= plant.high))
        assert np.all(np.maximum(-np.diff(path, axis=0) / fall, np.diff(path, axis=0) / rise) <= 1 + 1e-6)


@pytest.mark.parametrize(("distance", "rates"), [(900, (0, 0)), (700, (0.5, -0.4)), (-800, (-1.5, 0.9))])
def test_the_shortest_cubic_meets_its_rates_and_touches_the_bound(distance, rates):
    samples = round(shortest_duration(distance, *rates, fall=2, rise=1))
    changes = np.diff(cubic(0, rates[0], distance, rates[1], samples), prepend=0)
    assert_allclose(changes[[0, -1]], rates, atol=0.01)
    assert max(changes.max(), -changes.min() / 2) == pytest.approx(1, abs=0.002)


def test_nearly_all_of_the_valves_targets_have_a_way_back_in_one_curve():
    agent = gpenv.make_agent("bezier-al", gpenv.make_env("valve").unwrapped.plant, budget=1024)
    assert 0.94 < np.mean([agent.shape.direct(point, agent.shape.home) is not None for point in agent.points]) < 0.99
