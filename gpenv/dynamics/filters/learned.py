"""Filters that are learned from recordings."""

import dataclasses
from typing import Any

import numpy as np

from gpenv.dynamics.filters.bank import FilterBank
from gpenv.dynamics.recordings import Recording, recordings
from gpenv.errors import GpenvError


class Filters(FilterBank):
    """Delays, low-passes and resonances of the inputs, which turn their whole past into a few features."""

    @staticmethod
    def learn(u: Any, y: Any, like: "Filters | None" = None) -> "Filters":
        """The filters that best explain a recording, or lists of them, that start at rest. A NaN in y is skipped.

        The first feature predicts y up to a static curve. The others are plain low-passes and resonances.
        `like` lends its delays and resonances, which saves the search for them.
        Each further output adds such a first feature of its own, and shares the first output's delays and resonances.
        """
        from gpenv.dynamics.filters import search as filter_search

        data = recordings(u, y, skip_missing=True)
        if not data[0].u.shape[1]:
            raise GpenvError("Filters need an input, and there is none. Use output lags.")
        first, *others = [[Recording(u, y[:, k]) for u, y in data] for k in range(data[0].y.shape[1])]
        bank = filter_search.best_filters(first, like)
        indices = [filter_search.best_filters(other, bank).readout[0] for other in others]
        return Filters(**dataclasses.asdict(bank) | {"readout": np.vstack([bank.readout, *indices])})
