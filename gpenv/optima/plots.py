"""The best value so far, a front and a map, as pictures."""

import itertools
import math
from typing import TYPE_CHECKING

import matplotlib
import numpy as np
from matplotlib.figure import Figure, FigureBase
from matplotlib.ticker import MaxNLocator

from gpenv.figures import DATA, LIMIT
from gpenv.optima.goal import Goal, measured
from gpenv.plants.history import History
from gpenv.plants.parts import Choice, Input, Response
from gpenv.plants.plant import Plant
from gpenv.plants.plots import MOST_INPUTS, label

if TYPE_CHECKING:
    import pandas

_GREY = "0.7"
_MOST_LINES, _COLUMNS = 8, 3


def _label(plant: Plant, name: str) -> str:
    signals: list[Input | Response] = [*plant.inputs, *plant.responses]
    return next(label(signal) for signal in signals if signal.name == name)


def as_text(value: float | str) -> str:
    """A cell of a map or a front, which may be a choice or be empty."""
    if isinstance(value, str):
        return value
    return "" if np.isnan(value) else f"{value:.4g}"


def draw_progress(figure: FigureBase, history: History, goal: Goal) -> None:
    """Each objective's measurements in their order, and the best so far of those that count."""
    steps, counts, violated = np.arange(1, len(history) + 1), goal.counts(history), history.violated_since()
    panels = figure.subplots(len(goal.signs), sharex=True, squeeze=False)[:, 0]
    for axes, (name, sign) in zip(panels, goal.signs.items(), strict=True):
        values = measured(history, name)
        so_far = sign * np.fmin.accumulate(np.where(counts, sign * values, np.nan))
        axes.plot(steps, values, ".", color=_GREY, label="measured")
        axes.plot(steps[violated], values[violated], "x", color=LIMIT)
        axes.step(steps, so_far, where="post", color=DATA, label="best so far")
        axes.set_ylabel(_label(history.plant, name))
    panels[0].legend()
    panels[-1].set_xlabel("measurement")
    panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))


def _draw_front(figure: Figure, history: History, goal: Goal, rows: "pandas.DataFrame") -> None:
    pairs, counts = list(itertools.combinations(goal.signs, 2)), goal.counts(history)
    figure.set_size_inches(1.5 + 3.5 * len(pairs), 3.6)
    panels = figure.subplots(1, len(pairs), squeeze=False)[0]
    for axes, (across, up) in zip(panels, pairs, strict=True):
        points = measured(history, across)[counts], measured(history, up)[counts]
        axes.plot(*points, ".", color=_GREY, label="measured")
        axes.plot(rows[across], rows[up], "o-" if len(pairs) == 1 else "o", color=DATA, markersize=3, label="front")
        axes.set(xlabel=_label(history.plant, across), ylabel=_label(history.plant, up))
    panels[0].legend()


def _draw_map(figure: Figure, plant: Plant, goal: Goal, rows: "pandas.DataFrame") -> None:
    """The free inputs and the objective along the last of `over`, with a line for each value of the others."""
    *others, across = goal.over
    low, high = goal.box(goal.cells()[0])
    free = [name for name, is_free in zip(plant.input_names, low < high, strict=True) if is_free]
    free = [name for name in free if not isinstance(plant.input(name), Choice)]
    names = [*free[: MOST_INPUTS - 1], *goal.signs]
    lines = list(rows.groupby(others)) if others else [((), rows)]
    lines = lines[:: math.ceil(len(lines) / _MOST_LINES)]
    height, width = math.ceil(len(names) / _COLUMNS), min(len(names), _COLUMNS)
    figure.set_size_inches(1.8 + 3.1 * width, 3 * height)
    colours = matplotlib.colormaps["viridis"](np.linspace(0, 0.85, len(lines)))
    for place, name in enumerate(names, 1):
        axes = figure.add_subplot(height, width, place, xlabel=_label(plant, across), ylabel=_label(plant, name))
        for colour, (values, line) in zip(colours, lines, strict=True):
            cells, title = line.sort_values(across), ", ".join(map(as_text, values))
            axes.plot(cells[across], cells[name], "o-", color=colour, markersize=3, label=title)
    if others:
        title = ", ".join(_label(plant, name) for name in others)
        figure.legend(*axes.get_legend_handles_labels(), title=title, loc="outside right upper")


def draw_table(figure: Figure, history: History, goal: Goal, rows: "pandas.DataFrame") -> None:
    """The goal's front or its map."""
    if goal.kind == "front":
        _draw_front(figure, history, goal, rows)
    else:
        _draw_map(figure, history.plant, goal, rows)
