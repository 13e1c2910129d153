"""From δ, the chance of any failure in a run, to what each query must meet (Schreiter 2020, 4.2.5)."""

import math
from statistics import NormalDist

from gpenv.numerics.normal import confidence


def fewest_start_points(nu: float, magnitude: float = 1.0) -> int:
    """With fewer plainly safe labels, no point can meet ν. Several times as many may be needed.

    n0 ≥ min(r, √r / σ) / 2φ(z) (4.28), where σ is the magnitude, r = ν / (√3 σ) and z = (√(1 + 4νσ) - 1) / 2.
    """
    nu = max(nu, 0.0)
    density = NormalDist().pdf((math.sqrt(1 + 4 * nu * magnitude) - 1) / 2)
    ratio = nu / (math.sqrt(3) * magnitude)
    return max(math.ceil(min(ratio, math.sqrt(ratio) / magnitude) / (2 * density)), 1)


def confidence_and_start_points(delta: float, budget: int, magnitude: float = 1.0) -> tuple[float, int]:
    """ν and n0, which depend on each other: ν = Φ⁻¹(1 - δ / (n - n0)), and n0 is the fewest start points for that ν."""
    count = 1
    while count < min(fewest_start_points(confidence(delta, budget - count), magnitude), budget):
        count += 1
    return confidence(delta, budget - count), count
