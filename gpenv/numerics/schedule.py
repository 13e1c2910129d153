"""When a model searches for its hyperparameters again."""

import math
from typing import NamedTuple


class Schedule(NamedTuple):
    """A search is due each time that the rows have grown by this factor, so that searches grow ever rarer."""

    growth: float

    def is_due(self, rows: int, searched: int) -> bool:
        """Whether one is due at so many rows, if the last had `searched`."""
        return rows >= self.growth * searched

    def last(self, rows: int, first: int = 1) -> int:
        """The rows of the last search, had they come one by one since the `first`. A replay then comes to the same."""
        while self.is_due(rows, first):
            first = math.ceil(self.growth * first)
        return first
