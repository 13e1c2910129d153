"""Matplotlib figures that need no screen, and leave pyplot's state alone."""

import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from gpenv import disk
from gpenv.errors import GpenvError

DATA, LIMIT = "#2a6f97", "#c1121f"  # their colours
_STYLE: Any = {
    "text.parse_math": False,  # a dollar sign in a user's name stays one
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
}


def _label_plainly(axis: Any) -> None:
    """The stock labels of a logarithmic axis are formulas, which this style does not parse."""
    low, high = sorted(axis.get_view_interval())
    decades = ticker.LogLocator(subs=(1,) if high > 300 * low else (1, 2, 5))
    axis.set_major_locator(decades if high > 6 * low else ticker.MaxNLocator(5))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(ticker.NullFormatter())


def _save(figure: Figure, path: str | Path | BinaryIO) -> None:
    if not isinstance(path, str | os.PathLike):
        figure.savefig(path)
        return
    if not Path(path).suffix:
        path = f"{path}.{matplotlib.rcParams['savefig.format']}"
    picture = io.BytesIO()
    try:
        figure.savefig(picture, format=Path(path).suffix[1:])
    except ValueError as error:
        raise GpenvError(f"Cannot write the plot {path}: {error}") from None
    with disk.whole_file(path) as file:
        file.write(picture.getvalue())


def make(draw: Callable[[Figure], object], path: str | Path | BinaryIO | None = None) -> Figure:
    with matplotlib.rc_context(_STYLE):
        figure = Figure((6.4, 4.8), dpi=100, layout="constrained")
        draw(figure)
        for axis in [axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis) if axis.get_scale() == "log"]:
            _label_plainly(axis)
        if path is not None:
            _save(figure, path)
    return figure


def frame(draw: Callable[[Figure], object]) -> np.ndarray[Any, np.dtype[np.uint8]]:
    """The figure as an RGB array."""
    canvas: Any = FigureCanvasAgg(make(draw))
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()


def png(draw: Callable[[Figure], object]) -> bytes:
    """The figure as the content of a PNG file. It is laid out once, where `savefig` would do so twice."""
    content, canvas = io.BytesIO(), FigureCanvasAgg(make(draw))
    with matplotlib.rc_context(_STYLE):
        canvas.print_png(content, pil_kwargs={"compress_level": 3})  # type: ignore[no-untyped-call]
    return content.getvalue()
