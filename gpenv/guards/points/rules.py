"""The guards of a stationary plant: those of a step to a new point, and those of the map.

A margin here is a share of the start's. The allowances are taken from it in turn, and a guard refuses only what its own
allowance decides, so that `why_not` names the cause. `bound` stands under the others, and refuses a NaN.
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
    nearest_is_healthy: Mask
    towards_violation: Mask
    behind_missing: Mask
    proved: Mask  # by every max_slope
    mean: Array  # of the margin
    std: Array
    bound: Array  # the mean less ν widened std
    left: Array  # of the bound, once the predicted fall from the nearest measurement is counted a second time
    buffer: Array
    kept: Array  # the share of the nearest measurement's margin that must remain
    noise: Array  # the std of a reading

    @classmethod
    def against(cls, X: Array, limits: int) -> "StepEvidence":
        """Evidence that the guards refuse, for rows of which nothing is known."""
        flags = ("within_frontier", "nearest_is_healthy", "towards_violation", "behind_missing", "proved")
        margins = {"mean": -1.0, "std": 0.0, "bound": -1.0, "left": -1.0, "buffer": 0.0, "kept": 0.0, "noise": 0.0}
        columns: dict[str, Any] = {name: np.zeros(len(X), dtype=bool) for name in flags}
        columns |= {name: np.zeros(len(X)) for name in ("new_ground", "distance", "longest_step")}
        columns |= {name: np.full((len(X), limits), value) for name, value in margins.items()}
        return cls(X=X, **columns)

    @classmethod
    def vouched(cls, X: Array, limits: int) -> "StepEvidence":
        """Evidence like that at the start, for rows that are safe on the user's word."""
        yes, whole = np.ones(len(X), dtype=bool), np.ones((len(X), limits))
        flags: dict[str, Any] = {"within_frontier": yes, "nearest_is_healthy": yes, "proved": yes}
        return cls.against(X, limits)._replace(**flags, mean=whole, bound=whole, left=whole)

    def where(self, chosen: Mask) -> "StepEvidence":
        """The evidence on the chosen candidates."""
        return StepEvidence._make(column[chosen] for column in self)


class MapEvidence(NamedTuple):
    """What is known of points that are to be called safe or not."""

    X: Array
    distance: Array
    reach: float
    within_frontier: Mask
    nearest_is_healthy: Mask
    behind_missing: Mask
    proved: Mask
    bound: Array  # of the margin model
    map_bound: Array  # of the map model


def step_refusals(guards: Iterable[Guard], evidence: StepEvidence | None) -> list[str]:
    """The names of the guards that refuse one point. There is no evidence until the start is measured: "start"."""
    return ["start"] if evidence is None else refusing(guards, evidence)


def _for_every_limit(holds: Mask) -> Mask:
    return np.asarray(np.all(holds, axis=1))


def frontier(evidence: StepEvidence | MapEvidence) -> Mask:
    """In no direction is the point farther beyond all measurements than they have earned."""
    return evidence.within_frontier


def neighbour(evidence: StepEvidence | MapEvidence) -> Mask:
    """The nearest measurement neither failed nor was over a limit."""
    return evidence.nearest_is_healthy


def missing(evidence: StepEvidence | MapEvidence) -> Mask:
    """The point is not behind two missing readings. One may be chance, and two may be a dead sensor."""
    return ~evidence.behind_missing


def slope(evidence: StepEvidence | MapEvidence) -> Mask:
    """For each response with a `max_slope`, some measurement proves that the limit is kept."""
    return evidence.proved


def bound(evidence: StepEvidence | MapEvidence) -> Mask:
    """The lower confidence bound of each margin is on the safe side of the limit."""
    return _for_every_limit(evidence.bound >= 0)


def step(evidence: StepEvidence) -> Mask:
    """The point is within one step of the nearest measurement."""
    return evidence.distance <= evidence.longest_step


def violation(evidence: StepEvidence) -> Mask:
    """The point is no nearer to a violation than a healthy measurement already is: a cliff is not searched for."""
    return ~evidence.towards_violation


def fall(evidence: StepEvidence) -> Mask:
    """The bound stays safe if the margin falls twice as far as predicted, since margins steepen towards a limit."""
    return _for_every_limit((evidence.bound < 0) | (evidence.left >= 0))


def buffer(evidence: StepEvidence) -> Mask:
    """What is then left of the margin is outside the buffer along the limit."""
    return _for_every_limit((evidence.left < 0) | (evidence.left >= evidence.buffer))


def approach(evidence: StepEvidence) -> Mask:
    """What is then left is also a fair share of the nearest measurement's margin."""
    return _for_every_limit((evidence.left < 0) | (evidence.left >= evidence.kept))


def reach(evidence: MapEvidence) -> Mask:
    """Some measurement is near enough to speak for the point."""
    return evidence.distance <= evidence.reach


def boundary(evidence: MapEvidence) -> Mask:
    """The map model, which places a limit more exactly, agrees that the point is on the safe side."""
    return _for_every_limit(evidence.map_bound >= 0)


_STEP_RULES = frontier, step, neighbour, violation, missing, slope, bound, fall, buffer, approach
STEP_GUARDS = tuple(Guard(rule, steps_only=True) for rule in _STEP_RULES)
MAP_GUARDS = tuple(map(Guard, (frontier, reach, neighbour, missing, slope, bound, boundary)))
