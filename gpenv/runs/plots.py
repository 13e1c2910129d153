"""What a run looks like."""

import itertools
from typing import Protocol

import numpy as np
from matplotlib.figure import Figure, FigureBase

from gpenv.agents.targets import Targets
from gpenv.figures import DATA, LIMIT
from gpenv.numerics import Array
from gpenv.plants.parts import Input
from gpenv.plants.plant import Plant
from gpenv.plants.plots import (
    MOST_INPUTS,
    TRACE_HEIGHT,
    above_traces,
    draw_signals,
    label,
    name_choices,
    rows_of_traces,
)


class Record(Protocol):
    """What the plots need of a run."""

    plant: Plant
    inputs: Array
    responses: Array
    costs: Array
    health: Array

    @property
    def rates(self) -> Array: ...
    @property
    def targets(self) -> Targets | None: ...


def _draw_phase_space(figure: FigureBase, run: Record) -> None:
    """Each input against its rate, with the targets."""
    signals, targets = run.plant.inputs[:MOST_INPUTS], run.targets
    panels = figure.subplots(len(signals), squeeze=False)[:, 0]
    for k, (axes, signal) in enumerate(zip(panels, signals, strict=True)):
        axes.plot(run.inputs[:, k], run.rates[:, k], color=DATA, linewidth=0.5, alpha=0.5, label="played")
        if targets is not None:
            points = np.column_stack([targets.inputs[:, k], targets.rates[:, k]])
            axes.plot(*points[targets.reached].T, "o", color="black", ms=3, label="target reached")
            axes.plot(*points[~targets.reached].T, "s", mfc="none", mec="#e07b00", ms=5, label="skipped")
        axes.plot(run.plant.safe_start[k], 0, "*", color="white", mec="black", ms=12, label="safe start")
        axes.set(xlabel=label(signal), ylabel=f"rate ({signal.unit or 1}/s)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=4)


def _draw_inputs(figure: FigureBase, run: Record) -> None:
    """Each pair of inputs, coloured by health. A lone input stands against the step."""
    plant, violated = run.plant, run.costs > 0
    signals, columns = list(plant.inputs[:MOST_INPUTS]), list(run.inputs.T)
    start = list(plant.safe_start)
    if len(signals) == 1:
        steps = len(run.inputs)
        signals, columns = [Input("step", 0, steps + 1), *signals], [np.arange(1, steps + 1), *columns]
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
        axes.plot(columns[across][violated], columns[up][violated], "x", color=LIMIT, label="violation")
        axes.plot(start[across], start[up], "*", color="white", mec="black", ms=10, label="safe start", clip_on=False)
        axes.set(xlim=(signals[across].low, signals[across].high), xlabel=label(signals[across]))
        axes.set(ylim=(signals[up].low, signals[up].high), ylabel=label(signals[up]))
        axes.set(xscale="log" if signals[across].log else "linear", yscale="log" if signals[up].log else "linear")
        name_choices(axes.xaxis, signals[across])
        name_choices(axes.yaxis, signals[up])
        axes.label_outer()
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    if plant.limits:
        figure.colorbar(dots, ax=panels, shrink=0.6, label="health (0 is at a limit)")


def draw_run(figure: Figure, run: Record) -> None:
    plant, dynamic = run.plant, run.plant.dt is not None
    panels = len(plant.responses) + dynamic * len(plant.inputs[:MOST_INPUTS])
    height = max(5.5, 1.3 * panels)
    figure.set_size_inches(11.5, height + TRACE_HEIGHT * rows_of_traces(plant))
    figure.suptitle(f"Measurements: {len(run.inputs)}    Violations: {np.count_nonzero(run.costs)}", fontsize=12)
    rest = above_traces(figure, plant, run.responses, height)
    left, right = rest.subfigures(1, 2, width_ratios=[3, 2] if dynamic else [2, 3], squeeze=False)[0]
    draw_signals(left, plant, run.inputs, run.responses, run.costs > 0)
    if dynamic:
        _draw_phase_space(right, run)
    else:
        _draw_inputs(right, run)
