import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

import gpenv


def low_pass(u, time_constant):
    pole = np.exp(-1 / time_constant)
    return signal.lfilter([1 - pole], [1, -pole], u)


def rough_signal(random):
    return low_pass(np.append(0, random.uniform(-1, 1, 300).repeat(10)), 3)


def resonance(u):
    return signal.lfilter([0.01], np.poly(0.99 * np.exp([0.1j, -0.1j])), u)


def test_finds_a_delay(random):
    u = rough_signal(random)
    y = low_pass(np.append(np.zeros(70), u[:-70]), 20) + random.normal(0, 0.01, len(u))
    assert 66 <= gpenv.Filters.learn(u, y).delays[0] <= 71


def test_finds_a_resonance(random):
    u = rough_signal(random)
    filters = gpenv.Filters.learn(u, resonance(u) + random.normal(0, 0.01, len(u)))
    assert (filters.frequencies[-1], filters.time_constants[-1]) == pytest.approx((0.1, 99.5), rel=0.05)


@pytest.mark.parametrize("plant", [resonance, lambda u: low_pass(u, 30) ** 2, lambda u: low_pass(u**2, 300)])
def test_a_narx_on_filters_needs_no_feedback_and_steps_as_it_runs(plant, random):
    u, fresh = rough_signal(random), 0.8 * rough_signal(random)
    narx = gpenv.Narx(output_lags=0, input_lags=[], filters=True, size=50, sample=200, starts=1, mean="linear")
    run = narx.fit(u, plant(u) + random.normal(0, 0.02 * plant(u).std(), len(u))).simulate(fresh)
    assert gpenv.metrics.nmse(plant(fresh), run) < 0.02
    narx.reset(fresh[:100])
    assert_allclose([narx.step(value) for value in fresh[100:200]], run[100:200], atol=1e-8)


def test_the_rhythm_of_a_few_long_holds_is_not_taken_for_a_resonance(random):
    t = np.arange(6000)
    u = (t // 1000 % 2).astype(float)
    lagged = np.convolve(u, 0.02 * 0.98 ** np.arange(600))[: len(u)]
    y = lagged + 0.05 * np.sin(2 * np.pi * t / 2000) * t / 6000 + random.normal(0, 0.002, len(u))
    frequencies = gpenv.Filters.learn(u, y).frequencies
    assert np.all((frequencies == 0) | (frequencies > 2 * np.pi / 1000))
