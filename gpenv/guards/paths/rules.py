"""The guards that a path on a dynamic plant must pass before it is played.

A margin of a path is a share of the start's. A guard refuses only what its own rule decides, so that `why_not` names
the cause.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from gpenv.guards.guard import Guard
from gpenv.guards.paths.envelope import Envelope
from gpenv.guards.paths.models.loops import Course, Loop
from gpenv.guards.paths.models.response import ResponseModel
from gpenv.numerics import SMALL, Array, orthant, recursions
from gpenv.numerics.normal import confidence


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
        return self.model.mean(self.features)

    @cached_property
    def extremes(self) -> tuple[float, float]:
        return float(self.mean.min()), float(self.mean.max())

    @cached_property
    def std(self) -> Array:
        return self.model.std(self.features)


@dataclass
class PathEvidence:
    """What is known of one path, and of the rest that follows it. Each part is computed only once a guard asks."""

    actions: Array  # with that rest
    exposures: Array  # the most of each along the path
    envelope: Envelope
    limits: list[LimitTerms]
    accepted_risk: float  # for each limit
    predict: Callable[[], dict[str, Prediction]]
    loops: dict[str, Loop]  # for the responses that have a feedback model

    @cached_property
    def courses(self) -> dict[str, Course]:
        """The response along the path, by each feedback model that fits about as well as the inputs alone or better."""
        return {name: loop.course(self.actions) for name, loop in self.loops.items() if loop.is_exact}

    def least_on_course(self, limit: LimitTerms, stds: float) -> float:
        """The least margin by the feedback model, less so many standard deviations. Infinite without such a model."""
        if limit.response not in self.courses:
            return np.inf
        mean, spread = self.courses[limit.response]
        return 1 + recursions.lowest_bound(mean, spread, limit.slope, stds)

    @cached_property
    def predictions(self) -> dict[str, Prediction]:
        return self.predict()

    def margins(self, limit: LimitTerms) -> Array:
        """The expected margin to that limit at each examined row."""
        return 1 + limit.slope * self.predictions[limit.response].mean

    def least_margin(self, limit: LimitTerms) -> float:
        """The least expected margin to that limit along the path."""
        lowest, highest = self.predictions[limit.response].extremes
        return 1 + limit.slope * (lowest if limit.slope > 0 else highest)

    @cached_property
    def cleared(self) -> list[LimitTerms]:
        """The limits whose expected margins keep both the floor and the approach."""
        return [limit for limit in self.limits if not self.least_margin(limit) <= limit.least]

    def least_bound(self, limit: LimitTerms, stds: float) -> float:
        """The least of the margins, each less so many standard deviations."""
        prediction = self.predictions[limit.response]
        return 1 + recursions.lowest_bound(prediction.mean, prediction.model.spread(prediction.std), limit.slope, stds)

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
        lows = [[self.least_bound(limit, 1.0), self.least_on_course(limit, 1.0)] for limit in self.limits]
        return float(np.min(lows, initial=np.inf))


def envelope(evidence: PathEvidence) -> bool:
    """The inputs go only a little farther from the start, or stay only a little longer, than has shown its effect."""
    return bool((evidence.exposures - evidence.envelope.grown).max() <= SMALL)


def failure(evidence: PathEvidence) -> bool:
    """The inputs stay short of where they were when a measurement failed."""
    return bool((evidence.exposures - evidence.envelope.caps).max() <= SMALL)


def floor(evidence: PathEvidence) -> bool:
    """Each expected margin stays above a floor that allows for the noise and for the errors of recent forecasts."""
    return all(evidence.least_margin(limit) > limit.floor for limit in evidence.limits)


def approach(evidence: PathEvidence) -> bool:
    """No expected margin comes much closer to its limit than any that has been measured."""
    return not any(evidence.least_margin(limit) <= limit.closest for limit in evidence.limits)


def path(evidence: PathEvidence) -> bool:
    """Where expected margins keep the floor and the approach, the risk that any sample does not is within its share."""
    return all(evidence.risk(limit) <= evidence.accepted_risk for limit in evidence.cleared)


def bound(evidence: PathEvidence) -> bool:
    """The quick form of `path`: each sample by itself keeps the floor and the approach, within the accepted risk."""
    stds = confidence(evidence.accepted_risk, 1)
    return all(evidence.least_bound(limit, stds) > limit.least for limit in evidence.cleared)


def feedback(evidence: PathEvidence) -> bool:
    """Where the response's own past helps to explain it, a model that feeds it back keeps the floor too."""
    stds = confidence(evidence.accepted_risk, 1)
    return all(evidence.least_on_course(limit, stds) > limit.floor for limit in evidence.cleared)


def runaway(evidence: PathEvidence) -> bool:
    """No response would run away by its feedback model, even if the inputs went somewhat farther from the start."""
    return not any(loop.runs_away(evidence.actions) for loop in evidence.loops.values())


PATH_GUARDS = tuple(map(Guard, (envelope, failure, floor, approach, runaway, path, feedback)))  # the cheapest first
