"""A plant's signals and limits, as pictures."""

from typing import Any

import numpy as np
from matplotlib.figure import FigureBase
from matplotlib.ticker import MaxNLocator

from gpenv.figures import DATA, LIMIT
from gpenv.numerics import Array, Mask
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


def draw_signals(
    figure: FigureBase, plant: Plant, inputs: Array, responses: Array, violated: Mask | None = None
) -> None:
    """Each response with its limits, step by step; on a dynamic plant over time, and under the inputs."""
    times, across = np.arange(1.0, len(responses) + 1), "step"
    rows: list[tuple[Input | Response, Array]] = list(zip(plant.responses, responses.T, strict=True))
    if plant.dt is not None:
        duration = len(times) * plant.dt
        unit, size = next(((unit, size) for unit, size in _TIME_UNITS if duration >= size), _TIME_UNITS[-1])
        times, across = times * plant.dt / size, f"time ({unit})"
        rows = [*zip(plant.inputs[:MOST_INPUTS], inputs.T, strict=False), *rows]
    panels = figure.subplots(len(rows), sharex=True, squeeze=False)[:, 0]
    for axes, (signal, values) in zip(panels, rows, strict=True):
        axes.plot(times, values, "." if plant.dt is None else "-", color=DATA, markersize=4, linewidth=0.8)
        if violated is not None:
            axes.plot(times[violated], values[violated], "x", color=LIMIT)
        if isinstance(signal, Response):
            draw_limits(axes, signal)
        axes.set_ylabel(label(signal))
    panels[-1].set_xlabel(across)
    panels[-1].xaxis.set_major_locator(MaxNLocator("auto", integer=plant.dt is None, steps=[1, 2, 5, 10]))
