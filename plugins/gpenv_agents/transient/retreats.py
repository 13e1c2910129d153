"""The way home when a plan is given up.

The fastest way may break a limit, since a plant can resonate, or first move the wrong way.
"""

import numpy as np

import gpenv
from gpenv.numerics import Array
from gpenv.safety import Outlook
from gpenv_agents.transient.trajectories import Point, Shape

_PACES = (1 / 2, 1 / 4, 1 / 8)  # of the slower ramps
_ALIKE = 1e-3  # of the start's margin: two ways within this are as good as each other


def last_point(plant: gpenv.Plant, inputs: Array) -> Point:
    """Where these samples end, and at what rates, held within the plant's bounds."""
    fall, rise = plant.max_changes
    return Point(np.clip(inputs[-1], plant.low, plant.high), np.clip(inputs[-1] - inputs[-2], -fall, rise))


def way_home(shape: Shape, outlook: Outlook, start: Point, checked: Array | None) -> Array:
    """The quickest way that the guards admit, or else the one that was `checked` with the plan.

    With neither, the plant must still go home, and takes the way that is expected to keep the most margin.
    """
    fastest = shape.retreat(start.inputs)
    if outlook.admits(fastest):
        return fastest

    def worst_margin(way: Array) -> float:
        return outlook.evidence(way).worst_margin

    if checked is not None and worst_margin(fastest) >= worst_margin(checked) - _ALIKE:
        return fastest
    slower = sorted([shape.way_back(start), *(shape.retreat(start.inputs, pace) for pace in _PACES)], key=len)
    for way in slower:
        if outlook.admits(way):
            return way
    ways = [fastest, *slower]
    if checked is not None:
        ways.insert(0, checked)
    return max(ways, key=worst_margin)
