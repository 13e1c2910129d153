import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpenv
from gpenv.kernels import SE

KERNELS = [SE(5.0 - j, 2.5 * j) for j in (1, 2, 3, 4)]
X = np.array([-20.0, -11, -4, 0, 7, 10, 20])
Y = 10 * np.sinc((X - 10) / np.pi)


def test_has_the_printed_weights_mean_variance_and_evidence(base_gp):
    model, points = base_gp("prior-mixture", kernel=None, kernels=KERNELS).fit(X, Y), np.linspace(-20, 20, 9)
    parts = [base_gp(kernel=kernel).fit(X, Y) for kernel in KERNELS]
    evidences = np.exp([part.log_evidence() for part in parts])
    weights = evidences / evidences.sum()
    means, stds = np.transpose([part.predict(points, return_std=True) for part in parts], (1, 0, 2))
    mean, std = model.predict(points, return_std=True)
    assert_allclose(model.weights, weights)
    assert_allclose(mean, weights @ means)
    assert_allclose(std**2, weights @ (means**2 + stds**2) - mean**2)
    assert model.log_evidence() == pytest.approx(np.log(evidences.mean()))


def test_the_weight_goes_to_the_prior_that_made_the_data(base_gp, random):
    x = np.linspace(-20, 20, 300)
    y = random.multivariate_normal(np.zeros(300), KERNELS[2](x) + 0.01 * np.eye(300))
    assert base_gp("prior-mixture", kernel=None, kernels=KERNELS).fit(x, y).weights[2] > 0.99


@pytest.mark.parametrize("options", [{"kernels": []}, {"kernels": SE()}, {"kernels": KERNELS, "kernel": SE()}])
def test_needs_one_list_of_kernels(options):
    with pytest.raises(gpenv.GpenvError, match="list of at least one"):
        gpenv.make_model("prior-mixture", **options)
