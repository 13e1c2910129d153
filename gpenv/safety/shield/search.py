"""The search for the next actions of a dynamic plant. An action is safe if a safe way home follows it."""

from typing import NamedTuple

import numpy as np

from gpenv.guards.paths import rules as paths
from gpenv.guards.paths.lookahead import Lookahead
from gpenv.guards.paths.rules import LimitTerms, PathEvidence
from gpenv.numerics import Array
from gpenv.numerics.normal import confidence
from gpenv.safety.shield.ways import Ways

PACES = (1.0, 1 / 4, 1 / 16)  # of the ways home: the fastest may set off a resonance, or first move the wrong way
HOLD = 4  # samples that are checked at once
_LONG_HOLD = 30  # samples: an action that can only be played briefly would drive the plant at its limit in pulses
_BISECTIONS = 5
_UNSURE = 0.03  # of the start's margin: a standard deviation that is worth a probe
_NEAR_CLOSEST = 0.09  # likewise: a way that comes so near to the least margin allowed so far earns a lower one
_ALIKE = 0.01  # of the start's margin: of two ways within this, the quicker is taken


class Checked(NamedTuple):
    """A path that ends at the safe start."""

    path: Array
    samples: int = 1  # that may be played before the next check
    spare: float = 0.0  # the margin that it keeps beyond what the guards ask


class Search:
    """The search at one sample. `limits` are those to keep, and `pace` is that of the way home to try first."""

    def __init__(self, ways: Ways, lookahead: Lookahead, limits: list[LimitTerms], pace: float) -> None:
        self._ways, self._lookahead, self._limits, self._position = ways, lookahead, limits, lookahead.position
        self.pace = pace

    def _evidence(self, path: Array) -> PathEvidence:
        return self._lookahead.evidence(path, self._limits)

    def admitted(self, actions: Array) -> Checked | None:
        """These actions and their way home, if that is safe."""
        path = self._ways.and_home(actions, self.pace)
        evidence = self._evidence(path)
        return Checked(path, len(actions), _spare(evidence)) if self._lookahead.passes(evidence) else None

    def holding(self, action: Array) -> Checked | None:
        """The path that holds an action and goes home, if that is safe and a much longer hold would not run away."""
        if not self._lookahead.may_hold(action, _LONG_HOLD):
            return None
        return self.admitted(action[None].repeat(HOLD, axis=0))

    def at_any_pace(self, action: Array) -> Checked | None:
        """The path that plays an action once and goes home at a safe pace. If none is, `pace` becomes the best."""
        refused = {}
        for pace in sorted(PACES, key=lambda pace: pace != self.pace):
            path = self._ways.and_home(action[None], pace)
            evidence = self._evidence(path)
            if self._lookahead.passes(evidence):
                self.pace = pace
                return Checked(path)
            refused[pace] = evidence
        self.pace = PACES[_quickest_of_best([_room(refused[pace]) for pace in PACES])]
        return None

    def nearest(self, target: Array) -> Checked | None:
        """The path that holds an action as near to the target as is safe, which is one step from the position."""
        safe = self._ways.home_from(self._position, PACES[0])[0]
        unsafe, best = target, None
        for _ in range(_BISECTIONS):
            middle = (safe + unsafe) / 2
            checked = self.holding(middle)
            if checked is None:
                unsafe = middle
            else:
                safe, best = middle, checked
        if len(target) == 1:
            return best
        for k in range(len(target)):  # an input that does no harm gets its way
            action = np.where(np.arange(len(target)) == k, target, safe)
            checked = self.holding(action)
            if checked is not None:
                safe, best = action, checked
        return best

    def quickest_safe_way(self) -> Array | None:
        """The quickest way home that is safe."""
        ways = (self._ways.home_from(self._position, pace) for pace in PACES)
        return next((way for way in ways if self._lookahead.passes(self._evidence(way))), None)

    def way_home_would_teach(self) -> bool:
        """Whether the models are unsure of the quickest way home, or it comes nearer to a limit than any reading."""
        evidence = self._evidence(self._ways.home_from(self._position, PACES[0]))
        expected = [evidence.least_margin(limit) for limit in self._limits]
        is_unsure = min(expected, default=0.0) - evidence.worst_margin > _UNSURE
        pairs = zip(expected, self._limits, strict=True)
        earning = [(margin, limit.closest) for margin, limit in pairs if limit.closest > limit.floor]
        return is_unsure or any(margin < closest + _NEAR_CLOSEST for margin, closest in earning)

    def way_home(self, earlier: Array) -> Array:
        """The quickest safe way home, or else the one that keeps the most margin. The `earlier` way competes too."""
        ways = [self._ways.home_from(self._position, pace) for pace in PACES]
        rooms: list[float] = []
        if len(earlier):
            ways.append(earlier)
        for way in ways:
            evidence = self._evidence(way)
            if self._lookahead.passes(evidence):
                return way
            is_quickest = not rooms
            may_be_taken = paths.envelope(evidence) or is_quickest
            rooms.append(_room(evidence) if may_be_taken else -np.inf)
        return ways[_quickest_of_best(rooms)]


def _room(evidence: PathEvidence, stds: float = 1.0) -> float:
    """The least of the margins above their floors, each less so many standard deviations."""
    rooms = [
        min(evidence.least_bound(limit, stds), evidence.least_on_course(limit, stds)) - limit.floor
        for limit in evidence.limits
    ]
    return min(rooms, default=np.inf)


def _spare(evidence: PathEvidence) -> float:
    """The margin that a path keeps beyond what the guards ask."""
    closer = max((limit.least - limit.floor for limit in evidence.limits), default=0.0)
    return _room(evidence, confidence(evidence.accepted_risk, 1)) - closer


def _quickest_of_best(rooms: list[float]) -> int:
    """The index of the first way with about the most room. It is 0 if a model has failed."""
    return int(np.argmax(np.array(rooms) >= np.max(rooms) - _ALIKE))
