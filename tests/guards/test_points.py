"""Each guard of a stationary plant has a case that it alone refuses, and that is admitted once it is switched off."""

import dataclasses
from functools import partial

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

    def new_safe_set(self, history):
        safe_set = super().new_safe_set(history)
        safe_set.settings = dataclasses.replace(safe_set.settings, repeat_gap=999)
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


def safe_set_of(agent):
    return agent.branches.first.safe_set


def flat(x):
    return np.ones_like(x)


def noisy_repeats(count):
    return [(0.3, value, 0) for value in np.random.default_rng(1).normal(1, 0.05, count)]


FAILED_BEYOND = {"margin": flat, "up_to": 0.3, "more": [*noisy_repeats(20), (0.305, np.nan, -1)], "noise": 0.05}
FAILED_THERE = {"margin": flat, "up_to": 0.3, "more": [*noisy_repeats(40), (0.3, np.nan, -1)], "noise": 0.05}
CASES = {  # by the guard, and then by the reason
    "frontier": {"margin": flat, "up_to": 0.3},
    "neighbour: failed": FAILED_THERE,
    "neighbour: missing twice": {"margin": flat, "up_to": 0.3, "more": [(0.303, np.nan, 0)] * 2},
    "slope": {"margin": flat, "up_to": 0.3, "max_slope": 250},
}
STEP_CASES = CASES | {
    "step": {"margin": lambda x: 1 + 10 * x, "up_to": 0.1, "more": [(0.4, 5.0, 0)]},
    "neighbour: towards a failure": FAILED_BEYOND,
    "bound": {"margin": lambda x: 1 - 2.6 * x, "up_to": 0.38},
}
MAP_CASES = CASES | {
    "step": {"margin": lambda x: 1 + 10 * x, "up_to": 0.1, "more": [(0.6, 7.0, 0)]},
    "bound": {"margin": lambda x: np.exp(-12 * x), "up_to": 0.15},
}


def with_and_without(case, cases):
    name = case.split(":")[0]
    return name, informed(**cases[case]), informed(**cases[case], without=name)


def test_every_guard_has_a_case():
    for guards, cases in ((SafeSet.step_guards, STEP_CASES), (SafeSet.map_guards, MAP_CASES)):
        assert {guard.name for guard in guards} == {case.split(":")[0] for case in cases}


@pytest.mark.parametrize("case", STEP_CASES)
def test_a_step_guard_alone_refuses_some_point(case):
    name, guarded, unguarded = with_and_without(case, STEP_CASES)
    opened = GRID[safe_set_of(unguarded).admits(GRID) & ~safe_set_of(guarded).admits(GRID)]
    assert guarded.why_not(opened[-1]) == [name]
    assert guarded.why_not(guarded.step()) == []


@pytest.mark.parametrize("case", ["neighbour: failed", "neighbour: missing twice", "bound"])
def test_without_it_the_agent_goes_where_it_refuses(case):
    name, guarded, unguarded = with_and_without(case, STEP_CASES)
    assert guarded.why_not(unguarded.step()) == [name] and unguarded.step() > guarded.step()


@pytest.mark.parametrize("case", MAP_CASES)
def test_a_map_guard_alone_refuses_some_point(case):
    _, guarded, unguarded = with_and_without(case, MAP_CASES)
    assert guarded.is_safe(GRID).any() and np.any(unguarded.is_safe(GRID) & ~guarded.is_safe(GRID))


def test_a_step_comes_no_nearer_to_a_failure_than_a_healthy_measurement_is():
    assert informed(**FAILED_BEYOND).why_not([0.301]) == ["neighbour"]


def refused_though(evidence, least_left):
    """Whether `bound` refuses a point that it would admit, were only that much needed of what is left."""
    return np.any((evidence.left < evidence.needed) & (least_left >= 0))


def test_a_predicted_fall_counts_twice():
    evidence = informed(lambda x: 1 - 50 * x, 0.008, spacing=0.0005, budget=40).evidence_on(GRID)
    assert refused_though(evidence, evidence.bound - evidence.needed)


def test_a_predicted_rise_counts_only_where_the_model_is_sure_of_it():
    evidence = informed(lambda x: 1 + 10 * x, 0.1, spacing=0.02).evidence_on(np.array([[0.1], [0.113]]))
    at_measured, beyond = (evidence.bound - evidence.left)[:, 0]
    assert at_measured == 0 and beyond == pytest.approx((evidence.mean - evidence.bound)[1, 0]) and beyond > 0.01


def test_the_buffer_is_kept():
    evidence = informed(falling, 0.36, noise=0.05, spacing=0.002, budget=300).evidence_on(GRID)
    assert refused_though(evidence, evidence.left - 0.05)


def test_a_share_of_the_nearest_margin_is_kept():
    evidence = informed(lambda x: 1 - 10 * x, 0.08).evidence_on(GRID)
    assert refused_though(evidence, evidence.left - evidence.buffer)


def test_each_of_the_map_s_two_models_can_refuse_alone():
    def lower_alone(agent):
        safe_map = safe_set_of(agent).safe_map()
        mean, std = safe_map.steps.models.predict(GRID)
        by_margin_model, (_, second) = mean - 0.5 * safe_map.steps.terms.z * std, safe_map.as_terms().bounds
        is_refused, map_mean = safe_map.bounds(GRID, surely=False) < 0, second.expansion(GRID)[:, None]
        return np.any(is_refused & (by_margin_model >= 0)), np.any(is_refused & (by_margin_model < 0) & (map_mean > 0))

    assert lower_alone(informed(lambda x: 1 - 3 * x, 0.33, noise=0.1, spacing=0.01))[0]
    assert lower_alone(informed(**MAP_CASES["bound"]))[1]


def farthest(agent):
    return GRID[safe_set_of(agent).admits(GRID)].max()


def falling(x):
    return 1 - 2.6 * x


def test_the_buffer_follows_the_noise_and_not_the_start():
    assert 0 < falling(farthest(informed(falling, 0.37))) < 0.05
    noisy = informed(falling, 0.37, noise=0.3, spacing=0.002, budget=300)
    assert noisy.evidence_on(GRID).buffer.min() > 0.3


def fallen_short(by=0.2, after=0.1):
    """The last reading is well under its forecast."""
    agent = informed(falling, after)
    agent.update([after + 0.01], [falling(after + 0.01) - by])
    return agent


def test_a_shortfall_raises_the_buffer_near_it_and_less_for_a_shorter_step():
    at_start, *near_it = fallen_short().evidence_on(np.array([[0.0], [0.115], [0.12], [0.15]])).buffer[:, 0]
    assert near_it - at_start == pytest.approx([0.1, 0.2, 0.2], abs=0.015)


def earned(agent):
    """The step beyond each measurement."""
    return safe_set_of(agent).steps().outwards


def test_a_step_is_a_share_of_the_warning_times_the_margin():
    assert earned(informed(falling, 0.25))[-1] == pytest.approx(0.075 * falling(0.25), rel=0.05)
    assert earned(informed(falling, 0.25, warning=0.04))[-1] == pytest.approx(0.03 * falling(0.25), rel=0.05)


def test_a_wrong_forecast_shortens_the_steps_near_it():
    assert earned(fallen_short(after=0.2))[-1] < 0.4 * 0.075 * (falling(0.21) - 0.2)


def test_an_unforeseen_fall_shortens_them_more_while_most_of_the_margin_is_left():
    def share_of_margin(after):
        return earned(fallen_short(0.1, after))[-1] / (falling(after + 0.01) - 0.1)

    assert share_of_margin(0.1) == pytest.approx(0.02, rel=0.02) and share_of_margin(0.2) > 0.035


def test_a_reading_that_falls_short_makes_the_models_search_again():
    def noise(by):
        return safe_set_of(fallen_short(by, after=0.2)).margin_models().noise

    before = safe_set_of(informed(falling, 0.2)).margin_models().noise
    assert noise(0.0) == before and noise(0.2) != before


def test_a_flat_response_earns_only_short_steps_and_less_in_noise():
    quiet, noisy = (np.median(earned(informed(flat, 0.3, noise=noise))) for noise in (0.002, 0.1))
    assert quiet == pytest.approx(0.022, rel=0.02) and noisy < 0.019


def test_the_steps_stay_short_where_a_plateau_ends():
    assert earned(informed(lambda x: np.minimum(1, 4 - 10 * x), 0.31))[-1] < 0.022


def test_one_distant_flat_reading_keeps_the_steps_short_at_the_edge_unless_the_margin_has_been_larger():
    def at_edge(*more):
        return earned(informed(lambda x: np.minimum(1, 1.18 - 2 * x), 0.12, more, spacing=0.03))[7]

    assert at_edge() < 0.022 and at_edge((0.5, 1.1, 0)) > 0.06


def after_a_surprise(reading):
    """The steps on a slope and on the plateau before it, and the warning, after this reading at the slope's end."""
    agent = informed(lambda x: np.minimum(1, 1.3 - x), 0.6)
    agent.update([0.61], [reading])
    return earned(agent)[50], earned(agent)[20], safe_set_of(agent).steps().earned.warnings[0]


def test_a_steep_fall_shortens_the_warning_on_the_whole_plateau_and_a_violation_everywhere():
    untroubled, fallen, broken = map(after_a_surprise, (0.69, 0.39, -0.5))
    assert [untroubled[2], fallen[2], broken[2]] == pytest.approx([0.1, 0.033, 0.02], rel=0.05)
    assert untroubled[1] > 0.02 and fallen[1] == pytest.approx(0.01, rel=0.1)
    assert fallen[0] == pytest.approx(untroubled[0], rel=0.05) and broken[0] == pytest.approx(fallen[0] / 5, rel=0.1)


def test_a_plateau_is_remembered_when_most_readings_are_elsewhere():
    random = np.random.default_rng(0)
    more = [(x, random.normal(4 - 10 * x, 0.002), 0) for x in np.linspace(0.34, 0.35, 120)]
    assert earned(informed(lambda x: np.minimum(1, 4 - 10 * x), 0.31, more))[34] < 0.022


@pytest.mark.slow
def test_the_map_ends_before_an_oblique_kink_whether_or_not_it_was_located():
    runs = gpenv.study(partial(gpenv.make_env, "hinge", inputs=3), runs=3, seed=2, jobs=1, budget=130).per_run
    assert all(run["accepted"] > 0.3 and run["wrongly_accepted"] < 0.01 for run in runs)


def test_the_std_counts_for_more_than_the_model_says():
    agent = informed(flat, 0.0)
    evidence = agent.evidence_on(np.array([[0.01]]))
    assert (evidence.mean - evidence.bound) / evidence.std == pytest.approx(
        1.5 * safe_set_of(agent).terms.nu(), rel=0.02
    )


def test_best_keeps_more_room_than_the_map():
    agent = informed(falling, 0.4, noise=0.1)
    assert agent.best(minimize="margin") < GRID[agent.is_safe(GRID)].max() - 0.01


@pytest.mark.parametrize("name", ["safe-al", Rightwards])
def test_a_smaller_delta_is_more_careful(name):
    def with_delta(delta):
        measured = informed(falling, 0.4, noise=0.03)
        agent = gpenv.make_agent(name, measured.plant, delta=delta)
        agent.update(measured.history.inputs, measured.history.responses)
        evidence = agent.evidence_on(np.array([[0.35]]))
        allowances = (evidence.mean - evidence.bound).item(), evidence.buffer.item(), -earned(agent).max()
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
    return agent.evidence_on(along_each).distance, safe_set_of(agent).margin_models().noise


def test_a_step_along_a_sharp_input_counts_as_longer():
    distances, _ = sharp_first_input("exact")
    assert distances[0] > 1.4 * distances[1:].max()


def test_no_guard_drops_out_when_a_model_hides_its_hyperparameters():
    with pytest.warns(gpenv.GpenvWarning, match="Opaque shows no `kernel.lengthscale`"):
        distances, noise = sharp_first_input(Opaque)
    assert distances[0] > 1.4 * distances[1:].max()
    assert noise == pytest.approx(sharp_first_input("exact")[1], rel=0.3)


def optimizer(measured, **options):
    agent = gpenv.make_agent("safe-opt", measured.plant, minimize="margin", **options)
    agent.update(measured.history.inputs, measured.history.responses)
    return agent


def test_safe_opt_measures_and_answers_outside_the_noise_at_a_limit():
    measured = informed(falling, 0.36, noise=0.02, spacing=0.001)
    agent = optimizer(measured, budget=len(measured.history) + 1)
    last = agent.step()
    assert falling(last) > 0.06
    agent.update(last, falling(last))
    assert 0.04 < falling(agent.best()) < 0.06 and not agent.was_measured(agent.best())


def test_the_steps_of_safe_opt_are_long_only_on_a_short_budget():
    steps = [np.median(earned(optimizer(informed(flat, 0.3), budget=budget))) for budget in (10, 20, 40, 2000)]
    assert steps == pytest.approx([0.044, 0.044, 0.033, 0.022], rel=0.03)


def test_a_noisy_start_leaves_safe_opt_the_steps_and_the_room_of_safe_al():
    quiet, noisy = (safe_set_of(optimizer(informed(flat, 0, noise=each), budget=20)).settings for each in (0.01, 0.5))
    usual = SafeSet.settings
    assert (noisy.flat_step, noisy.buffer) == (usual.flat_step, usual.buffer)
    assert quiet.flat_step > usual.flat_step and quiet.buffer < usual.buffer


def test_under_a_short_warning_the_steps_of_safe_opt_do_not_shrink_towards_a_limit():
    usual, short = (earned(optimizer(informed(falling, 0.3), budget=20, warning=each))[-1] for each in (0.1, 0.02))
    assert [usual, short] == pytest.approx([0.085 / 2, 0.017], rel=0.01)


def test_the_steps_of_safe_opt_grow_quickly_only_while_the_slopes_are_gentle():
    def beyond(slope):
        agent = optimizer(informed(lambda x: 1 - slope * x, 0.006, spacing=0.003), budget=20)
        return GRID[agent.evidence_on(GRID).within_frontier].max() - 0.006

    assert beyond(2) == pytest.approx(0.003 + 2.5 * 0.006, abs=0.001)
    assert beyond(30) == pytest.approx(0.003 + 0.2 / 30, abs=0.001)
    assert beyond(-30) < 0.012


def test_best_lies_at_most_a_step_beyond_the_measurements():
    agent = informed(lambda x: 1 - x / 2, 0.3, noise=0.0005)
    best = agent.best(minimize="margin")
    assert 0.33 < best <= 0.3 + safe_set_of(agent).terms.full_step and agent.is_safe(best + 0.02)


@pytest.mark.parametrize(("slope", "kinked"), [(10, True), (1.5, False)])
def test_a_plateau_counts_as_a_kink_unless_it_was_seen_to_end_gently(slope, kinked):
    safe_set = informed(lambda x: np.minimum(1, 1 - slope * (x - 0.3)), 0.3 + 0.5 / slope).branches.first.safe_set
    assert safe_set.safe_map().may_have_kink == [kinked]


def test_where_there_may_be_a_kink_the_map_keeps_the_room_of_an_answer():
    def bounds(slope, surely):
        agent = informed(lambda x: np.minimum(1, 1 - slope * (x - 0.3)), 0.3 + 0.5 / slope)
        return safe_set_of(agent).safe_map().bounds(GRID, surely)

    assert np.array_equal(bounds(10, surely=False), bounds(10, surely=True))
    assert np.any(bounds(1.5, surely=False) > bounds(1.5, surely=True))


def test_the_buffer_holds_what_the_bench_s_missing_a_point_could_cost():
    agent, point = informed(falling, 0.1), np.array([[0.05]])
    before = agent.evidence_on(point).buffer.item()
    reached = agent.step() - 0.04
    agent.update(reached, falling(reached))
    assert agent.evidence_on(point).buffer.item() > before + 0.04 * 2


@pytest.mark.parametrize(
    ("x", "weather", "is_within"),
    [(0.505, 0.51, True), (0.505, 0.6, False), (0.515, 0.51, False)],
    ids=["within both", "over a step from all measurements", "beyond the frontier of the settable input"],
)
def test_new_conditions_may_leave_the_frontier_only_near_a_measurement(x, weather, is_within, random):
    inputs = [gpenv.Input("x", 0, 1), gpenv.Input("weather", 0, 1, settable=False)]
    agent = Rightwards(gpenv.Plant(inputs, [gpenv.Response("margin", low=0)], [0.5, 0.5]))
    agent.update([[0.5, 0.5]] * 4 + [[0.502, 0.5], [0.504, 0.5]], random.normal(1, 0.002, 6))
    agent.fix({"weather": weather})
    assert ("frontier" not in agent.why_not([x, weather])) == is_within


def test_the_verdict_on_a_point_is_not_remembered_past_a_measurement():
    agent = informed(flat, 0.3)
    assert agent.why_not([0.305]) == []
    agent.update([0.306], [-1.0])
    assert "neighbour" in agent.why_not([0.305])
