"""A plan in the making: legs that follow each other, each with a safe way back."""

from typing import Any, NamedTuple, Protocol, Self

import numpy as np

import gpenv
from gpenv.numerics import Array
from gpenv_agents.transient.trajectories import Point, Shape


class Outlook(Protocol):
    """What a model of safety expects from some moment on."""

    @property
    def settling(self) -> int:
        """The samples at the safe start in which a path may still do harm."""

    def after(self, actions: Array) -> Self: ...

    def admits(self, actions: Array) -> bool:
        """Whether this path, which ends at the safe start, is safe enough."""

    def forecasts(self, actions: Array) -> Array:
        """The mean and the std of each measured margin, with shape (rows, 2, limits)."""


def path_covariance(model: Any, X: Array) -> Array:
    """Without the ability, the samples count as independent, which overstates the risk of a smooth path."""
    if gpenv.Ability.COVARIANCE in model.abilities:
        return np.asarray(model.predict(X, return_cov=True)[1])
    return np.diag(model.predict(X, return_std=True)[1] ** 2)


class Leg(NamedTuple):
    actions: Array
    end: Point
    target: int | None = None  # the one that it reaches


class Plan(NamedTuple):
    """Its moments are counted in rows that are still to be played."""

    actions: Array
    forecasts: Array | None
    arrivals: dict[int, int]  # the target that is reached at a moment
    forks: dict[int, Point]  # where another plan may take over


class Tour:
    def __init__(self, shape: Shape, start: Point, outlook: Outlook) -> None:
        self.shape, self.end, self.outlook, self._first_outlook = shape, start, outlook, outlook
        self.legs: list[Leg] = []

    def __len__(self) -> int:
        return sum(len(leg.actions) for leg in self.legs)

    def admits(self, leg: Leg) -> bool:
        return self.outlook.admits(self.and_back(leg))

    def and_back(self, leg: Leg) -> Array:
        return leg.actions if leg.end is self.shape.home else np.vstack([leg.actions, self.shape.way_back(leg.end)])

    def add(self, leg: Leg) -> None:
        self.legs.append(leg)
        self.end, self.outlook = leg.end, self.outlook.after(leg.actions)

    def rest(self, samples: int) -> Leg:
        return Leg(np.tile(self.shape.home.inputs, (samples, 1)), self.shape.home)

    def go_home(self) -> None:
        if self.end is not self.shape.home:
            self.add(Leg(self.shape.way_back(self.end), self.shape.home))

    def plan(self) -> Plan:
        """The legs, the way back, and a rest until the plant has settled."""
        forks = {len(self): self.end}
        self.go_home()
        forks[len(self)] = self.end
        self.legs.append(self.rest(self.outlook.settling))
        actions = np.vstack([leg.actions for leg in self.legs])
        ends = np.cumsum([len(leg.actions) for leg in self.legs])
        arrivals = {
            len(actions) - int(end): leg.target
            for end, leg in zip(ends, self.legs, strict=True)
            if leg.target is not None
        }
        return Plan(
            actions,
            self._first_outlook.forecasts(actions),
            arrivals,
            {len(actions) - row: point for row, point in forks.items()},
        )
