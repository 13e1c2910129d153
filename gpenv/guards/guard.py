"""A guard: one named rule that an action must pass."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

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


def passing(guards: Iterable[Guard], evidence: Any) -> Mask:
    """For each candidate, whether it passes all the guards."""
    return np.asarray(np.all([guard.rule(evidence) for guard in guards], axis=0))


def admits(guards: Iterable[Guard], evidence: Any) -> bool:
    """Whether the one candidate that the evidence is on passes all the guards. It stops at the first that refuses."""
    return all(guard.rule(evidence) for guard in guards)


def refusing(guards: Iterable[Guard], evidence: Any) -> list[str]:
    """The names of the guards that refuse the one candidate that the evidence is on."""
    return [guard.name for guard in guards if not np.all(guard.rule(evidence))]
