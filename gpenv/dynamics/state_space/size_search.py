"""A best-first search through the sizes of a `System`, led by held-out errors."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gpenv.dynamics.state_space import growth
from gpenv.dynamics.state_space.descent import Fit
from gpenv.dynamics.validation.held_out import Folds, Trial

_SCORE_GAIN = 0.04  # the share of the score that a turn must remove, to count as progress
_BEHIND, _GAIN_FROM_BEHIND = 1.3, 0.3  # a search whose score is so many times the best of all must remove that share
_MISFIT_GAIN = 0.04  # by which a system must beat the best of its size, to be grown in its place
_LEAP = 0.2  # the gain in `misfit` from a curve, after which no states are tried beside it
_ALWAYS_GROWN = ((1, 0), (2, 0))  # sizes: the states that a linear fit adds beyond them may stand in for a curve
_CURVE, _REAL_POLE, _COMPLEX_PAIR = 0, 1, 2  # the ways to grow, as the numbers of states that they add


class Node(NamedTuple):
    """A system in the search."""

    fits: list[Fit]  # one for each fold
    trial: Trial

    @property
    def size(self) -> tuple[int, int]:
        """The numbers of states and of curves."""
        return self.fits[0].system.plant_states, len(self.fits[0].system.curves)

    @property
    def misfit(self) -> float:
        return float(np.mean([fit.misfit for fit in self.fits]))

    @property
    def priority(self) -> float:
        """The lowest is grown next. A first curve may fit well, and yet need a second before it predicts well."""
        return self.misfit + math.log(self.trial.score)


class Size(NamedTuple):
    """The size that the user asks for. None leaves that part open, up to its limit."""

    states: int | None
    curves: int | None
    most_states: int
    most_curves: int

    def allows(self, states: int, curves: int) -> bool:
        most_states = self.most_states if self.states is None else self.states
        most_curves = self.most_curves if self.curves is None else self.curves
        return states <= most_states and curves <= most_curves

    def lacking(self, states: int, curves: int) -> int:
        """How many states and curves a system of this size still needs."""
        return max((self.states or 0) - states, 0) + max((self.curves or 0) - curves, 0)


def trials(
    folds: Folds, roots: list[Fit], wanted: Size, assess: Callable[[list[Fit]], Trial], patience: int,
    random: np.random.Generator,
) -> Iterator[Trial]:  # fmt: skip
    """The trials that have the wanted size. The best system that has not been grown yet is grown next, in each way.

    It ends after `patience` such turns without progress for each output, since a new part may help only one of them.
    """
    roots = [growth.refined(fit) for fit in roots]
    first = Node(roots, assess(roots))
    frontier = [first]
    misfits = {first.size: first.misfit}  # the least of each size
    best, idle = math.inf, 0  # the best score, and the turns since the last progress
    if not wanted.lacking(*first.size):
        yield first.trial
    outputs = roots[0].system.outputs
    ways = (_REAL_POLE, _COMPLEX_PAIR, _CURVE) if outputs == 1 else (_CURVE, _REAL_POLE, _COMPLEX_PAIR)
    while frontier and idle < patience * outputs and not roots[0].is_overdue:
        frontier.sort(key=lambda node: (node.size not in _ALWAYS_GROWN, wanted.lacking(*node.size), node.priority))
        parent, before = frontier.pop(0), best
        for states in ways:
            adds_curve = states == _CURVE
            size = parent.size[0] + states, parent.size[1] + int(adds_curve)
            is_known = size in misfits and not size[1]  # a linear fit comes out the same from any start
            if is_known or roots[0].is_overdue or not wanted.allows(*size):
                continue
            fits = [growth.grown(fit, states, random) for fit in parent.fits]
            child = Node(fits, assess(fits))
            if child.misfit < misfits.get(size, math.inf) - _MISFIT_GAIN:
                misfits[size] = child.misfit
                frontier = [child, *(node for node in frontier if node.size != size)]
            if not wanted.lacking(*size):
                yield child.trial
                best = min(best, child.trial.score)
            if outputs > 1 and adds_curve and child.misfit < parent.misfit - _LEAP:
                break  # several outputs need many curves, and there is no time to try more states beside each
        least_gain = _SCORE_GAIN if best < _BEHIND * folds.best_score else _GAIN_FROM_BEHIND
        has_gained = best < (1 - least_gain / outputs) * before
        if has_gained or best == math.inf:  # no turn counts until the wanted size is reached
            idle = 0
        else:
            idle += 1
