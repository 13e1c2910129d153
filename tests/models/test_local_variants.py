"""`nearest`, `moe` with a learned assignment, and `hierarchical` with more levels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpenv
import gpenv.testing


def test_nearest_is_the_exact_model_of_the_nearest_rows_and_with_all_is_exact(base_gp, random):
    X, y, new = random.uniform(-3, 3, (60, 2)), random.normal(size=60), random.uniform(-3, 3, (9, 2))
    assert_allclose(base_gp("nearest", size=60).fit(X, y).predict(new, True), base_gp().fit(X, y).predict(new, True))
    found = np.transpose(base_gp("nearest", size=7).fit(X, y).predict(new, True))
    for x, own in zip(new, found, strict=True):
        rows = np.argsort(np.linalg.norm(X - x, axis=1))[:7]
        assert_allclose(own, np.ravel(base_gp().fit(X[rows], y[rows]).predict([x], True)))


def test_learned_assignment_moves_the_border_between_experts_to_where_the_function_changes(random, tmp_path):
    x, new = np.sort(random.uniform(0, 1, 400)), np.linspace(0, 1, 500)

    def function(x):
        return np.where(x < 0.36, np.sin(70 * x), 2 + x)

    y = random.normal(function(x), 0.03)
    cells, learned = (gpenv.make_model("moe", experts=2, assignment=how).fit(x, y) for how in ("cells", "learned"))
    calm = new > 0.4
    errors = [gpenv.metrics.rmse(function(new[calm]), model.predict(new[calm])) for model in (cells, learned)]
    labels = learned.posterior.layout["labels"]
    assert errors[1] < 0.7 * errors[0] and np.mean(labels[(x > 0.38) & (x < 0.48)] == labels[-1]) > 0.8
    learned.update([0.9], [2.9]).save(tmp_path / "moe.gpenv")
    assert_allclose(gpenv.load(tmp_path / "moe.gpenv").predict(new, True), learned.predict(new, True))


@pytest.mark.slow
def test_more_levels_bridge_a_hole_in_a_function_of_several_scales(random, tmp_path):
    x = np.linspace(0, 1, 3000)
    y = 3 * np.sin(14 * x) + 0.3 * np.sin(700 * x) + random.normal(0, 0.01, len(x))
    in_hole = (abs(x - 0.3) < 0.04) | (abs(x - 0.7) < 0.04)
    two, four = (gpenv.make_model("hierarchical", levels=k, size=200).fit(x[~in_hole], y[~in_hole]) for k in (2, 4))
    errors = [gpenv.metrics.rmse(y[in_hole], model.predict(x[in_hole])) for model in (two, four)]
    assert errors[1] < 0.4 * errors[0] and gpenv.metrics.rmse(y[~in_hole], four.predict(x[~in_hole])) < 0.02
    four.update(x[in_hole], y[in_hole]).save(tmp_path / "tree.gpenv")
    mean, std = gpenv.load(tmp_path / "tree.gpenv").predict(x, return_std=True)
    assert_allclose([mean, mean, std], [four.predict(x), *four.predict(x, True)], atol=1e-8)
    assert gpenv.metrics.rmse(y, mean) < 0.03


@pytest.mark.slow
@pytest.mark.parametrize(("name", "options"), [("moe", {"assignment": "learned"}), ("hierarchical", {"levels": 4})])
def test_they_pass_the_kit(name, options):
    gpenv.testing.check_model(name, size=15, **options)
