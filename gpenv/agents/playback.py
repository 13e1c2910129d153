"""Playing a plan, action by action."""

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.numerics import Array
from gpenv.plants.plant import Plant

NEAR = 0.02  # a bench seldom hits a setting exactly: within this share of each range it still follows the plan


class Playback:
    """What is left of a plan, and where the inputs stand.

    On a dynamic plant, single samples and rows that follow the plan go on with the present recording. Any other rows
    are a recording of their own, after which the plant counts as back at the safe start.
    """

    def __init__(self, plant: Plant) -> None:
        self._low, self._high, (self._fall, self._rise) = plant.low, plant.high, plant.max_changes
        self._dynamic, self._start = plant.dt is not None, np.array(plant.safe_start)
        self._allows = plant.allows
        self._slack = 1e-7 * np.maximum(abs(plant.low), abs(plant.high))
        self._near = NEAR * (plant.high - plant.low)
        self.position, self.recording, self.plans_played, self.last_followed = self._start, 0, 0, 0
        self._recording_is_empty = True
        self.clear()

    def clear(self) -> None:
        self.pending: Array = np.empty((0, len(self._start)))
        self.forecasts: Array | None = None

    def start(self, plan: ArrayLike, name: str = "The plan", forecasts: Array | None = None) -> None:
        """Replaces what is pending. `forecasts` has what `Agent.forecast` gives, for each row."""
        if plan is self.pending:
            return
        if not checks.floats(name, plan).size:
            return self.clear()
        actions = checks.rows(plan, len(self._start), name)
        changes = np.diff(actions, axis=0, prepend=[self.position])
        too_far = np.maximum(-changes - self._fall, changes - self._rise) > self._slack
        for fault, broken in {
            "leaves the box": (actions < self._low) | (actions > self._high),
            "breaks a constraint": ~self._allows(actions)[:, None],
            f"breaks a {'max_rate' if self._dynamic else 'max_step'}": too_far,
        }.items():
            if broken.any():
                row = int(broken.any(axis=1).argmax())
                raise GpenvError(f"{name} {fault}, so it is not played: row {row} is {actions[row].tolist()}.")
        actions.flags.writeable = False
        self.pending, self.forecasts = actions, forecasts

    @property
    def at_start(self) -> bool:
        return bool(np.all(abs(self.position - self._start) <= self._near))

    def next_action(self) -> Array:
        """Within the rate bounds, even if the last one was not applied exactly."""
        action = np.minimum(np.maximum(self.pending[0], self.position - self._fall), self.position + self._rise)
        return np.asarray(np.minimum(np.maximum(action, self._low), self._high))

    def towards(self, target: Array) -> Array:
        """As far along the straight line to it as one step may go."""
        change = target - self.position
        steps = np.maximum(change / self._rise, -change / self._fall).max()
        return target if steps <= 1 else np.asarray(self.position + change / steps)

    def followed(self, inputs: Array) -> int:
        """How many of these rows, from the first on, are what the plan asks for next."""
        count = min(len(inputs), len(self.pending))
        astray = abs(inputs[:count] - self.pending[:count]) > self._near
        return int(astray.any(axis=1).argmax()) if astray.any() else count

    def advance(self, inputs: Array, followed: int, recordings: ArrayLike | None = None) -> Array:
        """Moves on by the rows that were applied, and gives their recordings' numbers unless those are known."""
        self.last_followed = followed
        if not len(inputs):
            return np.zeros(0)
        apart, left = self._dynamic and (len(inputs) > 1 or recordings is not None), len(self.pending)
        if apart and not followed:
            self.end_recording()
        numbers = np.full(len(inputs), float(self.recording))
        if recordings is not None:
            numbers += recordings
            self.recording = int(numbers[-1])
        if self._dynamic or len(inputs) == 1 or followed or recordings is not None:  # other rows are older data
            self.position = inputs[-1]
        self._recording_is_empty = False
        if followed == len(inputs) < left:
            self.pending = self.pending[followed:]
            self.forecasts = None if self.forecasts is None else self.forecasts[followed:]
        else:
            self.plans_played += bool(left)
            (self.end_recording if apart and not 0 < followed == left else self.clear)()
        return numbers

    def end_recording(self) -> None:
        """The plant is back at the safe start, after a break of unknown length."""
        self.clear()
        self.recording += not self._recording_is_empty
        self.position, self._recording_is_empty = self._start, True
