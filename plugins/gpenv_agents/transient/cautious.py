"""The default agents for dynamic plants."""

from typing import Any

import numpy as np

import gpenv
from gpenv.numerics import Array
from gpenv_agents.transient.agent import TransientAgent
from gpenv_agents.transient.outlook import CautiousOutlook
from gpenv_agents.transient.rest import Baseline
from gpenv_agents.transient.tour import Leg, Tour
from gpenv_agents.transient.trajectories import Bezier, Point, Ramp

_GROWTH = 0.25  # of the data, in one plan
_NEAR_LIMIT = 0.2  # of the margin at the start
_CANDIDATES = 12  # targets that compete for each leg
_WAITS = np.array([0, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2])  # at the safe start, in settling times
_PROBE_CANDIDATES, _MOST_PROBES = 4, 100
_NEW_EXPOSURE, _DOUBT = 0.01, 0.02  # either makes a probe worth playing


class CautiousLearner(TransientAgent):
    """Goes to the targets that it holds safe, and probes towards the others with smaller copies of their paths."""

    def __init__(self, plant: gpenv.Plant, **options: Any) -> None:
        super().__init__(plant, **options)
        self._probes_left = _MOST_PROBES
        self._outlook: CautiousOutlook | None = None
        self._least_margins: Array | float = 0.0

    def _next_tour(self, start: Point, baseline: Baseline) -> Tour:
        self._outlook = outlook = CautiousOutlook(self, baseline, self._outlook)
        random = self.random()
        tour, targets = Tour(self.shape, start, outlook), random.permutation(self._open_targets()).tolist()
        self._least_margins = np.minimum(outlook.floors, _NEAR_LIMIT * baseline.margins) / 2
        far, targets = targets, [target for target in targets if outlook.allows(self.points[target].inputs)]
        while len(tour) <= _GROWTH * len(self.history):
            random.shuffle(targets)
            if leg := self._straight_on(tour, targets):
                targets.remove(leg.target)
                tour.add(leg)
            elif not tour.legs and start is not self.shape.home:
                break
            elif leg := self._probe(tour, far, random):
                tour.add(leg)
                break
            elif leg := self._after_waiting(tour, targets):
                targets.remove(leg.target)
                tour.add(leg)
            else:
                break
        return tour

    def _straight_on(self, tour: Tour, targets: list[int]) -> Leg | None:
        """The farthest from the start goes first: the near ones are kept for when the plant needs to recover."""
        away = abs(self.plant.to_unit(self.targets.inputs) - self.plant.to_unit(self.shape.home.inputs)).sum(axis=1)
        candidates = sorted(targets[:_CANDIDATES], key=lambda target: -away[target])
        legs = (self._leg_to(tour.end, target) for target in candidates)
        return next(filter(tour.admits, legs), None)

    def _waits(self, tour: Tour) -> list[Array]:
        """The way home, followed by ever longer rests."""
        back = [] if tour.end is self.shape.home else [self.shape.way_back(tour.end)]
        return [np.vstack([*back, tour.rest(round(wait)).actions]) for wait in _WAITS * tour.outlook.settling]

    def _after_waiting(self, tour: Tour, targets: list[int]) -> Leg | None:
        waits = self._waits(tour)
        outlooks = [tour.outlook.after(wait) if len(wait) else tour.outlook for wait in waits]
        for target in targets:
            leg = self._leg_to(self.shape.home, target)
            if outlooks[-1].admits(path := tour.and_back(leg)):
                wait = next(wait for wait, outlook in zip(waits, outlooks, strict=True) if outlook.admits(path))
                return leg._replace(actions=np.vstack([wait, leg.actions]))
        return None

    def _probe(self, tour: Tour, targets: list[int], random: np.random.Generator) -> Leg | None:
        """The largest safe copy of the path to a target and back, if it goes where nothing has gone or is known."""
        if not self._probes_left:
            return None
        home, wait = self.shape.home, self._waits(tour)[0]
        outlook: Any = tour.outlook.after(wait) if len(wait) else tour.outlook
        played = outlook.envelope.played
        best, most = None, 1.0
        targets = [target for target in targets if target not in [leg.target for leg in tour.legs]]
        for target in random.permutation(targets)[:_PROBE_CANDIDATES]:
            path = tour.and_back(self._leg_to(home, target)) - home.inputs
            low, high = 0.0, 1.0
            for _ in range(8):
                size = (low + high) / 2
                verdict = outlook.judge(home.inputs + size * path)
                low, high = (size, high) if verdict.safe else (low, size)
                worth = max((verdict.exposures - played).max() / _NEW_EXPOSURE, verdict.doubt / _DOUBT)
                if verdict.safe and worth > most:
                    best, most = home.inputs + size * path, worth
        self._probes_left -= best is not None
        return None if best is None else Leg(np.vstack([wait, best]), home)

    def _alarming(self, margins: Array, forecast: Array | None) -> bool:
        """Near a limit, or so far below the forecast that the rest of the plan would lose half its margin."""
        if np.any(margins < self._least_margins):
            return True
        if forecast is None or self.playback.forecasts is None:
            return False
        shortfalls = forecast[0] - 4 * forecast[1] - margins
        return bool(np.any(shortfalls > 0) and np.any(shortfalls > self.playback.forecasts[:, 0].min(axis=0) / 2))


class BezierLearner(CautiousLearner):
    """Explores a dynamic plant along Bézier curves, and needs no hyperparameters, lags or time constants."""

    _shape_class = Bezier


class RampLearner(CautiousLearner):
    """The baseline for `bezier-al`: the same agent, with ramps in place of curves."""

    _shape_class = Ramp
