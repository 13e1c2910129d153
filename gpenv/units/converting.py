"""From one unit to another. Each chooses among the other's meanings, and what then still has two is refused."""

import itertools
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpenv.errors import GpenvError
from gpenv.numerics import Array
from gpenv.units.spelling import meanings, registry

_DIFFERENCE = re.compile(
    r"(?i:rise|drop|delta|Δ|diff|spread|increase|superheat|subcool|overshoot|deviation|anstieg)|(?<![a-z])d_?T"
)
_ICE = 273.15  # K. A bench's temperatures are seldom lower, and its differences seldom larger


class Conversion(NamedTuple):
    """A value in the wanted unit is `factor` times the value, plus `offset`."""

    factor: float = 1.0
    offset: float = 0.0

    def __call__(self, values: Any) -> Any:
        return values if self == SAME else self.factor * values + self.offset


SAME = Conversion()


def _kind(unit: Any) -> str:
    """The unit's base units. Unlike pint's dimensions, they tell an angle from a plain number."""
    return str(registry().get_root_units(unit)[1])


def _in_base_units(unit: Any) -> Conversion:
    factor, base = registry().get_root_units(unit)
    return Conversion(float(factor), float(registry().convert(0.0, unit, base)))


def _pairs(unit: str, wanted: str) -> list[tuple[Any, Any]]:
    """The meanings of the two that convert to each other, and are nearest to how they are spelled."""
    fitting = [
        (source, target, liberties + more)
        for (source, liberties), (target, more) in itertools.product(meanings(unit), meanings(wanted))
        # A level does not say what it is a level of.
        if source == target or not re.search("decibel|neper|octave|decade", f"{source} {target}")
        if _kind(source) == _kind(target)
    ]
    fewest = min((liberties for *_, liberties in fitting), default=0)
    return [(source, target) for source, target, liberties in fitting if liberties == fewest]


def _between(source: Any, target: Any) -> Conversion:
    ours, theirs = _in_base_units(source), _in_base_units(target)
    is_difference = "delta_" in f"{source} {target}"
    numbers = ours.factor / theirs.factor, 0.0 if is_difference else (ours.offset - theirs.offset) / theirs.factor
    return Conversion(*(_without_dust(number) for number in numbers))


def _without_dust(number: float) -> float:
    """The short number that pint's way through the base units has missed by a rounding, if there is one."""
    short = float(f"{number:.9g}")
    return short if math.isclose(short, number, rel_tol=1e-13) else number


def is_stated(unit: str) -> bool:
    return unit.strip() not in ("", "-")


def is_time(unit: str) -> bool:
    """Whether that is a unit of time."""
    return unit == "s" or bool(_pairs(unit, "s"))


def conversion(unit: str, wanted: str, what: str) -> Conversion:
    """From one unit to the other, with a temperature as a point of its scale. If either is not stated, values stay."""
    unit, wanted = unit.strip(), wanted.strip()
    is_share_and_percent = {unit, wanted} == {"-", "%"}
    if unit == wanted or not (is_share_and_percent or (is_stated(unit) and is_stated(wanted))):
        return SAME
    problem = f"{what} is in {unit!r}, and is needed in {wanted!r}."
    if unit.casefold() == wanted.casefold():
        if re.findall(r"\bM(?=\w)", unit) == re.findall(r"\bM(?=\w)", wanted) or not _may_be_mega(unit, wanted):
            return SAME
        raise GpenvError(f"{problem} The M may stand for mega or for milli. Spell both alike, or convert the values.")
    found = {_between(source, target): f"{source} to {target}" for source, target in _pairs(unit, wanted)}
    if not found:
        raise GpenvError(
            f"{problem} gpenv cannot convert the one to the other: convert the values, or correct the unit."
        )
    first = next(iter(found))
    if not np.allclose(list(found), first, rtol=1e-12, atol=0):
        raise GpenvError(f"{problem} That may mean {', or '.join(found.values())}. Write the unit by such a name.")
    return first


def _may_be_mega(*texts: str) -> bool:
    return any("mega" in str(unit) for text in texts for unit, _ in meanings(text))


def conversion_of(values: Array, unit: str, wanted: str, name: str, ends: Sequence[float] = ()) -> Conversion:
    """The conversion of these values of a signal, whose `ends` are its box or its limits in the wanted unit.

    Degrees may be a temperature or a difference of two. They are a temperature unless the name speaks of a difference,
    or the kelvins on either side are few. Then they are refused, unless the ends are far nearer to the temperature.
    """
    change = conversion(unit, wanted, name)
    if not change.offset or np.isnan(values).all():
        return change
    usual = float(np.nanmedian(values))
    temperature, difference = change(usual), change.factor * usual
    is_cold = _is_few_kelvins([usual], unit) or _is_few_kelvins(ends, wanted)
    is_settled = len(ends) > 0 and 2 * _distance(temperature, ends) < _distance(difference, ends)
    if _DIFFERENCE.search(name.partition("' of ")[0]) or (is_cold and not is_settled):
        raise GpenvError(
            f"{name} is in {unit!r}, and is needed in {wanted!r}: {usual:g} is {temperature:g} as a temperature, and "
            f"{difference:g} as a difference. For a difference, write either unit as delta_degC or delta_degF. For a "
            "temperature, convert the values."
        )
    return change


def _is_few_kelvins(values: Sequence[float], unit: str) -> bool:
    to_kelvin = conversion(unit, "K", "")
    return len(values) > 0 and not to_kelvin.offset and to_kelvin(max(values)) < _ICE


def _distance(value: float, ends: Sequence[float]) -> float:
    return max(min(ends) - value, value - max(ends), 0.0)


def converted(values: Array, unit: str, wanted: str, name: str, ends: Sequence[float] = ()) -> Array:
    """The values in the `wanted` unit. `name` is their signal's in quotes, and may go on with "of" and a file."""
    return np.asarray(conversion_of(values, unit, wanted, name, ends)(values))
