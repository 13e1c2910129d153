"""What follows when a measurement is far from its forecast."""

from dataclasses import dataclass

import numpy as np

from gpenv.guards.settings import Settings
from gpenv.numerics import Array, Mask
from gpenv.plants.history import History

_SAME_PLACE = 1e-3  # of the box


@dataclass(frozen=True)
class SelfCheck:
    """Compares the measurements of a stationary plant with what was forecast for them."""

    history: History
    settings: Settings

    def _gaps(self, forecasts: Array, responses: Array) -> Array:
        """The largest gap between a margin and its forecast, either way, in standard deviations. NaN without one."""
        margins = self.history.plant.margins(responses)
        return np.asarray(np.max(abs(margins - forecasts[:, 0]) / forecasts[:, 1], axis=1))

    def _repeats(self) -> Mask:
        """For each measurement but the first, whether it is at the same place as the one before."""
        moves = np.diff(self.history.plant.to_unit(self.history.inputs), axis=0)
        return np.asarray(np.all(abs(moves) < _SAME_PLACE, axis=1))

    def wants_repeat(self) -> bool:
        """Whether the last reading should be taken once more: it was healthy but surprised, and may be an outlier."""
        history = self.history
        (gap,) = self._gaps(history.forecasts[-1:], history.responses[-1:])
        return bool(gap > self.settings.surprise and history.healthy[-1] and not self._repeats()[-1])

    def outliers(self) -> Mask:
        """The healthy readings that surprised, where the next one at the same place did not."""
        history, forecasts = self.history, self.history.forecasts[:-1]
        surprised = self._gaps(forecasts, history.responses[:-1]) > self.settings.surprise
        next_agreed = self._gaps(forecasts, history.responses[1:]) < self.settings.agreement
        both_healthy = history.healthy[:-1] & history.healthy[1:]
        return np.append(surprised & next_agreed & both_healthy & self._repeats(), False)

    def widening(self) -> float:
        """A factor for the models' std. Each shortfall adds to it, and fades while the forecasts hold."""
        history, settings, surprises = self.history, self.settings, self.history.surprises
        rows = np.flatnonzero((surprises > settings.surprise) & ~self.outliers())
        sizes = np.minimum(1 + surprises[rows] - settings.surprise, settings.largest_surprise)
        fading = np.exp((rows + 1 - len(history)) / (settings.surprise_memory * len(history.plant.inputs)))
        return float(1 + settings.surprise_widening * sizes @ fading)
