"""Every way to get an action passes the same gate."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpenv

LINE = gpenv.Plant([gpenv.Input("x", 0, 5, max_step=3)], [gpenv.Response("y", high=1)], [1])
MOVING = gpenv.Plant([gpenv.Input("x", 0, 5, max_rate=3)], [gpenv.Response("y", high=1)], [1], dt=1)


def planning(rows, plant=LINE, **options):
    members = {"plant_kinds": ("stationary", "dynamic"), "plan": lambda self: rows}
    return type("Planning", (gpenv.Agent,), members)(plant, **options)


def play(agent, measure):
    """The number of plans that a `plan()` loop gets."""
    for count in range(40):
        plan = agent.plan()
        if not len(plan):
            return count
        agent.update(plan, measure(plan))
    return 40


@pytest.mark.parametrize("name", ["safe-al", "safe-al-classic", "sobol"])
def test_a_plan_loop_keeps_the_budget_and_stops_on_a_violation(name, parabola):
    agent = gpenv.make_agent(name, parabola().plant, budget=10)
    assert play(agent, lambda plan: 1 - plan**2) == 10 and agent.stop_reason.startswith("budget")
    agent = gpenv.make_agent(name, parabola().plant, budget=20, stop_on_violation=True)
    assert play(agent, lambda plan: [1.0 if len(agent.history) < 6 else -1.0]) == 7
    assert agent.stop_reason.startswith("violation") and agent.plan().shape == (0, 1)


@pytest.mark.parametrize(("plant", "plans", "rows"), [(LINE, 2, 5), (MOVING, 5, 15)])
def test_plans_of_several_rows_keep_the_budget_too(plant, plans, rows):
    agent = planning([[2], [3], [1]], plant, budget=5)
    assert play(agent, np.zeros_like) == plans and len(agent.history) == rows


@pytest.mark.parametrize(("plant", "rows"), [(LINE, 2), (MOVING, 3)])
def test_after_a_violation_only_a_dynamic_plan_is_finished(plant, rows):
    agent = planning([[2], [3], [1]], plant, stop_on_violation=True)
    assert gpenv.run(gpenv.FunctionEnv(plant, lambda x: x - 1.5), agent).steps == rows


def test_a_violation_counts_though_the_bench_missed_the_plan():
    agent = planning([[2], [3], [1]], MOVING, stop_on_violation=True)
    assert play(agent, np.zeros_like) == 40
    agent.update(np.vstack([[1], agent.plan()]), [0, 0, 2, 0])
    assert agent.done and agent.stop_reason.startswith("violation")


BAD = [([[7], [np.nan]], "NaN"), ([[7]], "leaves the box"), ([[4.5]], "breaks a max_")]


@pytest.mark.parametrize(("rows", "message"), BAD)
@pytest.mark.parametrize("plant", [LINE, MOVING], ids=["stationary", "dynamic"])
def test_a_bad_plan_comes_out_by_no_way(plant, rows, message, tmp_path):
    class Mixin:
        def plan(self):
            return rows

    class Mixed(Mixin, gpenv.Agent):
        plant_kinds = ("stationary", "dynamic")

    patched = planning([[1]], plant)
    patched.plan = lambda: rows
    campaign = gpenv.Campaign.init(tmp_path, plant, Mixed)
    for way in (planning(rows, plant).plan, Mixed(plant).plan, Mixed(plant).step, patched.step, campaign.ask):
        with pytest.raises(gpenv.GpenvError, match=message):
            way()


@pytest.mark.parametrize(("action", "message"), [([np.nan], "NaN"), ([7], "leaves the box"), ([4.5], "max_step")])
def test_a_step_of_its_own_is_checked(action, message):
    class Stepping(type(planning([[1]]))):
        def step(self, obs=None):
            return action

    with pytest.raises(gpenv.GpenvError, match=f"The action of .*{message}"):
        Stepping(LINE).step()


def test_a_step_of_its_own_may_only_hold_the_start_once_it_is_done():
    class Holding(type(planning([[1]]))):
        def step(self, obs=None):
            return self.held

    agent = Holding(LINE)
    agent.stop("enough")
    agent.held = [1]
    assert agent.step() == [1]
    agent.held = [2]
    with pytest.raises(gpenv.GpenvError, match="is done"):
        agent.step()


def test_a_subclass_may_mend_the_plan_and_the_step_of_its_base():
    class Wild(gpenv.Agent):
        def plan(self):
            return np.array([[9.0]])

        def step(self, obs=None):
            return super().step(obs) + 100

    class Tamed(Wild):
        def plan(self):
            plan = super().plan()
            plan[:] = 2
            return plan

        def step(self, obs=None):
            return super().step(obs) - 99.5

    assert_array_equal([Tamed(LINE).plan()[0], Tamed(LINE).step()], [[2], [2.5]])


@pytest.mark.slow
def test_a_dynamic_plan_passes_twice_unharmed_and_a_changed_one_keeps_its_targets():
    env = gpenv.make_env("valve")
    plain = gpenv.make_agent("bezier-al", env.unwrapped.plant, budget=1)

    class Passing(type(plain)):
        def plan(self):
            return np.array(super().plan())

    class Shrinking(type(plain)):
        def plan(self):
            return 1 + 0.999 * (super().plan() - 1)

    passing, shrinking = Passing(plain.plant, budget=1), Shrinking(plain.plant, budget=1)
    assert_array_equal(gpenv.run(env, plain).inputs, gpenv.run(env, passing).inputs)
    assert_array_equal(plain.history.forecasts, passing.history.forecasts)
    env.reset(seed=0)
    assert play(shrinking, lambda plan: [env.step(action)[0] for action in plan]) < 40 and shrinking.spent == 1


def test_what_a_caller_does_to_a_plan_changes_nothing():
    agent = planning([[2]])
    agent.plan()[:] = 99
    assert agent.step() == [2]


def test_a_step_that_is_held_to_its_bounds_never_breaks_a_constraint():
    inputs = [gpenv.Input("a", 0, 1, max_step=0.1), gpenv.Input("b", 0, 1, max_step=0.1)]
    constraints = [gpenv.Constraint({"a": 1, "b": 1}, high=1)]
    plant = gpenv.Plant(inputs, [gpenv.Response("y")], [0.5, 0.5], constraints=constraints)
    agent = planning([[0.5, 0.5], [0.4, 0.6]], plant)
    agent.update(agent.step() + 0.01, [0])
    with pytest.raises(gpenv.GpenvError, match="would break a constraint"):
        agent.step()


def test_a_mixin_without_a_constructor_leaves_the_options_of_its_bases():
    class Mixin:
        pass

    class Mixed(Mixin, type(gpenv.make_agent("safe-al", LINE))):
        pass

    assert gpenv.make_agent(Mixed, LINE, budget=7).budget == 7


def test_an_agents_own_rule_to_stop_counts():
    class Early(type(planning([[1]]))):
        @property
        def done(self):
            return len(self.history) >= 2 or super().done

    class Late(type(planning([[1]]))):
        @property
        def stop_reason(self):
            return "converged" if len(self.history) >= 8 else None

    assert play(Early(LINE), np.zeros_like) == 2
    assert gpenv.run(gpenv.FunctionEnv(LINE, np.zeros_like), Late(LINE, budget=5)).steps == 8


def test_a_fall_is_held_to_its_own_rate_bound():
    plant = gpenv.Plant([gpenv.Input("u", 0, 10, max_rate=(1, 3))], [gpenv.Response("y", high=1)], [5], dt=1)
    agent = gpenv.make_agent("ramp", plant)
    assert [agent.may_play(np.array([[u]])) for u in (3.0, 4.0, 8.0, 9.0)] == [False, True, True, False]
