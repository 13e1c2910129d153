"""Whether the inputs of a record answer its outputs, as they do under a controller."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from gpenv.dynamics.recordings import Loop, Recording
from gpenv.dynamics.regression import arx
from gpenv.numerics import SMALL, Array
from gpenv.numerics.poles import pole_radius

_MOST_ORDER, _MOST_WEIGHTS = 10, 60
_CHANCE = 1e-3  # of finding feedback where there is none
_ANSWER = 50  # samples in which a controller answers a surprise
_SLIGHT = 0.03  # of an input's variance
_GROWING = 1.005  # the size of a pole, beyond which a plant cannot run free
_STEP_SAMPLES = 5  # over which the sign of a step response is read
_SIGN = 3.0  # the evidence that lies in the sign of a loop, or in a past that shows no loop, as a number of weights
_NO_FREEDOM = 1e-6  # of an input's variance
_EXACT = 2e-3  # the share of a variance that a relation with next to no noise leaves


class _Rows(NamedTuple):
    u: Array
    y: Array
    past: Array  # (rows, lags, inputs and outputs)

    def regressors(self, input_lags: int | None = None, output_lags: int | None = None) -> Array:
        inputs = self.u.shape[1]
        parts = self.past[:, :input_lags, :inputs], self.past[:, :output_lags, inputs:]
        return np.column_stack([np.ones(len(self.u)), *(part.reshape(len(part), -1) for part in parts)])


def loop_of(data: Sequence[Recording], inputs_repeat: bool) -> Loop:
    """The signals should have a std of about 1. Inputs that repeat owe little to any disturbance."""
    inputs, width = data[0].u.shape[1], data[0].u.shape[1] + data[0].y.shape[1]
    order = arx.affordable_order(data, _MOST_ORDER, _MOST_WEIGHTS)
    X, y = arx.rows(data, order)
    known = np.flatnonzero(np.isfinite(y).all(axis=1))
    if not inputs or len(known) <= 2 * X.shape[1]:
        return Loop()
    rows = _Rows(X[known, 1 : 1 + inputs], y[known], X[known, 1 + inputs :].reshape(len(known), order, width))
    if _is_integral_action(rows):
        return Loop(is_closed=True, least_delay=1, is_excited=False)
    answers_later = _past_outputs_matter(rows)
    answers_at_once = _evidence_of_answers_at_once(rows) > (0.0 if answers_later else _SIGN * np.log(len(known)))
    if not (answers_at_once or answers_later):
        return Loop()
    radius, share = _radius_and_share(rows, answers_at_once)
    if radius < _GROWING and (inputs_repeat or not (answers_at_once or share > _SLIGHT)):
        return Loop()
    seen = np.hstack([rows.regressors(2, 2), rows.y[:, : answers_at_once * width]])
    return Loop(True, int(answers_at_once), bool(arx.residuals(seen, rows.u).var(axis=0).max() > _NO_FREEDOM))


def _is_integral_action(rows: _Rows) -> bool:
    """Whether the inputs wander, and each change follows exactly from the last outputs, as a PID controller's does.

    Read the other way round, that would be a plant with no noise and no steady gain, which is far rarer.
    """
    changes, outputs = rows.u - rows.past[:, 0, : rows.u.shape[1]], np.hstack([rows.regressors(0, 2), rows.y])
    wanders = np.mean(changes != 0) > 0.9 and np.all(changes.var(axis=0) < 1)
    has_memory = np.all(_squares(outputs, rows.u) > _EXACT)
    return bool(wanders and has_memory and np.all(_squares(outputs, changes) < _EXACT * changes.var(axis=0)))


def _radius_and_share(rows: _Rows, answers_at_once: bool) -> tuple[float, float]:
    """The size of an ARX model's largest pole, and the largest share of an input that its errors explain.

    A plant that is not linear can pass Granger's test in an open loop, but that share is then slight.
    """
    (count, order, width), outputs = rows.past.shape, rows.y.shape[1]
    X = np.hstack([rows.regressors(), rows.u * (not answers_at_once)])
    weights = arx.solved(X.T @ X, X.T @ rows.y)
    of_outputs = weights[1 + order * (width - outputs) : 1 + order * width].T
    companion = np.vstack([of_outputs, np.eye((order - 1) * outputs, order * outputs)])
    surprises = arx.lagged(rows.y - X @ weights, range(max(min(_ANSWER, count // (10 * outputs)), 1)))
    left = _squares(np.column_stack([np.ones(count), surprises]), rows.u) * count / (count - surprises.shape[1])
    return pole_radius(companion), float(np.max(1 - left / (rows.u.var(axis=0) + SMALL)))


def _past_outputs_matter(rows: _Rows) -> bool:
    """Granger's test. Most controllers look at few lags, and a test of those alone is sharper."""
    count, order, _ = rows.past.shape
    alone, chances = _squares(rows.regressors(None, 0), rows.u), []
    for lags in {1, min(3, order), order}:
        X = rows.regressors(None, lags)
        gains = (count - X.shape[1]) * np.log(alone / _squares(X, rows.u))
        chances.extend(special.chdtrc(lags * rows.y.shape[1], np.maximum(gains, 0.0)))
    return bool(min(chances) * len(chances) < _CHANCE)


def _squares(X: Array, y: Array) -> Array:
    return np.asarray(np.mean(arx.residuals(X, y) ** 2, axis=0) + SMALL)


def _evidence_of_answers_at_once(rows: _Rows) -> float:
    """Where the inputs and the outputs of one row hang together, either may be the cause.

    The other order mixes the controller into the plant. So the true one needs fewer weights, and keeps rare steps of
    the excitation apart from the noise. And in the true one, a controller pushes against the plant's own sign.
    """
    past, count = rows.regressors(), len(rows.u)
    shared = np.log(_squares(past, rows.u) / _squares(np.hstack([past, rows.y]), rows.u))
    is_exact = _squares(np.hstack([past, rows.u]), rows.y) < _EXACT * _squares(past, rows.y)  # it fits either way
    if is_exact.any() or count * shared.max() < rows.y.shape[1] * np.log(count):
        return 0.0
    return _implausibility(rows, outputs_first=False) - _implausibility(rows, outputs_first=True)


def _implausibility(rows: _Rows, outputs_first: bool) -> float:
    """Schwarz's criterion of the plant and the controller, and a price if their feedback is positive."""
    u_past, y_past = np.split(rows.past, [rows.u.shape[1]], axis=2)
    u_now, y_now = rows.u * (not outputs_first), rows.y * outputs_first
    of_plant, plant = _explained(rows.y, y_past, np.concatenate([u_now[:, None], u_past], axis=1))
    of_controller, controller = _explained(rows.u, u_past, np.concatenate([y_now[:, None], y_past], axis=1))
    is_positive = np.trace(controller @ plant) > 0
    return float(of_plant + of_controller + _SIGN * np.log(len(rows.u)) * is_positive)


def _explained(signals: Array, past: Array, causes: Array) -> tuple[float, Array]:
    """The criterion of a sparse ARX model of the signals, and their mean response to a step of each cause."""
    count, order, width = past.shape
    X = np.column_stack([np.ones(count), past.reshape(count, -1), causes.reshape(count, -1)])
    fits = [_sparse(X, column) for column in signals.T]
    of_past, of_causes = np.hsplit(np.array([fit.weights[1:] for fit in fits]), [order * width])
    drives = np.cumsum(of_causes.reshape(width, order + 1, -1), axis=1)
    latest, responses = np.zeros((order * width, causes.shape[2])), []
    for sample in range(_STEP_SAMPLES):
        responses.append(drives[:, min(sample, order)] + of_past @ latest)
        latest = np.vstack([responses[-1], latest[:-width]])
    return sum(fit.criterion for fit in fits), np.mean(responses, axis=0)


class _Sparse(NamedTuple):
    criterion: float  # Schwarz's
    weights: Array


def _sparse(X: Array, y: Array) -> _Sparse:
    """Least squares that drops one regressor after the other, while that lowers Schwarz's criterion."""
    count, gram, moments, kept = len(y), X.T @ X, X.T @ y, list(range(X.shape[1]))
    gram += SMALL * count * np.eye(len(gram))
    while True:
        covariance, weights = np.linalg.inv(gram[np.ix_(kept, kept)]), np.zeros(len(gram))
        weights[kept] = covariance @ moments[kept]
        squares = np.sum((y - X @ weights) ** 2) + SMALL * count
        rises = count * np.log1p(weights[kept] ** 2 / abs(covariance.diagonal()) / squares)
        if len(kept) == 1 or rises.min() > np.log(count):
            return _Sparse(count * _entropy(y - X @ weights) * 2 + len(kept) * np.log(count), weights)
        del kept[rises.argmin()]


def _entropy(errors: Array) -> float:
    """Of a normal distribution or, if they are more like that, of Laplace's."""
    spreads = np.sqrt(2 * np.pi * np.e * np.mean(errors**2)), 2 * np.e * np.mean(abs(errors))
    return float(np.log(min(spreads) + np.sqrt(SMALL)))
