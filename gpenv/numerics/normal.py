"""The standard normal distribution, without loading SciPy."""

import functools
from statistics import NormalDist

BAND = 1.96  # stds on either side of a mean, which hold 95% of the values
STD_IN_MEDIANS = 1.48  # of the size of a normal error


@functools.lru_cache(maxsize=256)
def confidence(delta: float, checks: int) -> float:
    """The standard deviations that each of so many checks must keep, so that any fails with a chance of `delta`.

    By the union bound that is ν = Φ⁻¹(1 - delta / checks).
    """
    return -NormalDist().inv_cdf(delta / max(checks, 1))
