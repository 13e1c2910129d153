import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpenv
from gpenv_models.sparse.projection import Projection


def drifting(random, rows):
    """The inputs wander off to where nothing has been measured."""
    X = random.normal(size=(rows, 2)) + np.linspace(0, 12, rows)[:, None] * [1, 0]
    return X, np.sin(X).prod(axis=1) + 0.1 * random.normal(size=rows)


@pytest.mark.slow
def test_ten_thousand_updates_follow_the_data_and_equal_a_fresh_fit(base_gp, random, monkeypatch):
    X, y = drifting(random, 10_300)
    model, passes, with_active = base_gp("dtc-me", size=80).fit(X[:300], y[:300]), [], Projection.with_active
    monkeypatch.setattr(
        Projection, "with_active", lambda p, *more: passes.append(p.rows.count) or with_active(p, *more)
    )
    for row in range(300, len(X)):
        model.update(X[row], y[row])
    assert len(model.active) == 80 and sum(passes) < 80 * len(X)  # each pass costs O(m) a row
    fresh = base_gp("dtc-me", active=model.active).fit(X, y)
    assert_allclose(model.predict(X, return_std=True), fresh.predict(X, return_std=True), rtol=0, atol=1e-6)
    offline = base_gp("dtc-me", size=80).fit(X, y)
    assert gpenv.metrics.rmse(y, model.predict(X)) < 1.1 * gpenv.metrics.rmse(y, offline.predict(X))


def test_a_loaded_model_goes_on_as_the_saved_one(base_gp, random, tmp_path):
    X, y = drifting(random, 900)
    model = base_gp("dtc", size=30, criterion="titsias").fit(X[:300], y[:300]).prune(20).update(X[300:303], y[300:303])
    model.save(tmp_path / "model")
    loaded, before = gpenv.load(tmp_path / "model"), model.active
    for row in range(303, 900, 3):
        for each in (model, loaded):
            each.update(X[row : row + 3], y[row : row + 3])
    assert_array_equal(loaded.active, model.active)
    assert len(loaded.active) == 20 and set(before) != set(loaded.active)


def test_copies_do_not_see_each_others_rows(base_gp):
    model = base_gp("dtc-me").fit([0], [0]).update([1], [1])
    twin = copy.copy(model)
    model.update([2], [5])
    twin.update([3], [-5])
    assert model.log_evidence() == pytest.approx(base_gp().fit([0, 1, 2], [0, 1, 5]).log_evidence())
    assert twin.log_evidence() == pytest.approx(base_gp().fit([0, 1, 3], [0, 1, -5]).log_evidence())
