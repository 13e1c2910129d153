"""Free runs of `Narx` on real recordings."""

import itertools
from functools import partial

import numpy as np

import gpenv
from benchmarks import machine
from gpenv.tables import Table

STATE = 50  # the first samples of a test record, which may set the state


def _recording(path):
    return Table(path).columns(["u", "y"]).T


def _free_run_error(model, u, y, state=STATE):
    try:
        return gpenv.metrics.rmse(y[state:], model.simulate(u, y[:state])[state:])
    except gpenv.DivergenceError:
        return np.inf


def silverbox(data):
    train, rows = _recording(data / "silverbox_train.csv.gz"), []
    tests = {name: _recording(data / f"silverbox_test_{name}.csv.gz") for name in ("multisine", "arrow")}
    for seed in range(3):
        model = gpenv.Narx("dtc-me", output_lags=5, input_lags=5, size=300, seed=seed)
        _, seconds = machine.timed(partial(model.fit, *train))
        errors = {name: f"{1000 * _free_run_error(model, *test):.3f} mV" for name, test in tests.items()}
        rows.append({"seed": seed, **errors, "fit": f"{seconds:.1f} s"})
    return rows


def _held_out(u, y, options):
    """The free-run RMSE over each quarter of a record, when learning from the rest."""
    errors = []
    for start, end in itertools.pairwise(np.linspace(0, len(y), 5).astype(int)):
        gapped = y.copy()
        gapped[start:end] = np.nan
        model, first = gpenv.Narx("dtc-me", **options).fit(u, gapped, skip_missing=True), max(start, STATE)
        errors.append(_free_run_error(model, u[:end], y[:end], first))
    return float(np.sqrt(np.mean(np.square(errors))))


def tanks(data):
    train, test = (_recording(data / f"cascaded_tanks_{part}.csv") for part in ("train", "test"))
    choices = [
        {"output_lags": output_lags, "input_lags": input_lags, "size": 100}
        for output_lags in (1, 2, 3, 5)
        for input_lags in (1, 3, [0, 2, 4, 8], [0, 2, 4, 8, 16], [0, 2, 4, 8, 16, 32])
    ]
    errors = machine.on_all_cores(partial(_held_out, *train), choices)
    options = choices[np.argmin(errors)]
    error = _free_run_error(gpenv.Narx("dtc-me", **options).fit(*train), *test)
    chosen = {f"`{name}`": options[name] for name in ("output_lags", "input_lags")}
    return [{**chosen, "held-out training RMSE": f"{min(errors):.3f} V", "test RMSE": f"{error:.3f} V"}]
