"""The parts that a report is made of."""

import base64
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

from gpenv import figures
from gpenv.plants.parts import Choice, Input, Response
from gpenv.plants.plant import Plant


class Section(NamedTuple):
    title: str
    text: str = ""
    table: list[list[Any]] | None = None  # its first row is the header
    picture: str | None = None


class Verdict(NamedTuple):
    good: bool
    text: str


def as_picture(draw: Callable[..., object], *arguments: Any) -> str:
    """What `draw(figure, *arguments)` draws, as a PNG in base64."""
    return base64.b64encode(figures.png(lambda figure: draw(figure, *arguments))).decode()


def _kind(signal: Input | Response) -> str:
    kind = type(signal).__name__.lower()
    if isinstance(signal, Response) and signal.length:
        return f"trace of {signal.length:,} points"
    if isinstance(signal, Input) and not signal.settable:
        return f"{kind}, only measured"
    return f"input, in steps of {signal.step:g}" if type(signal) is Input and signal.step else kind


def plant_section(plant: Plant) -> Section:
    """A table of the plant's inputs and responses."""
    table = [["name", "kind", "unit", "low", "high", "safe start"]]
    signals: list[Any] = [*plant.inputs, *plant.responses]
    for signal, start in itertools.zip_longest(signals, plant.safe_start):
        numbers = ["" if value is None else f"{value:g}" for value in (signal.low, signal.high, start)]
        if isinstance(signal, Choice):
            numbers = [", ".join(signal.choices), "", signal.value(start)]
        table.append([signal.name, _kind(signal), signal.unit, *numbers])
    return Section("The plant", f"It is {plant.kind}.", table)
