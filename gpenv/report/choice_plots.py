"""Plots for choosing a kernel or a model."""

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from gpenv.numerics import Array
from gpenv.report.figures import DATA

if TYPE_CHECKING:
    from gpenv.discovery import Discovery

_AHEAD = 0.15  # of a single input's span, that is drawn past the data


def draw_components(figure: Figure, found: "Discovery", X: Array, y: Array) -> None:
    """A component of one input is a curve along it, and one of more is dots along the first."""
    model, parts = found.model, [part for part in found.components if part.kind != "noise"]
    names = model.input_names or [f"x{k + 1}" for k in range(X.shape[1])]
    figure.set_size_inches(9, 1.9 * (len(parts) + 2))
    whole, *panels, rest = figure.subplots(len(parts) + 2, sharex=X.shape[1] == 1)
    low, high = X.min(axis=0), X.max(axis=0)
    line = np.linspace(low, high + _AHEAD * (high - low) * (X.shape[1] == 1), 2000)
    along, label = (X[:, 0], names[0]) if X.shape[1] == 1 else (model.predict(X), "predicted")
    whole.plot(along, y, ".", color="0.3", markersize=2)
    whole.set(ylabel=model.target_name, xlabel=label)
    if X.shape[1] == 1:
        mean, std = model.predict(line, return_std=True)
        whole.plot(line[:, 0], mean, color=DATA, linewidth=0.8)
        whole.fill_between(line[:, 0], mean - 2 * std, mean + 2 * std, color=DATA, alpha=0.2, linewidth=0)
    for axes, part in zip(panels, parts, strict=True):
        points, style = (X, ".") if len(part.columns) > 1 else (line, "-")
        column = min(part.columns, default=0)
        axes.plot(points[:, column], part(points), style, color=DATA, linewidth=0.8, markersize=2)
        axes.set_xlabel(names[column])
    rest.plot(along, y - model.predict(X), ".", color="0.3", markersize=2)
    rest.set_xlabel(label)
    noise = " ".join(part.description for part in found.components if part.kind == "noise")
    titles = [f"The data and the model: {found.outline}", *(part.description for part in parts), noise]
    for axes, title in zip(figure.axes, titles, strict=True):
        axes.set_title(textwrap.fill(title, 130), loc="left", fontsize=9)
        if X.shape[1] == 1:
            axes.label_outer()


def draw_comparison(figure: Figure, models: list[dict[str, Any]]) -> None:
    figure.set_size_inches(10, 4.5)
    rows = [row for row in models if not row["error"]]
    for axes, task in zip(figure.subplots(1, 2, sharey=True), ("fit", "predict"), strict=True):
        axes.set(xscale="log", yscale="log", xlabel=f"seconds to {task}")
        for k, row in enumerate(rows):
            style = {"marker": "osD"[k // 10 % 3], "color": f"C{k % 10}", "label": row["name"], "linestyle": ""}
            axes.plot(row[f"{task}_seconds"], max(row["rmse"], 1e-100), **style)
    figure.axes[0].set_ylabel("test RMSE")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper")
