import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import gpenv
from gpenv.kernels import SE, Linear, White


def sample(random, rows, columns=4):
    X = random.uniform(-2, 2, (rows, columns))
    return X, np.sin(X).prod(axis=1) + X[:, 0] + 0.1 * random.normal(size=rows)


def plain_dtc(kernel, X, y, active, points):
    """Mean, variance and evidence, from the definitions."""
    inverse = np.linalg.inv(kernel(X[active]))
    covariance = kernel(X, X[active]) @ inverse @ kernel(X[active], X) + 0.01 * np.eye(len(X))
    cross = kernel(points, X[active]) @ inverse @ kernel(X[active], X)
    gain = np.linalg.solve(covariance, cross.T).T
    return (
        gain @ y,
        kernel.diagonal(points) - np.sum(gain * cross, axis=1),
        stats.multivariate_normal.logpdf(y, cov=covariance),
    )


@pytest.mark.parametrize("kernel", [SE(1.0, 1.0), SE(1.0, 1.0) + Linear() * White(0.05)])
def test_with_every_point_active_it_is_the_exact_model(kernel, base_gp, random):
    (X, y), points = sample(random, 150), random.normal(size=(20, 4))
    sparse, exact = base_gp("dtc-me", kernel=kernel).fit(X, y), base_gp(kernel=kernel).fit(X, y)
    assert len(sparse.active) == 150
    assert_allclose(sparse.predict(points, return_std=True), exact.predict(points, return_std=True), rtol=0, atol=1e-8)
    assert_allclose(
        sparse.predict(points, return_cov=True)[1], exact.predict(points, return_cov=True)[1], rtol=0, atol=1e-8
    )
    assert sparse.log_evidence() == pytest.approx(exact.log_evidence(), abs=1e-7)


def test_with_every_point_active_it_learns_the_exact_model(random):
    X, y = sample(random, 60)
    sparse, exact = gpenv.make_model("dtc-me").fit(X, y), gpenv.make_model("exact").fit(X, y)
    assert_allclose(sparse.predict(X + 0.1, return_std=True), exact.predict(X + 0.1, return_std=True), atol=1e-6)


def test_a_block_of_one_is_sequential_selection(base_gp, random):
    (X, y), active = sample(random, 200), []
    mean = np.zeros(200)
    for _ in range(40):
        active.append(max(set(range(200)) - set(active), key=lambda row: abs(y[row] - mean[row])))
        mean = plain_dtc(SE(), X, y, active, X)[0]
    model = base_gp("dtc-me", size=40, block=1).fit(X, y)
    assert model.active.tolist() == active
    assert_allclose(model.predict(X), mean, atol=1e-8)


@pytest.mark.parametrize("first", [1100, 1000, 30])
def test_is_the_plain_formula_on_its_active_set_after_a_fit_or_updates(first, base_gp, random):
    (X, y), points = sample(random, 1100), random.normal(size=(20, 4))
    model = base_gp("dtc-me", size=60).fit(X[:first], y[:first])
    if first < len(X):
        model.update(X[first], y[first]).update(X[first + 1 :], y[first + 1 :])
    mean, variance, evidence = plain_dtc(SE(), X, y, model.active, points)
    assert len(set(model.active)) == 60
    assert_allclose(model.predict(points, return_std=True), [mean, np.sqrt(variance)], atol=1e-8)
    assert model.log_evidence() == pytest.approx(evidence, abs=1e-6)


def test_blocks_are_as_accurate_as_single_points(base_gp, random):
    (X, y), test = sample(random, 2000), sample(random, 2000)
    blocked, single = (base_gp("dtc-me", size=120, block=block).fit(X, y).predict(test[0]) for block in (None, 1))
    assert gpenv.metrics.mse(test[1], blocked) < 1.1 * gpenv.metrics.mse(test[1], single)


def test_memory_is_bounded_and_does_not_change_the_result(base_gp, random):
    X, y = sample(random, 40_000, 3)
    roomy = base_gp("dtc-me", size=150).fit(X, y)
    tracemalloc.start()
    tight = base_gp("dtc-me", size=150, memory=4e6).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * 8 * 150 * len(X)
    assert_array_equal(tight.active, roomy.active)
    assert_allclose(tight.predict(X[:50]), roomy.predict(X[:50]), atol=1e-9)


def test_never_takes_a_duplicate_twice(base_gp):
    model = base_gp("dtc-me").fit([1, 1, 2, 1, 2], [1, 3, 0, 5, 4]).update([2, 1], [9, 9])
    assert sorted(model.expansion().centres[:, 0]) == [1, 2]


@pytest.mark.parametrize("function", [lambda X: np.exp(X.sum(axis=1)), lambda X: np.sin(5 * X).prod(axis=1)])
def test_stops_where_the_rank_runs_out_and_stays_accurate(function, random):
    X, points = random.random((5000, 2)), random.random((500, 2))
    model = gpenv.make_model("dtc-me", size=300, sample=200).fit(X, function(X))
    assert len(model.active) < 200
    assert gpenv.metrics.rmse(function(points), model.predict(points)) < 2e-5


def test_a_kernel_of_rank_zero_leaves_the_mean(base_gp):
    mean, std = base_gp("dtc-me", kernel=Linear(), mean=3).fit([0, 0], [1, 2]).predict([2], return_std=True)
    assert (mean[0], std[0]) == (3, 2)


def test_stops_at_a_wanted_error_and_prunes_to_one(base_gp, random):
    X, y = sample(random, 1500)

    def error(model):
        return gpenv.metrics.rmse(y, model.predict(X))

    model = base_gp("dtc-me", error=0.15).fit(X, y)
    assert error(model) <= 0.15 < error(base_gp("dtc-me", active=model.active[:-1]).fit(X, y))
    assert error(model.prune(error=0.2)) <= 0.2 < error(model.prune(model.size - 1))
    with pytest.warns(gpenv.GpenvWarning, match="not the wanted 0.01"):
        base_gp("dtc-me", error=0.01, size=50).fit(X, y)


@pytest.mark.parametrize("evidence", ["plain", "variational"])
def test_rounds_of_learning_find_the_inputs_that_matter_in_all_rows(evidence, random):
    X = random.uniform(-2, 2, (3000, 6))
    truth = np.sin(2 * X[:, 0]) * X[:, 1]
    y, options = truth + 0.3 * random.normal(size=3000), {"size": 40, "sample": 40, "evidence": evidence}
    start, learned = (gpenv.make_model("dtc-me", rounds=rounds, **options).fit(X, y) for rounds in (0, 4))
    assert gpenv.metrics.mse(truth, learned.predict(X)) < min(0.5 * gpenv.metrics.mse(truth, start.predict(X)), 0.005)
    assert learned.noise_variance == pytest.approx(0.09, rel=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_does_not_overfit_small_noisy_data(seed):
    random = np.random.default_rng(seed)
    X, points = random.uniform(-3, 3, (2, 80, 2))
    y = np.sin(X[:, 0]) + 0.5 * random.normal(size=80)
    model = gpenv.make_model("dtc-me", size=20).fit(X, y)
    assert gpenv.metrics.rmse(np.sin(points[:, 0]), model.predict(points)) < 0.25 and model.noise_variance > 0.15


def test_a_large_batch_predicts_as_small_ones_do(base_gp, random):
    model, X = base_gp("dtc-me", size=200).fit(*sample(random, 500)), random.normal(size=(3000, 4))
    parts = np.hstack([model.predict(part, return_std=True) for part in np.split(X, 30)])
    assert_allclose(model.predict(X, return_std=True), parts, atol=1e-9)


def test_a_long_fit_shows_progress_on_request(base_gp, random, capsys, monkeypatch):
    monkeypatch.setattr("gpenv_models.sparse.base._PATIENCE", 0)
    base_gp("dtc-me").fit(*sample(random, 30))
    assert not capsys.readouterr().err
    base_gp("dtc-me", progress=True).fit(*sample(random, 30))
    assert "selecting" in capsys.readouterr().err


def test_a_model_with_a_users_criterion_saves_without_it(base_gp, random, tmp_path):
    X, y = sample(random, 50)
    model = base_gp("dtc", size=9, criterion=lambda rows: rows.inputs[:, 0]).fit(X, y)
    assert model.active[0] == X[:, 0].argmax()
    with pytest.warns(gpenv.GpenvWarning, match="default criterion"):
        model.save(tmp_path / "model")
    assert_array_equal(gpenv.load(tmp_path / "model").predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda make: make("dtc-me", criterion="csato"), "'criterion'"),
        (lambda make: make("dtc", active=[0.5]), "whole numbers"),
        (lambda make: make("dtc", active=[2]).fit([0, 1], [0, 1]), "X has 2 rows"),
        (lambda make: make("dtc", evidence="variationel"), "Did you mean 'variational'"),
        (lambda make: make("dtc").fit([0, 1], [0, 1]).prune(), "Give the size"),
        (lambda make: make("dtc").fit([0, 1], [0, 1]).prune(0), "at least 1"),
        (lambda make: make("dtc").prune(1), "Call fit"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(mistake, message, base_gp):
    with pytest.raises(gpenv.GpenvError, match=message):
        mistake(base_gp)
