"""The moves of a search that keeps products of sums."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gpenv import kernels as k
from gpenv.discovery.structures import Moves, Structure, Term, expanded, has_bracket, is_allowed, is_bracket
from gpenv.numerics import Array

_MOST_BRACKETS = 3  # of each number of terms, that one round tries


class NestedMoves(Moves):
    """The plain moves, and those that make and grow brackets, whose terms share their hyperparameters."""

    def _with_brackets(self, term: Term, bases: list[Any]) -> Iterator[Term]:
        """The terms in which one factor of a product, or a bracket, gains a summand of a tenth of its size."""
        if len(term) <= 1:
            return
        for place, factor in enumerate(term):
            bracket = factor if is_bracket(factor) else ((factor,),)
            size = sum(map(self._size, bracket)) / 10
            for base in bases:
                summand = replace(base, variance=size / self._size((replace(base, variance=1.0),)))
                yield *term[:place], (*bracket, (summand,)), *term[place + 1 :]

    def _split(self, term: Term) -> Iterator[Term]:
        """The terms in which two of three or more factors become a sum. A rational quadratic among them becomes SE."""
        if len(term) <= 2:
            return
        size = self._size(term)
        for places in itertools.combinations(range(len(term)), 2):
            summands = [term[place] for place in places]
            smooth = [
                k.SE(f.lengthscale, columns=f.columns) if isinstance(f, k.RationalQuadratic) else f for f in summands
            ]
            rest = tuple(factor for place, factor in enumerate(term) if place not in places)
            yield tuple(self._sized((factor,), size / 2) for factor in smooth), *self._sized(rest, 1.0)

    def _factored(self, first: Term, second: Term) -> Iterator[Term]:
        """The terms in which two plain terms share a factor that they have alike: a b + a' c becomes (b + c) a."""
        for (i, own), (j, other) in itertools.product(enumerate(first), enumerate(second)):
            if (type(own), own.columns) == (type(other), other.columns):
                summands = (
                    (first[:i] + first[i + 1 :], self._size(first)),
                    (second[:j] + second[j + 1 :], self._size(second)),
                )
                yield tuple(self._sized(*summand) for summand in summands), *self._sized((own,), 1.0)

    def following(self, structure: Structure, residuals: Array, noise: float) -> list[Structure]:
        nested = tuple(term for term in structure if has_bracket(term))
        plain = tuple(term for term in structure if not has_bracket(term))
        bases = [base for column in self._columns for base, _ in self._bases(column, residuals, noise)]
        found = [(*nested, *each) for each in super().following(plain, residuals, noise)]
        for place, term in enumerate(structure):
            rest = structure[:place] + structure[place + 1 :]
            found += [(*rest, new) for new in self._with_brackets(term, bases)]
            if has_bracket(term):
                found += [rest, (*rest, *expanded((term,)))]
            else:
                found += [(*rest, new) for new in self._split(term)]
        for count in range(2, len(plain) + 1):
            for places in itertools.islice(itertools.combinations(range(len(plain)), count), _MOST_BRACKETS):
                rest = tuple(term for place, term in enumerate(plain) if place not in places)
                bracket = tuple(plain[place] for place in places)
                found += [(*nested, *rest, (bracket, replace(base, variance=1.0))) for base in bases]
                if count == 2:
                    found += [(*nested, *rest, new) for new in self._factored(*bracket)]
        return list(filter(is_allowed, found))
