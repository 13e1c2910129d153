"""The classic linear methods, written apart from gpenv's own.

Those that give the response to a step of each input are told the `least` delay: 1 if a row's inputs cannot have
moved that row's output.
"""

import numpy as np
from scipy import signal

_MOST_ORDER, _MOST_DELAY, _WINDOW, _MOST_STATES = 10, 12, 25, 14


def _past(signals, lags, first):
    return np.hstack([signals[first - lag : len(signals) - lag] for lag in lags])


def _fitted(X, y):
    """The weights, and Schwarz's criterion."""
    weights = np.linalg.lstsq(X, y)[0]
    return weights, len(y) * np.log(np.mean((y - X @ weights) ** 2)) + X.shape[1] * np.log(len(y))


def arx_steps(u, y, length, least):
    """Least squares, with the order and each input's dead time that Schwarz's criterion chooses."""
    u, y, first = u - u.mean(axis=0), (y - y.mean())[:, None], _MOST_ORDER + _MOST_DELAY + 1

    def fit(order, delays):
        inputs = [_past(u[:, [k]], range(delay, delay + order), first) for k, delay in enumerate(delays)]
        return _fitted(np.hstack([_past(y, range(1, order + 1), first), *inputs]), y[first:, 0])

    fits = []
    for order in range(1, _MOST_ORDER + 1):
        delays = np.full(u.shape[1], least)
        for k in range(len(delays)):
            choices = [np.where(np.arange(len(delays)) == k, delay, delays) for delay in range(least, _MOST_DELAY + 1)]
            delays = min(choices, key=lambda each, order=order: fit(order, each)[1])
        fits.append((*fit(order, delays), delays))
    weights, _, delays = min(fits, key=lambda each: each[1])
    of_outputs, *of_inputs = np.split(weights, 1 + len(delays))
    numerators = [np.pad(each, (delay, 0)) for each, delay in zip(of_inputs, delays, strict=True)]
    return np.transpose([signal.lfilter(top, np.append(1, -of_outputs), np.ones(length)) for top in numerators])


def arx_run(u, y, order):
    """Least squares of that order. It gives the function from all inputs and the first outputs to the other outputs."""

    def regressors(u, y, t):
        return np.concatenate([[1.0], u[t - order : t + 1].ravel(), y[t - order : t]])

    weights = np.linalg.lstsq([regressors(u, y, t) for t in range(order, len(y))], y[order:])[0]

    def run(u, first):
        y = np.pad(first, (0, len(u) - len(first)))
        for t in range(len(first), len(u)):
            y[t] = regressors(u, y, t) @ weights
        return y[len(first) :]

    return run


def subspace_steps(u, y, length, least):
    """SSARX (Jansson, 2003), which holds under feedback, with the order that is best by that criterion."""
    u, y = u - u.mean(axis=0), y - y.mean()
    both, width = np.column_stack([u, y]), u.shape[1] + 1
    past, now, y = _past(both, range(1, _WINDOW + 1), _WINDOW), u[_WINDOW:] * (not least), y[_WINDOW:]
    weights = _fitted(np.hstack([past, now]), y)[0]
    rows = len(y) - _WINDOW
    future = np.column_stack(
        [
            (y - now @ weights[-u.shape[1] :] - past[:, : k * width] @ weights[: k * width])[k : k + rows]
            for k in range(_WINDOW)
        ]
    )
    (of_past, triangle), of_future = np.linalg.qr(past[:rows]), np.linalg.qr(future)[0]
    states = past @ np.linalg.solve(triangle, np.linalg.svd(of_past.T @ of_future)[0])

    def fit(order):
        signals = np.hstack([states[:, :order], now, u[_WINDOW:]])
        outputs = _fitted(signals[:, : -u.shape[1]], y)[0]
        errors = y - signals[:, : -u.shape[1]] @ outputs
        causes = np.column_stack([states[:, :order], u[_WINDOW:], errors])
        A, B, K = np.hsplit(np.linalg.lstsq(causes[:-1], states[1:, :order])[0].T, [order, order + u.shape[1]])
        C, D = outputs[None, :order], outputs[None, order:]
        predictor = A - K @ C, np.hstack([B - K @ D, K]), C, np.append(D, 0)[None]
        predicted = sum(signal.lfilter(*_polynomials(predictor, k), both[:, k]) for k in range(width))[_WINDOW:]
        criterion = len(y) * np.log(np.mean((y - predicted) ** 2)) + order * (width + 1) * np.log(len(y))
        return np.nan_to_num(criterion, nan=np.inf), (A, B, C, D)

    with np.errstate(all="ignore"):
        system = min(map(fit, range(1, _MOST_STATES + 1)), key=lambda each: each[0])[1]
    return np.transpose([signal.lfilter(*_polynomials(system, k), np.ones(length)) for k in range(u.shape[1])])


def _polynomials(system, column):
    top, bottom = signal.ss2tf(*system, input=column)
    return top[0], bottom
