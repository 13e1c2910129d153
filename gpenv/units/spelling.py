"""What the text of a unit may mean.

People are careless of letter case, and pint knows so many units that it finds one in almost any letters: PH is a
petahenry. So each word gets only the meanings that it can have on a bench.
"""

import functools
import itertools
import re
import unicodedata
from typing import Any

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
    "PS": ("metric_horsepower",), "mil": ("thou",), "Grad": ("deg",), "grad": ("deg", "gon"),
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


@functools.cache
def registry() -> Any:
    import pint

    return pint.UnitRegistry()


@functools.cache
def _usual() -> dict[str, tuple[str, ...]]:
    """The words that benches write for units, each with what it may mean to pint."""
    words = [prefix + unit for unit, prefixes in _USUAL_PREFIXES.items() for prefix in ("", *prefixes.split())]
    return {word: (word,) for word in words} | _OWN_MEANINGS


def _known_to_pint(word: str) -> list[str]:
    """What pint takes the word for, unless that is a prefix which nobody puts before that unit."""
    prefixed = {registry().get_name(unit) for unit, prefixes in _USUAL_PREFIXES.items() if prefixes}
    return [
        prefix + unit
        for prefix, unit, _ in registry().parse_unit_name(word)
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
    found = [each for usual, own in _usual().items() if usual.casefold() in stems for each in own]
    if not spelled and not (found and len(word) > 4):
        found += _known_to_pint(word) or (_known_to_pint(folded) if len(word) > 1 and not found else [])
    return dict.fromkeys(found, False) | spelled


def meanings(text: str) -> list[tuple[Any, int]]:
    """The units that a text may mean, each with the number of words that are then not taken as they are spelled."""
    text = unicodedata.normalize("NFKC", text.replace("º", "°")).translate(str.maketrans("−μΜ", "-uU"))
    for spelling, meant in _SPELLINGS.items():
        text = re.sub(spelling, meant, text)
    if _NOT_PINTS.search(text) or not _PLAIN.fullmatch(text) or text.count("(") != text.count(")"):
        return []
    template, found = re.sub(_WORD, "({})", text), []
    for words in itertools.product(*(_meanings_of_word(word).items() for word in re.findall(_WORD, text))):
        unit = registry().parse_units(template.format(*(meaning for meaning, _ in words)))
        found.append((unit, sum(not is_spelled for _, is_spelled in words)))
    return found
