"""Training data for a feed-forward, from measured positions and commanded torques."""

import numpy as np

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.numerics import Array

CUTOFF = 4.0  # Hz


def edge(dt: float, cutoff: float = CUTOFF) -> int:
    """The samples at each end of a recording that the filter spoils."""
    return max(round(1.5 / (cutoff * dt)), 8)


def dataset(q: Array, torques: Array, dt: float, cutoff: float = CUTOFF) -> tuple[Array, Array]:
    """Rows of (q, qd, qdd) and of torques, without the `edge` at each end.

    Both pass the same zero-phase filter. A torque is held over its sample, so it goes with the motion at the middle.
    """
    from scipy import signal

    spoiled = edge(dt, checks.positive("cutoff", cutoff))
    if len(q) <= 2 * spoiled:
        raise GpenvError(f"A recording of {len(q)} samples is too short to filter. Give more than {2 * spoiled}.")
    sections = signal.butter(4, min(2 * cutoff * dt, 0.8), output="sos")
    q, torques = np.hsplit(signal.sosfiltfilt(sections, np.hstack([q, torques]), axis=0, padlen=2 * spoiled), 2)
    speeds, kept = np.diff(q, axis=0) / dt, slice(spoiled, len(q) - spoiled)
    return np.hstack([(q[:-1] + q[1:]) / 2, speeds, np.gradient(speeds, dt, axis=0)])[kept], torques[kept]
