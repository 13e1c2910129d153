import numpy as np
import pytest
from scipy import stats

import gpenv
from gpenv.fitting.tabular import fit_table
from gpenv.models.log_target import LogTarget

SHIFT = 0.5


@pytest.fixture
def data(random):
    X = random.uniform(-2, 2, (60, 2))
    return X, np.exp(2 * X[:, 0] + np.sin(X[:, 1]) + random.normal(0, 0.1, 60))


def test_the_evidence_of_one_row_is_the_log_normal_density(base_gp):
    model = LogTarget(base_gp(), SHIFT).fit([[0.0]], [3.0])
    assert model.log_evidence() == pytest.approx(stats.lognorm(np.sqrt(1.01), loc=-SHIFT).logpdf(3.0))


@pytest.mark.parametrize("options", [{"name": "exact"}, {"name": "dtc-me", "size": 10}], ids=str)
def test_the_evidence_counts_every_row_after_updates_and_a_load(base_gp, data, tmp_path, options):
    X, y = data
    LogTarget(base_gp(**options), SHIFT).fit(X[:30], y[:30]).update(X[30], y[30]).save(tmp_path / "model")
    model = gpenv.load(tmp_path / "model").update(X[31:], y[31:])
    kernel, centres = model.kernel, model.model.expansion().centres
    covariance = kernel(X, centres) @ np.linalg.solve(kernel(centres), kernel(centres, X)) + 0.01 * np.eye(len(X))
    logarithms = np.log(y + SHIFT)
    expected = stats.multivariate_normal.logpdf(logarithms, cov=covariance) - logarithms.sum()
    assert model.log_evidence() == pytest.approx(expected, rel=1e-4)


def test_a_refit_starts_the_evidence_anew_and_a_refused_update_leaves_it(base_gp, data):
    X, y = data
    model = LogTarget(base_gp(), SHIFT).fit(X, 2 * y).fit(X, y)
    with pytest.raises(gpenv.GpenvError):
        model.update(np.zeros((1, 3)), [7.0])
    assert model.log_evidence() == LogTarget(base_gp(), SHIFT).fit(X, y).log_evidence()


def test_it_gives_no_evidence_of_rows_that_it_has_not_seen(base_gp, data):
    X, y = data
    model = LogTarget.from_state({"model": base_gp().fit(X, np.log(y)), "shift": 0.0}).update(X[0], y[0])
    with pytest.raises(gpenv.GpenvError, match="no log_evidence"):
        model.log_evidence()


def test_the_default_fit_of_a_skewed_target_has_more_evidence_than_a_plain_model(data, tmp_path):
    np.savetxt(tmp_path / "data.csv", np.column_stack(data), delimiter=",", header="a,b,y", comments="")
    fit_table(tmp_path / "data.csv", "y")[0].save(tmp_path / "model")
    model = gpenv.load(tmp_path / "model")
    assert isinstance(model, LogTarget)
    assert model.log_evidence() > gpenv.make_model("exact").fit(*data).log_evidence()


def test_the_default_fit_takes_a_skewed_target_beside_a_choice(data, tmp_path):
    X, y = data
    rows = [f"{a},{b},{'pq'[k % 2]},{y[k] * (1 + k % 2)}" for k, (a, b) in enumerate(X)]
    (tmp_path / "data.csv").write_text("\n".join(["a,b,grade,y", *rows]))
    fit_table(tmp_path / "data.csv", "y")[0].save(tmp_path / "model")
    model = gpenv.load(tmp_path / "model")
    assert isinstance(model, LogTarget)
    assert model.step({"grade": "q", "a": 0.0, "b": 0.0}) == pytest.approx(2.0, rel=0.2)
    assert np.isfinite(model.update([[0.0, 0.0, "p"]], [1.0]).log_evidence())
