import numpy as np
import pandas
import pytest

import gpenv
from gpenv import GpenvError


def wavy(X):
    return np.sin(9 * X[:, 0]) * np.cos(7 * X[:, 1])


@pytest.fixture
def informed(plant, random):
    """Makes an agent that has measured a wavy loss at 25 points."""
    X = random.random((25, 2))
    Y = random.normal(np.column_stack([wavy(X), X[:, 0] / 2]), 0.01)

    def make(prior):
        agent = gpenv.make_agent("safe-al", plant(), prior=prior and {"loss": prior})
        agent.update(X, Y)
        return agent

    return make


def error(model):
    X = np.random.default_rng(1).random((500, 2))
    return np.std(model.predict(X) - wavy(X))


def test_the_difference_from_a_sister_is_learned_and_a_useless_prior_is_dropped(informed):
    alone = error(informed(None).models["loss"])
    assert error(informed(lambda X: 0.9 * wavy(X) + 0.3 * X[:, 0]).models["loss"]) < alone / 10
    assert error(informed(lambda X: 5 * np.sin(40 * X[:, 0])).models["loss"]) < 1.1 * alone


def test_a_model_is_a_prior_by_its_columns_or_its_file_and_is_saved_with_the_difference(informed, random, tmp_path):
    X = random.random((150, 2))
    sister = gpenv.make_model("exact").fit(
        pandas.DataFrame({"b": X[:, 1], "a": X[:, 0]}), random.normal(1.1 * wavy(X), 0.01)
    )
    before = sister.predict(X)
    sister.save(tmp_path / "sister.gpenv")
    model = informed(tmp_path / "sister.gpenv").models["loss"]
    assert error(model) < 0.02 and informed(sister).models["loss"].predict(X) == pytest.approx(model.predict(X))
    assert np.array_equal(sister.predict(X), before)
    model.save(tmp_path / "own.gpenv")
    assert np.array_equal(gpenv.load(tmp_path / "own.gpenv").predict(X, True), model.predict(X, True))


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (wavy, "must map names"),
        ({"los": wavy}, "Did you mean 'loss'"),
        ({"loss": 3}, "a model, or a function"),
        ({"loss": lambda X: X}, "one value for each row"),
        ({"loss": lambda X: X[:, 0] * np.nan}, "prior holds NaN"),
    ],
)
def test_a_prior_that_cannot_answer_is_refused(plant, prior, message):
    with pytest.raises(GpenvError, match=message):
        gpenv.make_agent("safe-al", plant(), prior=prior)


@pytest.mark.slow
def test_a_prior_that_promises_room_makes_nothing_safe(guarded, plant, play):
    agent = guarded(plant(), budget=40, prior={"heat": lambda X: 0.32 + 0 * X[:, 0]})
    assert 0.7 < play(agent).max() <= 1 and not agent.is_safe([0.9, 0.9]).any()


@pytest.mark.parametrize(("gain", "is_hurried"), [(1.1, True), (0.5, False)])
def test_only_a_prior_that_the_plant_has_confirmed_lets_steps_grow_faster(plant, play, truth, gain, is_hurried):
    agent = gpenv.make_agent("safe-al", plant(), prior={"heat": lambda X: gain * truth(X)[:, 1]})
    play(agent, 25)
    assert agent.branches.first.safe_set.settings.is_hurried == is_hurried


def test_a_prior_of_the_objective_steers_from_the_first_step(plant, play, truth):
    agent = gpenv.make_agent("safe-opt", plant(), minimize="loss", budget=14, prior={"loss": lambda X: truth(X)[:, 0]})
    play(agent)
    assert np.all(agent.history.inputs[6:12] > 0.2)
