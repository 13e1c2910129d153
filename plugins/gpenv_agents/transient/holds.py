"""Holds: one input stays away from the safe start until the plant has settled, so that steady states are learned."""

from typing import Any

import numpy as np

import gpenv
from gpenv.numerics import Array
from gpenv_agents.transient.tour import Leg, Tour

_LEVELS = (0.45, 0.75, 1.0, 1.0, 1.0)  # of the farthest safe hold, which each one moves nearer to the limit
_SETTLING_TIMES = 5  # of a hold, since a plant is often slower near its limit than near the start
_MOST_SAMPLES = 1.5  # of all holds together, times those of the run before them
_TARGETS_FOR_EACH = 4  # targets of the budget that pay for one hold, so that a small budget stays a short run
_LEAST_ROOM = 0.1  # of the range: a direction with less has nothing to teach
_BISECTIONS = 9  # of a hold's distance from the safe start


def next_hold(plant: gpenv.Plant, tour: Tour, budget: int, memory: dict[str, Any], samples: int) -> Leg | None:
    """The next of the `_LEVELS` above and below the safe start of each input, or None once all have been tried.

    The tour must end at the safe start. `memory` counts the holds of the run, which has had so many `samples`.
    """
    home = tour.shape.home.inputs
    offsets = np.vstack([np.diag(plant.high - home), np.diag(plant.low - home)])
    offsets = offsets[np.any(abs(offsets) >= _LEAST_ROOM * (plant.high - plant.low), axis=1)]
    levels = _LEVELS[: budget // (_TARGETS_FOR_EACH * len(offsets))]
    holds = [(level, offset) for level in levels for offset in offsets]
    if not tour.admits(tour.rest(1)):
        return None  # the plant has yet to recover, and the holds are kept for then
    for level, offset in holds[memory.get("holds", 0) :]:
        memory["holds"] = memory.get("holds", 0) + 1
        longest = memory.setdefault("longest_hold", int(_MOST_SAMPLES * samples / len(holds)))
        length = min(_SETTLING_TIMES * tour.outlook.settling, longest)
        share = level * _farthest(tour, offset, length)
        actions = _hold(tour, share * offset, length)
        if share > 0 and tour.outlook.admits(actions):
            return Leg(actions, tour.shape.home)
    return None


def _hold(tour: Tour, offset: Array, length: int) -> Array:
    shape, home = tour.shape, tour.shape.home.inputs
    level = home + offset
    rest = tour.rest(min(tour.outlook.settling, length) // 2).actions
    stay = np.tile(level, (length, 1))
    return np.vstack([rest, shape.gentle_ramp(home, level), stay, shape.gentle_ramp(level, home)])


def _farthest(tour: Tour, offset: Array, length: int) -> float:
    """The largest share of that offset from the safe start that may be held for so many samples."""
    safe, unsafe = 0.0, 1.0
    for _ in range(_BISECTIONS):
        share = (safe + unsafe) / 2
        if tour.outlook.admits(_hold(tour, share * offset, length)):
            safe = share
        else:
            unsafe = share
    return safe
