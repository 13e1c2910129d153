"""The result of a trial, as each of the standard's users gives it."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

from gpenv.errors import GpenvError
from gpenv.plants.plant import Plant

_FAILED = ("FAILED", 3)  # the name and the number of optimas's TrialStatus


class Trial(NamedTuple):
    inputs: list[Any]
    responses: list[Any]
    label: int


def _is_marked_as_failed(result: Mapping[str, Any]) -> bool:
    status = result.get("_status")
    return bool(result.get("xopt_error") == 1) or getattr(status, "name", status) in _FAILED


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, Real) and math.isnan(value))


def _require(result: Mapping[str, Any], names: Sequence[str]) -> None:
    for name in names:
        if name not in result:
            remedy = "Give NaN for a missing value."
            if "_status" in result:
                remedy = "optimas hands on only objectives and observables, so list a constraint as an observable too."
            raise GpenvError(f"A result lacks {name!r}, so none is taken in. {remedy}")


def trial_of(result: Mapping[str, Any], plant: Plant, needed: Sequence[str]) -> Trial:
    """It must have the `needed` responses, unless it failed. Any other that is not a number is passed over.

    libEnsemble tells a generator no status. So a trial has failed too if it has none of the needed values.
    """
    failed = _is_marked_as_failed(result)
    _require(result, plant.input_names if failed else [*plant.input_names, *needed])
    if needed and all(_is_missing(result.get(name)) for name in needed):
        failed = True
    values = {name: value for name, value in result.items() if name in needed or isinstance(value, Real)}
    responses = [values.get(name, math.nan) for name in plant.response_names]
    return Trial([result[name] for name in plant.input_names], responses, -1 if failed else 0)
