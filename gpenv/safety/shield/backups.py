"""Playing a policy's actions on a dynamic plant, always with a checked way to the safe start in hand."""

import numpy as np

from gpenv.guards.paths.lookahead import Lookahead
from gpenv.guards.paths.settings import PathSettings
from gpenv.numerics import ROUNDING, Array
from gpenv.plants.plant import Plant
from gpenv.safety.shield.correction import Correction
from gpenv.safety.shield.search import HOLD, PACES, Checked, Search
from gpenv.safety.shield.ways import Ways

_STALE = 0.01  # of the start's margin: once the allowance for errors has grown by this, a path is checked again
_MOST_SPARE = 0.5  # likewise, of the spare margin that an action may use by straying from the checked path
_PROBE_REST = 0.25  # of the settling time, at the safe start
_LONGEST_PROBE_REST = 60  # samples


class Backups:
    """Chooses actions by the models of one fit. It goes on with the path that was checked `before` that fit."""

    def __init__(self, plant: Plant, lookahead: Lookahead, settings: PathSettings, before: "Backups | None") -> None:
        self.lookahead, self._ways = lookahead, Ways(plant)
        self._correction = Correction(lookahead.limits, lookahead.noise, lookahead.settling, settings)
        self._low, self._high = plant.low, plant.high
        self._lowest, self._highest = lookahead.envelope.box(plant)
        self._straying = (plant.high - plant.low) / lookahead.move_cost  # of each input, that costs a whole margin
        self._path: Array = np.empty((0, len(plant.inputs)))
        self._pace: float = PACES[0]
        self._wanted: list[float] = []
        self._is_pressed: bool = False  # the policy insists on a refused action
        if before is not None:
            self._path, self._pace = before._path, before._pace
            self._wanted, self._is_pressed = before._wanted, before._is_pressed
        self._checked_samples = 0  # that may be played before the path is checked again
        self._checked_allowance = 0.0  # the `allowance` at that check
        self._spare = 0.0  # the margin that the path keeps beyond what the guards ask
        self.is_probing = False
        self.least_margin = 1.0
        """The least margin that was expected of the last sample, as a share of the start's."""
        self.holds_back = False
        """Whether the last action fell short of the policy's for safety, and not only for the box or a rate."""

    @property
    def allowance(self) -> float:
        """The margin that is added for the errors of the latest forecasts, as a share of the start's."""
        return self._correction.allowance

    @property
    def is_home(self) -> bool:
        return bool(self.lookahead.position.tolist() == self._ways.home.tolist())

    def come_to_rest(self) -> None:
        """Takes in that the plant has been put at rest at the safe start."""
        self.lookahead.come_to_rest()
        self._follow(Checked(self._path[:0], 0))
        self.is_probing = False

    def take(self, action: Array, margins: Array) -> Array:
        """Moves on by a sample with these margins, as the plant counts them. It gives those that were expected."""
        scales = self.lookahead.start_margins
        shares = margins / scales
        expected = self.lookahead.advance(action, shares)
        self._correction.take(expected - shares)
        self.least_margin = min(expected.tolist(), default=1.0)
        return np.asarray(expected * scales)

    def _search(self) -> Search:
        return Search(self._ways, self.lookahead, self._correction.limits, self._pace)

    def _follow(self, checked: Checked) -> None:
        self._path, self._checked_samples, self._spare = checked
        self._checked_allowance = self.allowance

    def _next_action(self) -> Array:
        """Takes the next action off the path. The plant may have strayed, so the rate bounds are applied anew."""
        action, self._path = self._path[0], self._path[1:]
        self._checked_samples -= 1
        self.is_probing &= self._checked_samples > 0
        return self._ways.one_step(self.lookahead.position, action)

    def nearest_safe(self, wanted: Array) -> Array:
        """The next action: as near to the `wanted` one as leaves a safe way home."""
        is_repeated = wanted.tolist() == self._wanted
        self._wanted = wanted.tolist()
        self._is_pressed &= is_repeated
        is_stale = self.allowance > self._checked_allowance + _STALE
        if self.is_probing:
            if is_stale and not self.is_home:
                self._probe_by(self._search().way_home(self._path))
            return self._next_action()
        is_checked = self._checked_samples > 0 and not is_stale
        if is_checked and is_repeated and self.holds_back:
            return self._next_action()
        target = np.minimum(np.maximum(wanted, self._lowest), self._highest)
        step = self._ways.one_step(self.lookahead.position, target)
        self.holds_back = target.tolist() != self._wanted and self._is_cut_short(step, wanted)
        if is_checked and self._is_near_path(step):
            self._next_action()
            return step
        self._follow(self._new_path(target, step, is_repeated))
        return self._next_action()

    def _is_cut_short(self, step: Array, wanted: Array) -> bool:
        within_box = np.minimum(np.maximum(wanted, self._low), self._high)
        return bool(step.tolist() != self._ways.one_step(self.lookahead.position, within_box).tolist())

    def _is_near_path(self, action: Array) -> bool:
        """Whether the path's spare margin covers the action's distance from it, at the cost of a new move."""
        cost = (abs(action - self._path[0]) / self._straying).sum()
        return bool(cost <= min(self._spare, _MOST_SPARE) + ROUNDING)

    def _new_path(self, target: Array, step: Array, is_repeated: bool) -> Checked:
        """A checked path towards the target, of several samples if it can be, since a policy often goes on alike."""
        search = self._search()
        ahead = self._ways.towards(self.lookahead.position, target if is_repeated else step, HOLD)
        if is_repeated and self._is_pressed:
            checked = search.holding(step)
        else:
            checked = search.admitted(ahead) or search.at_any_pace(step)
        if checked is None:
            self.holds_back = self._is_pressed = True
            checked = search.nearest(step) or Checked(search.way_home(self._path))
        self._pace = search.pace
        return checked

    def towards_home(self) -> Array:
        """The next action of the way home."""
        way = self._ways.home[None] if self.is_home else self._search().way_home(self._path)
        self._follow(Checked(way))
        return self._next_action()

    def way_home_would_teach(self) -> bool:
        return self._search().way_home_would_teach()

    def begin_probe(self) -> bool:
        """Plays the way home and a rest there from now on, if a way is safe. It says whether one is."""
        way = None if self.is_home else self._search().quickest_safe_way()
        if way is not None:
            self._probe_by(way)
        return way is not None

    def _probe_by(self, way: Array) -> None:
        rest = min(int(_PROBE_REST * self.lookahead.settling) + self.lookahead.turning, _LONGEST_PROBE_REST)
        path = np.vstack([way, np.tile(self._ways.home, (rest, 1))])
        self._follow(Checked(path, len(path)))
        self.is_probing = True
