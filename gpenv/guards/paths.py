"""The guards of a dynamic plant: those of a path before it is played, and those of each reading while it is.

A margin of a path is a share of the start's. A guard refuses only what its own rule decides, so that `why_not` names
the cause.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from gpenv.guards.envelope import Envelope
from gpenv.guards.guard import Guard
from gpenv.guards.response import ResponseModel
from gpenv.numerics import Array, orthant

_ROUNDING = 1e-12


class LimitTerms(NamedTuple):
    """One limit, whose margin is 1 + slope × the value of its response's model."""

    response: str
    slope: float
    floor: float  # the least margin that allows for the errors of the model
    closest: float  # the least margin that the approach allows

    @property
    def least(self) -> float:
        """The margin that a path must keep."""
        return max(self.floor, self.closest)


@dataclass
class Prediction:
    """What the model of one response expects at the examined rows of a path."""

    model: ResponseModel
    features: Array

    @cached_property
    def mean(self) -> Array:
        return np.asarray(self.model.model.predict(self.features))

    @cached_property
    def std(self) -> Array:
        return np.asarray(self.model.model.predict(self.features, return_std=True)[1])


@dataclass
class PathEvidence:
    """What is known of one path, and of the rest that follows it. Each part is computed only once a guard asks."""

    exposures: Array  # the most of each along the path
    envelope: Envelope
    limits: list[LimitTerms]
    accepted_risk: float  # for each limit
    predict: Callable[[], dict[str, Prediction]]

    @cached_property
    def predictions(self) -> dict[str, Prediction]:
        return self.predict()

    def margins(self, limit: LimitTerms) -> Array:
        """The expected margin to that limit at each examined row."""
        return 1 + limit.slope * self.predictions[limit.response].mean

    def risk(self, limit: LimitTerms) -> float:
        """The chance that the margin falls below the least at any row."""
        prediction = self.predictions[limit.response]
        room = (self.margins(limit) - limit.least) / abs(limit.slope)
        covariance = partial(prediction.model.covariance, prediction.features)
        return orthant.risk(room, prediction.model.spread(prediction.std), covariance, self.accepted_risk)

    @property
    def uncertainty(self) -> float:
        """The largest std of a margin."""
        stds = [abs(limit.slope) * float(self.predictions[limit.response].std.max()) for limit in self.limits]
        return max(stds, default=0.0)

    @property
    def worst_margin(self) -> float:
        """The least of all margins, each less one standard deviation."""
        lows = []
        for limit in self.limits:
            prediction = self.predictions[limit.response]
            lows.append(np.min(self.margins(limit) - abs(limit.slope) * prediction.model.spread(prediction.std)))
        return float(np.min(lows, initial=np.inf))


def envelope(evidence: PathEvidence) -> bool:
    """The inputs go only a little farther from the start, or stay only a little longer, than has shown its effect."""
    return bool(np.all(evidence.exposures <= evidence.envelope.grown + _ROUNDING))


def failure(evidence: PathEvidence) -> bool:
    """The inputs stay short of where they were when a measurement failed."""
    return bool(np.all(evidence.exposures <= evidence.envelope.caps + _ROUNDING))


def floor(evidence: PathEvidence) -> bool:
    """Each expected margin stays above a floor that allows for the noise and for the errors of recent forecasts."""
    return all(np.all(evidence.margins(limit) > limit.floor) for limit in evidence.limits)


def approach(evidence: PathEvidence) -> bool:
    """No expected margin comes much closer to its limit than any that has been measured."""
    return not any(np.any(evidence.margins(limit) <= limit.closest) for limit in evidence.limits)


def path(evidence: PathEvidence) -> bool:
    """Where the expected margins keep both, the chance that any sample does not is within its share of delta."""
    cleared = [limit for limit in evidence.limits if not np.any(evidence.margins(limit) <= limit.least)]
    return all(evidence.risk(limit) <= evidence.accepted_risk for limit in cleared)


class ReadingEvidence(NamedTuple):
    """What is known of the latest reading, as `plant.margins` counts, with a value for each limit."""

    margins: Array
    alarm_margins: Array
    shortfalls: Array  # of the forecast, beyond what chance explains; NaN without a forecast
    planned_margins: Array  # the least that the rest of the plan expects


def near(evidence: ReadingEvidence) -> bool:
    """The reading is not nearer to a limit than any plan should have come."""
    return bool(np.all(evidence.margins >= evidence.alarm_margins))


def shortfall(evidence: ReadingEvidence) -> bool:
    """The reading is not so far below its forecast that the rest of the plan would lose half its margin."""
    fell_short = np.any(evidence.shortfalls > 0)
    return not (fell_short and np.any(evidence.shortfalls > evidence.planned_margins / 2))


PATH_GUARDS = tuple(map(Guard, (envelope, failure, floor, approach, path)))  # the cheapest first
READING_GUARDS = tuple(map(Guard, (near, shortfall)))
