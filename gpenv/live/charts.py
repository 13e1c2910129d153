"""The geometry of the page's pictures, in shares of their width and height from the top left."""

import itertools
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from gpenv.agents.agent import Agent
from gpenv.numerics import Array, Indices
from gpenv.plants.parts import Choice, Input, Response, ends_of
from gpenv.plants.plant import Plant
from gpenv.report.model_plots import through

_COLUMNS = 150  # of a course, so that its size does not grow with the campaign
_CELLS = 48  # along each input of the safe region
_MOST_DOTS = 300  # the last measurements, in the safe region


class Course(NamedTuple):
    """A response, one measurement after the other; or the last measurement of a trace, point after point."""

    response: Response
    last: float
    is_over: bool
    dots: list[tuple[float, float, bool]]  # and whether it is over a limit
    limits: list[tuple[float, float]]  # the height and the value
    ticks: list[tuple[float, float]]
    remark: str = ""


def _extremes(values: Array) -> Indices:
    """The lowest and the highest row of each column, so that thinning hides no violation."""
    columns = np.array_split(np.flatnonzero(np.isfinite(values)), _COLUMNS)
    ends = [rows[end(values[rows])] for rows in columns if len(rows) for end in (np.argmin, np.argmax)]
    return np.unique(np.array(ends, dtype=np.intp))


def course(response: Response, values: Array) -> Course:
    rows, limits = _extremes(values), ends_of(response)
    shown = [*values[rows], *limits] or [0.0]
    padding = 0.08 * (np.ptp(shown) or abs(shown[0]) or 1.0)
    low, high = min(shown) - padding, max(shown) + padding
    below = -np.inf if response.low is None else response.low
    above = np.inf if response.high is None else response.high
    is_over = (values < below) | (values > above)
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high) if len(rows) else []

    def height(value: float) -> float:
        return float((high - value) / (high - low))

    return Course(
        response=response,
        last=values[-1] if len(values) else np.nan,
        is_over=bool(is_over[-1:].any()),
        dots=[((row + 0.5) / len(values), height(values[row]), is_over[row]) for row in rows],
        limits=[(height(limit), limit) for limit in limits],
        ticks=[(height(tick), tick) for tick in ticks if low <= tick <= high],
    )


def courses(plant: Plant, readings: Array) -> list[Course]:
    """That of each response. A trace has two: its worst values, and its last measurement."""
    found = []
    for response, values in zip(plant.responses, plant.layout.worst(readings).T, strict=True):
        by_step = course(response, values)
        found.append(by_step._replace(remark="worst point of each measurement") if response.length else by_step)
        if response.length and len(readings):
            by_point = course(response, plant.values_of(response.name, readings[-1]))
            found.append(by_point._replace(last=by_step.last, is_over=by_step.is_over, remark="the last trace"))
    return found


class Region(NamedTuple):
    """A slice of the safe region. It has one input twice if the plant has no other."""

    across: Input
    up: Input
    bars: list[tuple[float, float, float, float]]  # left, top, width and height of each safe stretch
    dots: list[tuple[float, float, bool]]
    marks: dict[str, tuple[float, float]]
    held: dict[str, float | str]  # the other inputs


def _places(plant: Plant, X: Array, across: int, up: int) -> list[tuple[float, float]]:
    """Each text of a choice stands in the middle of its own band."""
    U = plant.to_unit(X).clip(0, 1)
    for column, signal in enumerate(plant.inputs):
        if isinstance(signal, Choice):
            U[:, column] = (X[:, column] + 0.5) / len(signal.choices)
    return [(u[across], 0.5 if across == up else 1 - u[up]) for u in U]


def region(agent: Agent, point: Array, across: int, up: int, marks: dict[str, Array]) -> Region:
    """What is held safe along two inputs, with the others as at the point."""
    plant, history, centres = agent.plant, agent.history, (np.arange(_CELLS) + 0.5) / _CELLS
    heights = [0.5] if across == up else centres[::-1]
    U = np.array(list(itertools.product(heights, centres)))
    safe = agent.is_safe(through(agent, point, [up, across], U)).reshape(len(heights), _CELLS)
    bars = []
    for row, cells in enumerate(safe):
        edges = np.flatnonzero(np.diff(cells, prepend=False, append=False)).reshape(-1, 2) / _CELLS
        bars += [(left, row / len(safe), right - left, 1 / len(safe)) for left, right in edges]
    dots = zip(
        _places(plant, history.inputs[-_MOST_DOTS:], across, up), history.violated_since()[-_MOST_DOTS:], strict=True
    )
    shown = plant.input_names[across], plant.input_names[up]
    return Region(
        across=plant.inputs[across],
        up=plant.inputs[up],
        bars=bars,
        dots=[(*place, is_over) for place, is_over in dots],
        marks={name: _places(plant, x[None], across, up)[0] for name, x in marks.items()},
        held={name: value for name, value in plant.named(point).items() if name not in shown},
    )
