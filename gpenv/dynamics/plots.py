"""What a free run looks like."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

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
