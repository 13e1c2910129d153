"""`best`, `front` and `map` of an agent that knows the plant well, against what calculus gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpenv
from gpenv.optima.descent import Problem, Terms, descend


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ({"minimize": "loss"}, [0.6, 0.6]),
        ({"maximize": "loss"}, [0, 0]),
        ({"minimize": "loss", "at": {"a": 0.1}}, [0.1, 0.9]),
        ({"minimize": "loss", "where": {"a": (None, 0.4)}}, [0.4, 0.78]),  # it keeps room to the limit, at 0.8
        ({"minimize": "loss", "where": {"heat": 0.8}}, [0.4, 0.4]),
        ({"minimize": "heat", "where": {"flow": (0.25, None)}}, [0.5, 0.5]),
        ({"minimize": "loss", "at": {"a": 0.5}, "where": {"flow": 0.1, "heat": (0.1, 1)}}, [0.5, 0.2]),
    ],
)
def test_best_is_the_constrained_optimum(survey, goal, expected):
    best = survey.best(**goal)
    assert_allclose(best, expected, atol=0.04)  # the limit lies between the points of the grid
    assert survey.is_safe(best) and best.sum() < 1.2


def test_a_value_is_kept_more_exactly_than_samples_could(survey):
    best = survey.best(minimize="loss", where={"flow": 0.123})
    assert survey.models["flow"].predict([best]) == pytest.approx(0.123, abs=1e-4)


def test_it_keeps_a_constraint_of_the_plant(surveyed):
    agent = surveyed(constraints=[gpenv.Constraint({"a": 1, "b": -1}, high=0.0), gpenv.Constraint({"b": 1}, high=0.5)])
    assert_allclose(agent.best(maximize="flow"), [0.5, 0.5], atol=0.002)


def test_a_where_that_only_unsafe_points_meet_says_what_can_be_had(survey):
    with pytest.raises(gpenv.GpenvError, match=r"meets where: flow = 0.8\..*flow from .* to 0\.3"):
        survey.best(minimize="loss", where={"flow": 0.8})
    with pytest.raises(gpenv.GpenvError, match="no point safe at a = 1 and b = 1"):
        survey.best(minimize="loss", at={"a": 1, "b": 1})


def test_it_knows_what_was_measured(survey):
    assert survey.was_measured(survey.best(maximize="loss"))
    assert not survey.was_measured(survey.best(minimize="loss"))
    assert not survey.was_measured([1, 1])  # it was over the limit


def test_the_front_is_the_diagonal_up_to_the_limit(survey):
    X = survey.front(minimize=["heat", "loss"])
    inside = X[X.sum(axis=1) < 1.05]  # nearer to the limit it goes where the measurements vouch for it
    assert_allclose(inside[:, 0], inside[:, 1], atol=0.045)
    assert_allclose(X[[0, -1], 0], [0, 0.6], atol=0.02)
    assert survey.is_safe(X).all() and 0 < np.diff(X.sum(axis=1)).min() < np.diff(X.sum(axis=1)).max() < 0.08


def test_a_front_keeps_its_conditions_and_each_objective_its_sense(survey):
    X = survey.front(minimize="heat", maximize="flow", where={"flow": (0.09, 0.25)})
    assert_allclose(X[[0, -1]], [[0.3, 0.3], [0.5, 0.5]], atol=0.02)


@pytest.mark.slow
def test_no_row_of_a_front_of_three_dominates_another(survey):
    names = ["loss", "heat", "flow"]
    X = survey.front(minimize=names)
    costs = np.column_stack([survey.models[name].predict(X) for name in names])
    assert len(X) > 10 and not np.all(costs[:, None] < costs, axis=2).any()
    assert abs(X[:, 0] - X[:, 1]).max() > 0.5  # a low flow is to be had only off the diagonal


def test_a_map_has_a_row_for_each_cell_and_nan_where_nothing_is_safe(survey):
    rows = survey.map(minimize="loss", over={"flow": [0.1, 0.3], "a": [0.5, 0.25]})
    assert list(rows) == ["flow", "a", "b", "loss", "heat"]
    assert rows[["flow", "a"]].to_numpy().tolist() == [[0.1, 0.5], [0.1, 0.25], [0.3, 0.5], [0.3, 0.25]]
    assert_allclose(rows["b"], [0.2, 0.4, 0.6, np.nan], atol=0.005)
    assert_allclose(rows["heat"], [0.7, 0.65, 1.1, np.nan], atol=0.005)


def mapped(loss):
    """The best b for each of nine values of a, on a plant with no limit."""
    plant = gpenv.Plant([gpenv.Input("a", 0, 1), gpenv.Input("b", 0, 1)], [gpenv.Response("loss")], [0, 0])
    agent, levels = gpenv.make_agent("sobol", plant), np.linspace(0, 1, 9)
    X = np.stack(np.meshgrid(levels, np.linspace(0, 1, 15)), axis=-1).reshape(-1, 2)
    agent.update(X, loss(*X.T))
    return agent.map(minimize="loss", over={"a": levels})["b"].to_numpy()


def test_a_map_is_smooth_where_that_costs_little_and_only_there():
    def zigzag(weight):
        return lambda a, b: a + weight * (b - 0.5 - 0.2 * np.cos(4 * np.pi * a)) ** 2

    assert abs(np.diff(mapped(zigzag(0.05)))).max() < 0.08
    assert abs(np.diff(mapped(zigzag(100)))).min() > 0.1


def test_the_descent_follows_an_edge_that_only_a_rule_knows(random):
    def terms(U):
        return Terms(-U.sum(axis=1), U[:, :0], U[:, :0])

    problem = Problem(terms, lambda U: U**2 @ [1, 4] <= 0.5, np.zeros(2), np.ones(2))
    found = np.array(list(descend(problem, np.array([0.0, 0.1]), random)))
    assert problem.is_safe(found).all() and found.sum(axis=1).max() == pytest.approx(np.sqrt(0.625), rel=0.005)
