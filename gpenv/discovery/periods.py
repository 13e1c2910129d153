"""Periods worth trying: a search by gradients finds one only from very near."""

import numpy as np
from scipy import ndimage, signal

from gpenv.numerics import Array

_FINE = 8  # frequencies for each cycle in the data's span
_LEAST_CYCLES = 2


def cycles(x: Array, y: Array, count: int) -> list[tuple[float, float]]:
    """The periods that stand out most from their surroundings in the periodogram, each with its variance."""
    if (most := len(np.unique(x)) / 2) < 2 * _LEAST_CYCLES:
        return []
    share = (x - x.min()) / np.ptp(x)
    wiggles = y - np.polynomial.Polynomial.fit(share, y, 3)(share)
    turns = np.arange(_LEAST_CYCLES, most - 1, 1 / _FINE)
    power = signal.lombscargle(share, wiggles, 2 * np.pi * turns) * 2 / len(x)
    background = ndimage.median_filter(power, 20 * _FINE + 1, mode="mirror")
    peaks = signal.find_peaks(power, distance=2 * _FINE)[0]
    # Halfway between height and contrast: the first favours a slow drift, and the second a harmonic.
    best = peaks[np.argsort(-power[peaks] / np.sqrt(background[peaks] + 1e-300))[:count]]
    return [(float(np.ptp(x) / turns[peak]), float(power[peak])) for peak in best]


def distinct(found: list[tuple[float, float]]) -> list[tuple[float, float]]:
    return [one for k, one in enumerate(found) if all(abs(one[0] / other[0] - 1) > 0.01 for other in found[:k])]
