"""Filters that are learned from recordings."""

import dataclasses
from typing import Any

from gpenv.dynamics.bank import FilterBank
from gpenv.dynamics.recordings import recordings


class Filters(FilterBank):
    """Delays, low-passes and resonances of the inputs, which turn their whole past into a few features."""

    @staticmethod
    def learn(u: Any, y: Any, like: "Filters | None" = None) -> "Filters":
        """The filters that best explain a recording, or lists of them, that start at rest. A NaN in y is skipped.

        The first feature predicts y up to a static curve. The others are plain low-passes and resonances.
        `like` lends its delays and resonances, which saves the search for them.
        """
        from gpenv.dynamics import identification

        bank = identification.identify(recordings(u, y, skip_missing=True), like)
        return Filters(**dataclasses.asdict(bank))
