"""`model_is_safe` accepts nearly all that `is_safe` does, and nothing else."""

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import gpenv
from gpenv import Choice, Constraint, Input, Plant, Response
from gpenv.cli import main
from gpenv.export import neighbours
from gpenv.guards.points.map_terms import NoFormulaError
from gpenv.safety import Guard, SafeSet

SQUARE = [Input("a", -2, 2), Input("b", -2, 2)]


def dome(x):
    return [1 - x[0] ** 2 - x[1] ** 2]


def explored(plant, measure, budget=50, agent="safe-al"):
    env = gpenv.FunctionEnv(plant, lambda x: env.np_random.normal(measure(x), 0.005))
    agent = gpenv.make_agent(agent, plant, budget=budget)
    gpenv.run(env, agent)
    return agent


@pytest.fixture
def agrees(compiled, random):
    def check(agent, count=20_000, kind=np.float64, share=0.999):
        plant = agent.plant
        X = plant.spread(random.random((count, len(plant.inputs))))
        X[:100] *= 3
        X[0, 0], X[1, 0] = np.nan, np.inf
        X = X.astype(kind)
        is_safe = compiled(agent, precision="double" if kind is np.float64 else "float").model_is_safe
        in_c, in_python = np.array([is_safe(x.ctypes) for x in X], bool), agent.is_safe(X)
        assert not np.any(in_c & ~in_python) and in_c.sum() >= share * in_python.sum()
        return in_python.mean()

    return check


@pytest.mark.slow
def test_a_trace_is_left_out_and_its_limits_are_kept(agrees):
    plant = Plant(SQUARE, [Response("y"), Response("curve", low=0, length=12)], [0, 0])
    agent = explored(plant, lambda x: [x[0], *np.repeat(1 - x**2, 6)])
    with pytest.warns(gpenv.GpenvWarning, match="are left out"):
        assert 0.05 < agrees(agent) < 0.26


@pytest.mark.slow
def test_a_motor(agrees):
    env = gpenv.make_env("motor")
    agent = gpenv.make_agent("safe-al", env.unwrapped.plant, budget=90)
    gpenv.run(env, agent)
    assert all(agrees(agent, 40_000, kind) > 0.02 for kind in (np.float64, np.float32))


@pytest.mark.slow
def test_violations_and_missing_readings_amid_the_healthy_ones(agrees):
    agent = explored(Plant(SQUARE, [Response("h", low=0)], [0, 0]), dome)
    before = agrees(agent)
    agent.update([[0.3, 0.3], [0.32, 0.3], [-0.4, 0.1]], [[np.nan], [np.nan], [0.8]], info={"label": [0, 0, -1]})
    assert 0.01 < agrees(agent) < before


@pytest.mark.slow
def test_choices_logarithms_constraints_and_slopes(agrees):
    inputs = [Input("a", -2, 2), Choice("tool", ["x", "y", "z"]), Input("b", 0.1, 10, log=True)]
    responses = [Response("h", low=0, max_slope=[3, 0, 2]), Response("g", -1, 1)]
    plant = Plant(
        inputs, responses, [0, 0, 1], safe_points=[[0, 2, 1]], constraints=[Constraint({"a": 1, "b": 1}, high=1.7)]
    )
    with pytest.warns(gpenv.GpenvWarning, match="Nothing shows"):
        agent = explored(plant, lambda x: [1 - x[0] ** 2 - np.log(x[2]) ** 2, x[0] * x[1] / 2], 70)
    assert agrees(agent) > 0.01


@pytest.mark.slow
def test_a_plant_that_drifts_has_no_region():
    clock = iter(np.arange(1000) / 250)
    agent = explored(Plant(SQUARE, [Response("h", low=0)], [0, 0]), lambda x: [dome(x)[0] - next(clock)], 80)
    assert agent.drifting
    with pytest.raises(NoFormulaError):
        agent.branches.first.safe_set.map_terms()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Wild", "ignore:Sensor fault")
@pytest.mark.parametrize(
    ("cause", "loss"),
    [
        ("drifting", lambda x, count: count / 250),
        ("miscalibrated", lambda x, count: 1.5 * (x[0] > 0.3)),
        ("sensor of h has failed", lambda x, count: -3 * (count > 20)),
    ],
)
def test_a_run_that_is_known_to_be_wrong_exports_its_models_and_no_region(cause, loss, tmp_path):
    counts = iter(range(1000))
    agent = explored(Plant(SQUARE, [Response("h", low=0)], [0, 0]), lambda x: [dome(x)[0] - loss(x, next(counts))], 60)
    with pytest.warns(gpenv.GpenvWarning, match=f"left out: .*{cause}"):
        header, _ = gpenv.export_c(agent, tmp_path)
    assert "model_step" in header.read_text() and "is_safe" not in header.read_text()


def told(X, random, **options):
    """An agent with two limited responses that has measured at these rows, and at its start."""
    X = np.vstack([np.zeros((4, X.shape[1])), X])
    inputs = [Input(f"x{k}", -1, 1) for k in range(X.shape[1])]
    plant = Plant(inputs, [Response("p", high=1), Response("q", low=-1)], X[0])
    agent = gpenv.make_agent("safe-al", plant, budget=len(X), **options)
    Y = np.column_stack([2.5 * np.mean(X**2, axis=1), X[:, 0] + np.sin(3 * X[:, 1]) / 2])
    agent.update(X, random.normal(Y, 0.02))
    return agent


@pytest.mark.slow
def test_thousands_of_rows_take_under_two_megabytes(agrees, random, tmp_path):
    agent = told(random.uniform(-1, 1, (2996, 8)), random)
    assert agrees(agent, 1000, share=0.95) > 0.2
    assert next(tmp_path.glob("*/model.c")).stat().st_size < 1.2e6


@pytest.mark.slow
@pytest.mark.parametrize("model", ["exact", pytest.param("dtc-me", marks=pytest.mark.slow)])
def test_repeats_do_not_crowd_out_the_other_neighbours(model, agrees, random):
    X = random.uniform(-1, 1, (40, 3)).repeat(12, axis=0) + random.normal(0, 1e-4, (480, 3))
    assert agrees(told(random.permutation(X), random, model=model), 2000, share=0.95) > 0.1


def test_it_errs_to_the_safe_side_right_at_its_edge(compiled, random):
    agent = told(random.uniform(-1, 1, (300, 2)), random)
    is_safe, rays = compiled(agent).model_is_safe, random.normal(size=(30, 2))
    inside, outside = 0 * rays, 2 * rays / np.linalg.norm(rays, axis=1, keepdims=True)
    for _ in range(55):
        middle = (inside + outside) / 2
        accepted = np.array([[is_safe(x.ctypes)] for x in middle], bool)
        inside, outside = np.where(accepted, middle, inside), np.where(accepted, outside, middle)
    assert agent.is_safe(inside).all() and not agent.is_safe(1.02 * inside).any()


@pytest.mark.parametrize("name", ["exact", "dtc", "vfe", "fitc"])
def test_centres_with_the_most_noise_say_no_more_than_the_model_knows(name, data):
    X, y = data
    model = gpenv.make_model(name, **({} if name == "exact" else {"size": 15})).fit(X, y)
    own, places = model.expansion().variance, 0.9 * X
    noisy = own.kernel(own.centres) + neighbours.most_noise(own) * np.eye(len(own.centres))
    cross = own.kernel(own.centres, places)
    bound = own.kernel.diagonal(places) - np.sum(cross * np.linalg.solve(noisy, cross), axis=0)
    assert np.all(bound >= own.at_rows(places) - 1e-9) and bound.mean() < 0.9 * own.kernel.diagonal(places).mean()


@pytest.mark.parametrize("name", ["branch0", "plant", "branch0_bound0"])
def test_a_name_like_one_of_its_own_compiles(name, compiled, random):
    is_safe = getattr(compiled(told(random.uniform(-1, 1, (20, 2)), random), name=name), f"{name}_is_safe")
    assert is_safe(np.zeros(2).ctypes) == 1


def test_with_no_limit_all_is_safe_and_with_no_healthy_reading_nothing(agrees):
    assert agrees(explored(Plant(SQUARE, [Response("h")], [0, 0]), dome, 8)) > 0.99
    agent = gpenv.make_agent("safe-al", Plant(SQUARE, [Response("h", low=0)], [0, 0]))
    agent.update([[1, 1], [1.1, 1]], [[-1], [-1.2]])
    assert agrees(agent) == 0


class Stricter(SafeSet):
    map_guards = (*SafeSet.map_guards, Guard(lambda evidence: evidence.distance < 0.01))


@pytest.mark.parametrize("own", [{"safe_set_class": Stricter}, {"holds_safe": lambda self, X: X[:, 0] > 0}])
def test_a_rule_that_is_code_is_left_out_with_a_warning(own, tmp_path):
    plant = Plant(SQUARE, [Response("h", low=0)], [0, 0])
    agent = explored(plant, dome, 10, type("Own", (type(gpenv.make_agent("safe-al", plant)),), own))
    with pytest.warns(gpenv.GpenvWarning, match="left out"):
        header, _ = gpenv.export_c(agent, tmp_path)
    assert "is_safe" not in header.read_text()


def test_a_campaign_gives_all_its_responses(compiled, tmp_path):
    env = gpenv.make_env("sinc")
    gpenv.run(env, gpenv.make_agent("safe-al", env.unwrapped.plant, budget=12), out=tmp_path / "run")
    result = CliRunner().invoke(main, ["export", str(tmp_path / "run"), "--out", str(tmp_path / "c"), "--std"])
    assert result.exit_code == 0 and "int model_is_safe" in (tmp_path / "c/model.h").read_text()
    campaign, x, y = gpenv.Campaign(tmp_path / "run"), np.array([0.3]), np.zeros(2)
    compiled(campaign).model_step(x.ctypes, y.ctypes)
    assert_allclose(y, [model.step(x) for model in campaign.agent().models.values()], atol=1e-9)
