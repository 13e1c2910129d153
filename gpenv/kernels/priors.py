"""What is believed of a hyperparameter before the data."""

from dataclasses import dataclass

from gpenv import checks
from gpenv.errors import GpenvError


@dataclass(frozen=True)
class LogNormal:
    """Its logarithm is normal around log(`median`), with standard deviation `spread`.

    `low` and `high` are hard bounds; equal ones fix the value.
    """

    median: float
    spread: float = 1.0
    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        for name in ("median", "spread", "low", "high"):
            if getattr(self, name) is not None or name in ("median", "spread"):
                object.__setattr__(self, name, checks.positive(name, getattr(self, name)))
        if self.low is not None and self.high is not None and self.low > self.high:
            raise GpenvError(f"A prior has low = {self.low:g} above high = {self.high:g}. Swap them.")
