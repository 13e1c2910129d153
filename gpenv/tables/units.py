"""From the unit that a file names to the one that is wanted. pint converts, and what it does not know is refused."""

import functools
import re
import unicodedata
from typing import Any

import numpy as np

from gpenv.errors import GpenvError
from gpenv.numerics import Array

# How benches write what pint spells otherwise, or would take for something else: C is not a coulomb here.
_SPELLINGS = {
    r"^(?:°|deg\.?|degrees?|grad)? ?C(?:elsius)?$": "degC",
    r"^(?:°|deg\.?|degrees?)? ?F$": "degF",
    r"^°K$": "K",
    r"^(?:RPM|U/min|r/min|tr/min)$": "rpm",
    r"^Bar$": "bar",
    r"\b([mkM]?)N[-.]?m\b": r"\1N*m",
    r"(?<=[A-Za-z])\^?(-?[1-4])\b": r"^\1",
}
_FACTOR = r"(?:[^\W\d]+|[%‰°]\w?)(?:\^-?[1-4])?"
_PLAIN = re.compile(rf"1|(?:1/)?\(?{_FACTOR}(?:(?: ?[*/·] ?| )\(?{_FACTOR}\)?)*")  # pint would work out any formula
_LONGEST = 40  # characters


@functools.cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def _parsed(text: str) -> Any:
    """The unit, or None if pint does not know it."""
    text = unicodedata.normalize("NFKC", text.replace("º", "°")).replace("−", "-")
    for spelling, meant in _SPELLINGS.items():
        text = re.sub(spelling, meant, text)
    if len(text) > _LONGEST or not _PLAIN.fullmatch(text):
        return None
    try:
        return _registry().parse_units(text)
    except Exception:  # its parser has many kinds
        return None


def _kind(unit: Any) -> str:
    """The unit's base units. Unlike pint's dimensions, they tell an angle from a plain number."""
    return str(_registry().get_root_units(unit)[1])


def _counting_turns(unit: Any, other: Any) -> Any:
    """The unit, with 1/min in place of rpm if the `other` is a frequency. pint would count radians, and not turns."""
    registry = _registry()
    return registry.parse_units("1/min") if unit == registry.rpm and _kind(other) == "1 / second" else unit


def converted(values: Array, unit: str, wanted: str, what: str) -> Array:
    """The values in the `wanted` unit. If either unit is not stated they stay. `what` names them in an error."""
    unit, wanted = unit.strip(), wanted.strip()
    both = (unit, wanted)
    is_unstated = "" in both or ("-" in both and "%" not in both)  # beside %, a dash means a plain share
    if unit == wanted or is_unstated:
        return values
    source, target = _parsed(unit), _parsed(wanted)
    if source is None or target is None:
        is_milli_and_mega = {unit[0], wanted[0]} == {"m", "M"}
        if unit.casefold() == wanted.casefold() and not is_milli_and_mega:
            return values
    else:
        source, target = _counting_turns(source, target), _counting_turns(target, source)
        if source == target:
            return values
        is_level = "decibel" in f"{source} {target}"  # which does not say what it is a level of
        if _kind(source) == _kind(target) and not is_level:
            return np.asarray(_registry().convert(values, source, target))
    raise GpenvError(
        f"{what} is in {unit!r}, and is needed in {wanted!r}. gpenv cannot convert the one to the other: convert the "
        "values, or correct the unit."
    )
