"""The standard normal distribution, without loading SciPy."""

from statistics import NormalDist


def confidence(delta: float, checks: int) -> float:
    """The standard deviations that each of so many checks must keep, so that any fails with a chance of `delta`.

    By the union bound that is ν = Φ⁻¹(1 - delta / checks).
    """
    return -NormalDist().inv_cdf(delta / max(checks, 1))
