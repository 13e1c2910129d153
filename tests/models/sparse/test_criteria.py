"""Each criterion against a brute-force evaluation of its definition."""

from functools import cached_property

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import gpenv
from gpenv.kernels import SE
from gpenv_models.sparse import criteria

NOISE = 0.01
X = np.random.default_rng(0).uniform(-2, 2, (45, 3))
Y = np.sin(X).prod(axis=1) + X[:, 0] + 0.1 * np.random.default_rng(1).normal(size=45)
K = SE(1.0, 1.0)(X)


class Plain:
    """DTC on some active rows, with nothing but dense algebra."""

    def __init__(self, active):
        self.active, self.cross = list(active), K[list(active)]
        self.projection = np.linalg.solve(self.cross[:, self.active], self.cross)
        self.nystrom = self.cross.T @ self.projection
        self.weights = np.linalg.solve(NOISE * self.cross[:, self.active] + self.cross @ self.cross.T, self.cross @ Y)
        self.errors = Y - self.weights @ self.cross
        self.tau = self.tau_at(self.weights)

    def tau_at(self, weights):
        fit = weights @ self.cross
        return (fit @ Y - 0.5 * fit @ fit) / NOISE - 0.5 * weights @ fit[self.active]

    @cached_property
    def evidence(self):
        return stats.multivariate_normal.logpdf(Y, cov=self.nystrom + NOISE * np.eye(len(X)))

    @property
    def variational(self):
        return self.evidence - np.trace(K - self.nystrom) / (2 * NOISE)

    def posterior(self, exact_row=None):
        design = np.zeros_like(K)
        design[:, self.active] = self.projection.T
        if exact_row is not None:
            design[exact_row] = np.eye(len(X))[exact_row]
        covariance = np.linalg.inv(np.linalg.inv(K) + design.T @ design / NOISE)
        return covariance @ design.T @ Y / NOISE, covariance


def matching_pursuit(old, new, row):
    low, middle, high = (new.tau_at(np.append(old.weights, weight)) for weight in (-1, 0, 1))
    return (high - low) ** 2 / (8 * (2 * middle - high - low))  # the top of a parabola


def information_gain(old, new, row):
    (mean, covariance), (old_mean, old_covariance) = old.posterior(row), old.posterior()
    ratio, shift = np.linalg.solve(old_covariance, covariance), mean - old_mean
    return 0.5 * (
        np.trace(ratio) - len(X) - np.linalg.slogdet(ratio)[1] + shift @ np.linalg.solve(old_covariance, shift)
    )


GAINS = {
    "csato": lambda old, new, row: (K - old.nystrom)[row, row],
    "smola-bartlett": lambda old, new, row: new.tau - old.tau,
    "matching-pursuit": matching_pursuit,
    "information-gain": information_gain,
    "quinonero-candela": lambda old, new, row: new.evidence - old.evidence,
    "titsias": lambda old, new, row: new.variational - old.variational,
    "maximum-error": lambda old, new, row: abs(old.errors[row]),
}
LOSSES = {
    "csato": lambda old, new, place: abs((K - new.nystrom).diagonal()[old.active[place]] * old.weights[place]),
    "smola-bartlett": lambda old, new, place: old.tau - new.tau,
    "maximum-error": lambda old, new, place: abs(old.errors[old.active[place]] * old.weights[place]),
}


def watching(criterion, seen):
    """Also a user's own criterion: it notes the rows that it saw, and their scores."""

    def watched(rows):
        scores = criterion(rows)
        seen.append((abs(rows.inputs[:, :1] - X[:, 0]).argmin(axis=1), scores))
        return scores

    return watched


@pytest.mark.parametrize("name", GAINS)
def test_an_insertion_criterion_is_its_definition(name, base_gp):
    """The costly ones stay exact within a block; the others have one row in each."""
    seen, costly = [], name not in ("csato", "information-gain", "maximum-error")
    criterion, block = watching(criteria.INSERTION[name], seen), None if costly else 1
    active = base_gp("dtc", criterion=criterion, size=21, block=block).fit(X, Y).active.tolist()
    assert active == base_gp("dtc", criterion=name, size=21, block=block).fit(X, Y).active.tolist()
    for step in (1, 7, 11, 19, 20):
        old, (rows, scores) = Plain(active[:step]), seen[step if costly else 2 * step]
        open_ = ~np.isin(rows, old.active)
        expected = [GAINS[name](old, Plain([*old.active, row]), row) for row in rows[open_]]
        assert_allclose(scores[open_], expected, rtol=1e-6, atol=1e-8)
        assert open_.sum() == len(X) - step and active[step] == rows[open_][np.argmax(expected)]


@pytest.mark.parametrize("name", LOSSES)
def test_a_deletion_criterion_is_its_definition(name, base_gp):
    seen, model = [], base_gp("dtc-me", size=20).fit(X, Y)
    active = model.active.tolist()
    model.prune(12, criterion=watching(criteria.DELETION[name], seen))
    for _, scores in seen:
        expected = [LOSSES[name](Plain(active), Plain(np.delete(active, k)), k) for k in range(len(active))]
        assert_allclose(scores, expected, rtol=1e-6, atol=1e-8)
        del active[np.argmin(expected)]
    assert model.active.tolist() == active and len(active) == model.size == 12


@pytest.mark.parametrize("name", criteria.DELETION)
def test_deleting_equals_fitting_without_the_rows(name, base_gp):
    model = base_gp("dtc-me", size=40, deletion=name).fit(X, Y).prune(9)
    fresh = base_gp("dtc-me", active=model.active).fit(X, Y)
    assert_allclose(model.predict(X + 0.1, return_std=True), fresh.predict(X + 0.1, return_std=True), atol=1e-9)
    assert model.log_evidence() == pytest.approx(Plain(model.active).evidence, abs=1e-7)


def test_random_criteria_follow_the_seed(base_gp):
    def kept(seed):
        model = base_gp("dtc", criterion="random", deletion="random", size=20, seed=seed).fit(X, Y)
        return model.active.tolist(), model.prune(10).active.tolist()

    assert kept(0) == kept(0) != kept(1)
    assert kept(0)[1] not in (kept(0)[0][:10], kept(0)[0][10:])


@pytest.mark.parametrize("name", criteria.INSERTION)
def test_duplicates_a_constant_column_and_too_large_a_size_leave_it_exact(name, base_gp):
    inputs, targets = np.column_stack([X, np.ones(len(X))]).repeat(3, axis=0), Y.repeat(3)
    model = base_gp("dtc", criterion=name).fit(inputs, targets)
    assert_array_equal(np.sort(model.active // 3), np.arange(len(X)))
    assert_allclose(model.predict(inputs + 0.1), base_gp().fit(inputs, targets).predict(inputs + 0.1), atol=1e-7)


@pytest.mark.parametrize("name", criteria.INSERTION)
def test_it_stops_where_the_rank_runs_out(name, base_gp, random):
    x = random.random(600)
    model = base_gp("dtc", criterion=name, noise_variance=1e-8).fit(x, np.sin(3 * x))
    assert len(model.active) < 15 and abs(model.predict(x) - np.sin(3 * x)).max() < 1e-3


@pytest.mark.parametrize(
    ("criterion", "message"),
    [("titsais", "Did you mean 'titsias'"), (lambda rows: 1, "shape"), (lambda rows: rows.error * np.nan, "NaN")],
)
def test_a_wrong_criterion_is_refused(criterion, message, base_gp):
    with pytest.raises(gpenv.GpenvError, match=message):
        base_gp("dtc", criterion=criterion).fit(X, Y)
