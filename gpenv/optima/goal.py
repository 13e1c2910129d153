"""What is to be made best, and under which conditions."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.numerics import Array, Mask
from gpenv.plants import feasible
from gpenv.plants.history import History
from gpenv.plants.parts import Choice
from gpenv.plants.plant import Plant

MOST_OBJECTIVES, MOST_CELLS = 3, 2500
_NEAR = 0.03  # of a signal's measured range: a measurement so near to a value counts as keeping it

Names = str | Sequence[str] | None


class Range(NamedTuple):
    """What a signal is held to. An open end is infinite, and a single value has equal ends."""

    low: float
    high: float

    @property
    def is_value(self) -> bool:
        return self.low == self.high

    def __str__(self) -> str:
        if self.is_value:
            return f"= {self.low:g}"
        if math.isinf(self.low):
            return f"<= {self.high:g}"
        if math.isinf(self.high):
            return f">= {self.low:g}"
        return f"from {self.low:g} to {self.high:g}"


Conditions = Mapping[str, Range]


def _choices_by_name(plant: Plant) -> dict[str, Choice]:
    return {choice.name: choice for choice in plant.choices.values()}


def in_words(plant: Plant, conditions: Conditions) -> str:
    """The conditions as a phrase for a message, such as "speed = 2000 and heat <= 1"."""
    choices = _choices_by_name(plant)
    texts = {name: f"= {choices[name].value(held.low)}" for name, held in conditions.items() if name in choices}
    return " and ".join(f"{name} {texts.get(name, held)}" for name, held in conditions.items())


def box_of(plant: Plant, conditions: Conditions) -> Array:
    """The lowest and the highest inputs, as two rows. They cross where a condition lies outside the plant's box."""
    held = np.transpose([conditions.get(name, (-np.inf, np.inf)) for name in plant.input_names])
    return np.array([np.maximum(held[0], plant.low), np.minimum(held[1], plant.high)])


def measured(history: History, name: str) -> Array:
    """The measurements of an input or a response."""
    plant = history.plant
    if name in plant.input_names:
        return history.inputs[:, plant.input_names.index(name)]
    return plant.values_of(name, history.responses)


def _listed(names: Names) -> list[Any]:
    if names is None:
        return []
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def _by_name(what: str, given: Any) -> dict[str, Any]:
    if given is not None and not hasattr(given, "items"):
        raise GpenvError(f"{what} must map names to values, as a dict does, and not be {given!r}.")
    return {} if given is None else dict(given.items())


def _range(name: str, given: Any) -> Range:
    if not isinstance(given, Iterable) or isinstance(given, str):
        return Range(checks.number(name, given), float(given))
    ends = list(given)
    if len(ends) != 2 or all(end is None for end in ends):
        raise GpenvError(f"where holds {name} to {given!r}. Give a value, or (low, high) with None for an open end.")
    low = -math.inf if ends[0] in (None, -math.inf) else checks.number(f"The low end of {name}", ends[0])
    high = math.inf if ends[1] in (None, math.inf) else checks.number(f"The high end of {name}", ends[1])
    if low > high:
        raise GpenvError(f"where holds {name} from {low:g} to {high:g}. Give the low end first.")
    return Range(low, high)


def _levels(name: str, given: Any) -> list[float]:
    if not isinstance(given, Iterable) or isinstance(given, str):
        raise GpenvError(f"over needs a list of values for {name}, not {given!r}.")
    levels = [checks.number(f"Each value of {name}", value) for value in itertools.islice(given, MOST_CELLS + 1)]
    if not levels or len(set(levels)) < len(levels):
        raise GpenvError(f"over needs at least one value for {name}, and none twice.")
    return levels


class Goal:
    """The arguments of `best`, `front` and `map`, checked against a plant.

    `signs` has 1 for each response to minimise, and -1 for each to maximise. `where` has a `low` and a `high` for each
    signal that is held, those of `at` too. `over` has the values of each signal that a map runs over.
    """

    def __init__(
        self, plant: Plant, minimize: Names = None, maximize: Names = None, *, at: Mapping[str, Any] | None = None,
        where: Mapping[str, Any] | None = None, over: Mapping[str, Iterable[float]] | None = None,
    ) -> None:  # fmt: skip
        self._plant = plant
        objectives = [(name, 1.0) for name in _listed(minimize)] + [(name, -1.0) for name in _listed(maximize)]
        self.signs = {checks.choice("response", name, plant.response_names): sign for name, sign in objectives}
        if not objectives:
            raise GpenvError("There is no goal. Name one response, with either minimize= or maximize=.")
        has_duplicates = len(self.signs) < len(objectives)
        if has_duplicates or len(objectives) > MOST_OBJECTIVES:
            raise GpenvError(f"Name one response, or up to {MOST_OBJECTIVES} for a front, and none twice.")

        at, where, over = _by_name("at", at), _by_name("where", where), _by_name("over", over)
        for name in at:
            if name in plant.response_names:
                raise GpenvError(f"at fixes inputs, and {name!r} is a response. Hold it with where.")
            plant.input(name).number(at[name])
        held = [*at, *where, *over]
        for name in held:
            checks.choice("signal", name, plant.input_names + plant.response_names)
            if held.count(name) > 1:
                raise GpenvError(f"{name!r} stands in more than one of at, where and over. Name it once.")
        for name in [*self.signs, *held]:
            plant.layout.require_number(name, "be part of a goal")
        self._choices = _choices_by_name(plant)
        self.where = {name: _range(name, self._indexed(name, given)) for name, given in (at | where).items()}
        self.over = {name: _levels(name, self._indexed(name, given, many=True)) for name, given in over.items()}
        self._snap_to_grids()
        if math.prod(map(len, self.over.values())) > MOST_CELLS:
            raise GpenvError(f"A map may have up to {MOST_CELLS:,} cells. Give fewer values in over.")
        if over and len(objectives) > 1:
            raise GpenvError("A map has one objective. Name one response, and hold the others with where.")

    def _snap_to_grids(self) -> None:
        """A value between two steps of an input stands for the nearer one, since a bench can set nothing else."""
        for column in np.flatnonzero(self._plant.grid).tolist():
            name = self._plant.input_names[column]
            if name in self.where and self.where[name].is_value:
                value = feasible.on_grid(self._plant, column, self.where[name].low)
                self.where[name] = Range(value, value)
            if name in self.over:
                values = [feasible.on_grid(self._plant, column, value) for value in self.over[name]]
                self.over[name] = list(dict.fromkeys(values))

    def _indexed(self, name: str, given: Any, many: bool = False) -> Any:
        if name not in self._choices:
            return given
        choice = self._choices[name]
        return [choice.number(value) for value in _listed(given)] if many else choice.number(given)

    def shown(self, name: str, value: float) -> float | str:
        """A value as a user gives it, which for a choice is its text."""
        return self._choices[name].value(value) if name in self._choices else value

    def __str__(self) -> str:
        aims = " and ".join(f"the {'least' if sign > 0 else 'most'} {name}" for name, sign in self.signs.items())
        over = f" for each {' and '.join(self.over)}" if self.over else ""
        return aims + over + (f", where {in_words(self._plant, self.where)}" if self.where else "")

    @property
    def kind(self) -> str:
        """The name of the agent's method that answers this goal: "best", "front" or "map"."""
        if self.over:
            return "map"
        return "best" if len(self.signs) == 1 else "front"

    @property
    def objective(self) -> tuple[str, float]:
        """The response and the sign of a goal that has one objective."""
        ((name, sign),) = self.signs.items()
        return name, sign

    @property
    def responses(self) -> list[str]:
        """All the responses that it names."""
        return [*self.signs, *self.held_responses]

    @property
    def held_responses(self) -> list[str]:
        """The responses that `where` and `over` name."""
        return [name for name in (*self.where, *self.over) if name in self._plant.response_names]

    def require(self, kind: str) -> "Goal":
        """Returns this goal if it is of that `kind`, and else raises an error that names the right method."""
        needs = {
            "best": "Name one response, with either minimize= or maximize=. For several, or with over=,",
            "front": "A front needs two or three objectives, and no over=. For this goal,",
            "map": "A map needs over=, with the values of at least one input or response. Without it,",
        }
        if self.kind != kind:
            raise GpenvError(f"{needs[kind]} ask for {self.kind}.")
        return self

    def require_in_box(self) -> "Goal":
        """Returns this goal, or raises an error if a condition on an input lies outside the plant's box."""
        for name, low, high in zip(self._plant.input_names, self._plant.low, self._plant.high, strict=True):
            held = [self.where[name]] if name in self.where else [Range(v, v) for v in self.over.get(name, [])]
            outside = [each for each in held if each.high < low or each.low > high]
            if outside:
                raise GpenvError(f"Nothing meets {name} {outside[0]}, since it goes from {low:g} to {high:g}.")
        return self

    def asked(self, kind: str, minimize: Names, maximize: Names, **conditions: Any) -> "Goal":
        """The goal of a question of that `kind` to an agent that has this one.

        A map with no `over` has this one's. A question with no objective has this one's, and also those of its
        conditions that are on signals which the question does not name.
        """
        if kind == "map" and not conditions.get("over"):
            conditions["over"] = self.arguments().get("over")
        if _listed(minimize) or _listed(maximize):
            return Goal(self._plant, minimize, maximize, **conditions).require(kind)
        own = self.arguments()
        goal = Goal(self._plant, own.get("minimize"), own.get("maximize"), **conditions)
        goal.where = {name: held for name, held in self.where.items() if name not in goal.over} | goal.where
        return goal.require(kind)

    def cells(self) -> list[dict[str, Range]]:
        """The conditions of each cell of the map, with the last of `over` changing fastest. With no `over`, one."""
        return [
            self.where | {name: Range(value, value) for name, value in zip(self.over, values, strict=True)}
            for values in itertools.product(*self.over.values())
        ]

    def box(self, conditions: Conditions) -> Array:
        """The lowest and the highest inputs under these conditions, as two rows."""
        return box_of(self._plant, conditions)

    def admits(self, X: Array) -> Mask:
        """For each row, whether it keeps those conditions in `where` that are on inputs."""
        low, high = self.box(self.where)
        return np.asarray(np.all((low <= X) & (high >= X), axis=1))

    def counts(self, history: History) -> Mask:
        """For each measurement, whether it is healthy and keeps the conditions in `where`."""
        counts = history.healthy.copy()
        for name, held in self.where.items():
            values = measured(history, name)
            known = values[~np.isnan(values)]
            slack = _NEAR * np.ptp(known) if held.is_value and len(known) else 0.0
            counts &= (held.low - slack <= values) & (values <= held.high + slack)
        return counts

    def arguments(self) -> dict[str, Any]:
        """The keyword arguments that make this goal again, as JSON values. Those that are not used are left out."""
        arguments: dict[str, Any] = {}
        for word, wanted in (("minimize", 1), ("maximize", -1)):
            names = [name for name, sign in self.signs.items() if sign == wanted]
            arguments[word] = names[0] if len(names) == 1 else names
        arguments["where"] = {
            name: self.shown(name, held.low) if held.is_value else [end if math.isfinite(end) else None for end in held]
            for name, held in self.where.items()
        }
        arguments["over"] = {name: [self.shown(name, value) for value in values] for name, values in self.over.items()}
        return {word: value for word, value in arguments.items() if value}
