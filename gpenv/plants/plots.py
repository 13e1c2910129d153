"""A plant's signals and limits, as pictures."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import FigureBase
from matplotlib.ticker import MaxNLocator

from gpenv.figures import DATA, LIMIT
from gpenv.numerics import Array, Indices, Mask
from gpenv.plants.parts import Choice, Input, Response
from gpenv.plants.plant import Plant

_TIME_UNITS = [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)]
MOST_INPUTS = 6  # past that the panels are too small to read


def label(signal: Input | Response) -> str:
    return f"{signal.name} ({signal.unit})" if signal.unit else signal.name


def name_choices(axis: Any, signal: Input) -> None:
    """Puts the texts of a choice at their indices."""
    if isinstance(signal, Choice):
        axis.set_ticks(range(len(signal.choices)), signal.choices, parse_math=False)
        axis.axes.set(**{f"{axis.axis_name}lim": (-0.5, signal.high + 0.5)})


def draw_limits(axes: Any, response: Response) -> None:
    for bound in (response.low, response.high):
        if bound is not None:
            axes.axhline(bound, color=LIMIT, linestyle="--", linewidth=1)
            if axes.get_subplotspec().is_last_col():
                axes.annotate(" limit", (1, bound), xycoords=("axes fraction", "data"), color=LIMIT, va="center")


class _Course(NamedTuple):
    """How the signals of a plant are drawn, one measurement after the other."""

    positions: Array | Indices
    title: str
    style: str
    inputs: tuple[Input, ...]  # that are shown above the responses


def _by_step(plant: Plant, count: int) -> _Course:
    return _Course(np.arange(1, count + 1), "step", ".", ())


def _over_time(plant: Plant, count: int) -> _Course:
    seconds = np.arange(1, count + 1) * (plant.dt or 1.0)
    duration = seconds.max(initial=0.0)
    unit, size = next(((unit, size) for unit, size in _TIME_UNITS if duration >= size), _TIME_UNITS[-1])
    return _Course(seconds / size, f"time ({unit})", "-", tuple(plant.inputs[:MOST_INPUTS]))


_COURSES = {"stationary": _by_step, "dynamic": _over_time}


def draw_signals(
    figure: FigureBase, plant: Plant, inputs: Array, responses: Array, violated: Mask | None = None
) -> None:
    """Each response with its limits, step by step; on a dynamic plant over time, and under the inputs."""
    course = _COURSES[plant.kind](plant, len(responses))
    rows: list[tuple[Input | Response, Array]] = list(zip(course.inputs, inputs.T, strict=False))
    rows += zip(plant.responses, responses.T, strict=True)
    panels = figure.subplots(len(rows), sharex=True, squeeze=False)[:, 0]
    for axes, (signal, values) in zip(panels, rows, strict=True):
        axes.plot(course.positions, values, course.style, color=DATA, markersize=4, linewidth=0.8)
        if violated is not None:
            axes.plot(course.positions[violated], values[violated], "x", color=LIMIT)
        if isinstance(signal, Response):
            draw_limits(axes, signal)
        axes.set_ylabel(label(signal))
    panels[-1].set_xlabel(course.title)
    are_steps = course.positions.dtype.kind == "i"
    panels[-1].xaxis.set_major_locator(MaxNLocator("auto", integer=are_steps, steps=[1, 2, 5, 10]))
