"""A model's errors amid a recording, when all that it knows of the past is the last few samples."""

import numpy as np

from gpenv.dynamics.recordings import Recording, after_last_gap, spread_out
from gpenv.dynamics.simulator import Simulator
from gpenv.errors import DivergenceError
from gpenv.numerics import Array

PAST = 50  # samples, unless the model's order is higher


def _past_for(model: Simulator, recording: Recording) -> int:
    return max(model.order, min(PAST, len(recording.y) // 10))


def errors_of_one_step(model: Simulator, recording: Recording, rows: slice) -> Array:
    """At those rows. They are NaN where they are not known, or lack their past."""
    (u, y), past = recording, _past_for(model, recording)
    seen = slice(max(rows.start - past, 0), rows.stop)
    if seen.stop - seen.start <= past:
        return y[:0]
    return (y[seen] - model.one_step(u[seen], y[seen]))[past:]


def errors_ahead(model: Simulator, recording: Recording, rows: slice, ahead: int, origins: int) -> Array:
    """Those of runs of so many samples `ahead`, from at most so many `origins` among the rows, end to end."""
    (u, y), past = recording, _past_for(model, recording)
    first, errors = max(rows.start, past), [y[:0]]
    count = max(rows.stop - ahead - first, 1) if first < rows.stop else 0
    for origin in first + spread_out(count, origins):
        before, run = after_last_gap(y[origin - past : origin]), slice(origin, min(origin + ahead, rows.stop))
        if len(before):
            errors.append(run_errors(model, u[origin - past : origin], before, u[run], y[run]))
    return np.concatenate(errors)


def run_errors(model: Simulator, u_past: Array, y_past: Array, u: Array, y: Array) -> Array:
    """Those of a free run after that past. They are infinite if it diverges."""
    try:
        return y - model.free_run(u_past, y_past, u)
    except DivergenceError:
        return y + np.inf


def known_rmse(errors: Array) -> Array:
    """The root mean square of each column's known values, or NaN if it has none."""
    counts = np.count_nonzero(~np.isnan(errors), axis=0)
    return np.asarray(np.sqrt(np.nansum(errors**2, axis=0) / np.where(counts, counts, np.nan)))
