"""What a plant is described with: its inputs, its responses and its constraints."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np

from gpenv import checks
from gpenv.errors import GpenvError, unknown

MOST_CHOICES = 32
LONGEST_TRACE = 5000  # points
MOST_POINTS = 16_000  # of all traces, which then fit the columns of a table
Text = str | bool | np.bool_  # what names a choice by its text: True is "True", and never the index 1
_ROUNDING = 1e-12  # of the terms of a constraint
_MIXTURE_ROUNDING = 1e-6  # likewise, so that shares which were printed or sent as float32 still add up


def settle(instance: object, **values: Any) -> None:
    """Sets fields of a frozen dataclass, as it checks them after its construction."""
    for name, value in values.items():
        object.__setattr__(instance, name, value)


def _settle_ends(part: Any, name: str, may_meet: bool = False) -> None:
    ends = {end: getattr(part, end) for end in ("low", "high")}
    settle(part, **{end: checks.number(f"{end} of {name}", value) for end, value in ends.items() if value is not None})
    if part.low is None or part.high is None or (may_meet and part.low == part.high):
        return
    if part.low >= part.high:
        raise GpenvError(f"{name} has low = {part.low:g} and high = {part.high:g}. Make low less than high.")


def _check_signal(name: Any, unit: Any) -> None:
    if not isinstance(name, str) or not name.strip() or not isinstance(unit, str):
        raise GpenvError(f"A name and a unit must be text, and the name not empty: got {name!r} and {unit!r}.")


@dataclass(frozen=True)
class Input:
    """An input of a plant, which lies between `low` and `high`.

    On a dynamic plant `max_rate` bounds its change in units a second: one number, or (fall, rise). On a stationary
    one `max_step` bounds it between two measurements, and with `log` it is explored and modelled by ratios.

    With `step` it takes only the values low, low + step and so on. An input that is not `settable`, such as the air's
    temperature, can only be measured. Give its usual value in the plant's safe start.

    An answer, such as the best setting, stays safe if the input is off by up to its `tolerance`.
    """

    name: str
    low: float
    high: float
    _: KW_ONLY
    unit: str = ""
    max_rate: float | tuple[float, float] | None = None
    max_step: float | None = None
    log: bool = False
    step: float | None = None
    settable: bool = True
    tolerance: float | None = None

    def __post_init__(self) -> None:
        settle(self, **{end: checks.number(f"{end} of {self.name!r}", getattr(self, end)) for end in ("low", "high")})
        _check_signal(self.name, self.unit)
        _settle_ends(self, repr(self.name))
        if checks.flag(f"log of {self.name!r}", self.log) and self.low <= 0:
            raise GpenvError(f"{self.name!r} is logarithmic, so its low must be above 0, not {self.low:g}.")
        if self.max_step is not None:
            settle(self, max_step=checks.positive(f"max_step of {self.name!r}", self.max_step))
        what, rate = f"max_rate of {self.name!r} (one number, or fall and rise)", self.max_rate
        if isinstance(rate, list | tuple) and len(rate) == 2:
            settle(self, max_rate=tuple(checks.positive(what, value) for value in rate))
        elif rate is not None:
            settle(self, max_rate=checks.positive(what, rate))
        if not checks.flag(f"settable of {self.name!r}", self.settable) and self.max_step is not None:
            raise GpenvError(f"{self.name!r} is not settable, so no max_step can be kept. Remove one of the two.")
        if self.tolerance is not None:
            settle(self, tolerance=checks.number(f"tolerance of {self.name!r}", self.tolerance))
            if not 0 <= self.tolerance < self.high - self.low:
                raise GpenvError(
                    f"{self.name!r} has tolerance = {self.tolerance:g}. Give one from 0 to under its range."
                )
        if self.step is not None:
            self._settle_step()

    def _settle_step(self) -> None:
        step = checks.positive(f"step of {self.name!r}", self.step)
        width = self.high - self.low
        most = min(width, self.max_step or width)
        if step > most * (1 + 1e-9):
            raise GpenvError(
                f"{self.name!r} has step = {step:g}, and may change by only {most:g}. Give a shorter step."
            )
        settle(self, step=step)

    def number(self, value: Any) -> float:
        """The number that arrays hold for a value which a user gives by this input's name."""
        return checks.number(self.name, value)

    def value(self, number: float) -> float | str:
        """The inverse of `number`."""
        return float(number)


@dataclass(frozen=True, init=False, repr=False)
class Choice(Input):
    """An input whose values have no order, such as a kind of oil.

    Its value is one of the texts in `choices`. Arrays hold the index of that text.
    """

    choices: tuple[str, ...] = ()

    def __init__(self, name: str, choices: Sequence[str], *, settable: bool = True) -> None:
        is_list = isinstance(choices, Iterable) and not isinstance(choices, str | Set)
        texts = tuple(str(choice).strip() for choice in choices) if is_list else ()
        if not 2 <= len(texts) <= MOST_CHOICES or len(set(texts)) < len(texts) or not all(texts):
            raise GpenvError(f"{name!r} needs a list of 2 to {MOST_CHOICES} different choices, not {choices!r}.")
        super().__init__(name, 0, len(texts) - 1, step=1, settable=settable)
        settle(self, choices=texts)

    def __repr__(self) -> str:
        return f"Choice({self.name!r}, {list(self.choices)!r}, settable={self.settable})"

    def number(self, value: Any) -> float:
        """The index of a text. A number is an index already, unless it reads as another of the choices."""
        if isinstance(value, Text):
            return float(self._index_of(str(value).strip()))
        index = checks.number(self.name, value)
        text = f"{index:g}"
        if text in self.choices and self.choices.index(text) != index:
            raise GpenvError(f"{self.name} = {text} may be a choice or an index. Give it as the text {text!r}.")
        self.value(index)
        return index

    def _index_of(self, text: str) -> int:
        if text in self.choices:
            return self.choices.index(text)
        in_any_case = [k for k, choice in enumerate(self.choices) if choice.casefold() == text.casefold()]
        if len(in_any_case) != 1:
            raise unknown(f"choice of {self.name}:", text, self.choices)
        return in_any_case[0]

    def value(self, number: float) -> str:
        if number not in range(len(self.choices)):
            raise GpenvError(
                f"{self.name} = {number:g} is no index of its choices {list(self.choices)}. Give one of those."
            )
        return self.choices[int(number)]


@dataclass(frozen=True)
class Response:
    """A measured output of a plant, which must stay above `low` and below `high` where those are given.

    Its margin to a limit is the distance to that, divided by `scale`.

    `max_slope` is a known bound on its change for a unit of an input: one number, or one for each input.

    With a `length` it is a trace: each measurement gives so many points, and the limits hold at each of them.
    """

    name: str
    low: float | None = None
    high: float | None = None
    _: KW_ONLY
    unit: str = ""
    scale: float = 1.0
    max_slope: float | Sequence[float] | None = None
    length: int | None = None

    def __post_init__(self) -> None:
        _settle_ends(self, repr(self.name))
        settle(self, scale=checks.positive(f"scale of {self.name!r}", self.scale))
        _check_signal(self.name, self.unit)
        if self.length is not None:
            settle(self, length=checks.whole(f"length of {self.name!r}", self.length, most=LONGEST_TRACE))
        if self.max_slope is not None:
            what = f"max_slope of {self.name!r}"
            slopes = checks.finite(what, self.max_slope)
            if slopes.ndim > 1 or (slopes < 0).any():
                raise GpenvError(f"{what} is {self.max_slope!r}. Give one number or one for each input, none below 0.")
            settle(self, max_slope=tuple(slopes.tolist()) if slopes.ndim else float(slopes))


Signal = Input | Response


def signals_by_name(inputs: Sequence[Input], responses: Sequence[Response]) -> dict[str, Signal]:
    return {signal.name: signal for signals in (inputs, responses) for signal in signals}


def ends_of(signal: Signal) -> list[float]:
    """The box of an input, or those limits that a response has."""
    return [end for end in (signal.low, signal.high) if end is not None]


class Limit(NamedTuple):
    """One bound on one response, or on one stretch of a trace. Its margin is (value - bound) / scale."""

    name: str
    column: int  # the place of the response among those of the plant
    bound: float
    scale: float  # negative for an upper bound
    stretch: int = 0

    def __str__(self) -> str:
        return f"{self.name} {'>=' if self.scale > 0 else '<='} {self.bound:g}"


@dataclass(frozen=True)
class Constraint:
    """A weighted sum of inputs that must stay between `low` and `high`. What lies beyond is forbidden.

    `weights` maps names of inputs to numbers. With `low` equal to `high` the sum is held to that value, as the shares
    of a mixture are.
    """

    weights: Mapping[str, float]
    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.weights, Mapping) or not self.weights or (self.low is None and self.high is None):
            raise GpenvError(f"A constraint needs weights by the inputs' names, and low or high. This is {self!r}.")
        settle(self, weights={name: checks.number(f"The weight of {name!r}", w) for name, w in self.weights.items()})
        _settle_ends(self, "a constraint", may_meet=True)

    @property
    def is_mixture(self) -> bool:
        """Whether the sum is held to one value."""
        return self.low == self.high

    @property
    def rounding(self) -> float:
        """By what share of its terms the sum may miss its ends."""
        return _MIXTURE_ROUNDING if self.is_mixture else _ROUNDING

    def __hash__(self) -> int:
        return hash((frozenset(self.weights.items()), self.low, self.high))
