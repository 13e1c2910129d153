"""When the shield of a dynamic plant fits its models anew, and when it probes before that."""

from dataclasses import dataclass

from gpenv.numerics.schedule import Schedule

_LEAST_ROWS, _SETTLED_ROWS = 32, 100  # between two fits: half a settling time, within these
_EAGER, _IDLE = Schedule(growth=1.12), Schedule(growth=2.0)  # while the policy wants more room, and else
_LITTLE_MARGIN = 0.2
_MOSTLY = 0.5  # of the samples


@dataclass
class Round:
    """The samples since the last fit, which was to `fitted_rows` and found that `settling` time."""

    fitted_rows: int = 0
    settling: int = 0
    rows: int = 0
    held_back: int = 0  # samples at which the policy wanted more than was safe
    near_limit: int = 0  # samples with little margin left to gain
    has_erred: bool = False  # the forecasts were off by more than their floor
    has_failed: bool = False
    was_home: bool = False  # the inputs have come back to the safe start
    has_probed: bool = False

    def count(self, margin: float) -> None:
        """Adds a sample with that share of the start's margin."""
        self.rows += 1
        self.near_limit += margin < _LITTLE_MARGIN

    @property
    def is_over(self) -> bool:
        """Whether to refit now. Each fit gives more room, so the plant must have had time to show what the last did."""
        schedule = _EAGER if self.held_back or self.has_erred else _IDLE
        least = min(max(self.settling / 2, _LEAST_ROWS), _SETTLED_ROWS)
        is_due = self.rows >= least and schedule.is_due(self.fitted_rows + self.rows, self.fitted_rows)
        return self.has_failed or is_due

    @property
    def may_probe(self) -> bool:
        """Whether a probe could gain room: the policy was held back far from the limits, and has not been home."""
        most_rows = _MOSTLY * self.rows
        has_room_to_gain = self.held_back > most_rows and self.near_limit < most_rows
        return has_room_to_gain and not (self.was_home or self.has_probed or self.has_failed)
