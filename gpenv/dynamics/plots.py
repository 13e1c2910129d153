"""What a free run and a report look like."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gpenv.dynamics.reporting import Report
from gpenv.figures import DATA
from gpenv.numerics import Array
from gpenv.numerics.normal import BAND


def draw_free_run(figure: Figure, runs: Array, names: Sequence[str], first: int) -> None:
    """`runs` has the measured outputs, the free run and its std. The error, often too small to see, gets a row."""
    figure.set_size_inches(10, 0.6 + 3.8 * len(names))
    rows = figure.subplots(2 * len(names), sharex=True, height_ratios=[3, 2] * len(names))
    samples = first + np.arange(runs.shape[1])
    for name, (measured, run, std), axes, below in zip(
        names, runs.transpose(2, 0, 1), rows[::2], rows[1::2], strict=True
    ):
        band = {"color": DATA, "alpha": 0.25, "linewidth": 0, "rasterized": True}
        axes.plot(samples, measured, color="0.6", linewidth=2, label="measured")
        axes.plot(samples, run, color=DATA, linewidth=0.8, label="free run")
        axes.fill_between(samples, run - BAND * std, run + BAND * std, label="95% band", **band)
        below.plot(samples, measured - run, color="0.4", linewidth=0.6)
        below.fill_between(samples, -BAND * std, BAND * std, zorder=3, **band)
        axes.set_ylabel(name)
        below.set_ylabel("measured - free run")
    rows[-1].set_xlabel("sample")
    figure.legend(*rows[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)


def draw_report(
    figure: Figure, report: Report, inputs: Sequence[str], outputs: Sequence[str], dt: float | None
) -> None:
    """For each output, a row of step responses and a row of residuals. The poles stand beside them."""
    figure.set_size_inches(4 + 3 * max(len(inputs), 2), 4.6 * len(outputs))
    of_outputs, of_poles = figure.subfigures(1, 2, squeeze=False, width_ratios=[3 * max(len(inputs), 2), 3.4])[0]
    rows = of_outputs.subfigures(2 * len(outputs))
    for k, output in enumerate(outputs):
        for column, name in enumerate(inputs):
            axes = rows[2 * k].add_subplot(1, len(inputs), column + 1)
            _draw_step(axes, report, k, column, dt)
            axes.set_ylabel(f"{output} for a unit of {name}")
        _draw_residuals(rows[2 * k + 1].subplots(1, 2, width_ratios=[2, 1]), report, k, output)
    _draw_poles(of_poles.subplots(), report)


def _draw_step(axes: Any, report: Report, output: int, column: int, dt: float | None) -> None:
    step, std = report.steps[:, output, column], report.step_stds[:, output, column]
    times, unit = (dt or 1) * np.arange(len(step)), "s" if dt else "samples"
    axes.plot(times, step, color=DATA)
    axes.fill_between(times, step - BAND * std, step + BAND * std, color=DATA, alpha=0.25, linewidth=0)
    axes.axhline(0, color="0.6", linewidth=0.6)
    gain = f"gain {report.gains[output, column]:.3g}" if report.stable else "no steady gain"
    axes.set(title=f"{gain}, dead time {report.dead_times[output, column]:.3g} {unit}", xlabel=f"{unit} after the step")


def _draw_residuals(pair: Any, report: Report, output: int, name: str) -> None:
    residuals, correlations = report.residuals[:, output], report.autocorrelations[:, output]
    chance = BAND / np.sqrt(max(np.isfinite(residuals).sum(), 1))
    pair[0].plot(residuals, color="0.4", linewidth=0.5, rasterized=True)
    pair[0].set(xlabel="sample", ylabel=f"residual of {name}")
    pair[1].bar(np.arange(1, len(correlations) + 1), correlations, color=DATA)
    pair[1].axhspan(-chance, chance, color="0.5", alpha=0.25, linewidth=0)
    pair[1].set(xlabel="lag", ylabel="autocorrelation")


def _draw_poles(axes: Any, report: Report) -> None:
    angles = np.linspace(0, 2 * np.pi, 200)
    axes.plot(np.cos(angles), np.sin(angles), color="0.6", linewidth=0.8)
    axes.plot(report.poles.real, report.poles.imag, "x", color=DATA)
    title = "poles: stable" if report.stable else "poles: not stable"
    axes.set(aspect="equal", title=title, xlabel="real part", ylabel="imaginary part")
