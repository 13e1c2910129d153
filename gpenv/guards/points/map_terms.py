"""A map of what is safe, as plain arrays and formulas, from which code is written. It says what `MAP_GUARDS` say."""

from typing import TYPE_CHECKING, NamedTuple, Self

from gpenv.guards.points.slopes import SlopeBounds
from gpenv.models.model import Ability, Model
from gpenv.numerics import Array
from gpenv.plants.plant import Plant

if TYPE_CHECKING:
    from gpenv.kernels import Expansion


class NoFormulaError(Exception):
    """A part of the map exists only as Python code, so it cannot be exported."""


class Bound(NamedTuple):
    """A model's mean, less so many of its stds, must not be negative."""

    expansion: "Expansion"
    stds: float

    @classmethod
    def of(cls, model: Model, stds: float) -> Self:
        if Ability.EXPANSION not in model.abilities or not model.expansion().has_compiled_std:
            raise NoFormulaError
        return cls(model.expansion(), float(stds))


class MapTerms(NamedTuple):
    """The arrays and formulas that define the map of one safe set. Points are rows on the unit box."""

    plant: Plant
    directions: Array  # of the frontier, as rows
    heights: Array  # the most that a point may have in each
    reach: float
    healthy: Array
    violations: Array
    missing: Array
    slopes: SlopeBounds
    bounds: list[Bound]


class RegionPart(NamedTuple):
    """The map of one branch, and the values of the separate inputs that it holds for."""

    levels: list[tuple[int, float, float]]  # of each separate input: its column, its value, and the tolerance
    columns: list[int]  # that the terms know of
    terms: MapTerms


class Region(NamedTuple):
    """A point is safe if the plant allows it, and has no limit or a part holds it."""

    plant: Plant
    parts: list[RegionPart]
