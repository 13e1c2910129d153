import copy
import enum

import numpy as np
import pytest
from gest_api.generator import Generator as Standard
from gest_api.vocs import VOCS, ContinuousVariable, MinimizeObjective

import gpenv
from gpenv.gest import Generator

START = {"b": 0.2, "a": 0.1}
Status = enum.IntEnum("Status", {"COMPLETED": 2, "FAILED": 3})  # as optimas has it


def vocs(**changes):
    parts = {"objectives": {"loss": "MINIMIZE"}, "constraints": {"heat": ["LESS_THAN", 1.2]}}
    return VOCS(**{"variables": {"a": [0, 1], "b": [0, 1]}, **parts, **changes})


def evaluated(point):
    return point | {"loss": (point["a"] - 0.9) ** 2 + (point["b"] - 0.9) ** 2, "heat": point["a"] + point["b"]}


def driven(generator, count):
    for _ in range(count):
        generator.ingest([evaluated(point) for point in generator.suggest(1)])
    return generator


@pytest.mark.slow
def test_it_optimises_within_the_constraints():
    generator = driven(Generator(vocs(), START, budget=35), 35)
    assert isinstance(generator, Standard) and generator.agent.history.healthy.all()
    np.testing.assert_allclose(generator.agent.best(), [0.6, 0.6], atol=0.04)
    with pytest.raises(gpenv.GpenvError, match="budget spent"):
        generator.suggest(1)


@pytest.mark.parametrize("objectives", [{}, {"loss": "EXPLORE"}])
def test_with_nothing_to_optimise_it_maps(objectives):
    assert Generator(vocs(objectives=objectives), START).agent.name == "safe-al"


def test_it_reads_each_part_of_the_vocs():
    constraints = {"heat": ["BOUNDS", 0.1, 1.2], "flow": ["GREATER_THAN", 3]}
    parts = {"objectives": {"loss": "MINIMIZE", "flow": "MAXIMIZE"}, "constants": {"oil": "5W30"}}
    generator = Generator(vocs(constraints=constraints, **parts), START)
    limits = {response.name: (response.low, response.high) for response in generator.agent.plant.responses}
    assert limits == {"loss": (None, None), "heat": (0.1, 1.2), "flow": (3, None)}
    assert generator.agent.goal.signs == {"loss": 1, "flow": -1}
    assert generator.suggest(None) == [START | {"oil": "5W30"}]


def test_a_copy_goes_on_alike_and_by_itself():
    generator = driven(Generator(vocs(), START), 8)
    twin = driven(copy.deepcopy(generator), 2)
    assert len(generator.agent.history) == 8 and driven(generator, 2).suggest(1) == twin.suggest(1)


@pytest.mark.parametrize(
    "failure",
    [
        {"xopt_error": True},
        {"_status": Status.FAILED},
        {"_status": "FAILED", "loss": 0.0, "heat": 0.0},
        {"loss": np.nan, "heat": np.float32("nan")},
        {"loss": None, "heat": None},
    ],
)
def test_a_trial_that_failed_marks_its_place_as_unsafe(failure):
    generator = driven(Generator(vocs(), START), 6)
    (point,) = generator.suggest(1)
    generator.ingest([point | failure])
    assert generator.agent.history.labels.tolist() == [0] * 6 + [-1]
    assert not generator.agent.is_safe([[point["a"], point["b"]]])[0]


@pytest.mark.parametrize("more", [{"loss": np.nan}, {"_status": Status.COMPLETED}, {"xopt_error": np.nan}])
def test_other_trials_have_not_failed(more):
    generator = Generator(vocs(), START)
    generator.ingest([evaluated(START) | more])
    assert generator.agent.history.healthy.all()


def test_workers_that_ask_in_turn_get_the_points_of_a_batch():
    generator = driven(Generator(vocs(), START), 8)
    points = [generator.suggest(1)[0] for _ in range(3)]
    assert len({tuple(point.values()) for point in points}) == 3
    assert generator.suggest(0) == []


def test_a_point_is_pending_until_its_result_comes_even_if_the_bench_missed_it(monkeypatch):
    generator = driven(Generator(vocs(), START, budget=11), 8)
    first, second = generator.suggest(2)
    generator.ingest([evaluated(second)])
    batch, seen = generator.agent.batch, []
    monkeypatch.setattr(generator.agent, "batch", lambda count, pending: seen.append(pending) or batch(count, pending))
    (third,) = generator.suggest(1)
    assert seen[0].tolist() == [[first["a"], first["b"]]]
    with pytest.raises(gpenv.GpenvError, match="beside 2 without"):
        generator.suggest(1)
    generator.ingest([evaluated(third | {"a": third["a"] - 0.05})])
    with pytest.raises(gpenv.GpenvError, match="beside 1 without"):
        generator.suggest(1)


@pytest.mark.parametrize("dtype", [int, "int32", np.uint8])
def test_an_integer_variable_gets_whole_numbers(dtype):
    variables = {"a": ContinuousVariable(domain=[-0.5, 100.5], dtype=dtype), "b": [0, 1]}
    generator, values = Generator(vocs(variables=variables), {"a": 20, "b": 0.2}), []
    for _ in range(9):
        (point,) = generator.suggest(1)
        generator.ingest([evaluated(point | {"a": point["a"] / 100}) | point])
        values.append(point["a"])
    assert {type(value) for value in values} == {int} and len(set(values)) > 2


def test_an_integer_with_few_values_goes_to_those_that_are_known_to_be_safe():
    variables = {"a": ContinuousVariable(domain=[0, 1], dtype=int), "b": [0, 1]}
    generator = Generator(vocs(variables=variables), {"a": 0, "b": 0.2}, safe_points=[{"b": 0.1, "a": 1}])
    assert set(driven(generator, 10).agent.history.inputs[:, 0]) == {0, 1}


def test_observables_that_are_no_numbers_are_passed_over():
    observables = {"note": "str", "code": "U8", "trace": (float, (3,)), "any": {"type": "Observable"}, "flow": float}
    generator = Generator(vocs(observables=observables), START)
    told = {"note": "ok", "code": "12", "trace": np.ones(3), "any": "ok", "flow": 2}
    generator.ingest([evaluated(START) | told, evaluated(START) | {"any": 5}])
    assert generator.agent.plant.response_names == ["loss", "heat", "any", "flow"]
    np.testing.assert_equal(generator.agent.history.responses[:, 2:], [[np.nan, 2], [5, np.nan]])


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: Generator(vocs(), {"a": 0.1}), "safe_start needs"),
        (lambda: Generator({"variables": {}}, START), "needs a gest_api.vocs.VOCS"),
        (lambda: Generator(vocs(variables={"a": {1, 2}, "b": [0, 1]}), START), "'a' is a Discrete"),
        (lambda: Generator(vocs(), START, budget=3).suggest(4), "allow 3 points"),
        (lambda: Generator(vocs(), START).ingest([START | {"loss": 1}]), "lacks 'heat'"),
        (lambda: Generator(vocs(), START).ingest([START | {"loss": 1, "_status": 2}]), "as an observable too"),
        (lambda: Generator(vocs(), START).ingest([START | {"loss": 1, "heat": "ok"}]), "'ok'"),
        (lambda: Generator(vocs(objectives={"loss": MinimizeObjective(dtype=(3,))}), START), "must be one number"),
        (lambda: Generator(vocs(variables={"a": ContinuousVariable(domain=[0, 1], dtype=bool)}), START), "one number"),
    ],
)
def test_what_it_cannot_do_says_why(act, message):
    with pytest.raises(gpenv.GpenvError, match=message):
        act()


def test_it_suggests_batches():
    generator = Generator(vocs(), START, budget=12)
    for _ in range(3):
        generator.ingest([evaluated(point) for point in generator.suggest(4)][::-1])
    assert generator.agent.done and len(np.unique(generator.agent.history.inputs, axis=0)) == 9
