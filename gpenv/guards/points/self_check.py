"""What follows when a measurement is far from its forecast."""

from dataclasses import dataclass

import numpy as np

from gpenv.guards.points.settings import Settings
from gpenv.plants.history import History


@dataclass(frozen=True)
class SelfCheck:
    """Compares the measurements of a stationary plant with what was forecast for them."""

    history: History
    settings: Settings

    def widening(self) -> float:
        """A factor for the models' std. Each shortfall adds to it, and fades while the forecasts hold."""
        history, settings, surprises = self.history, self.settings, self.history.surprises
        rows = np.flatnonzero(surprises > settings.surprise)
        sizes = np.minimum(1 + surprises[rows] - settings.surprise, settings.largest_surprise)
        fading = np.exp((rows + 1 - len(history)) / (settings.surprise_memory * len(history.plant.inputs)))
        return float(1 + settings.surprise_widening * sizes @ fading)
