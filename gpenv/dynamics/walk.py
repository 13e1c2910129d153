"""A walk through the sizes of a `System`, led by held-out errors."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gpenv.dynamics import growth
from gpenv.dynamics.held_out import Folds, Trial
from gpenv.dynamics.output_error import Fit

_GAIN = 0.04  # of the score: less is no progress
_LEAP = 0.2  # in `misfit`
_SEEDS = ((1, 0), (2, 0))  # sizes that are always grown: what a linear fit adds beyond them may stand in for a curve
_BEHIND, _GAIN_FROM_BEHIND = 1.3, 0.3  # a walk whose score is so many times another's must gain more


class Node(NamedTuple):
    fits: list[Fit]  # one for each fold
    trial: Trial

    @property
    def size(self) -> tuple[int, int]:
        return self.fits[0].system.states, len(self.fits[0].system.curves)

    @property
    def misfit(self) -> float:
        return float(np.mean([fit.misfit for fit in self.fits]))

    @property
    def prospect(self) -> float:
        """The lowest is grown next. A first curve may fit well, and yet need a second before it predicts well."""
        return self.misfit + math.log(self.trial.score)


class Wanted(NamedTuple):
    """A size, of which None leaves that part open."""

    states: int | None
    curves: int | None
    most_states: int
    most_curves: int

    def allows(self, states: int, curves: int) -> bool:
        most_states = self.most_states if self.states is None else self.states
        return states <= most_states and curves <= (self.most_curves if self.curves is None else self.curves)

    def lacking(self, states: int, curves: int) -> int:
        return max((self.states or 0) - states, 0) + max((self.curves or 0) - curves, 0)


def walk(
    folds: Folds, roots: list[Fit], wanted: Wanted, assess: Callable[[list[Fit]], Trial], patience: int,
    random: np.random.Generator,
) -> Iterator[Trial]:  # fmt: skip
    """The trials that have the wanted size. The best system that has not been grown yet is grown next, in each way.

    It ends after `patience` such turns without progress for each output, since a new part may help only one of them.
    """
    roots = [growth.refined(fit) for fit in roots]
    first = Node(roots, assess(roots))
    frontier, misfits, best, idle = [first], {first.size: first.misfit}, math.inf, 0
    if not wanted.lacking(*first.size):
        yield first.trial
    outputs = roots[0].system.outputs
    while frontier and idle < patience * outputs and not roots[0].is_overdue:
        frontier.sort(key=lambda node: (node.size not in _SEEDS, wanted.lacking(*node.size), node.prospect))
        parent, before = frontier.pop(0), best
        for states in (1, 2, 0) if outputs == 1 else (0, 1, 2):
            size = parent.size[0] + states, parent.size[1] + (not states)
            is_known = size in misfits and not size[1]  # a linear fit comes out the same from any start
            if is_known or roots[0].is_overdue or not wanted.allows(*size):
                continue
            fits = [growth.grown(fit, states, random) for fit in parent.fits]
            child = Node(fits, assess(fits))
            if child.misfit < misfits.get(size, math.inf) - _GAIN:
                misfits[size] = child.misfit
                frontier = [child, *(node for node in frontier if node.size != size)]
            if not wanted.lacking(*size):
                yield child.trial
                best = min(best, child.trial.score)
            if outputs > 1 and not states and child.misfit < parent.misfit - _LEAP:
                break  # several outputs need many curves, and there is no time to try more states beside each
        least_gain = _GAIN if best < _BEHIND * folds.best_score else _GAIN_FROM_BEHIND
        idle = 0 if best == math.inf or best < (1 - least_gain / outputs) * before else idle + 1
