"""The additive parts of a fitted kernel, in words."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpenv import kernels as k
from gpenv.discovery.structures import GATES, Term, column_of, kernel_of
from gpenv.numerics import Array

_TREND = 0.9  # the share of a smooth part's std that a parabola must explain


@dataclass(frozen=True)
class Component:
    """One term of the kernel. Call it with rows of inputs for its part of the predicted mean."""

    kind: str  # "trend", "periodic", "smooth", "step", "offset" or "noise"
    description: str
    kernel: k.Kernel
    columns: tuple[int, ...]
    std: float  # over the data, in the target's unit
    period: float | None
    _mean: k.Expansion = field(repr=False)

    def __call__(self, X: ArrayLike) -> Array:
        return self._mean(X)

    def summary(self) -> dict[str, Any]:
        cycle = {} if self.period is None else {"period": self.period}
        return {
            "kind": self.kind,
            "description": self.description,
            "kernel": repr(self.kernel),
            "std": self.std,
            **cycle,
        }


def _place(value: float, scale: float) -> str:
    """With digits down to a tenth of `scale`."""
    return f"{value:.{int(np.clip(2 + np.log10(abs(value) / scale + 1), 3, 12))}g}"


def _clause(factor: Any, name: str, x: Array, leads: bool) -> str:
    if isinstance(factor, k.Periodic):
        return f"repeats every {factor.period:.4g} in {name}"
    if isinstance(factor, GATES):
        gate: Any = factor
        side, place = type(gate).__name__.lower(), _place(gate.centre, max(gate.lengthscale, np.ptp(x) / 100))
        return f"is there only {side} {name} = {place}, with a change over about {4 * gate.lengthscale:.2g}"
    if isinstance(factor, k.Linear):
        centre = float(np.asarray(factor.centre))
        way = "grows" if centre <= x.min() else "shrinks" if centre >= x.max() else "shrinks and grows again"
        return f"is linear in {name}" if leads else f"{way} in size along {name}"
    length, scales = factor.lengthscale, ""
    if (alpha := getattr(factor, "alpha", None)) is not None:
        length, scales = length * min(np.sqrt(2 * alpha), 1.0), " and on longer scales"
    return f"{'varies' if leads else 'changes its shape'} over about {length:.3g} in {name}{scales}"


def _kind(term: Term, X: Array, values: Array) -> str:
    kinds, columns = set(map(type, term)), {column_of(factor) for factor in term}
    if kinds & {k.White, k.CentredPeriodic}:
        return "noise" if k.White in kinds else "periodic"
    if kinds & {*GATES} and len(columns) == 1:
        gates = kernel_of((tuple(f for f in term if isinstance(f, GATES)),)).diagonal(X) ** 0.5
        kinds = kinds & {*GATES} if np.ptp(values) and abs(np.corrcoef(gates, values)[0, 1]) > 0.98 else kinds
    if kinds <= {*GATES, k.Constant}:
        return "step" if kinds & {*GATES} else "offset"
    if len(columns) > 1 or len(np.unique(x := X[:, min(columns)])) < 3:
        return "trend" if kinds == {k.Linear} else "smooth"
    parabola = np.polynomial.Polynomial.fit(x, values, 2)(x)
    return "trend" if parabola.std() >= _TREND * values.std() and abs(np.corrcoef(x, values)[0, 1]) > 0.7 else "smooth"


def describe(term: Term, expansion: k.Expansion, X: Array, inputs: Sequence[str], target: str) -> Component:
    kernel = kernel_of((term,))
    mean = k.Expansion(expansion.centres, expansion.weights, kernel, k.Mean())
    kind, columns = _kind(term, X, values := mean(X)), tuple(sorted({column_of(factor) for factor in term} - {-1}))
    std = float(np.sqrt(kernel.diagonal(X).mean()) if kind == "noise" else values.std())
    factors = sorted(
        (f for f in term if f.columns), key=lambda f: (not isinstance(f, k.Periodic), isinstance(f, k.Linear))
    )
    leads = [
        kind not in ("noise", "periodic") and (not n or not isinstance(f, k.Linear)) for n, f in enumerate(factors)
    ]
    clauses = [
        _clause(f, inputs[column_of(f)], X[:, column_of(f)], lead) for f, lead in zip(factors, leads, strict=True)
    ]
    if kind == "trend" and len(columns) == 1 < len(term) and all(isinstance(f, k.Linear) for f in term):
        clauses = [f"is a polynomial of degree {len(term)} in {inputs[columns[0]]}"]
    size = f"spans {np.ptp(values):.3g} in {target}"
    if kind == "trend" and len(columns) == 1:
        change = values[np.argmax(X[:, columns[0]])] - values[np.argmin(X[:, columns[0]])]
        size = f"{'raises' if change > 0 else 'lowers'} {target} by {abs(change):.3g} across the data"
    subject = {"periodic": "A cycle", "smooth": "A smooth part", "offset": "An offset"}.get(kind, f"A {kind}")
    opening = f"Noise has a std of {std:.3g} in {target}." if kind == "noise" else f"{subject} {size}."
    period = float(factors[0].period) if kind == "periodic" else None
    return Component(
        kind, opening + f" It {', and '.join(clauses)}." * bool(clauses), kernel, columns, std, period, mean
    )
