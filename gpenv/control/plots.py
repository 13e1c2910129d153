"""What tracking looks like."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure


def _draw_path(axes: Any, result: Any, first: bool, **style: Any) -> None:
    """In the two coordinates that the reference moves most in. Without such a tool: the joints' errors over time."""
    paths = result.tool_paths
    if paths is None or paths.shape[2] < 2:
        errors = np.linalg.norm(result.reference.q[: len(result.q)] - result.q, axis=1)
        axes.plot(result.reference.dt * np.arange(len(errors)), errors, **style)
        axes.set(xlabel="time (s)", ylabel="error of the joints")
        return
    plane = np.sort(np.argsort(np.ptp(paths[0], axis=0))[-2:])
    if first:
        axes.plot(*paths[0][:, plane].T, color="0.8", linewidth=5, label="reference")
    axes.plot(*paths[1][:, plane].T, **style)
    across, up = (f"{'xyz'[k]} (m)" if k < 3 else f"coordinate {k + 1}" for k in plane)
    axes.set(xlabel=across, ylabel=up)
    axes.set_aspect("equal", adjustable="datalim")


def draw(figure: Figure, results: Mapping[str, Mapping[str, Any]]) -> None:
    """`results` holds a `Tracking` for each controller and shape."""
    shapes = list(next(iter(results.values())))
    figure.set_size_inches(max(3.6 * len(shapes), 6.4), 6.4)
    panels = figure.subplot_mosaic([list(range(len(shapes))), ["shares"] * len(shapes)], height_ratios=[2, 1])
    shares = {}
    for number, (controller, row) in enumerate(results.items()):
        for place, (shape, result) in enumerate(row.items()):
            _draw_path(panels[place], result, not number, color=f"C{number}", linewidth=1, label=controller)
            panels[place].set_title(shape)
        if any(result.latencies is not None for result in row.values()):
            shares[f"C{number}"] = np.mean([result.feedforward_share for result in row.values()], axis=0)
    joints = np.arange(1, result.q.shape[1] + 1)
    for place, (colour, share) in enumerate(shares.items()):
        width = 0.8 / len(shares)
        panels["shares"].bar(joints - 0.4 + (place + 0.5) * width, 100 * share, width, color=colour)
    panels["shares"].set(xlabel="joint", xticks=joints, ylabel="feed-forward's share (%)", ylim=(0, 100))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=7)
