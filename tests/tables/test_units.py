"""A unit converts as the user can have meant it, or is refused."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpenv
from gpenv import units

PREFIXES = {"n": 1e-9, "u": 1e-6, "µ": 1e-6, "m": 1e-3, "c": 1e-2, "h": 1e2, "k": 1e3, "M": 1e6, "G": 1e9, "": 1}
SYMBOLS = {
    "V": "u µ m k", "A": "n u µ m k", "W": "m k M G", "Pa": "h k M G", "bar": "m", "m": "n u µ m c k", "g": "u m k",
    "s": "n u µ m", "Hz": "k M G", "N": "m k M", "L": "u m c h", "l": "m", "J": "m k M", "Wh": "m k M", "Ah": "m",
    "ohm": "m k M", "Ω": "m k M", "Nm": "m k", "rad": "m", "mol": "m", "T": "u m", "H": "u m", "S": "u m",
}  # fmt: skip
NAMES = {
    "volt": "V", "ampere": "A", "amp": "A", "watt": "W", "pascal": "Pa", "bar": "bar", "meter": "m", "metre": "m",
    "gram": "g", "second": "s", "sec": "s", "hertz": "Hz", "newton": "N", "litre": "L", "liter": "L", "joule": "J",
    "ohm": "ohm", "radian": "rad",
}  # fmt: skip
OTHERS = [
    ("psi", "kPa", 6.894757), ("atm", "kPa", 101.325), ("torr", "Pa", 133.3224), ("mmHg", "Pa", 133.3224),
    ("min", "s", 60), ("minute", "s", 60), ("h", "s", 3600), ("hr", "s", 3600), ("hour", "s", 3600),
    ("rpm", "Hz", 1 / 60), ("rps", "Hz", 1), ("rev/min", "Hz", 1 / 60), ("rev/s", "rpm", 60), ("1/min", "rpm", 1),
    ("inch", "mm", 25.4), ("in", "mm", 25.4), ("ft", "m", 0.3048), ("mil", "mm", 0.0254), ("lb", "kg", 0.4535924),
    ("lbf", "N", 4.448222), ("lb-ft", "Nm", 1.355818), ("t", "kg", 1000), ("tonne", "kg", 1000), ("hp", "W", 745.6999),
    ("deg", "rad", np.pi / 180), ("degree", "deg", 1), ("percent", "%", 1), ("ppm", "%", 1e-4), ("cP", "Pa s", 1e-3),
    ("km/h", "m/s", 1 / 3.6), ("mph", "km/h", 1.609344), ("l/min", "m3/h", 0.06), ("ml/min", "l/h", 0.06),
    ("kg/h", "g/s", 1 / 3.6), ("g/kWh", "kg/MWh", 1), ("mPa.s", "Pa s", 1e-3), ("cc", "mL", 1), ("pH", "pH", 1),
]  # fmt: skip


def convert(value, unit, wanted, name="y", ends=()):
    return units.converted(np.array([float(value)]), unit, wanted, name, ends).item()


def spellings():
    """Each unit as it is written, the unit that is wanted, and the factor between them."""
    plain = list(OTHERS)
    for symbol, prefixes in SYMBOLS.items():
        for prefix in ("", *prefixes.split()):
            plain += [(prefix + symbol, symbol, PREFIXES[prefix]), (prefix + symbol, prefix + symbol, 1)]
    for name, symbol in NAMES.items():
        plain += [
            (word + name, symbol, size) for word, size in (("", 1), ("milli", 1e-3), ("kilo", 1e3), ("mega", 1e6))
        ]
    proper = {unit for unit, *_ in plain}
    for unit, wanted, factor in plain:
        yield unit, wanted, factor, True
        plural = [unit + "s"] if len(unit) > 1 else []
        for form in {case(each) for each in (unit, *plural) for case in (str, str.lower, str.upper, str.title)}:
            if form != unit and (form not in proper or unit == wanted):  # MW is no way to spell mW beside W
                yield form, wanted, factor, False


def test_each_spelling_of_a_benchs_units_converts_rightly_or_is_refused():
    wrong, refused, count = [], [], len(list(spellings()))
    for unit, wanted, factor, is_proper in spellings():
        try:
            if convert(1, unit, wanted) != pytest.approx(factor, rel=1e-6, abs=0):
                wrong.append((unit, wanted))
        except gpenv.GpenvError:
            (wrong if is_proper else refused).append((unit, wanted))
    assert not wrong and len(refused) < count / 8


@pytest.mark.parametrize(
    ("unit", "wanted", "value"),
    [
        ("degC", "K", 333.15), ("C", "K", 333.15), ("°F", "°C", 15.5555556), ("bar", "kPa", 6000), ("RPM", "rpm", 60),
        ("min-1", "rpm", 60), ("Hz", "rpm", 3600), ("rpm", "rad/s", 2 * np.pi), ("kNm", "N m", 60_000),
        ("m3/h", "l/min", 1000), ("m/s²", "m/s^2", 60), ("MW", "kW", 6e4), ("", "K", 60), ("bar", "", 60),
        ("counts", "counts", 60), ("KPA", "kPa", 60), ("deg", "rad", np.pi / 3), ("%", "1", 0.6), ("PH", "pH", 60),
        ("MPa", "kPa", 6e4), ("Grad", "deg", 60), ("Volts", "V", 60), ("Volt", "V", 60), ("Second", "s", 60),
        ("KW", "W", 6e4), ("rps", "Hz", 60), ("rev/min", "Hz", 1), ("U/min", "Hz", 1), ("mil", "mm", 1.524),
        ("Grad C", "K", 333.15), ("DEG C", "degF", 140), ("℃", "Celsius", 60), ("°C/min", "K/s", 1), ("°", "deg", 60),
        ("delta_degC", "degC", 60), ("degC", "delta_degC", 60), ("degF", "delta_degC", 100 / 3), ("K", "Δ°F", 108),
        ("delta_degF", "K", 100 / 3), ("g", "m/s2", 588.399), ("W/(m K)", "mW/(m*K)", 6e4), ("N-m", "Nm", 60),
    ],
)  # fmt: skip
def test_a_unit_is_converted(unit, wanted, value):
    assert_allclose(convert(60, unit, wanted), value)


@pytest.mark.parametrize(
    ("unit", "wanted"),
    [
        ("bar", "K"), ("barg", "bar"), ("Hz", "rad/s"), ("%", "deg"), ("dB", "%"), ("-", "%"), ("9**9**9", "m"),
        ("ML", "mL"), ("Mbar", "mbar"), ("MW", "mW"), ("MV", "V"), ("mPa", "kPa"), ("mw", "W"), ("grad", "deg"),
        ("ton", "kg"), ("Tons", "kg"), ("gal/min", "l/min"), ("nm3/h", "m3/h"), ("nl/min", "l/min"), ("Nm", "mm"),
        ("ms", "m"), ("nH", "pH"), ("mt", "kg"), ("dBm", "W"), ("(m", "mm"),
    ],
)  # fmt: skip
def test_a_unit_that_cannot_be_converted_or_has_two_meanings_is_refused_with_both(unit, wanted):
    with pytest.raises(gpenv.GpenvError) as caught:
        convert(1, unit, wanted)
    assert repr(unit) in str(caught.value) and repr(wanted) in str(caught.value)


def test_no_text_gives_another_error_than_a_refusal(random):
    parts = [*"/*() ^-.°%1", "m", "C", "degC", "rev", "dB", "delta_", "K", "nan", "e", "pi", "Δ", "octave", "R", "in"]
    for _ in range(1500):
        with contextlib.suppress(gpenv.GpenvError):
            convert(300, "".join(random.choice(parts, random.integers(1, 6))), random.choice(["K", "degC", "%", "m"]))


@pytest.mark.parametrize(
    ("name", "value", "unit", "wanted", "ends", "expected"),
    [
        ("oil", 363.15, "K", "degC", [120], 90), ("oil", 363.15, "K", "degC", [], 90),
        ("exhaust", 880, "K", "degC", [880], 606.85), ("air", 253.15, "K", "degC", [-40, 60], -20),
        ("shield", 77.15, "K", "degC", [-150], -196), ("shield", -196, "degC", "K", [100], 77.15),
        ("oil", 194, "degF", "degC", [120], 90), ("rise", 55, "K", "delta_degC", [50], 55),
    ],
)  # fmt: skip
def test_degrees_that_have_one_reading_are_converted(name, value, unit, wanted, ends, expected):
    assert_allclose(convert(value, unit, wanted, name, ends), expected)


@pytest.mark.parametrize(
    ("name", "value", "unit", "wanted", "ends", "readings"),
    [
        ("y", 55, "K", "degC", [50], "-218.15 .* 55 "), ("y", 55, "K", "degC", [], "-218.15 .* 55 "),
        ("y", 3, "degC", "K", [5], "276.15 .* 3 "), ("rise", 99, "degF", "degC", [50], "37.2222 .* 55 "),
        ("dT_wall", 350, "K", "degC", [300], "76.85 .* 350 "),
    ],
)  # fmt: skip
def test_degrees_that_may_be_a_difference_are_refused_with_both_readings(name, value, unit, wanted, ends, readings):
    with pytest.raises(gpenv.GpenvError, match=readings):
        convert(value, unit, wanted, name, ends)
