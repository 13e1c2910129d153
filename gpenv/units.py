"""From the unit that a value has to the one that is wanted. pint converts, and what has two meanings is refused.

People are careless of letter case, and pint knows so many units that it finds one in almost any letters: PH is a
petahenry. So each word is first given the meanings that it can have on a bench, and the other unit chooses among them.
"""

import functools
import itertools
import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpenv.errors import GpenvError
from gpenv.numerics import Array

_USUAL_PREFIXES = {
    "m": "n u m c d k", "g": "u m k", "s": "n u m", "l": "u m c d h", "L": "u m c d h", "mol": "u m k", "rad": "u m",
    "N": "m da k M", "Pa": "h k M G", "bar": "m", "torr": "m", "Hz": "k M G", "J": "m k M G", "cal": "k", "eV": "k M",
    "W": "u m k M G", "Wh": "m k M G", "VA": "k M", "A": "n u m k", "Ah": "m", "V": "n u m k", "ohm": "u m k M G",
    "Ω": "u m k M G", "S": "u m", "H": "n u m", "T": "u m", "F": "p n u m", "C": "n u m", "K": "m", "P": "c", "St": "c",
    "gf": "k", "h": "", "t": "", "mmHg": "", "inHg": "",
}  # fmt: skip
_TURN = ("turn", "1")  # pint counts radians, and beside a frequency a bench counts turns
_OWN_MEANINGS = {
    "C": ("degC", "C"), "F": ("degF", "F"), "°C": ("degC",), "°F": ("degF",), "°K": ("K",), "°": ("deg",),
    "rpm": ("rpm", "1/min"), "rps": ("rps", "1/s"), "rev": _TURN, "revolution": _TURN, "turn": _TURN, "cycle": _TURN,
    "Nm": ("N*m",), "mNm": ("mN*m",), "kNm": ("kN*m",), "Ncm": ("N*cm",), "Nmm": ("N*mm",),
    "Ohm": ("ohm",), "mOhm": ("mohm",), "MOhm": ("Mohm",), "g": ("g", "gravity"), "lb": ("lb", "lbf"),
    "PS": ("metric_horsepower",), "mil": ("thou",), "Grad": ("deg",), "grad": ("deg", "gradian"),
    "ton": ("tonne", "short_ton", "long_ton"), "gal": ("gallon", "imperial_gallon"),
    "gallon": ("gallon", "imperial_gallon"),
}  # fmt: skip
_SPELLINGS = {
    r"(?i)(?<![^\W\d])(?:°|o|deg\.?|degrees?|grad) ?(C|F|K)(?:elsius|ahrenheit|elvin)?\b": r"°\1",
    r"(?i)^(?:Δ|delta[_ ]?)°?(C|F|K)$": r"delta_°\1",
    r"(?i)^(?:U|r|tr)/(?=min$|s$)": "rev/",
    r"(?i)^mPa[ .*·-]?s$": "cP",
    r"(?<=[A-Za-z])\^?(-?[1-4])\b": r"^\1",
    r"(?<=\w)(?: ?[*·] ?|[ .-])(?=[^\W\d]|°)": "*",
}
_NOT_PINTS = re.compile(r"(?i:^pH$|\bNm\^3)|\b(?:[Nn]l|NL)\b")  # acidity, and the normal volumes of a gas
_WORD = r"delta_°[CFKcfk]|[^\W\d]+|[%‰]|°[A-Za-z]?"
_FACTOR = rf"(?:{_WORD})(?:\^-?[1-4])?"
_PLAIN = re.compile(rf"1|(?:1/)?\(?{_FACTOR}(?: ?[*/] ?\(?{_FACTOR}\)?){{0,4}}")  # pint would work out any formula
_RARE_PREFIXES = {"pico", "nano", "micro", "milli", "kilo", "mega"}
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


@functools.cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


@functools.cache
def _usual() -> dict[str, tuple[str, ...]]:
    """The words that benches write for units, each with what it may mean to pint."""
    words = [prefix + unit for unit, prefixes in _USUAL_PREFIXES.items() for prefix in ("", *prefixes.split())]
    return {word: (word,) for word in words} | _OWN_MEANINGS


def _known_to_pint(word: str) -> list[str]:
    """What pint takes the word for, unless that is a prefix which nobody puts before that unit."""
    registry = _registry()
    prefixed = {registry.get_name(unit) for unit, prefixes in _USUAL_PREFIXES.items() if prefixes}
    return [
        prefix + unit
        for prefix, unit, _ in registry.parse_unit_name(word)
        if not prefix or (unit in prefixed and (prefix in _RARE_PREFIXES or word.startswith(prefix)))
    ]


def _meanings_of_word(word: str) -> dict[str, bool]:
    """What a word may mean, and for each meaning whether that is how it is spelled."""
    if word.startswith("delta_°"):
        return {"K" if word[-1] in "Kk" else f"delta_deg{word[-1].upper()}": True}
    spelled = dict.fromkeys(_usual().get(word, ()), True)
    if spelled and not (word.isupper() or word.islower()):  # its letter case is meant
        return spelled
    folded = word.casefold()
    stems = [folded, folded.removesuffix("s")] if len(folded) > 2 else [folded]
    found = [each for usual, meanings in _usual().items() if usual.casefold() in stems for each in meanings]
    if not spelled and not (found and len(word) > 4):
        found += _known_to_pint(word) or (_known_to_pint(folded) if len(word) > 1 and not found else [])
    return dict.fromkeys(found, False) | spelled


def _meanings(text: str) -> list[tuple[Any, int]]:
    """The units that a text may mean, each with the number of words that are then not taken as they are spelled."""
    text = unicodedata.normalize("NFKC", text.replace("º", "°")).translate(str.maketrans("−μΜ", "-uU"))
    for spelling, meant in _SPELLINGS.items():
        text = re.sub(spelling, meant, text)
    if _NOT_PINTS.search(text) or not _PLAIN.fullmatch(text) or text.count("(") != text.count(")"):
        return []
    template, found = re.sub(_WORD, "({})", text), []
    for words in itertools.product(*(_meanings_of_word(word).items() for word in re.findall(_WORD, text))):
        unit = _registry().parse_units(template.format(*(meaning for meaning, _ in words)))
        found.append((unit, sum(not is_spelled for _, is_spelled in words)))
    return found


def _kind(unit: Any) -> str:
    """The unit's base units. Unlike pint's dimensions, they tell an angle from a plain number."""
    return str(_registry().get_root_units(unit)[1])


def _in_base_units(unit: Any) -> Conversion:
    factor, base = _registry().get_root_units(unit)
    return Conversion(float(factor), float(_registry().convert(0.0, unit, base)))


def _pairs(unit: str, wanted: str) -> list[tuple[Any, Any]]:
    """The meanings of the two that convert to each other, and are nearest to how they are spelled."""
    fitting = [
        (source, target, liberties + more)
        for (source, liberties), (target, more) in itertools.product(_meanings(unit), _meanings(wanted))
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
    return any("mega" in str(unit) for text in texts for unit, _ in _meanings(text))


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
    if _DIFFERENCE.search(name.partition(" of ")[0]) or (is_cold and not is_settled):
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
    """The values in the `wanted` unit. `name` is that of their signal, and may go on with " of " and their source."""
    return np.asarray(conversion_of(values, unit, wanted, name, ends)(values))
