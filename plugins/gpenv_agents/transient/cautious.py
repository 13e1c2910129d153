"""The default agents for dynamic plants."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import gpenv
from gpenv import checks
from gpenv.numerics import Array, threads
from gpenv.safety import Outlook
from gpenv_agents.transient import holds, legs, retreats
from gpenv_agents.transient.agent import TransientAgent
from gpenv_agents.transient.tour import Leg, Tour
from gpenv_agents.transient.trajectories import Bezier, Point, Ramp

_GROWTH = 0.25  # of the data, in one plan
_CANDIDATES = 12  # targets that compete for each leg
_PROBE_CANDIDATES = 4
_MOST_PROBES = 20  # in a row that neither lead to a target, nor go farther than all before them


class CautiousLearner(TransientAgent):
    """Goes to the targets that it holds safe, and probes towards the others with smaller copies of their paths.

    warning: the shortest change of the inputs, as a share of the box, over which a response may go from looking
        untroubled to its limit.
    """

    outlook_class = Outlook

    def __init__(self, plant: gpenv.Plant, *, warning: float = 0.1, **options: Any) -> None:
        super().__init__(plant, **options)
        self._warning = checks.share_of_box("warning", warning)
        self._outlook: Outlook | None = None  # that of the last tour
        self._outlook_rows = 0  # of the history, when it was made
        self._outlook_recording = 0
        self._monitor: Any = None  # that of the last tour

    def _new_outlook(self) -> Outlook:
        return self.outlook_class(
            self.history,
            self.new_model,
            delta=self.delta,
            budget=self.budget,
            rested=not len(self.history) or self.history.recordings[-1] != self.playback.recording,
            earlier=self.playback.memory.get("structure"),
            warning=self._warning,
        )

    def _present_outlook(self) -> Outlook:
        """The outlook from now on. While a plan is played it is that plan's, moved on by what has been played."""
        if self._outlook is None or not len(self.playback.pending) or self._plant_was_reset():
            return self._new_outlook()
        if self._outlook_rows == len(self.history):
            return self._outlook
        since = slice(self._outlook_rows, None)
        return self._outlook.after(self.history.inputs[since], self.history.responses[since])

    def _plant_was_reset(self) -> bool:
        return bool(self._outlook_recording != self.playback.recording)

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
        self._outlook_rows, self._outlook_recording = len(self.history), self.playback.recording
        self._monitor = outlook.monitor(self.history)
        self.playback.memory["structure"] = outlook.structure
        tour, random = Tour(self.shape, start, outlook), self.random()
        open_targets = random.permutation(self._open_targets()).tolist()
        in_reach = [target for target in open_targets if outlook.allows(self.points[target].inputs)]
        targets_left = self.budget - self.spent
        while len(tour) <= _GROWTH * len(self.history):
            random.shuffle(in_reach)
            leg = self._next_leg(tour, in_reach, open_targets, random, is_last=targets_left == 1)
            if leg is None:
                break
            tour.add(leg)
            if leg.target is None:
                break  # the result of a probe or a hold is needed before anything more
            in_reach.remove(leg.target)
            targets_left -= 1
            self.playback.memory["vain_probes"] = 0
        return tour

    def _next_leg(
        self, tour: Tour, in_reach: list[int], open_targets: list[int], random: np.random.Generator, is_last: bool
    ) -> Leg | None:
        """The first kind of leg that is safe, from the quickest way to a target down to a hold. None ends the tour."""
        home = self.shape.home
        is_first = not tour.legs
        takes_over = is_first and tour.end is not home  # from a plan that is being played, and itself goes home
        if is_last:  # the run ends with that target, so the holds come before it, each in a tour of its own
            if takes_over or not is_first:
                return None
            hold = self._hold(tour)
            if hold is not None:
                return hold
        leg = self._straight_on(tour, in_reach)
        if leg is not None or takes_over:
            return leg
        leg = legs.from_home(tour, map(self._gentle_leg_to, in_reach[:_CANDIDATES]))
        if leg is None:
            leg = self._probe(tour, open_targets, random)
        if leg is None:
            leg = legs.after_waiting(tour, (self._leg_to(home, target) for target in in_reach))
        if leg is None and is_first and ("holds" in self.playback.memory or self._has_rested(tour)):
            leg = self._hold(tour)
        return leg

    def _gentle_leg_to(self, target: int) -> Leg:
        return Leg(self.shape.gentle_visit(self.points[target]), self.shape.home, target)

    def _hold(self, tour: Tour) -> Leg | None:
        return holds.next_hold(self.plant, tour, self.budget, self.playback.memory, len(self.history))

    def _straight_on(self, tour: Tour, targets: list[int]) -> Leg | None:
        """A safe leg to a target, the farthest from the start first: near ones are kept for when it must recover."""
        away = abs(self.plant.to_unit(self.targets.inputs) - self.plant.to_unit(self.shape.home.inputs)).sum(axis=1)
        candidates = sorted(targets[:_CANDIDATES], key=lambda target: -away[target])
        return next(filter(tour.admits, (self._leg_to(tour.end, target) for target in candidates)), None)

    def _probe(self, tour: Tour, targets: list[int], random: np.random.Generator) -> Leg | None:
        probes = self.playback.memory.get("vain_probes", 0)
        if probes >= _MOST_PROBES:
            return None
        on_tour = [leg.target for leg in tour.legs]
        candidates = random.permutation([target for target in targets if target not in on_tour])[:_PROBE_CANDIDATES]
        ways = [(self._leg_to(self.shape.home, target), self._gentle_leg_to(target)) for target in candidates]
        probe = legs.probe(tour, ways)
        if probe is not None and not legs.goes_farther(tour, probe):
            self.playback.memory["vain_probes"] = probes + 1
        return probe

    def _alarming(self, margins: Array) -> bool:
        if self._monitor is None or self._retreating or self._plant_was_reset():
            return False
        return bool(self._monitor.alarms(margins, self.playback.pending, self.playback.forecasts))

    def _way_home(self, position: Array) -> Array:
        is_home = np.array_equal(position, self.shape.home.inputs)
        is_resting = self.playback.at_start and not len(self.playback.pending)
        if is_home or is_resting or not self._knows_start():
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
