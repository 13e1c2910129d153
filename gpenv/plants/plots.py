"""A plant's signals and limits, as pictures."""

import math
from typing import Any, NamedTuple, cast

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import FigureBase
from matplotlib.ticker import MaxNLocator

from gpenv.figures import DATA, LIMIT
from gpenv.numerics import Array, Indices, Mask
from gpenv.plants.layout import room
from gpenv.plants.parts import Choice, Input, Response, ends_of
from gpenv.plants.plant import Plant

_TIME_UNITS = [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)]
MOST_INPUTS = 6  # past that the panels are too small to read
_TRACES_IN_A_ROW = 3
TRACE_HEIGHT = 2.4  # inches, of a row of traces
_MOST_CURVES = 100  # of a trace, evenly spaced. The last, and any that is over a limit, are drawn besides
_AGES = ListedColormap(colormaps["Blues"](np.linspace(0.25, 1, 256)))


def label(signal: Input | Response) -> str:
    return f"{signal.name} ({signal.unit})" if signal.unit else signal.name


def label_of_value(signal: Input | Response) -> str:
    """The label of one value for each measurement."""
    return f"{label(signal)},\nworst" if getattr(signal, "length", None) else label(signal)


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
    """Each response with its limits, step by step; on a dynamic plant over time, and under the inputs.

    A trace stands for its worst value.
    """
    course = _COURSES[plant.kind](plant, len(responses))
    rows: list[tuple[Input | Response, Array]] = list(zip(course.inputs, inputs.T, strict=False))
    rows += zip(plant.responses, plant.layout.worst(responses).T, strict=True)
    panels = figure.subplots(len(rows), sharex=True, squeeze=False)[:, 0]
    for axes, (signal, values) in zip(panels, rows, strict=True):
        axes.plot(course.positions, values, course.style, color=DATA, markersize=4, linewidth=0.8)
        if violated is not None:
            axes.plot(course.positions[violated], values[violated], "x", color=LIMIT)
        if isinstance(signal, Response):
            draw_limits(axes, signal)
        axes.set_ylabel(label_of_value(signal))
    panels[-1].set_xlabel(course.title)
    are_steps = course.positions.dtype.kind == "i"
    panels[-1].xaxis.set_major_locator(MaxNLocator("auto", integer=are_steps, steps=[1, 2, 5, 10]))


def rows_of_traces(plant: Plant) -> int:
    """How many rows of panels the plant's traces take."""
    return math.ceil(len(plant.layout.traces) / _TRACES_IN_A_ROW)


def trace_panels(figure: FigureBase, plant: Plant) -> dict[str, Any]:
    """Empty axes for each trace, by its name, with its limits and labels."""
    traces, panels = plant.layout.traces, {}
    for place, (name, trace) in enumerate(traces.items(), 1):
        axes = figure.add_subplot(rows_of_traces(plant), min(len(traces), _TRACES_IN_A_ROW), place)
        axes.set(xlabel="point", ylabel=label(trace))
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        for bound in ends_of(trace):
            axes.axhline(bound, color=LIMIT, linestyle="--", linewidth=1)
        panels[name] = axes
    return panels


def draw_traces(figure: FigureBase, plant: Plant, responses: Array) -> None:
    """Each measurement of each trace as a curve against its limits, the later the darker. A cross is over a limit."""
    count, panels = len(responses), trace_panels(figure, plant)
    ages = ScalarMappable(Normalize(1, max(count, 2)), _AGES)
    spaced = np.isin(np.arange(count), np.linspace(0, count - 1, _MOST_CURVES).round())
    for name, axes in panels.items():
        curves = plant.values_of(name, responses)
        points, is_over = np.arange(1, curves.shape[1] + 1), room(plant.layout.traces[name], curves) < 0
        for row in np.flatnonzero(spaced | is_over.any(axis=1)):
            axes.plot(points, curves[row], color=_AGES(row / max(count - 1, 1)), linewidth=0.7)
        axes.plot(points[np.nonzero(is_over)[1]], curves[is_over], "x", color=LIMIT, markersize=4)
    figure.colorbar(ages, ax=list(panels.values()), label="step", ticks=MaxNLocator(5, integer=True), pad=0.02)


def above_traces(figure: FigureBase, plant: Plant, responses: Array, height: float) -> FigureBase:
    """Draws any traces at the foot of the figure, and gives the rest of it, which is to be so many inches high."""
    if not plant.layout.traces:
        return figure
    rest, foot = figure.subfigures(2, height_ratios=[height, TRACE_HEIGHT * rows_of_traces(plant)], squeeze=False)[:, 0]
    draw_traces(foot, plant, responses)
    return cast(FigureBase, rest)
