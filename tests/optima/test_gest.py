import copy

import numpy as np
import pytest
from gest_api.generator import Generator as Standard
from gest_api.vocs import VOCS

import gpenv
from gpenv.gest import Generator

START = {"b": 0.2, "a": 0.1}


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


def test_an_evaluation_that_raised_is_a_failure():
    generator = driven(Generator(vocs(), START), 6)
    generator.ingest([generator.suggest(1)[0] | {"xopt_error": True}])
    assert generator.agent.history.labels.tolist() == [0] * 6 + [-1]


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: Generator(vocs(), {"a": 0.1}), "safe_start needs"),
        (lambda: Generator({"variables": {}}, START), "needs a gest_api.vocs.VOCS"),
        (lambda: Generator(vocs(variables={"a": {1, 2}, "b": [0, 1]}), START), "'a' is a Discrete"),
        (lambda: Generator(vocs(), START, budget=3).suggest(4), "allow 3 points"),
        (lambda: Generator(vocs(), START).ingest([START | {"loss": 1}]), "lacks 'heat'"),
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
