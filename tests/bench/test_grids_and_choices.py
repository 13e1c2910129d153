import contextlib

import numpy as np
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpenv
from gpenv import Choice, Constraint, GpenvError, GpenvWarning, Input, Plant, Response
from gpenv.guards.points.forced import forced_lengths

OIL = Choice("oil", ["thin", "medium", "thick"])
HEAT = [Response("heat", high=1)]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Input("a", 0, 1, step=2), "shorter step"),
        (lambda: Input("a", 0, 1, step=0.2, max_step=0.1), "only 0.1"),
        (lambda: Input("a", 0, 1, settable=False, max_step=0.1), "not settable"),
        (lambda: Choice("oil", "thin"), "list of 2 to 32"),
        (lambda: Choice("oil", ["a", "a "]), "different"),
        (lambda: Plant([Input("a", 0, 1, step=0.1)], HEAT, [0.25]), "onto the grid"),
        (lambda: Plant([OIL], HEAT, ["thinn"]), "Did you mean 'thin'"),
        (lambda: Plant([OIL], HEAT, [0.5]), "no index"),
        (lambda: Plant([OIL], HEAT, [0], constraints=[Constraint({"oil": 1}, high=1)]), "has no size"),
        (lambda: Plant([OIL], HEAT, [0], dt=0.1), "stationary plants"),
        (lambda: Plant([Choice("gear", [1, 2, 3])], HEAT, {"gear": 2}), "a choice or an index"),
        (lambda: Constraint({"a": 1}, low=2, high=1), "low less than high"),
    ],
)
def test_a_wrong_description_names_its_fault(make, message):
    with pytest.raises(GpenvError, match=message):
        make()


def test_a_choice_comes_as_its_text_or_its_index_in_any_form(plant):
    described = plant(OIL, start=["thick"])
    by_name = {"oil": "medium", "b": 0.5, "a": 0.1}
    forms = (
        [0.1, 0.5, "medium"],
        [[0.1, 0.5, 1]],
        by_name,
        [by_name],
        pandas.DataFrame([by_name]),
        pandas.Series(by_name),
    )
    assert described.safe_start == (0.2, 0.2, 2) and Plant.from_dict(described.to_dict()) == described
    assert all(described.input_rows("x", form).tolist() == [[0.1, 0.5, 1]] for form in forms)
    assert described.named(np.array([0.1, 0.5, 1])) == by_name and not described.allows([0.1, 0.5, 0.5])


def test_a_plant_of_the_first_release_is_stored_as_it_was(plant):
    assert set(plant().to_dict()["inputs"][0]) == {"name", "low", "high", "unit", "max_rate", "max_step", "log"}


@pytest.mark.slow
def test_it_moves_by_whole_steps_to_the_limit_and_answers_on_the_grid(guarded, plant, play, truth):
    agent = guarded(plant(step=0.05), budget=45)
    heats = play(agent)
    assert 0.8 < heats.max() <= 1 and not agent.plant.off_grid(agent.history.inputs).any()
    best = agent.best("loss")
    assert best.tolist() == np.round(best, 2).tolist() and not agent.plant.off_grid(best).any()
    assert truth(best)[0] < 0.1 and truth(best)[1] <= 1 and agent.why_not([0.21, 0.2]) == ["grid"]


def test_one_step_of_a_grid_is_not_refused_for_its_length_but_two_are(plant, play):
    agent = gpenv.make_agent("safe-al", plant(step=0.05))
    play(agent, 4)
    assert agent.why_not([0.25, 0.2]) == []
    assert "frontier" in agent.why_not([0.3, 0.2]) and "frontier" in agent.why_not([0.25, 0.25])


def test_a_forced_step_needs_a_margin_that_the_warning_cannot_use_up():
    agent = gpenv.make_agent("safe-al", Plant([Input("x", 0, 1, step=0.05)], HEAT, [0.5]))
    agent.update([0.5] * 4 + [0.55], [0, 0.001, -0.001, 0, 0.5])
    assert agent.why_not([0.45]) == [] and "bound" in agent.why_not([0.6])


def test_a_step_is_forced_only_while_all_else_stays(plant):
    described = plant(Input("c", 0, 1, step=0.05), Input("room", 0, 1, settable=False), start=[0.5, 0.5])
    moves = np.array(
        [[0, 0, 0.05, 0], [0, 0, 0, 0.04], [0.01, 0, 0.05, 0], [0, 0, 0.1, 0], [0, 0, 0, 0.06], [0, 0, 0, 0]]
    )
    origins = np.tile(described.safe_start, (len(moves), 1))
    assert forced_lengths(described, origins, origins + moves, warning=0.1) == pytest.approx(
        [0.05, 0.04] + [np.nan] * 4, nan_ok=True
    )


@pytest.mark.slow
def test_a_step_that_is_too_long_is_taken_only_to_a_safe_point(guarded, plant, play):
    agent = guarded(plant(Input("c", 0, 4, step=1), start=[0], safe_points=[[0.2, 0.2, 2]]), budget=30)
    with pytest.warns(GpenvWarning, match=r"c = 1.0, 3.0, 4.0 to be safe. Add a safe_points entry.*warning of 0.5"):
        play(agent)
    assert set(agent.history.inputs[:, 2]) == {0, 2} and agent.why_not([0.2, 0.2, 1]) == ["branch"]
    assert agent.is_safe([[0.2, 0.2, c] for c in (0, 0.5, 1, 2)]).tolist() == [True, False, False, True]


def test_with_no_step_at_all_it_stops_and_asks_for_safe_points(plant, play):
    agent = gpenv.make_agent("safe-al", plant(step=0.2))
    with pytest.warns(GpenvWarning, match="safe_points"):
        assert len(play(agent)) == 4
    assert agent.stop_reason.startswith("no safe step") and "safe_points" in agent.stop_reason


@pytest.mark.slow
def test_each_choice_with_a_safe_point_is_explored_and_the_best_is_found(guarded, plant, play):
    agent = guarded(plant(OIL, start=["thick"], safe_points=[[0.2, 0.2, "thin"], [0.1, 0.1, "medium"]]), budget=75)
    assert play(agent).max() <= 1 and np.bincount(agent.history.inputs[:, 2].astype(int)).min() >= 12
    assert agent.best("loss")[2] == 0 and agent.best("loss", at={"oil": "thick"})[2] == 2
    rows = agent.map("loss", over={"oil": ["thick", "thin"]})
    assert rows["oil"].tolist() == ["thick", "thin"] and rows["loss"][0] > rows["loss"][1]
    assert agent.models["heat"].predict({"a": 0.2, "b": 0.2, "oil": "medium"}) == pytest.approx(0.42, abs=0.02)


def test_a_choice_that_nothing_vouches_for_is_left_until_it_has_been_measured(plant, play, truth):
    agent = gpenv.make_agent("safe-al", plant(OIL, start=["thin"]), budget=60)
    with pytest.warns(GpenvWarning, match="oil = 'medium', 'thick'"):
        play(agent, 20)
    assert not agent.history.inputs[:, 2].any() and not agent.is_safe([0.2, 0.2, "thick"]).any()
    agent.update([0.1, 0.3, "thick"], truth([0.1, 0.3, 2]))
    play(agent)
    assert np.count_nonzero(agent.history.inputs[:, 2] == 2) >= 20


def test_a_safe_point_that_proves_unsafe_closes_only_its_choice(plant, play):
    agent = gpenv.make_agent(
        "safe-al", plant(Choice("oil", ["a", "b"]), start=[0], safe_points=[[0.9, 0.9, 1]]), budget=20
    )
    assert np.count_nonzero(play(agent) > 1) == 1 and agent.spent == 20


@pytest.mark.slow
def test_it_explores_and_optimises_within_a_mixture(guarded, random):
    parts = [Input(name, 0, 1) for name in "abc"]
    mixture = Constraint(dict.fromkeys("abc", 1), low=1, high=1)
    agent = guarded(Plant(parts, [Response("loss"), *HEAT], [0.2, 0.3, 0.5], constraints=[mixture]), budget=45)
    while not agent.done:
        x = agent.step()
        agent.update(x, random.normal([np.sum((x - [0.4, 0.4, 0.2]) ** 2), 1.5 * x[0]], 0.003))
    assert agent.history.inputs.sum(axis=1) == pytest.approx(1, abs=1e-12)
    assert agent.best("loss") == pytest.approx([0.4, 0.4, 0.2], abs=0.05) and agent.best("loss").sum() == pytest.approx(
        1
    )
    with pytest.raises(GpenvError, match="cannot make up the mixture"):
        agent.fix({"a": 0.7, "b": 0.7})


@pytest.mark.parametrize(
    ("action", "fault"), [([0.22, 0.2, 0], "off its grid"), ([0.2, 0.2, 1], "fixed"), ([0.2, 0.25, 0], "fixed")]
)
def test_the_gate_refuses_a_plan_off_its_grid_or_against_a_held_value(plant, action, fault):
    class Stubborn(gpenv.Agent):
        def plan(self):
            return [action]

    agent = Stubborn(plant(Input("room", 0, 1, settable=False), start=[0], step=0.05))
    agent.fix({"b": 0.2})
    with pytest.raises(GpenvError, match=fault):
        agent.step()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::gpenv.GpenvWarning")
@settings(max_examples=30)
@given(
    name=st.sampled_from(["safe-al", "safe-opt", "sobol"]),
    steps=st.tuples(*[st.sampled_from([None, 0.01, 0.05, 0.1])] * 3),
    max_step=st.sampled_from([None, 0.1]),
    is_mixture=st.booleans(),
    is_limited=st.booleans(),
    calls=st.lists(
        st.tuples(st.sets(st.sampled_from(["a", "oil", "room"])), st.integers(1, 4)), min_size=5, max_size=7
    ),
)
def test_no_proposal_is_off_its_grid_outside_a_mixture_or_against_a_fixed_value(
    name, steps, max_step, is_mixture, is_limited, calls
):
    inputs = [Input(name, 0, 1, step=step, max_step=max_step) for name, step in zip("abc", steps, strict=True)]
    described = Plant(
        [*inputs, OIL, Input("room", 0, 50, settable=False)],
        [Response("loss"), Response("heat", high=1 if is_limited else None)],
        [0.2, 0.3, 0.5, "thin", 20],
        constraints=[Constraint(dict.fromkeys("abc", 1), 1, 1)] * is_mixture,
        safe_points=[[0.2, 0.3, 0.5, "thick", 20]],
    )
    agent = gpenv.make_agent(name, described, **({"minimize": "loss"} if name == "safe-opt" else {}))
    room = 20
    for number, (names, count) in enumerate([(set(), 4), *calls]):
        values = {"a": 0.2, "oil": 2 * (number % 2), "room": 20 + number / 3}
        agent.fix({name: values[name] for name in names})
        X = np.empty((0, 5))
        with contextlib.suppress(gpenv.WaitingError):
            X = agent.batch(count)
        for x in X:
            assert all(x[described.input_names.index(name)] == values[name] for name in names)
            assert x[4] == (values["room"] if "room" in names else room) and x[3] in (0, 1, 2)
            assert all(round(x[k] / step, 9) % 1 == 0 for k, step in enumerate(steps) if step)
            assert not is_mixture or x[:3].sum() == pytest.approx(1, abs=1e-9)
            assert np.all(abs(x - agent.playback.position)[:3] <= (max_step or 1) + 1e-9)
            agent.update(x, [x[0] - x[1], x[0] + x[4] / 100])
        room = X[-1, 4] if len(X) else room
    assert len(agent.history) >= 4
