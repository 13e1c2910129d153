"""What a run looks like."""

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure, FigureBase
from matplotlib.ticker import MaxNLocator

from gpenv.numerics import Array, Mask
from gpenv.plant import Plant
from gpenv.plant_parts import Input, Response
from gpenv.report.figures import DATA, LIMIT

if TYPE_CHECKING:
    from gpenv.result import Run

_TIME_UNITS = [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)]
MOST_INPUTS = 6  # past that the panels are too small to read


def label(signal: Input | Response) -> str:
    return f"{signal.name} ({signal.unit})" if signal.unit else signal.name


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
        unit, size = next((unit for unit in _TIME_UNITS if len(times) * plant.dt >= unit[1]), _TIME_UNITS[-1])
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


def _draw_phase_space(figure: FigureBase, run: "Run") -> None:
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


def _draw_inputs(figure: FigureBase, run: "Run") -> None:
    """Each pair of inputs, coloured by health. A lone input stands against the step."""
    plant, violated = run.plant, run.costs > 0
    signals, columns = list(plant.inputs[:MOST_INPUTS]), list(run.inputs.T)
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
        axes.plot(columns[across][violated], columns[up][violated], "x", color=LIMIT, label="violation")
        axes.plot(start[across], start[up], "*", color="white", mec="black", ms=10, label="safe start", clip_on=False)
        axes.set(xlim=(signals[across].low, signals[across].high), xlabel=label(signals[across]))
        axes.set(ylim=(signals[up].low, signals[up].high), ylabel=label(signals[up]))
        axes.set(xscale="log" if signals[across].log else "linear", yscale="log" if signals[up].log else "linear")
        axes.label_outer()
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    if plant.limits:
        figure.colorbar(dots, ax=panels, shrink=0.6, label="health (0 is at a limit)")


def draw_run(figure: Figure, run: "Run") -> None:
    plant, dynamic = run.plant, run.plant.dt is not None
    panels = len(plant.responses) + dynamic * len(plant.inputs[:MOST_INPUTS])
    figure.set_size_inches(11.5, max(5.5, 1.3 * panels))
    figure.suptitle(f"Measurements: {run.steps}    Violations: {run.violations}", fontsize=12)
    left, right = figure.subfigures(1, 2, width_ratios=[3, 2] if dynamic else [2, 3], squeeze=False)[0]
    draw_signals(left, plant, run.inputs, run.responses, run.costs > 0)
    (_draw_phase_space if dynamic else _draw_inputs)(right, run)
