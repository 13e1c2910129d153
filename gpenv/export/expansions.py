"""An expansion's mean and its variance as C functions."""

from typing import NamedTuple

import numpy as np

from gpenv.errors import GpenvError
from gpenv.export.points import Centres
from gpenv.export.syntax import DOUBLE, Syntax
from gpenv.kernels import Expansion, Variance
from gpenv.numerics import Array, Mask
from gpenv.numerics import covariance as cov

MOST_CENTRES = 3000  # of a variance, whose triangle then makes 100 MB of source
_SLIGHT = 1e-3  # of the range of an expansion's values
_CHECKED_CENTRES = 200  # at which a float's rounding is estimated

# How u sums over the columns, and the profile of u. A "#" stands for the suffix of the precision.
_DISTANCE = "u += w[k] * (x[k] - z[k]) * (x[k] - z[k]);"
_PHASE = "a = sin#(3.141592653589793# * remainder#((x[k] - z[k]) * at[k], 2)), u += 4 * w[k] * a * a;"
_DOT = "a = x[k] - at[k], b = z[k] - at[k], u += w[k] * a * b"
_ALONG = "a += sqrt#(w[k]) * (x[k] - at[k]), u += sqrt#(w[k]) * (z[k] - at[k]);"
_FORMULAS = {
    cov.SE: (_DISTANCE, "exp#(-u / 2)"),
    cov.SE_LESS_ONE: (_DISTANCE, "expm1#(-u / 2)"),
    cov.MATERN12: (_DISTANCE, "exp#(-sqrt#(u))"),
    cov.MATERN32: (_DISTANCE, "(1 + sqrt#(3 * u)) * exp#(-sqrt#(3 * u))"),
    cov.MATERN52: (_DISTANCE, "(1 + sqrt#(5 * u) + 5 * u / 3) * exp#(-sqrt#(5 * u))"),
    cov.RATIONAL: (_DISTANCE, "exp#(-{shape} * log1p#(u / (2 * {shape})))"),
    cov.WENDLAND: (_DISTANCE, "pow#(fmax#(1 - sqrt#(u), 0), {shape}) * (1 + {shape} * sqrt#(u))"),
    cov.BEFORE: (_ALONG, "1 / (1 + exp#(a) / {shape}) / (1 + exp#(u) / {shape})"),
    cov.AFTER: (_ALONG, "1 / (1 + exp#(-a) * {shape}) / (1 + exp#(-u) * {shape})"),
    cov.PERIODIC: (_PHASE, "exp#(-u / 2)"),
    cov.CENTRED: (_PHASE, "(exp#(-u / 2) - {shape}) / (1 - {shape})"),
    cov.LINEAR: (f"{_DOT};", "u"),
    cov.NEURAL: (
        f"{_DOT}, p += w[k] * a * a, q += w[k] * b * b;",
        "asin#(fmax#(-1, fmin#((1 + u) / sqrt#(p * q), 1)))",
    ),
}
_LOCALS = {cov.PERIODIC: ", a", cov.CENTRED: ", a", cov.LINEAR: ", a, b", cov.NEURAL: ", a, b, p = 2, q = 2"}
_LOCALS |= dict.fromkeys((cov.BEFORE, cov.AFTER), ", a = 0")


class KernelCode(NamedTuple):
    definitions: str
    between: str  # its value at x and z
    on_diagonal: str  # likewise where z is x itself, which white noise counts in


def _factor(syntax: Syntax, name: str, row: Array, columns: int) -> KernelCode:
    kind, variance = int(row[cov.KIND]), row[cov.VARIANCE]
    if kind not in _FORMULAS:
        value = syntax.number(variance)  # of a constant, or of white noise
        return KernelCode("", value if kind == cov.CONSTANT else "0", value)
    step, profile = (text.replace("#", syntax.suffix) for text in _FORMULAS[kind])
    definitions = syntax.render(
        "factor.c",
        name=name,
        scales=row[cov.WEIGHTS :][: columns * (2 if kind in _LOCALS else 1)],
        columns=columns,
        locals=_LOCALS.get(kind, ""),
        step=step,
        variance=variance,
        profile=profile.format(shape=syntax.number(row[cov.SHAPE])),
    )
    return KernelCode(definitions, f"{name}(x, z)", f"{name}(x, z)")


def kernel_code(syntax: Syntax, name: str, factors: Array, terms: Mask, columns: int) -> KernelCode:
    parts = [_factor(syntax, f"{name}_k{f}", row, columns) for f, row in enumerate(factors)]
    products = [[parts[f] for f in np.flatnonzero(term)] for term in terms]
    return KernelCode(
        "".join(part.definitions for part in parts),
        " + ".join(" * ".join(part.between for part in product) for product in products),
        " + ".join(" * ".join(part.on_diagonal for part in product) for product in products),
    )


def mean_function(syntax: Syntax, name: str, expansion: Expansion, centres: Centres, given: str) -> str:
    """The C function `static given name(const given *x)` of the mean. It computes in the precision of `syntax`."""
    factors, terms, columns, weights, polynomial = expansion.arrays
    return syntax.render(
        "mean.c",
        name=name,
        given=given,
        kernel=kernel_code(syntax, name, factors, terms, len(columns)),
        d=len(columns),
        centres=centres,
        weights=weights,
        polynomial=polynomial,
    )


def float_suffices(expansion: Expansion) -> bool:
    """Whether a float's rounding is slight. It is not where large weights cancel, or an input has a large offset."""
    points = expansion.centres[:_CHECKED_CENTRES]
    if len(points) < 2:
        return True
    terms, values = expansion.kernel(points, expansion.centres) * expansion.weights, expansion(points)
    of_sum = 4 * np.finfo(np.float32).eps * np.linalg.norm(terms, axis=1)
    of_centres = abs(expansion(points.astype(np.float32)) - values)
    return bool(np.max(of_sum + of_centres) <= _SLIGHT * (np.ptp(values) or 1.0))


def variance_function(name: str, variance: Variance) -> str:
    """The C function of the variance, which needs the template `whiten.c` before it.

    It is always in double, since it is a small difference of large terms.
    """
    (factors, terms, centres), count = variance.arrays, len(variance.centres)
    if count > MOST_CENTRES:
        raise GpenvError(
            f"The std of this model rests on {count:,} points, and C takes up to {MOST_CENTRES:,}. "
            "Fit a sparse model, such as dtc-me."
        )
    return DOUBLE.render(
        "variance.c",
        name=name,
        kernel=kernel_code(DOUBLE, name, factors, terms, len(centres)),
        centres=centres,
        triangles=variance.triangles,
        has_inner_factor=len(variance.inner_factor) > 0,
        has_unexplained=variance.has_unexplained,
    )
