"""The identities that theory gives, and the failings that it predicts."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpenv
from gpenv.kernels import SE, Matern32, Mean, Wendland
from gpenv_models.hyperparameters import Hyperparameters, Space, Wishes
from gpenv_models.partition import Partition
from gpenv_models.sparse import blocks
from gpenv_models.sparse.climbing import Ascent
from gpenv_models.sparse.correction import VARIATIONAL
from gpenv_models.sparse.evidence import evidence
from gpenv_models.sparse.svgp import Belief
from gpenv_models.structured import spectrum

EXPERTS = ["nle", "moe", "hierarchical", "poe", "gpoe", "bcm", "rbcm", "grbcm"]


@pytest.fixture
def data(random):
    X = random.uniform(-3, 3, (40, 2))
    return X, np.sin(X[:, 0]) + 0.3 * X[:, 1] + random.normal(0, 0.1, 40)


@pytest.fixture
def points(random):
    return random.uniform(-4, 4, (25, 2))


def assert_same(first, second, points, tolerance=1e-6):
    assert_allclose(first.predict(points, True), second.predict(points, True), atol=tolerance)


def gaussian(prior, cross, variances, y):
    """The mean and the std, by plain formulas."""
    solved = np.linalg.solve(prior + 0.01 * np.eye(len(y)), cross.T)
    return y @ solved, np.sqrt(variances - np.einsum("ij,ji->i", cross, solved))


@pytest.mark.parametrize("name", ["vfe", "pep", "pitc", "pic", "svgp", "sor"])
def test_with_every_point_inducing_it_is_exact(name, base_gp, data, points):
    model, exact = base_gp(name, pseudo_inputs=data[0]).fit(*data), base_gp().fit(*data)
    assert_same(model, exact, data[0] if name == "sor" else points)
    assert model.log_evidence() == pytest.approx(exact.log_evidence(), abs=1e-5)


@pytest.mark.parametrize("name", [name for name in EXPERTS if name != "rbcm"] + ["sod"])
def test_one_expert_is_exact_also_after_an_update(name, base_gp, data, points):
    X, y = data
    assert_same(base_gp(name).fit(X[:30], y[:30]).update(X[30:], y[30:]), base_gp().fit(X, y), points)


def test_grbcm_with_two_experts_and_pic_with_one_block_are_exact(base_gp, data, points):
    for model in (base_gp("grbcm", experts=2), base_gp("pic", size=3)):
        assert_same(model.fit(*data), base_gp().fit(*data), points)


@pytest.mark.parametrize(
    ("name", "options", "other"),
    [("pep", {"alpha": 0}, "vfe"), ("pep", {"alpha": 1}, "fitc"), ("pitc", {"block": 1}, "fitc")],
)
def test_a_family_meets_at_its_ends(name, options, other, base_gp, data, points):
    first, second = (base_gp(n, pseudo_inputs=points[:7], **o).fit(*data) for n, o in ((name, options), (other, {})))
    assert_same(first, second, points)
    assert first.log_evidence() == pytest.approx(second.log_evidence())


def test_the_variational_bound_rises_to_the_exact_evidence_and_never_past(base_gp, data):
    bounds = [base_gp("vfe", pseudo_inputs=data[0][:size]).fit(*data).log_evidence() for size in (1, 5, 20, 39)]
    assert np.all(np.diff([*bounds, base_gp().fit(*data).log_evidence()]) > 0)


@pytest.mark.parametrize("name", ["pitc", "pic"])
def test_blocks_equal_their_definition(name, base_gp, data, points):
    (X, y), kernel, Z = data, SE(1.0, 1.0), points[:6]
    partition = Partition.of(X, 4, np.ones(2))

    def covariance(A, cells):
        low_rank = kernel(A, Z) @ np.linalg.solve(kernel(Z), kernel(Z, X))
        return np.where(cells[:, None] == partition.labels, kernel(A, X), low_rank)

    cross = covariance(points, partition.find(points) if name == "pic" else np.full(len(points), -1))
    found = base_gp(name, pseudo_inputs=Z, block=10).fit(X, y).predict(points, True)
    assert_allclose(found, gaussian(covariance(X, partition.labels), cross, 1.0, y), atol=1e-7)


def test_hierarchical_equals_its_definition(base_gp, data, points):
    (X, y), model = data, base_gp("hierarchical", experts=4).fit(*data)
    partition, (*logarithms, own) = Partition.of(X, 4, np.ones(2)), model.posterior.layout["upper"]
    top = SE([1, 1]).with_log_parameters(logarithms)([X[rows].mean(axis=0) for rows in partition.cells]) + own * np.eye(
        4
    )

    def covariance(A, cells):
        return top[cells][:, partition.labels] + (cells[:, None] == partition.labels) * SE(1.0, 1.0)(A, X)

    cells = partition.find(points)
    expected = gaussian(covariance(X, partition.labels), covariance(points, cells), 1 + top.diagonal()[cells], y)
    assert_allclose(model.predict(points, True), expected, atol=1e-7)


def test_rbcm_equals_its_definition(base_gp, data, points):
    X, y = data
    experts = [base_gp().fit(X[rows], y[rows]).predict(points, True) for rows in Partition.of(X, 3, np.ones(2)).cells]
    means, stds = np.stack(experts, axis=1)
    precision = np.sum((powers := -np.log(stds)) / stds**2, axis=0) + 1 - powers.sum(axis=0)
    expected = np.sum(powers * means / stds**2, axis=0) / precision, precision**-0.5
    assert_allclose(base_gp("rbcm", experts=3).fit(X, y).predict(points, True), expected, atol=1e-9)


def test_a_whole_natural_step_on_all_rows_gives_the_bound_and_the_gradients_of_vfe(data, points):
    problem, belief = (Hyperparameters(SE([1.0, 2.0], 0.7), Mean(0.2), 0.05), *data, points[:6]), Belief(6, 40, 1.0)
    before, (value, gradient, by_centres) = belief.step(*problem)[0], belief.step(*problem)
    bound, expected, expected_by_centres = evidence(*problem, VARIATIONAL, 1e9)
    assert before < value == pytest.approx(bound)
    assert_allclose(np.hstack([*gradient, *by_centres]), np.hstack([*expected, *expected_by_centres]), atol=1e-7)


def after_one_batch(prior, X, y, centres, first):
    (belief := Belief(len(centres), 100, 0.5)).step(*first)
    return belief.step(prior, X, y, centres)


@pytest.mark.parametrize("kind", ["blocks", "spectrum", "batch"])
def test_gradients_equal_finite_differences(kind, data, points, numeric_gradient):
    space = Space(Wishes.checked("SE" if kind == "spectrum" else "Matern52 + White", "linear", None, True, None), *data)
    objective = {
        "blocks": partial(blocks.evidence, Partition.of(data[0], 3, np.ones(2)).cells),
        "spectrum": spectrum.evidence,
        "batch": partial(after_one_batch, first=(space.given, data[0][:9], data[1][:9], points[5:10])),
    }[kind]
    ascent = Ascent(objective, space, space.given, points[:5], np.ones(2))
    expected = numeric_gradient(lambda vector: ascent.height(vector, *data)[0], at := ascent.bounds()[0] + 0.1)
    assert_allclose(ascent.height(at, *data)[1], expected, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("kernel", [SE(1.0, 1.0), Matern32(2.0, 1.0)])
def test_spectral_points_give_nearly_the_kernel_and_the_exact_model_of_theirs(kernel, base_gp, data, points):
    (X, y), model = data, base_gp("ssgp", kernel=kernel, size=1500).fit(*data)
    known, new = map(model.posterior.solved[0], (X, points))
    assert gpenv.metrics.rmse(kernel(X).ravel(), np.ravel(known @ known.T)) < 0.035
    assert_allclose(model.predict(points, True), gaussian(known @ known.T, new @ known.T, 1.0, y), atol=1e-7)


@pytest.mark.parametrize(("rows", "inputs", "length"), [(300, 1, 0.2), (1500, 1, 0.003), (300, 2, 0.2), (200, 3, 0.6)])
def test_the_grid_gives_the_exact_mean_and_nearly_its_std(rows, inputs, length, base_gp, random):
    X, points = random.random((rows, inputs)), random.uniform(0.1, 0.9, (50, inputs))
    data, kernel = (X, np.sin(X.sum(axis=1) / length)), SE(length, 1.0)
    found, expected = (
        base_gp(name, kernel=kernel).fit(*data).predict([*points, [9] * inputs], True) for name in ("ski", "exact")
    )
    assert_allclose(found[0], expected[0], atol=2e-3)
    assert_allclose(found[1], expected[1], rtol=0.25)


def test_compact_gives_the_exact_mean_and_never_less_std(base_gp, random):
    X, kernel = random.random((1200, 2)), Wendland([0.2, 0.3], 1.0)
    data, points = (X, np.sin(9 * X[:, 0])), random.uniform(-0.3, 1.3, (40, 2))
    found, expected = (base_gp(name, kernel=kernel).fit(*data).predict(points, True) for name in ("compact", "exact"))
    assert_allclose(found[0], expected[0], atol=1e-4)
    assert np.all((found[1] > expected[1] - 1e-12) & (found[1] < 1.05 * expected[1]))


def test_compact_shortens_its_reach_to_keep_to_its_pairs(random):
    X = random.random((500, 2))
    model = gpenv.make_model("compact", pairs=20_000).fit(X, X[:, 0] + random.normal(0, 0.1, 500))
    assert np.count_nonzero(model.kernel(X)) == pytest.approx(20_000, rel=0.2)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("ski", {}, "up to 4 inputs and not 20"),
        ("compact", {"pairs": 100}, "not in 20"),
        ("ssgp", {"kernel": "Linear"}, "SE or Mat"),
    ],
)
def test_a_model_that_cannot_suit_says_so(name, options, message, random):
    with pytest.raises(gpenv.GpenvError, match=message):
        gpenv.make_model(name, **options).fit(random.random((50, 20)), random.random(50))


def test_a_chosen_subset_finds_a_rare_region_that_a_random_one_misses(base_gp, random):
    x = np.append(random.uniform(0, 1, 398), [8, 12])
    kept = {
        rule: base_gp("sod", size=20, subset=rule).fit(x, x).expansion().centres[:, 0]
        for rule in ("random", "clustered", "greedy")
    }
    assert kept["random"].max() < 1 and {8, 12} < set(kept["greedy"])
    assert np.diff(np.sort(kept["clustered"])).max() < np.diff(np.sort(kept["random"])).max()


def test_poe_grows_overconfident_with_experts_and_sor_far_from_the_data(base_gp, data):
    def far(name, **options):
        return base_gp(name, **options).fit(*data).predict([[30.0, 30.0]], True)[1][0]

    assert_allclose([far("poe", experts=4), far("poe", experts=16), far("sor")], [1 / 2, 1 / 4, 0], atol=1e-9)
    assert_allclose([far(name, experts=16) for name in ("gpoe", "bcm", "rbcm", "grbcm", "nle", "moe")], 1)


@pytest.mark.parametrize("name", ["poe", "sor", "ssgp", "ski"])
def test_an_agent_refuses_a_std_that_is_unfit_for_safety(name, parabola):
    with pytest.raises(gpenv.GpenvError, match="an unknown place could look safe"):
        gpenv.make_agent("safe-al", parabola().plant, model=name)


@pytest.mark.parametrize("name", EXPERTS)
def test_several_experts_learn_outgrow_their_size_and_are_saved(name, random, tmp_path):
    x = random.uniform(0, 10, 700)
    y, line = np.sin(x) + random.normal(0, 0.1, 700), np.linspace(0.2, 9.8, 50)
    model = gpenv.make_model(name, size=60).fit(x[:200], y[:200])
    for rows in (slice(200, 210), slice(210, None)):
        model.update(x[rows], y[rows]).save(tmp_path / "model")
        assert_same(model, gpenv.load(tmp_path / "model"), line)
    assert len(model.posterior.solved) > 8 and gpenv.metrics.rmse(np.sin(line), model.predict(line)) < 0.08


def test_moe_finds_each_regions_own_noise(random):
    x = np.linspace(0, 10, 800)
    model = gpenv.make_model("moe", experts=4).fit(x, np.sin(x) + random.normal(0, np.where(x < 5, 0.02, 0.4)))
    assert_allclose(model.predict([1.2, 8.7], True, noisy=True)[1], [0.02, 0.4], rtol=0.4)


def test_a_partition_is_even_and_finds_its_own_rows(random):
    partition = Partition.of(X := random.normal(size=(100, 3)) ** 3, 7, np.ones(3))
    assert {len(rows) for rows in partition.cells} == {14, 15} and np.array_equal(partition.find(X), partition.labels)


def test_svgp_keeps_a_period(random):
    x = random.uniform(0, 300, 600)
    options = {"kernel": "Periodic(period=1.0)", "size": 12, "sample": 200, "starts": 1, "steps": 40, "batch": 200}
    model = gpenv.make_model("svgp", **options).fit(x, random.normal(np.sin(2 * np.pi * x), 0.1))
    assert gpenv.metrics.rmse(np.sin(2 * np.pi * x), model.predict(x)) < 0.1


def test_a_random_subset_turns_over_in_updates(base_gp, random):
    model = base_gp("sod", size=10, subset="random", seed=1).fit(np.arange(10.0), np.zeros(10))
    for x in random.uniform(20, 30, 60):
        model.update([x], [0])
    assert np.count_nonzero(model.expansion().centres < 10) < 3
