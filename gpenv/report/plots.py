"""What a run looks like."""

import itertools
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure, FigureBase
from matplotlib.ticker import MaxNLocator

from gpenv.numerics import Array, Mask
from gpenv.plant import Input, Plant, Response

if TYPE_CHECKING:
    from gpenv.result import Run

_DATA, _LIMIT = "#2a6f97", "#c1121f"
_MOST_INPUTS = 6  # in the plot of pairs; past that the panels are too small to read


def _label(signal: Input | Response) -> str:
    return f"{signal.name} ({signal.unit})" if signal.unit else signal.name


def draw_responses(figure: FigureBase, plant: Plant, responses: Array, violated: Mask | None = None) -> None:
    """Each response, step by step, with its limits."""
    steps = np.arange(1, len(responses) + 1)
    panels = figure.subplots(len(plant.responses), sharex=True, squeeze=False)[:, 0]
    for axes, response, values in zip(panels, plant.responses, responses.T, strict=True):
        axes.plot(steps, values, "." if plant.dt is None else "-", color=_DATA, markersize=4)
        if violated is not None:
            axes.plot(steps[violated], values[violated], "x", color=_LIMIT)
        for bound in (response.low, response.high):
            if bound is not None:
                axes.axhline(bound, color=_LIMIT, linestyle="--", linewidth=1)
                axes.annotate(" limit", (1, bound), xycoords=("axes fraction", "data"), color=_LIMIT, va="center")
        axes.set_ylabel(_label(response))
    panels[-1].set_xlabel("step")
    panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True))


def _draw_inputs(figure: FigureBase, run: "Run") -> None:
    """Each pair of inputs, coloured by health. A lone input stands against the step."""
    plant, violated = run.plant, run.costs > 0
    signals, columns = list(plant.inputs[:_MOST_INPUTS]), list(run.inputs.T)
    start = list(plant.safe_start)
    if len(signals) == 1:
        signals, columns = [Input("step", 0, run.steps + 1), *signals], [np.arange(1, run.steps + 1), *columns]
        start = [0, *start]
    size = len(signals) - 1
    panels = figure.subplots(size, size, sharex="col", sharey="row", squeeze=False)
    known = np.isfinite(run.health)
    colours, top = np.where(known, run.health, 0.0), run.health[known].max(initial=1e-12)
    for row, column in itertools.product(range(size), repeat=2):
        axes, across, up = panels[row, column], column, row + 1
        if column > row:
            axes.set_visible(False)
            continue
        dots = axes.scatter(
            columns[across], columns[up], c=colours, vmin=0, vmax=top, s=9, cmap="viridis", clip_on=False
        )
        axes.plot(columns[across][violated], columns[up][violated], "x", color=_LIMIT, label="violation")
        axes.plot(start[across], start[up], "*", color="white", mec="black", ms=10, label="safe start", clip_on=False)
        axes.set(xlim=(signals[across].low, signals[across].high), xlabel=_label(signals[across]))
        axes.set(ylim=(signals[up].low, signals[up].high), ylabel=_label(signals[up]))
        axes.label_outer()
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    if plant.limits:
        figure.colorbar(dots, ax=panels, shrink=0.6, label="health (0 is at a limit)")


def draw_run(figure: Figure, run: "Run") -> None:
    figure.set_size_inches(11.5, max(5.5, 1.3 * len(run.plant.responses)))
    figure.suptitle(f"Measurements: {run.steps}    Violations: {run.violations}", fontsize=12)
    left, right = figure.subfigures(1, 2, width_ratios=[2, 3], squeeze=False)[0]
    draw_responses(left, run.plant, run.responses, run.costs > 0)
    _draw_inputs(right, run)
