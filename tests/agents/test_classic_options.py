"""The thesis's choice by entropy, and expectation propagation on whole paths."""

import numpy as np
import pytest
from scipy import stats

import gpenv
from gpenv.numerics import orthant


def explored(**options):
    env = gpenv.make_env("valve")
    agent = gpenv.make_agent("bezier-al-classic", env.unwrapped.plant, budget=8, n0=3, **options)
    gpenv.run(env, agent)
    return agent


@pytest.mark.slow
def test_the_entropy_is_that_of_the_paths_measurements_and_decides_the_choice():
    agent = explored(choice="entropy")
    outlook, rise = agent._outlook(), 1 + 0.39 * np.arange(30)[:, None]
    covariance = outlook._narx.model.predict(outlook._predict(rise)[0], return_cov=True, noisy=True)[1]
    assert outlook.entropy(rise) == pytest.approx(stats.multivariate_normal(cov=covariance).entropy(), rel=1e-6)
    assert agent._cost(outlook, rise) == -outlook.entropy(rise)
    assert not np.array_equal(agent.history.inputs, explored().history.inputs)


def test_whole_paths_give_every_sample_to_expectation_propagation(monkeypatch):
    lengths, probability = [], orthant.probability
    monkeypatch.setattr(orthant, "probability", lambda mean, cov: lengths.append(len(mean)) or probability(mean, cov))
    explored()
    assert max(lengths, default=0) <= 64
    assert explored(whole_paths=True).spent >= 3 and max(lengths) > 64
