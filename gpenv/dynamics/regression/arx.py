"""ARX models: each output as a weighted sum of the present inputs, and of the past inputs and outputs."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg

from gpenv.dynamics.recordings import Recording, held_over_gaps
from gpenv.numerics import SMALL, Array

_ROWS_A_WEIGHT = 10
_DECAYS = (0.5, 0.7, 0.85, 0.95)  # of the prior variance of a weight, from lag to lag
_INPUT_PRIORS, _OUTPUT_PRIORS = 10.0 ** np.arange(-5, 2), (0.03, 1.0, 30.0)  # that variance at the first lag


class Arx(NamedTuple):
    """y_t = weights · [1, u_t, u_(t-1), y_(t-1), ..., u_(t-order), y_(t-order)]."""

    weights: Array  # a row for each output
    inputs: int

    @property
    def past(self) -> Array:
        """The weights of the past, with the shape (lags, outputs, inputs and outputs)."""
        outputs = len(self.weights)
        return self.weights[:, 1 + self.inputs :].reshape(outputs, -1, self.inputs + outputs).swapaxes(0, 1)

    def matrices(self) -> tuple[Array, Array]:
        """As `Subspace.matrices`. The states are what the past has added so far to each of the next outputs."""
        outputs = len(self.weights)
        by_inputs, gain = np.hsplit(self.past.reshape(-1, self.inputs + outputs), [self.inputs])
        n, now = len(gain), np.roll(self.weights[:, : 1 + self.inputs], -1, axis=1)
        of_outputs = np.hstack([np.eye(outputs, n), now])
        of_states = np.hstack([np.eye(n, n, outputs), by_inputs, np.zeros((n, 1))]) + gain @ of_outputs
        return np.vstack([of_states, of_outputs]), gain


def lagged(signals: Array, lags: Sequence[int]) -> Array:
    """For each sample, the signals at each of the lags. The first sample counts as held before."""
    return signals[np.maximum(np.arange(len(signals))[:, None] - np.array(lags, np.intp), 0)].reshape(len(signals), -1)


def rows(data: Sequence[Recording], order: int) -> tuple[Array, Array]:
    """The regressors of an `Arx`, and the outputs. Those are NaN where they are not known, or lack their past."""
    regressors, targets = [], []
    for u, y in data:
        past = lagged(np.hstack([u, held_over_gaps(y)]), range(1, order + 1))
        regressors.append(np.column_stack([np.ones(len(u)), u, past]))
        targets.append(np.where(np.arange(len(y))[:, None] < order, np.nan, y))
    return np.concatenate(regressors), np.concatenate(targets)


def affordable_order(data: Sequence[Recording], most: int, most_weights: int) -> int:
    """The highest order, up to the `most`, for whose weights there are enough samples."""
    signals, samples = data[0].u.shape[1] + data[0].y.shape[1], sum(len(y) for _, y in data)
    weights = min(most_weights, samples // _ROWS_A_WEIGHT)
    return max(min(most, weights // signals, max(len(y) for _, y in data) // 4), 1)


def residuals(X: Array, y: Array) -> Array:
    """What least squares on the columns of X leaves of those of y."""
    return np.asarray(y - X @ solved(X.T @ X, X.T @ y))


def solved(gram: Array, moments: Array) -> Array:
    """A slight ridge decides among regressors that say the same, as they do in data without noise."""
    return np.asarray(np.linalg.solve(gram + SMALL * np.diag(gram.diagonal() + 1), moments))


class Regression:
    """The ARX models of recordings, up to an order. The signals should have a std of about 1."""

    def __init__(self, data: Sequence[Recording], order: int) -> None:
        X, y = rows(data, order)
        self._order, self._inputs, self._outputs = order, data[0].u.shape[1], y.shape[1]
        known = ~np.isnan(y.T)
        self._problems = [(X[own], column[own]) for own, column in zip(known, y.T, strict=True)]
        self._grams = [(X.T @ X, X.T @ y) for X, y in self._problems]

    def _plain(self, order: int) -> tuple[float, Arx]:
        """Schwarz's criterion, and the model."""
        width, criterion = 1 + self._inputs + order * (self._inputs + self._outputs), 0.0
        weights = np.array([solved(gram[:width, :width], moments[:width]) for gram, moments in self._grams])
        for (X, y), own in zip(self._problems, weights, strict=True):
            criterion += len(y) * np.log(np.mean((y - X[:, :width] @ own) ** 2) + SMALL) + width * np.log(len(y))
        return criterion, Arx(weights, self._inputs)

    def plain(self) -> Arx:
        """By least squares, with the order that Schwarz's criterion chooses."""
        return min(map(self._plain, range(1, self._order + 1)), key=lambda pair: pair[0])[1]

    def regularised(self) -> Arx:
        """Of the full order, with a prior under which the weights fade with the lag. The evidence chooses how."""
        roots = [self._prior_root(*prior) for prior in itertools.product(_DECAYS, _INPUT_PRIORS, _OUTPUT_PRIORS)]
        weights = []
        for (X, y), (gram, moments) in zip(self._problems, self._grams, strict=True):
            noise = np.sum(residuals(X, y) ** 2) / max(len(y) - X.shape[1], 1) + SMALL * gram.trace()
            posteriors = (_posterior(gram / noise, moments / noise, root) for root in roots)
            weights.append(max(posteriors, key=lambda pair: pair[0])[1])
        return Arx(np.array(weights), self._inputs)

    def _prior_root(self, decay: float, of_inputs: float, of_outputs: float) -> Array:
        """A root of the prior covariance. The weights of an input are also smooth: each adds to all the later ones."""
        width, variances = self._inputs + self._outputs, decay ** np.arange(self._order + 1)
        smooth = np.triu(np.ones((self._order + 1,) * 2)) * np.sqrt(-np.diff(variances, append=0.0))
        is_input = np.arange(width) < self._inputs
        root = np.kron(smooth, np.diag(is_input * of_inputs**0.5))
        root += np.kron(np.diag(variances**0.5), np.diag(~is_input * of_outputs**0.5))
        used = np.delete(np.arange(len(root)), np.arange(self._inputs, width))  # the present outputs are no regressors
        return np.asarray(linalg.block_diag(1.0, root[np.ix_(used, used)]))


def _posterior(gram: Array, moments: Array, root: Array) -> tuple[float, Array]:
    """Twice the log evidence, but for a constant, and the mean of the weights."""
    factor = np.linalg.cholesky(root.T @ gram @ root + np.eye(len(root)))
    pull = root.T @ moments
    whitened = linalg.cho_solve((factor, True), pull, check_finite=False)
    return float(pull @ whitened - 2 * np.log(factor.diagonal()).sum()), root @ whitened
