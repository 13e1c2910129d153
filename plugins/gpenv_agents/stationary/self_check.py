"""What follows when a measurement is far from its forecast."""

from typing import Any

import numpy as np

import gpenv
from gpenv.numerics import Array, Mask

SURPRISE = 2.5  # standard deviations of the forecast
_AGREEMENT = 1.25  # within so many, a second reading sides with the forecast
_MEMORY = 15  # measurements for each input, over which a surprise fades


def _misses(plant: gpenv.Plant, forecasts: Array, responses: Array) -> Array:
    """The largest gap between a margin and its forecast, either way, in standard deviations. NaN without one."""
    return np.asarray(np.max(abs(plant.margins(responses) - forecasts[:, 0]) / forecasts[:, 1], axis=1))


def _repeats(plant: gpenv.Plant, history: Any) -> Mask:
    """For each measurement but the first, whether it is at the same place as the one before."""
    return np.asarray(np.all(abs(np.diff(plant.to_unit(history.inputs), axis=0)) < 1e-3, axis=1))


def wants_repeat(plant: gpenv.Plant, history: Any) -> bool:
    """A healthy reading that surprised is taken once more, since it may be an outlier."""
    surprised = _misses(plant, history.forecasts[-1:], history.responses[-1:])[0] > SURPRISE
    return bool(surprised and history.healthy[-1] and not _repeats(plant, history)[-1])


def outliers(plant: gpenv.Plant, history: Any) -> Mask:
    """The healthy readings that surprised, where the next one at the same place did not."""
    first, second = (
        _misses(plant, history.forecasts[:-1], rows) for rows in (history.responses[:-1], history.responses[1:])
    )
    refuted = (first > SURPRISE) & (second < _AGREEMENT) & _repeats(plant, history)
    return np.append(refuted & history.healthy[:-1] & history.healthy[1:], False)


def widening(plant: gpenv.Plant, history: Any) -> float:
    """Each shortfall adds 10 to 50% to the std, which fades while the forecasts hold."""
    rows = np.flatnonzero((history.surprises > SURPRISE) & ~outliers(plant, history))
    fading = np.exp((rows + 1 - len(history)) / (_MEMORY * len(plant.inputs)))
    return float(1 + 0.1 * np.minimum(1 + history.surprises[rows] - SURPRISE, 5.0) @ fading)
