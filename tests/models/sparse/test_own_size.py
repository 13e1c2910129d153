"""The size that `dtc-me` takes by itself. The sizes are scaled down, to 20 as the usual one and 90 as the large."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpenv
from gpenv.kernels import SE, White
from gpenv_models.sparse import dtc
from gpenv_models.sparse.amplitude import amplified


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    for name, value in {"SIZE": 20, "_TRIED_SIZE": 40, "_LARGE_SIZES": [(np.inf, 90)]}.items():
        monkeypatch.setattr(dtc, name, value)


def hills(X):
    return np.sin(3 * X[:, 0]) * np.cos(2 * X[:, 1])


@pytest.fixture
def detailed(random):
    X = random.uniform(-2, 2, (1500, 2))
    return X, hills(X) + random.normal(0, 0.02, len(X))


def test_fine_detail_gets_more_centres_and_less_error(detailed, random):
    own, usual = (gpenv.make_model("dtc-me", sample=200, **size).fit(*detailed) for size in ({}, {"size": 20}))
    new = random.uniform(-2, 2, (500, 2))
    assert (len(own.active), len(usual.active)) == (90, 20)
    assert gpenv.metrics.rmse(hills(new), own.predict(new)) < 0.02 < gpenv.metrics.rmse(hills(new), usual.predict(new))


def test_noise_gets_no_more_centres_not_even_after_detail(detailed, random):
    X = detailed[0]
    model = gpenv.make_model("dtc-me", sample=200).fit(*detailed).fit(X, np.sin(X[:, 0]) + random.normal(size=len(X)))
    assert len(model.active) <= model.size == 20


@pytest.mark.parametrize(("name", "option"), [("dtc", {"criterion": "titsias"}), ("dtc-me", {"block": 1})])
def test_a_slow_selection_keeps_the_usual_size(detailed, name, option):
    assert len(gpenv.make_model(name, sample=200, **option).fit(*detailed).active) == 20


def test_a_climb_that_harms_is_undone(detailed, monkeypatch):
    monkeypatch.setattr(dtc.Ascent, "climb", lambda self, *_: (self.prior._replace(kernel=SE(50.0, 1.0)), None))
    assert (
        gpenv.metrics.rmse(detailed[1], gpenv.make_model("dtc-me", sample=200).fit(*detailed).predict(detailed[0]))
        < 0.03
    )


@pytest.mark.parametrize("slope", [0, 2])
def test_a_target_that_the_mean_alone_fits_is_no_trouble(detailed, slope):
    X = detailed[0]
    model = gpenv.make_model("dtc-me", mean="linear", sample=200).fit(X, 3 + slope * X[:, 0])
    assert_allclose(model.predict(X), 3 + slope * X[:, 0], atol=1e-9)


def test_a_loaded_model_keeps_its_size_through_updates(detailed, tmp_path):
    X, y = detailed
    gpenv.make_model("dtc-me", sample=200).fit(X, y).save(tmp_path / "model")
    model = gpenv.load(tmp_path / "model").update(X + 0.01, y + 1)
    assert len(model.active) == 90


def test_a_pruned_size_holds_for_the_next_fit(detailed):
    model = gpenv.make_model("dtc-me", sample=200).fit(*detailed).prune(30)
    assert len(model.fit(*detailed).active) == 30


def test_too_weak_a_kernel_is_amplified_as_a_new_fit_would_be(detailed, base_gp):
    weak = base_gp("dtc-me", size=60, kernel=SE(0.7, 0.001)).fit(*detailed)
    stronger = amplified(weak.posterior)
    again = base_gp("dtc-me", active=weak.active, kernel=stronger.prior.kernel).fit(*detailed)
    assert stronger.prior.kernel.variance == pytest.approx(0.064)
    assert stronger.log_evidence == pytest.approx(again.log_evidence())
    predicted = stronger.prior.kernel(detailed[0], stronger.centres) @ stronger.weights
    assert_allclose(predicted, again.predict(detailed[0]), atol=1e-8)


@pytest.mark.parametrize("kernel", [SE(0.7, 100.0), SE(0.7, 0.001) + White(0.01)])
def test_a_strong_kernel_or_one_with_a_white_part_stays(detailed, base_gp, kernel):
    assert amplified(base_gp("dtc-me", size=60, kernel=kernel).fit(*detailed).posterior).prior.kernel == kernel
