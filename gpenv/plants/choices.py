"""From the texts of choices to their indices, in whatever form a user gives inputs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gpenv.plants.parts import Choice, Text


def _is_sequence(values: Any) -> bool:
    return isinstance(values, list | tuple) or (isinstance(values, np.ndarray) and values.dtype.kind in "OUb")


def _has_names(values: Any) -> bool:
    return hasattr(values, "keys") and all(isinstance(name, str) for name in values.keys())  # noqa: SIM118


def _numbers(choice: Choice, values: Any) -> Any:
    return [choice.number(value) for value in values] if np.ndim(values) else choice.number(values)


def indexed(values: Any, choices: Mapping[int, Choice], width: int) -> Any:
    """One point or several, with each text of a choice replaced by its index.

    A point has `width` inputs, and `choices` has those that are choices, by their columns.
    """
    if not choices:
        return values
    if _has_names(values):
        named = {name: values[name] for name in values.keys()}  # noqa: SIM118
        for choice in choices.values():
            if choice.name in named:
                named[choice.name] = _numbers(choice, named[choice.name])
        return named
    if hasattr(values, "_asdict"):
        return indexed(values._asdict(), choices, width)
    if not _is_sequence(values):
        return values
    cells = []
    for place, value in enumerate(values):
        column = place % width
        if isinstance(value, Text) and column in choices:
            cells.append(choices[column].number(value))
        else:
            cells.append(indexed(value, choices, width))
    return cells
