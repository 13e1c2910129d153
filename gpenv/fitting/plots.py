"""What a comparison of models looks like."""

from typing import Any

from matplotlib.figure import Figure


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
