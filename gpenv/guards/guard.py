"""A guard: one named rule that an action must pass."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpenv.errors import GpenvError
from gpenv.numerics import Mask

DEFAULT_WARNING = 0.1  # of the box: the shortest change of the inputs over which a margin may be used up


@dataclass(frozen=True)
class Guard:
    """One rule, as a function that gets the evidence on some candidates and says which of them pass.

    The guard has the function's name, and the function's docstring states the rule. A step guard holds for every
    setting that is given out. With `steps_only` it spares `is_safe` and the points that are known to be safe, as suits
    a rule that sets the pace.
    """

    rule: Callable[[Any], Any]
    steps_only: bool = False

    @property
    def name(self) -> str:
        """The name under which `why_not` lists the guard, which is that of its function."""
        return self.rule.__name__

    def verdict(self, evidence: Any) -> Mask:
        """What the rule says. A number would count as true whatever its sign, so it is refused."""
        verdict = np.asarray(self.rule(evidence))
        if verdict.dtype != bool:
            raise GpenvError(f"The guard {self.name} must give True or False, as a comparison does, and not numbers.")
        return verdict


def passing(guards: Iterable[Guard], evidence: Any) -> Mask:
    """For each candidate, whether it passes all the guards."""
    passes = np.ones(len(evidence.X), dtype=bool)
    for guard in guards:
        verdict = guard.verdict(evidence)
        if verdict.shape != passes.shape:
            raise GpenvError(f"The guard {guard.name} gave the shape {verdict.shape}. Give one verdict for each row.")
        passes &= verdict
    return passes


def admits(guards: Iterable[Guard], evidence: Any) -> bool:
    """Whether the one candidate that the evidence is on passes all the guards. It stops at the first that refuses."""
    return all(guard.verdict(evidence) for guard in guards)


def refusing(guards: Iterable[Guard], evidence: Any) -> list[str]:
    """The names of the guards that refuse the one candidate that the evidence is on."""
    return [guard.name for guard in guards if not guard.verdict(evidence).all()]
