"""The legs that a cautious tour falls back on when no target can be reached straight on."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gpenv.numerics import Array
from gpenv_agents.transient.tour import Leg, Tour

_WAITS = np.array([0, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2])  # at the safe start, in settling times
_BISECTIONS = 8  # of a probe's size
# A probe is worth playing if it adds this much exposure, or goes where a margin is this uncertain.
_NEW_EXPOSURE, _UNCERTAINTY = 0.01, 0.02


def _waits(tour: Tour) -> list[Array]:
    """The way home, followed by ever longer rests."""
    back = [] if tour.end is tour.shape.home else [tour.shape.way_back(tour.end)]
    return [np.vstack([*back, tour.rest(round(wait)).actions]) for wait in _WAITS * tour.outlook.settling]


def _outlook_after(tour: Tour, actions: Array) -> Any:
    return tour.outlook.after(actions) if len(actions) else tour.outlook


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


def probe(tour: Tour, legs: Iterable[Leg]) -> Leg | None:
    """A safe, smaller copy of one of these legs from the safe start and of its way back, that teaches the most."""
    home, way_home = tour.shape.home, _waits(tour)[0]
    outlook = _outlook_after(tour, way_home)
    best, best_worth = None, 1.0
    for leg in legs:
        excursion = tour.and_back(leg) - home.inputs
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
