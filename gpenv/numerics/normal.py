"""The standard normal distribution, without loading SciPy."""

import functools
from statistics import NormalDist


@functools.lru_cache(maxsize=256)
def confidence(delta: float, checks: int) -> float:
    """The standard deviations that each of so many checks must keep, so that any fails with a chance of `delta`.

    By the union bound that is ν = Φ⁻¹(1 - delta / checks).
    """
    return -NormalDist().inv_cdf(delta / max(checks, 1))
