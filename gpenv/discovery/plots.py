"""What a kernel search has found, as a picture."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gpenv.discovery.components import Component
from gpenv.figures import DATA
from gpenv.numerics import Array

_AHEAD = 0.15  # of a single input's span, that is drawn past the data


def draw_components(
    figure: Figure, model: Any, outline: str, components: Sequence[Component], X: Array, y: Array
) -> None:
    """A component of one input is a curve along it, and one of more is dots along the first."""
    parts = [part for part in components if part.kind != "noise"]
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
    noise = " ".join(part.description for part in components if part.kind == "noise")
    titles = [f"The data and the model: {outline}", *(part.description for part in parts), noise]
    for axes, title in zip(figure.axes, titles, strict=True):
        axes.set_title(textwrap.fill(title, 130), loc="left", fontsize=9)
        if X.shape[1] == 1:
            axes.label_outer()
