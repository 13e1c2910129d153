"""An expansion as a C function."""

import numpy as np

from gpenv.export.syntax import Syntax
from gpenv.kernels import Expansion
from gpenv.numerics import Array
from gpenv.numerics import covariance as cov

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


def _factor(syntax: Syntax, name: str, row: Array, columns: int) -> tuple[str, str]:
    """Its definitions, and its value at x and z."""
    kind, variance, real = int(row[cov.KIND]), syntax.number(row[cov.VARIANCE]), syntax.real
    if kind not in _FORMULAS:
        return "", variance if kind == cov.CONSTANT else "0"
    step, profile = (text.replace("#", syntax.suffix) for text in _FORMULAS[kind])
    locations = f", *at = w + {columns}" if kind in _LOCALS else ""
    code = f"""{syntax.array(f"{name}_scales", row[cov.WEIGHTS :][: columns * (1 + (kind in _LOCALS))])}
static {real} {name}(const {real} *x, const {real} *z)
{{
    const {real} *w = {name}_scales{locations};
    {real} u = 0{_LOCALS.get(kind, "")};
    for (int k = 0; k < {columns}; k++)
        {step}
    return {variance} * {profile.format(shape=syntax.number(row[cov.SHAPE]))};
}}

"""
    return code, f"{name}(x, z)"


def function(syntax: Syntax, name: str, expansion: Expansion) -> str:
    """`static real name(const real *x)`, with its constants."""
    (factors, terms, centres, weights, polynomial), real = expansion.arrays, syntax.real
    d, count = centres.shape
    definitions, values = zip(*(_factor(syntax, f"{name}_k{f}", row, d) for f, row in enumerate(factors)), strict=True)
    kernel = " + ".join(" * ".join(values[f] for f in np.flatnonzero(term)) for term in terms)
    slope = f"c[{1 + d} + k]" if len(polynomial) > 1 + d else "0"
    curvature = f"""
        for (int j = 0; j < {d}; j++)
            slope += c[{1 + 2 * d} + k * {d} + j] * (x[j] - c[1 + j]);"""
    return f"""{"".join(definitions)}{syntax.array(f"{name}_centres", centres.T)}
{syntax.array(f"{name}_weights", weights)}
/* The mean function's offset, centre, slopes and curvatures. */
{syntax.array(f"{name}_polynomial", polynomial)}
static {real} {name}(const {real} *x)
{{
    const {real} *c = {name}_polynomial;
    {real} total = c[0];
    for (int k = 0; k < {d}; k++) {{
        {real} slope = {slope};
        if (!isfinite(x[k]))
            return NAN;{curvature if len(polynomial) > 1 + 2 * d else ""}
        total += slope * (x[k] - c[1 + k]);
    }}
    for (long j = 0; j < {count}; j++) {{
        const {real} *z = {name}_centres + j * {d};
        (void)z;
        total += {name}_weights[j] * ({kernel});
    }}
    return total;
}}

"""
