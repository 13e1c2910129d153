"""The default agents for dynamic plants."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import gpenv
from gpenv.numerics import Array, threads
from gpenv.safety import Outlook
from gpenv_agents.transient import legs, retreats
from gpenv_agents.transient.agent import TransientAgent
from gpenv_agents.transient.tour import Leg, Tour
from gpenv_agents.transient.trajectories import Bezier, Point, Ramp

_GROWTH = 0.25  # of the data, in one plan
_CANDIDATES = 12  # targets that compete for each leg
_PROBE_CANDIDATES = 4
_MOST_PROBES = 100


class CautiousLearner(TransientAgent):
    """Goes to the targets that it holds safe, and probes towards the others with smaller copies of their paths."""

    outlook_class = Outlook

    def __init__(self, plant: gpenv.Plant, **options: Any) -> None:
        super().__init__(plant, **options)
        self._outlook: Outlook | None = None  # that of the last tour
        self._outlook_rows = 0  # of the history, when it was made

    def _new_outlook(self) -> Outlook:
        return self.outlook_class(
            self.history,
            self.new_model,
            delta=self.delta,
            budget=self.budget,
            rested=not len(self.history) or self.history.recordings[-1] != self.playback.recording,
            earlier=self.playback.memory.get("structure"),
        )

    def _present_outlook(self) -> Outlook:
        """While a plan is played it is that plan's, moved on by what has been played since."""
        if self._outlook is None or not len(self.playback.pending) or self._plant_was_reset():
            return self._new_outlook()
        played = self.history.inputs[self._outlook_rows :]
        return self._outlook.after(played) if len(played) else self._outlook

    def _plant_was_reset(self) -> bool:
        return bool(np.any(self.history.recordings[self._outlook_rows :] != self.playback.recording))

    @threads.single_thread
    def why_not(self, actions: ArrayLike) -> list[str]:
        """The names of the guards that refuse these rows from the present position on. Empty, if none does.

        Rows that do not end at the safe start are judged together with the way back.
        """
        rows = self.plant.input_rows("actions", actions)
        if not len(rows):
            raise gpenv.GpenvError("actions has no rows. Give the inputs at each sample of a trajectory.")
        if not self.may_play(rows):
            return ["forbidden"]
        home = self.shape.home.inputs
        if not self._knows_start():
            return [] if np.all(rows == home) else ["start"]
        if np.any(rows[-1] != home):
            end = retreats.last_point(self.plant, np.vstack([self.playback.position, rows]))
            rows = np.vstack([rows, self.shape.way_back(end)])
        return self._present_outlook().why_not(rows)

    def _next_tour(self, start: Point) -> Tour:
        outlook = self._outlook = self._new_outlook()
        self._outlook_rows = len(self.history)
        self.playback.memory["structure"] = outlook.structure
        tour, random = Tour(self.shape, start, outlook), self.random()
        open_targets = random.permutation(self._open_targets()).tolist()
        in_reach = [target for target in open_targets if outlook.allows(self.points[target].inputs)]
        while len(tour) <= _GROWTH * len(self.history):
            random.shuffle(in_reach)
            leg = self._straight_on(tour, in_reach)
            if leg is None and not tour.legs and start is not self.shape.home:
                break  # the plan that is being played goes home
            leg = leg or self._probe(tour, open_targets, random)
            leg = leg or legs.after_waiting(tour, (self._leg_to(self.shape.home, target) for target in in_reach))
            if leg is None:
                break
            tour.add(leg)
            if leg.target is None:
                break  # a probe's result is needed before anything more
            in_reach.remove(leg.target)
        return tour

    def _straight_on(self, tour: Tour, targets: list[int]) -> Leg | None:
        """The farthest from the start goes first: the near ones are kept for when the plant needs to recover."""
        away = abs(self.plant.to_unit(self.targets.inputs) - self.plant.to_unit(self.shape.home.inputs)).sum(axis=1)
        candidates = sorted(targets[:_CANDIDATES], key=lambda target: -away[target])
        return next(filter(tour.admits, (self._leg_to(tour.end, target) for target in candidates)), None)

    def _probe(self, tour: Tour, targets: list[int], random: np.random.Generator) -> Leg | None:
        probes = self.playback.memory.get("probes", 0)
        if probes >= _MOST_PROBES:
            return None
        on_tour = [leg.target for leg in tour.legs]
        candidates = random.permutation([target for target in targets if target not in on_tour])[:_PROBE_CANDIDATES]
        probe = legs.probe(tour, [self._leg_to(self.shape.home, target) for target in candidates])
        if probe is not None:
            self.playback.memory["probes"] = probes + 1
        return probe

    def _alarming(self, margins: Array) -> bool:
        if self._outlook is None or not len(self.history):
            return False
        return bool(self._outlook.alarms(margins, self.history.forecasts[-1], self.playback.forecasts))

    def _way_home(self, position: Array) -> Array:
        is_home = np.array_equal(position, self.shape.home.inputs)
        if is_home or (self.playback.at_start and not len(self.playback.pending)) or not self._knows_start():
            return self.shape.retreat(position)
        moving = retreats.last_point(self.plant, np.vstack([self.shape.home.inputs, self.history.inputs[-2:]]))
        return retreats.way_home(self.shape, self._present_outlook(), moving, self._checked_way_home())

    def _checked_way_home(self) -> Array | None:
        """The rest of the present leg and the way back from its end, which were checked as the plan was made."""
        pending = self.playback.pending
        stops = [rows_left for rows_left in self._stops_ahead if rows_left <= len(pending)]
        if not len(pending) or not stops:
            return None
        end = self._stops_ahead[max(stops)]
        way = pending[: len(pending) - max(stops)]
        if end is not self.shape.home:
            way = np.vstack([way, self.shape.way_back(end)])
        at_home = np.flatnonzero(np.all(way == self.shape.home.inputs, axis=1))
        return way[: at_home[0] + 1] if len(at_home) else None


class BezierLearner(CautiousLearner):
    """Explores a dynamic plant along Bézier curves, and needs no hyperparameters, lags or time constants."""

    _shape_class = Bezier


class RampLearner(CautiousLearner):
    """The baseline for `bezier-al`: the same agent, with ramps in place of curves."""

    _shape_class = Ramp
