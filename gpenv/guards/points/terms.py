"""What follows from the promise and the assumption: from δ, the budget and the warning."""

from dataclasses import dataclass

from gpenv.guards.guard import DEFAULT_WARNING
from gpenv.guards.points.settings import Settings
from gpenv.numerics.normal import confidence
from gpenv.plants import stretches
from gpenv.plants.plant import Plant

_LEAST_CONFIDENCE = 1.0  # standard deviations, however large delta is
_TUNED_DELTA = 0.1  # the steps and the buffer were set for this
_SPACED_POINTS = 60  # for each input
_WIDEST_SPACING = 0.42  # that a step follows: with many inputs the spacing is nearly the whole box
_PLAIN_INPUTS = 4


@dataclass(frozen=True)
class Terms:
    """The lengths, on the unit box, and the standard deviations that the guards of one run work with."""

    plant: Plant
    settings: Settings
    delta: float
    budget: int
    warning: float

    def nu(self, share_of_risk: float = 1.0) -> float:
        """The std to keep, so that all the margins of a whole run stay within that share of delta."""
        limits = len(stretches.groups(self.plant.limits))  # of a trace's stretches, seldom two are at the limit at once
        return max(confidence(share_of_risk * self.delta, self.budget * limits), _LEAST_CONFIDENCE)

    @property
    def z(self) -> float:
        """The std to keep for a single margin."""
        return max(confidence(self.delta, 1), _LEAST_CONFIDENCE)

    @property
    def care(self) -> float:
        """The factor that divides the steps and multiplies the buffer. It exceeds 1 for a delta under the usual one."""
        return float(max(self.z / confidence(_TUNED_DELTA, 1), 1.0) ** 0.5)

    @property
    def spacing(self) -> float:
        """The distance to expect between measurements."""
        inputs = len(self.plant.inputs)
        return float(max((_SPACED_POINTS * inputs) ** (-1 / inputs), self.settings.least_spacing))

    @property
    def full_step(self) -> float:
        """The longest step amid the measurements."""
        return self.settings.step * min(self.spacing, _WIDEST_SPACING)

    @property
    def flat_step(self) -> float:
        """The step while a margin reads as at the start. A long warning lengthens it."""
        return self.settings.flat_step * max(self.warning / DEFAULT_WARNING, 1.0)

    @property
    def plateau_step(self) -> float:
        """That step on a plateau. A budget grows with the inputs, so with over two it needs less of a bold one."""
        usual = Settings().flat_step / self.settings.flat_step
        return self.flat_step * min(max(2 / len(self.plant.inputs), usual), 1.0)

    @property
    def map_reach(self) -> float:
        """How far from all measurements the map may go. A short warning shortens it."""
        return self.settings.reach * self.spacing * min(self.warning / DEFAULT_WARNING, 1.0)

    @property
    def obliquity(self) -> float:
        """How much longer a step may be that is spread over many inputs, since little of it lies along any one."""
        return max(len(self.plant.inputs) / _PLAIN_INPUTS, 1.0)
