"""An outlook that follows a running plant, and is quick enough to be asked at every sample."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gpenv.dynamics.filters.bank import Memory
from gpenv.guards.guard import Guard, admits
from gpenv.guards.paths.envelope import Envelope, Exposure
from gpenv.guards.paths.models.loops import Loop
from gpenv.guards.paths.models.response import ResponseModel, Timing, longest_turning
from gpenv.guards.paths.moves import Moves
from gpenv.guards.paths.rules import LimitTerms, PathEvidence, Prediction
from gpenv.numerics import Array, Indices

_FIRST_ROWS = 9  # that are all examined: a quick response may peak for a single sample where the way home begins
_MOVING_ROWS, _RESTING_ROWS = 10, 6  # of a path that are examined, beside the extremes of its index


@dataclass
class Lookahead:
    """What `Outlook.lookahead` gives. A margin is a share of the start's. The last four fields change in place."""

    home: Array
    guards: Sequence[Guard]
    accepted_risk: float
    limits: list[LimitTerms]
    start_margins: Array
    noise: Array
    models: dict[str, ResponseModel]
    timings: dict[str, Timing]
    settling: int
    envelope: Envelope
    moves: Moves
    move_cost: float  # the margin that a path must keep for each share of the box by which its moves are new
    position: Array
    exposure: Exposure
    memories: dict[str, Memory]
    loops: dict[str, Loop]
    _rest: Array = field(init=False)

    def __post_init__(self) -> None:
        self._rest = np.tile(self.home, (self.settling, 1))

    @property
    def misfits(self) -> Array:
        """By how much a reading of each margin is expected to miss its model, as the plant counts it."""
        errors = [abs(limit.slope) * self.models[limit.response].error for limit in self.limits]
        return np.asarray(np.hypot(self.noise, errors) * self.start_margins)

    @property
    def turning(self) -> int:
        """The samples for which a response goes on once the inputs are back."""
        return longest_turning(self.timings.values())

    def advance(self, action: Array, margins: Array) -> Array:
        """Moves on by one sample, whose margins were measured or are NaN. It gives those that it had expected."""
        row, means, memories = action[None], {}, {}
        for name, model in self.models.items():
            features, memories[name] = model.filters.run(row, self.memories[name])
            means[name] = model.mean(features)[0]
        self.position, self.memories = action, memories
        _, self.exposure = self.exposure.run(row)
        self.loops = {name: loop.after_reading(row, margins[None]) for name, loop in self.loops.items()}
        return np.array([1 + limit.slope * means[limit.response] for limit in self.limits])

    def come_to_rest(self) -> None:
        """Takes in that the plant has been put at rest at the safe start."""
        self.position = self.home
        self.memories = {name: model.filters.at_rest(self.home) for name, model in self.models.items()}
        self.exposure = self.exposure._replace(state=np.zeros_like(self.exposure.state))
        self.loops = {name: loop.rested() for name, loop in self.loops.items()}

    def evidence(self, actions: Array, limits: list[LimitTerms]) -> PathEvidence:
        """What the guards need to know of a path that ends at the safe start, under `limits` that may be stricter."""
        path = np.concatenate([actions, self._rest])
        extra_margin = self.move_cost * self.moves.novelty(self.position, actions)
        if extra_margin:
            limits = [limit._replace(floor=limit.floor + extra_margin) for limit in limits]

        def predict() -> dict[str, Prediction]:
            predictions = {}
            for name, model in self.models.items():
                features = model.filters.run(path, self.memories[name])[0]
                rows = _spread_rows(len(actions), self.timings[name].lag, len(path)).copy()
                rows[-2], rows[-1] = features[:, 0].argmin(), features[:, 0].argmax()
                predictions[name] = Prediction(model, features[rows])
            return predictions

        exposures = self.exposure.run(actions)[0].max(axis=0)
        return PathEvidence(path, exposures, self.envelope, limits, self.accepted_risk, predict, self.loops)

    def may_hold(self, action: Array, samples: int) -> bool:
        """Whether no response would run away if this action were held for so long."""
        path = np.concatenate([action[None].repeat(samples, axis=0), self._rest])
        return not any(loop.runs_away(path) for loop in self.loops.values())

    def passes(self, evidence: PathEvidence) -> bool:
        """Whether no guard refuses the path that this evidence is on."""
        return admits(self.guards, evidence)


@functools.lru_cache(maxsize=1024)
def _spread_rows(moving: int, lag: int, length: int) -> Indices:
    """The rows of a path to examine: evenly spread while the inputs are `moving`, and ever farther apart after that.

    The last two entries are left for the caller, to fill with the rows where the index is lowest and highest.
    """
    moving = min(moving + lag, length)
    first = np.arange(_FIRST_ROWS)
    head = np.linspace(0, moving - 1, _MOVING_ROWS)
    tail = np.geomspace(2, length - moving + 1, _RESTING_ROWS) + moving - 2
    rows = np.minimum(np.concatenate([first, first + lag, head, tail]), length - 1)
    return np.append(np.unique(rows.astype(np.intp)), [0, 0])
