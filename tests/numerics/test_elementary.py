import numpy as np
import pytest

from gpenv.numerics import elementary

RANDOM = np.random.default_rng(0)
PI = 4 * np.arctan(np.longdouble(1))
CASES = {
    "exp": (np.exp, [*RANDOM.uniform(-708, 709, 20_000), *RANDOM.normal(size=5000), 0, -708, 709]),
    "expm1": (np.expm1, [*-(10 ** RANDOM.uniform(-20, 3, 10_000)), *RANDOM.uniform(-1, 0, 10_000), 0]),
    "log1p": (np.log1p, [*10 ** RANDOM.uniform(-300, 300, 5000), *RANDOM.uniform(0, 4, 20_000), 0]),
    "arcsin": (np.arcsin, [*RANDOM.uniform(-1, 1, 20_000), -1, -0.5, 0, 1e-200, 0.5, 1]),
    "sinpi": (lambda x: np.sin(PI * x), [*RANDOM.uniform(-0.5, 0.5, 20_000), 0, 0.5, 1e-200]),
}


@pytest.mark.parametrize("name", CASES)
def test_is_within_four_ulp_over_its_range(name):
    reference, x = CASES[name]
    expected = reference(np.array(x, dtype=np.longdouble))
    computed = np.array([getattr(elementary, name)(float(value)) for value in x])
    assert np.max(abs(computed - expected) / np.spacing(abs(expected).astype(float))) <= 4


@pytest.mark.parametrize("name", CASES)
def test_keeps_a_nan(name):
    assert np.isnan(getattr(elementary, name)(np.nan))


def test_exp_underflows_to_zero():
    assert [elementary.exp(x) for x in (-709.0, -1e300, -np.inf)] == [0, 0, 0]


@pytest.mark.parametrize("turns", [-1001, -2, -1, 1, 2, 10**9 + 1])
def test_sinpi_changes_sign_with_each_half_turn(turns):
    assert elementary.sinpi(turns + 0.25) == (-1) ** turns * elementary.sinpi(0.25)
