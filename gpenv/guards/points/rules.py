"""The five guards of a setting. A step, the map and an answer all pass these, and differ in what each allows.

A margin here is a share of the start's.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from gpenv.guards.guard import Guard, refusing
from gpenv.numerics import Array, Mask


class StepEvidence(NamedTuple):
    """What is known of candidates for the next measurement: a row for each, and a column for each limit."""

    X: Array
    within_frontier: Mask
    new_ground: Array  # how far it lies beyond all measurements, as a mean over the directions
    distance: Array  # to the nearest measurement that has a verdict, on the unit box
    longest_step: Array  # from that measurement
    is_clear: Mask  # of the measurements that went wrong
    proved: Mask  # by every max_slope
    mean: Array  # of the margin
    std: Array
    noise: Array  # the std of a reading
    bound: Array  # the mean less ν widened std
    left: Array  # of the bound, once a predicted fall from the nearest measurement counts twice, and a rise is doubted
    buffer: Array  # for the noise, and for the errors nearby
    needed: Array  # the buffer, or a share of the nearest measurement's margin if that is more

    @classmethod
    def against(cls, X: Array, limits: int) -> "StepEvidence":
        """Evidence that the guards refuse, for rows of which nothing is known."""
        margins = {"mean": -1.0, "bound": -1.0, "left": -1.0, "std": 0.0, "noise": 0.0, "buffer": 0.0, "needed": 0.0}
        columns: dict[str, Any] = {name: np.zeros(len(X), bool) for name in ("within_frontier", "is_clear", "proved")}
        columns |= {name: np.zeros(len(X)) for name in ("new_ground", "distance", "longest_step")}
        columns |= {name: np.full((len(X), limits), value) for name, value in margins.items()}
        return cls(X=X, **columns)

    @classmethod
    def vouched(cls, X: Array, limits: int) -> "StepEvidence":
        """Evidence like that at the start, for rows that are safe on the user's word."""
        yes, whole = np.ones(len(X), dtype=bool), np.ones((len(X), limits))
        flags: dict[str, Any] = {"within_frontier": yes, "is_clear": yes, "proved": yes}
        return cls.against(X, limits)._replace(**flags, mean=whole, bound=whole, left=whole)

    def where(self, chosen: Mask) -> "StepEvidence":
        """The evidence on the chosen candidates."""
        return StepEvidence._make(column[chosen] for column in self)


class MapEvidence(NamedTuple):
    """What is known of points that are to be called safe or not."""

    X: Array
    within_frontier: Mask
    distance: Array
    longest_step: float
    is_clear: Mask
    proved: Mask
    left: Array  # the lower of the two models' bounds
    needed: float = 0.0


Evidence = StepEvidence | MapEvidence


def frontier(evidence: Evidence) -> Mask:
    """In no direction is the point farther beyond all measurements than they have earned."""
    return evidence.within_frontier


def step(evidence: Evidence) -> Mask:
    """Some measurement is near enough to speak for the point."""
    return evidence.distance <= evidence.longest_step


def neighbour(evidence: Evidence) -> Mask:
    """The point is nearer to a healthy measurement than to those that went wrong."""
    return evidence.is_clear


def slope(evidence: Evidence) -> Mask:
    """For each response with a `max_slope`, some measurement proves that the limit is kept."""
    return evidence.proved


def bound(evidence: Evidence) -> Mask:
    """Each margin keeps its room, even if the models are as wrong as they may be. A NaN keeps none."""
    return np.asarray(np.all(evidence.left >= evidence.needed, axis=1))


_RULES = frontier, step, neighbour, slope, bound
STEP_GUARDS = tuple(Guard(rule, steps_only=True) for rule in _RULES)
MAP_GUARDS = tuple(map(Guard, _RULES))


def step_refusals(guards: Iterable[Guard], evidence: StepEvidence | None) -> list[str]:
    """The names of the guards that refuse one point. There is no evidence until the start is measured: "start"."""
    return ["start"] if evidence is None else refusing(guards, evidence)
