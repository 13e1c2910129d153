"""A kernel as a sum of products of factors, each on one input, and the moves from one such sum to the next.

In a nested search a factor may also be a bracket, which is such a sum itself.
"""

import functools
import itertools
import math
import operator
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from gpenv import kernels as k
from gpenv.discovery import periods
from gpenv.numerics import Array, Indices

Term = tuple[Any, ...]
Structure = tuple[Term, ...]

GATES = (k.Before, k.After)
# Beside a term's variance. The other factors have two.
_PARAMETERS: dict[type, int] = {k.Constant: 0, k.White: 0, k.SE: 1, k.Linear: 1}
_MOST_FACTORS = 14
_FLAT = 100  # spans of the data, in the length scale of a factor that does nothing
_CENTRES = (-1.5, -0.6, -0.25, 0.0, 0.5, 1.0, 1.5)  # of a linear factor, as shares of the way through the data


def is_bracket(factor: Any) -> bool:
    return isinstance(factor, tuple)


def has_bracket(term: Term) -> bool:
    return any(map(is_bracket, term))


def expanded(structure: Structure) -> Structure:
    """The structure with its brackets multiplied out."""
    terms = []
    for term in structure:
        choices = [expanded(factor) if is_bracket(factor) else [(factor,)] for factor in term]
        terms += [tuple(itertools.chain(*parts)) for parts in itertools.product(*choices)]
    return tuple(terms)


def kernel_of(structure: Structure) -> k.Kernel:
    terms = [functools.reduce(operator.mul, (kernel_of(f) if is_bracket(f) else f for f in term)) for term in structure]
    kernel: k.Kernel = functools.reduce(operator.add, terms) if terms else k.Constant()
    return kernel


def column_of(factor: Any) -> int:
    return int(factor.columns[0]) if factor.columns else -1


def refilled(structure: Structure, kernel: k.Kernel, X: Array) -> Structure:
    """With that kernel's hyperparameters. A gate's centre moves to its changepoint, and a flat factor goes."""

    def centred(factor: Any) -> Any:
        if not isinstance(factor, GATES):
            return factor
        gate: Any = factor
        return replace(gate, centre=gate.centre + gate.lengthscale * math.log(gate.odds), odds=1.0)

    def pruned(term: Term) -> Term:
        kept = [
            f for f in term if not (isinstance(f, k.SE) and vars(f)["lengthscale"] > _FLAT * np.ptp(X[:, column_of(f)]))
        ]
        first, *rest = [replace(f, variance=1.0) for f in kept or term]
        return replace(first, variance=math.prod(f.variance for f in term)), *rest

    def filled(term: Term) -> Term:
        parts = tuple(tuple(map(filled, f)) if is_bracket(f) else next(factors) for f in term)
        return parts if has_bracket(term) else pruned(parts)

    factors = map(centred, kernel.factors)
    return tuple(map(filled, structure))


def is_plain(structure: Structure, X: Array) -> bool:
    """False if a factor mimics a trend or noise, which would give a misleading sentence."""

    def plain(factor: Any) -> bool:
        x = X[:, column_of(factor)]
        if isinstance(factor, k.Periodic):
            return bool(vars(factor)["period"] < np.ptp(x) / 1.5)
        if type(factor) in GATES:
            return bool(x.min() < factor.centre < x.max() and factor.lengthscale < np.ptp(x) / 12)
        return type(factor) is not k.SE or bool(vars(factor)["lengthscale"] > np.median(np.diff(np.unique(x))) / 3)

    return all(map(plain, itertools.chain(*expanded(structure))))


def _repeats(term: Term) -> bool:
    """Whether it has two smooth factors, or two gates, on one input."""
    kinds = {k.SE: "smooth", k.RationalQuadratic: "smooth", k.Before: "gate", k.After: "gate"}
    found = [(kind, column_of(f)) for f in term for known, kind in kinds.items() if isinstance(f, known)]
    return len(set(found)) < len(found)


def parameter_count(structure: Structure) -> int:
    """Those that change the fit, with the mean and the noise."""
    lines = sum([*map(type, term)] == [k.Linear] for term in structure)  # the mean takes up their centres
    return 2 + _own_parameters(structure) - lines


def _own_parameters(structure: Structure) -> int:
    """A bracket's size is that of its term, and does not count again."""
    factors = itertools.chain(*structure)
    return len(structure) + sum(
        _own_parameters(f) - 1 if is_bracket(f) else _PARAMETERS.get(type(f), 2) for f in factors
    )


def outline(structure: Structure) -> str:
    """Without the hyperparameters, and with the inputs counted from 1, as in "Periodic1 * SE1 + SE2"."""

    def name(factor: Any) -> str:
        if is_bracket(factor):
            return f"({outline(factor)})"
        return f"{type(factor).__name__.removeprefix('Centred')}{column_of(factor) + 1 or ''}"

    return " + ".join(sorted(" * ".join(sorted(map(name, term))) for term in structure)) or "White"


class Moves:
    """Additions, multiplications, replacements, removals and changepoints, with first values that suit the data."""

    def __init__(self, X: Array, y: Array, rows: Indices) -> None:
        """Those `rows` are searched, and all show the periods."""
        self._X, self._variance, self._low, self._span = X[rows], float(y.var()), X.min(axis=0), np.ptp(X[rows], axis=0)
        self._columns: list[int] = np.flatnonzero(self._span).tolist()
        self._cycles = {column: periods.cycles(X[:, column], y, 2) for column in self._columns}
        self._jumps = {column: periods.jump(X[rows, column], y[rows]) for column in self._columns}

    def _size(self, term: Term) -> float:
        return float(kernel_of((term,)).diagonal(self._X).mean())

    def _sized(self, term: Term, variance: float) -> Term:
        """The first factor carries the variance."""
        first, *rest = [replace(f, variance=1.0) for f in term if not isinstance(f, k.Constant)] or [k.Constant(1.0)]
        return replace(
            first, variance=max(variance, 1e-9 * self._variance) / max(self._size((first, *rest)), 1e-9)
        ), *rest

    def _linear(self, column: int, share: float) -> k.Linear:
        return k.Linear(self._span[column], centre=self._low[column] + share * self._span[column], columns=[column])

    def _bases(self, column: int, residuals: Array, noise: float) -> list[tuple[Any, float]]:
        """Each with the variance that it would have as a term of its own."""
        span, on, large = self._span[column], [column], self._variance / 2
        cycles = periods.distinct([*self._cycles[column], *periods.cycles(self._X[:, column], residuals, 1)])
        return [
            (k.SE(span / 2, columns=on), large),
            (k.SE(span / 30, columns=on), noise),
            (k.RationalQuadratic(span / 10, alpha=1.0, columns=on), math.sqrt(noise * large)),
            (self._linear(column, -0.6), large),
            *((k.CentredPeriodic(1.0, period=period, columns=on), variance) for period, variance in cycles),
        ]

    def _changed(self, term: Term, bases: dict[int, list[tuple[Any, float]]]) -> Iterator[Term]:
        yield from ((*term, base) for base, _ in itertools.chain(*bases.values()))
        for place, factor in enumerate(term):
            rest, column = term[:place] + term[place + 1 :], column_of(factor)
            others = [base for base, _ in bases.get(column, [])]
            if isinstance(factor, k.Linear):
                others = [*others, *(self._linear(column, share) for share in _CENTRES if rest)]
            if isinstance(factor, k.SE):
                others.append(k.RationalQuadratic(factor.lengthscale, alpha=2.0, columns=[column]))
                yield *rest, *[self._linear(column, -0.6)] * 2
            yield from ((*rest, other) for other in others)
            yield rest

    def _changepoints(self, structure: Structure, noise: float) -> Iterator[Structure]:
        for column, (centre, width) in self._jumps.items():
            yield *structure, self._sized((k.After(width / 8, 1.0, centre, 1.0, columns=[column]),), self._variance)
        for column, share in itertools.product(self._columns, (0.3, 0.7)):
            width, centre = self._span[column] / 20, self._low[column] + share * self._span[column]
            before, after = (gate(width, 1.0, centre, 1.0, columns=[column]) for gate in GATES)
            yield *structure, self._sized((after,), self._variance)
            yield *structure, self._sized((k.White(), after if share > 0.5 else before), noise)
            for place, term in enumerate(structure):
                rest = structure[:place] + structure[place + 1 :]
                yield *rest, (*term, before if share > 0.5 else after)
                yield *rest, (*term, before), (*term, after)

    def following(self, structure: Structure, residuals: Array, noise: float) -> list[Structure]:
        """Every part that stays keeps its hyperparameters."""
        bases = {column: self._bases(column, residuals, noise) for column in self._columns}
        found = [(*structure, self._sized((base,), size)) for base, size in itertools.chain(*bases.values())]
        if not structure and len(bases) > 1:
            found.append((self._sized(tuple(each[0][0] for each in bases.values()), self._variance),))
        for place, term in enumerate(structure):
            rest, size = structure[:place] + structure[place + 1 :], self._size(term)
            found += [rest] + [(*rest, self._sized(new, size)) for new in self._changed(term, bases)]
        for column in self._columns:
            found.append((*structure, self._sized((k.White(), self._linear(column, -0.25)), noise)))
            decaying = [(base, bases[column][0][0], size) for base, size in bases[column][4:]]
            found += [(*structure, self._sized((cycle, decay), size)) for cycle, decay, size in decaying]
        found += self._changepoints(structure, noise)
        return list(filter(is_allowed, found))


def is_allowed(structure: Structure) -> bool:
    is_small = bool(structure) and len(kernel_of(structure).factors) <= _MOST_FACTORS
    return is_small and not any(map(_repeats, expanded(structure)))
