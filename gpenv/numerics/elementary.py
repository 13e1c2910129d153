"""Elementary functions as branch-free polynomials, good to a few ulp.

A call to libm is scalar, and stops the loop around it from vectorising. These inline instead.
"""

import math
from typing import Any

import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

from gpenv.numerics.jit import scalar

# Taylor coefficients, lowest power first.
_EXP = tuple(1 / math.factorial(k) for k in range(14))
_EXPM1 = _EXP[1:]
_SIN = tuple((-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(11))
_ATANH = tuple(1 / (2 * k + 1) for k in range(11))
_ASIN = tuple(math.comb(2 * k, k) / 4**k / (2 * k + 1) for k in range(23))

_LN2 = math.log(2)
_LN2_HIGH = round(_LN2 * 2**32) / 2**32  # so short that a whole multiple of it is exact
_LN2_LOW = -4.2009150726810846e-11  # ln 2 less that
_SHIFT = 2.0**52  # added to a small whole number, it puts that number in the lowest bits
_SHIFT_BITS = int(np.float64(_SHIFT).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@intrinsic  # type: ignore[untyped-decorator]
def _polynomial(_: Any, coefficients: Any, x: Any) -> Any:
    """Horner's rule, written out: a loop that the compiler left rolled would not vectorise.

    The odd and the even powers make two chains, which the processor runs side by side.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def horner(values: list[Any], at: Any) -> Any:
            if len(values) == 1:
                return values[0]
            product = builder.fmul(horner(values[1:], at), at, flags=["contract"])
            return builder.fadd(product, values[0], flags=["contract"])

        (first, *rest), at = cgutils.unpack_tuple(builder, arguments[0]), arguments[1]
        square = builder.fmul(at, at)
        return horner([first, horner(rest[::2], square), horner(rest[1::2], square)], at)

    return x(coefficients, x), emit


@scalar
def exp(x: float) -> float:
    """e^x for x up to 709. Below -708, where it would be subnormal, it is 0."""
    k = np.rint(x * (1 / _LN2))
    rest = (x - k * _LN2_HIGH) - k * _LN2_LOW
    power_of_two = np.int64(np.float64(k + (_SHIFT + 1023)).view(np.int64) << 52).view(np.float64)
    value: float = _polynomial(_EXP, rest) * power_of_two
    return 0.0 if x < -708.0 else value


@scalar
def expm1(x: float) -> float:
    """e^x - 1, for x up to 0."""
    value: float = x * _polynomial(_EXPM1, x) if x > -0.3 else exp(x) - 1.0
    return value


@scalar
def log1p(x: float) -> float:
    """log(1 + x) for finite x >= 0. With 1 + x = 2^k m and m near 1, log m = 2 atanh((m - 1) / (m + 1))."""
    bits = np.float64(1.0 + x).view(np.int64)
    k = (bits - _ROOT_HALF_BITS) >> 52
    excess = x if k == 0 else np.int64(bits - (k << 52)).view(np.float64) - 1.0
    ratio = excess / (excess + 2.0)
    exponent = np.int64(k + _SHIFT_BITS).view(np.float64) - _SHIFT
    value: float = exponent * _LN2 + 2.0 * ratio * _polynomial(_ATANH, ratio * ratio) + 0.0 * x  # keeps a NaN
    return value


@scalar
def sinpi(x: float) -> float:
    """sin(πx)."""
    k = np.rint(x)
    rest = x - k
    value: float = rest * _polynomial(_SIN, rest * rest)
    return value if k == 2.0 * np.rint(0.5 * k) else -value


@scalar
def arcsin(x: float) -> float:
    """arcsin x. Past ½ it uses arcsin x = π/2 - 2 arcsin √((1 - x) / 2)."""
    size = abs(x)
    near = size <= 0.5
    square = size * size if near else 0.5 - 0.5 * size
    series = (size if near else math.sqrt(square)) * _polynomial(_ASIN, square)
    return math.copysign(series if near else 0.5 * math.pi - 2.0 * series, x)
