"""Which row to make active, and which to drop (Schreiter 2020, 3.2.2 and 3.2.3).

The row with the largest gain is inserted, and the one with the smallest loss is deleted.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from gpenv import checks
from gpenv.numerics import Array

Criterion: TypeAlias = Callable[[Any], Any]
"""A score for each of some rows. docs/sparse.md lists what they show."""


def random(rows: Any) -> Any:
    return rows.chance


def csato(rows: Any) -> Any:
    """(3.14)."""
    return rows.novelty


def smola_bartlett(rows: Any) -> Any:
    """(3.20): the gain in the log posterior of the weights."""
    return 0.5 * rows.slope**2 / rows.curvature


def matching_pursuit(rows: Any) -> Any:
    """(3.22): the same, with the other weights held."""
    return 0.5 * rows.slope**2 / rows.own_curvature


def information_gain(rows: Any) -> Any:
    """(3.23): how far the posterior moves if this row alone gets its exact likelihood, as a KL divergence."""
    kept = np.maximum(1 - rows.variance / rows.noise, 1e-12)
    before = rows.noise / kept  # the variance of the row's target, given all others; its error is then error / kept
    after = before + rows.novelty
    shift = (rows.error / kept) ** 2 * ((2 + rows.novelty / rows.noise) / after - 1 / before)
    return 0.5 * (np.log(after / before) + rows.novelty / after * (shift + 1 / kept - 2))


def quinonero_candela(rows: Any) -> Any:
    """(3.24): the gain in the log evidence."""
    return smola_bartlett(rows) - 0.5 * np.log(rows.curvature / rows.novelty)


def titsias(rows: Any) -> Any:
    """(3.25): the gain in the variational evidence."""
    return quinonero_candela(rows) + 0.5 * rows.reach / rows.novelty


def maximum_error(rows: Any) -> Any:
    """(3.26)."""
    return abs(rows.error)


def csato_loss(rows: Any) -> Any:
    """(3.15)."""
    return abs(rows.novelty * rows.weight)


def smola_bartlett_loss(rows: Any) -> Any:
    """(3.21)."""
    return 0.5 * rows.weight**2 * rows.curvature


def maximum_error_loss(rows: Any) -> Any:
    """(3.27)."""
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
