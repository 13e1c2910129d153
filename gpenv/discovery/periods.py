"""Periods and changepoints worth trying: a search by gradients finds one only from very near."""

import numpy as np
from scipy import ndimage, signal

from gpenv.numerics import Array

_FINE = 8  # frequencies for each cycle in the data's span
_LEAST_CYCLES, _MOST_CYCLES = 2, 10_000


def cycles(x: Array, y: Array, count: int) -> list[tuple[float, float]]:
    """The periods that stand out most from their surroundings in the periodogram, each with its variance."""
    if (most := min(len(np.unique(x)) // 2, _MOST_CYCLES)) < 2 * _LEAST_CYCLES:
        return []
    share = (x - x.min()) / np.ptp(x)
    wiggles = y - np.polynomial.Polynomial.fit(share, y, 3)(share)
    binned = np.bincount(np.rint(share * _FINE * most).astype(np.intp), wiggles)
    places = np.arange(_FINE * _LEAST_CYCLES, _FINE * (most - 1))
    turns, power = places / _FINE, 2 * abs(np.fft.rfft(binned, _FINE**2 * most)[places] / len(x)) ** 2
    background = ndimage.median_filter(power, 20 * _FINE + 1, mode="mirror")
    peaks = signal.find_peaks(power, distance=2 * _FINE)[0]
    # Halfway between height and contrast: the first favours a slow drift, and the second a harmonic.
    best = peaks[np.argsort(-power[peaks] / np.sqrt(background[peaks] + 1e-300))[:count]]
    return [(float(np.ptp(x) / turns[peak]), float(power[peak])) for peak in best]


def jump(x: Array, y: Array) -> tuple[float, float]:
    """Where the level of a few rows differs most from that of the next few, and the width of those rows."""
    order, few = np.argsort(x), max(len(x) // 30, 2)
    x, means = x[order], np.convolve(y[order], np.ones(few) / few, "valid")
    at = few + int(np.argmax(abs(means[few:] - means[:-few])))
    return float(x[at - 1] + x[at]) / 2, max(float(x[at + few - 1] - x[at - few]), float(np.ptp(x)) / 100)


def distinct(found: list[tuple[float, float]]) -> list[tuple[float, float]]:
    return [one for k, one in enumerate(found) if all(abs(one[0] / other[0] - 1) > 0.01 for other in found[:k])]
