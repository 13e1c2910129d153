"""Which row to make active, and which to drop (Schreiter 2020, 3.2.2 and 3.2.3).

The row with the largest gain is inserted, and the one with the smallest loss is deleted. For a row, γ is its `novelty`,
e its `error` and α its `weight`. g and h are the `slope` and the `curvature` of the log posterior by that weight.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from gpenv import checks
from gpenv.numerics import Array

Criterion: TypeAlias = Callable[[Any], Any]
"""A score for each of some rows, which show these attributes. A model's file does not keep a function.

Always: `inputs`; `error`, the target less the mean; `chance`, a uniform random number; and `novelty`, the prior
variance that the other active rows leave. In a deletion also `weight`, in the predictive mean, and `curvature`.
In an insertion also `noise`, and the posterior `variance` of what the active rows explain.
Costly in an insertion, and so scored only on random candidates: `slope` and `own_curvature`, of the log posterior by
the row's weight; `curvature`, with the other weights free; and `reach`, which is the sum over all rows of the squared
covariance that the active ones leave, over the noise.
"""


def random(rows: Any) -> Any:
    return rows.chance


def csato(rows: Any) -> Any:
    """The prior variance that the active rows I leave: γ = k_ii - k_Iiᵀ K_II⁻¹ k_Ii (3.14)."""
    return rows.novelty


def smola_bartlett(rows: Any) -> Any:
    """The gain in the log posterior of the weights: g² / 2h (3.20)."""
    return 0.5 * rows.slope**2 / rows.curvature


def matching_pursuit(rows: Any) -> Any:
    """The gain in the log posterior with the other weights held: g² / 2h₀, with h₀ the `own_curvature` (3.22)."""
    return 0.5 * rows.slope**2 / rows.own_curvature


def information_gain(rows: Any) -> Any:
    """How far the posterior q moves if this row alone gets its exact likelihood: KL(q' ‖ q) (3.23)."""
    kept = np.maximum(1 - rows.variance / rows.noise, 1e-12)
    before = rows.noise / kept  # the variance of the row's target, given all others; its error is then error / kept
    after = before + rows.novelty
    shift = (rows.error / kept) ** 2 * ((2 + rows.novelty / rows.noise) / after - 1 / before)
    return 0.5 * (np.log(after / before) + rows.novelty / after * (shift + 1 / kept - 2))


def quinonero_candela(rows: Any) -> Any:
    """The gain in the log evidence: g² / 2h - ½ log(h / γ) (3.24)."""
    return smola_bartlett(rows) - 0.5 * np.log(rows.curvature / rows.novelty)


def titsias(rows: Any) -> Any:
    """The gain in the variational evidence: g² / 2h - ½ log(h / γ) + r / 2γ, with r the `reach` (3.25)."""
    return quinonero_candela(rows) + 0.5 * rows.reach / rows.novelty


def maximum_error(rows: Any) -> Any:
    """The size of the row's error: |e| = |y - μ(x)| (3.26)."""
    return abs(rows.error)


def csato_loss(rows: Any) -> Any:
    """The change of the mean at the row if it is dropped: |γ α| (3.15)."""
    return abs(rows.novelty * rows.weight)


def smola_bartlett_loss(rows: Any) -> Any:
    """The loss in the log posterior of the weights: α² h / 2 (3.21)."""
    return 0.5 * rows.weight**2 * rows.curvature


def maximum_error_loss(rows: Any) -> Any:
    """The row's error, weighted by its part in the mean: |e α| (3.27)."""
    return abs(rows.error * rows.weight)


def _by_name(*functions: Criterion) -> dict[str, Criterion]:
    return {function.__name__.removesuffix("_loss").replace("_", "-"): function for function in functions}


INSERTION = _by_name(
    random, csato, smola_bartlett, matching_pursuit, information_gain, quinonero_candela, titsias, maximum_error
)
DELETION = _by_name(random, csato_loss, smola_bartlett_loss, maximum_error_loss)


def chosen(option: str, value: str | Criterion, known: dict[str, Criterion]) -> Criterion:
    return value if callable(value) else known[checks.choice(option, value, known)]


def scores(criterion: Criterion, rows: Any) -> Array:
    name = "The criterion's result"
    return checks.column(name, checks.finite(name, criterion(rows)), len(rows.inputs))
