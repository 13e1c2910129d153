"""The predictor-based subspace method (Chiuso, 2007), which feedback does not bias.

An ARX model of a high order says what the past foretells of the next outputs. The few directions that hold most of that
are states. Once those are known, least squares gives the matrices.
"""

from collections.abc import Sequence

import numpy as np

from gpenv.dynamics.recordings import Recording
from gpenv.dynamics.regression.arx import Arx, rows, solved
from gpenv.numerics import Array


class Subspace:
    def __init__(self, data: Sequence[Recording], arx: Arx) -> None:
        order, outputs, _ = arx.past.shape
        X, self._y = rows(data, order)
        self._now, past = np.hsplit(X, [1 + arx.inputs])
        weights = np.pad(arx.past, [(0, order), (0, 0), (0, 0)])
        foretelling = np.vstack([np.hstack(list(weights[ahead : ahead + order])) for ahead in range(order)])
        is_known = np.asarray(np.isfinite(self._y).all(axis=1))
        self._pairs = np.flatnonzero(is_known[:-1] & is_known[1:])
        foretold = (past - past[is_known].mean(axis=0)) @ foretelling.T
        axes = np.linalg.eigh(foretold[is_known].T @ foretold[is_known])[1][:, ::-1]
        self._states = foretold @ axes
        self._states /= self._states[is_known].std(axis=0) + 1e-12
        self.most_states = order * outputs

    def matrices(self, states: int) -> tuple[Array, Array]:
        """The matrix of [next x, y] = matrix [x, u, 1], and the gain from the residual of y to the next x."""
        x, following, y = (
            self._states[self._pairs, :states],
            self._states[self._pairs + 1, :states],
            self._y[self._pairs],
        )
        signals = np.hstack([x, np.roll(self._now[self._pairs], -1, axis=1)])
        of_outputs = solved(signals.T @ signals, signals.T @ y)
        causes = np.hstack([signals, y - signals @ of_outputs])
        of_states, gain = np.vsplit(solved(causes.T @ causes, causes.T @ following), [signals.shape[1]])
        return np.hstack([of_states, of_outputs]).T, gain.T
