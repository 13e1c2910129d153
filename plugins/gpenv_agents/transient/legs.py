"""The legs that a cautious tour falls back on when no target can be reached straight on."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gpenv.numerics import Array
from gpenv_agents.transient.tour import Leg, Tour

_WAITS = np.array([0, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2])  # at the safe start, in settling times
_GENTLE_GAIN = 0.1  # of the start's margin, for which a slow probe is worth its time
_BISECTIONS = 7  # of a probe's size
# A probe is worth playing if it adds this much exposure, or goes where a margin is this uncertain.
_NEW_EXPOSURE, _UNCERTAINTY = 0.01, 0.02


def _way_home(tour: Tour) -> Array:
    return tour.rest(0).actions if tour.end is tour.shape.home else tour.shape.way_back(tour.end)


def _waits(tour: Tour) -> list[Array]:
    """The way home, followed by ever longer rests."""
    back = _way_home(tour)
    return [np.vstack([back, tour.rest(round(wait)).actions]) for wait in _WAITS * tour.outlook.settling]


def _outlook_after(tour: Tour, actions: Array) -> Any:
    return tour.outlook.after(actions) if len(actions) else tour.outlook


def from_home(tour: Tour, legs: Iterable[Leg]) -> Leg | None:
    """The first of these legs from the safe start that is safe on arriving there."""
    way_home = _way_home(tour)
    outlook = _outlook_after(tour, way_home)
    leg = next((leg for leg in legs if outlook.admits(tour.and_back(leg))), None)
    return None if leg is None else leg._replace(actions=np.vstack([way_home, leg.actions]))


def after_waiting(tour: Tour, legs: Iterable[Leg]) -> Leg | None:
    """The first of these legs from the safe start that a rest there makes safe, with the shortest such rest."""
    waits = _waits(tour)
    outlooks = [_outlook_after(tour, wait) for wait in waits]
    for leg in legs:
        path = tour.and_back(leg)
        if outlooks[-1].admits(path):
            wait = next(wait for wait, outlook in zip(waits, outlooks, strict=True) if outlook.admits(path))
            return leg._replace(actions=np.vstack([wait, leg.actions]))
    return None


def goes_farther(tour: Tour, leg: Leg) -> bool:
    """Whether the leg takes an input farther from the safe start than it has been."""
    outlook: Any = tour.outlook
    return bool(outlook.new_distance(leg.actions) > _NEW_EXPOSURE)


def probe(tour: Tour, choices: Iterable[tuple[Leg, Leg]]) -> Leg | None:
    """A safe, smaller copy of a leg from the safe start and of its way back, that teaches the most.

    Each of the `choices` has a brisk leg and a gentle one to a target. The latter is copied if it is much safer.
    """
    home, way_home = tour.shape.home, _way_home(tour)
    outlook = _outlook_after(tour, way_home)
    best, best_worth = None, 1.0
    for choice in choices:
        brisk, gentle = map(tour.and_back, choice)
        gain = outlook.evidence(gentle).worst_margin - outlook.evidence(brisk).worst_margin
        excursion = (gentle if gain > _GENTLE_GAIN else brisk) - home.inputs
        safe_size, unsafe_size = 0.0, 1.0
        for _ in range(_BISECTIONS):
            size = (safe_size + unsafe_size) / 2
            path = home.inputs + size * excursion
            evidence = outlook.evidence(path)
            if not outlook.passes(evidence):
                unsafe_size = size
                continue
            safe_size = size
            new_exposure = np.max(evidence.exposures - outlook.envelope.played)
            worth = max(new_exposure / _NEW_EXPOSURE, evidence.uncertainty / _UNCERTAINTY)
            if worth > best_worth:
                best, best_worth = path, worth
    return None if best is None else Leg(np.vstack([way_home, best]), home)
