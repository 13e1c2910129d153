"""A VOCS, the standard's description of a problem, as a plant and a goal."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gest_api import vocs as standard

from gpenv.errors import GpenvError
from gpenv.plants.parts import Input, Response
from gpenv.plants.plant import Plant

_WORDS = {"minimize": standard.MinimizeObjective, "maximize": standard.MaximizeObjective}
_WHOLE, _NUMBERS = "iu", "iuf"  # NumPy's kinds of dtype


def _is_one_of(field: Any, kinds: str) -> bool:
    """Whether a field holds one value of these kinds. A tuple is the dtype of an array, and None stands for float."""
    try:
        return not isinstance(field.dtype, tuple) and np.dtype(field.dtype).kind in kinds
    except TypeError:  # the standard takes any text as a dtype
        return False


def require_supported(vocs: standard.VOCS) -> None:
    if not isinstance(vocs, standard.VOCS):
        raise GpenvError(f"A generator needs a gest_api.vocs.VOCS, not {vocs!r}.")
    for name, variable in vocs.variables.items():
        if type(variable) is not standard.ContinuousVariable:
            raise GpenvError(
                f"{name!r} is a {type(variable).__name__}. Give each variable as [low, high], or for whole numbers as "
                "ContinuousVariable(domain=[low, high], dtype=int)."
            )
    for name, field in [*vocs.variables.items(), *vocs.objectives.items(), *vocs.constraints.items()]:
        if not _is_one_of(field, _NUMBERS):
            raise GpenvError(f"{name!r} has the dtype {field.dtype!r}, and must be one number. Give float or int.")


def _input(name: str, variable: standard.ContinuousVariable) -> Input:
    low, high = variable.domain
    if _is_one_of(variable, _WHOLE) and math.isfinite(high - low):
        return Input(name, math.ceil(low), math.floor(high), step=1)
    return Input(name, low, high)


def _limits(constraint: Any) -> list[float | None]:
    match constraint:
        case None:
            return [None, None]
        case standard.LessThanConstraint():
            return [None, constraint.value]
        case standard.GreaterThanConstraint():
            return [constraint.value, None]
        case standard.BoundsConstraint():
            return list(constraint.range)
    raise GpenvError(f"A constraint must be LESS_THAN, GREATER_THAN or BOUNDS, not {constraint!r}.")


def needed_names(vocs: standard.VOCS) -> list[str]:
    """The outputs that the agent's choices rest on."""
    return list(dict.fromkeys([*vocs.objectives, *vocs.constraints]))


def _row(title: str, point: Mapping[str, float], vocs: standard.VOCS) -> list[float]:
    if not isinstance(point, Mapping) or set(point) != set(vocs.variables):
        raise GpenvError(f"{title} needs a value for each of {vocs.variable_names} by name, not {point!r}.")
    return [point[name] for name in vocs.variables]


def plant_of(vocs: standard.VOCS, safe_start: Mapping[str, float], safe_points: Sequence[Mapping[str, float]]) -> Plant:
    """Its responses are the objectives, the constraints, and the observables that are numbers."""
    start, others = _row("safe_start", safe_start, vocs), [_row("A safe point", each, vocs) for each in safe_points]
    observed = [name for name, field in vocs.observables.items() if _is_one_of(field, _NUMBERS)]
    names = dict.fromkeys(needed_names(vocs) + observed)
    inputs = [_input(name, variable) for name, variable in vocs.variables.items()]
    responses = [Response(name, *_limits(vocs.constraints.get(name))) for name in names]
    return Plant(inputs, responses, start, safe_points=others)


def goal_of(vocs: standard.VOCS) -> dict[str, list[str]]:
    """The agent's options `minimize` and `maximize`, as far as there are such objectives."""
    goal = {word: [n for n, each in vocs.objectives.items() if isinstance(each, kind)] for word, kind in _WORDS.items()}
    return {word: names for word, names in goal.items() if names}
