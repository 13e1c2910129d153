"""Identifying a dynamic model from tables on disk, and its free runs on them."""

import time
import warnings
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpenv import checks
from gpenv.dynamics import clock
from gpenv.dynamics.dynamic_model import DynamicModel
from gpenv.dynamics.identification import identify
from gpenv.dynamics.recordings import Recording, after_last_gap, recordings
from gpenv.dynamics.warm_starts import known_rmse
from gpenv.errors import DivergenceError, GpenvError, GpenvWarning
from gpenv.fitting import reading
from gpenv.numerics import Array
from gpenv.numerics.normal import BAND
from gpenv.tables import Table


def _recordings(table: Table, rows: Array, inputs: int, columns: list[str], dt: float | None) -> list[Recording]:
    """The table's rows as recordings, split where an input is missing or the time jumps."""
    table.report_missing(np.isnan(rows).any(axis=1), "They are gaps in the recording.")
    found = []
    for part in np.split(rows, clock.jumps(table, columns, dt)):
        u, y = np.hsplit(part, [inputs])
        if np.isfinite(u).all(axis=1).any():
            found += recordings(u, y, skip_missing=True)
    return found


def _free_runs(model: DynamicModel, data: list[Recording], initial: int) -> Array:
    """The measured outputs, the runs and their stds, each without the first samples, which set the state."""
    parts = []
    for u, y in data:
        run = u[:initial], after_last_gap(y[:initial]), u[initial:]
        if len(u) > initial:
            parts.append([y[initial:], model.free_run(*run), model.free_run_std(*run)])
    return np.concatenate(parts, axis=1)


def _errors(runs: Array | None) -> dict[str, Any]:
    """The RMSE and the share in the band: of all outputs together, and for several also of each."""
    if runs is None:
        return {"rmse": np.nan, "in_band": np.nan, "diverged": True}
    measured, predicted, std = runs
    errors = measured - predicted
    rmse = known_rmse(errors)
    in_band = np.sum(abs(errors) <= BAND * std, axis=0) / np.isfinite(errors).sum(axis=0)
    report: dict[str, Any] = {"rmse": float(np.sqrt(np.mean(rmse**2))), "in_band": float(in_band.mean())}
    if len(rmse) > 1:
        report |= {"rmse_of_each": rmse.tolist(), "in_band_of_each": in_band.tolist()}
    return report | {"diverged": False}


def _dynamics(model: DynamicModel, data: list[Recording], picture: str | Path | None) -> dict[str, Any]:
    """The model's own report, as plain values."""
    found = model.report([u for u, _ in data], [y for _, y in data], picture)
    residuals = {"rmse": known_rmse(found.residuals).tolist(), "autocorrelation": found.autocorrelations[0].tolist()}
    return {
        "stable": found.stable,
        "poles": [[pole.real, pole.imag] for pole in found.poles.tolist()],
        **{name: getattr(found, name).tolist() for name in ("time_constants", "gains", "dead_times")},
        "residuals": residuals,
    }


def identify_tables(
    data: reading.Files, targets: Sequence[str], inputs: Sequence[str] | None = None, test: str | Path | None = None,
    initial: int = 50, plot: str | Path | None = None, encoding: str | None = None, missing: Collection[Any] = (),
    dt: float | None = None, picture: str | Path | None = None, **options: Any,
) -> tuple[DynamicModel, dict[str, Any]]:  # fmt: skip
    """The model that `identify` chooses with these options, and a report. Each table is a recording.

    The first `initial` rows of each set the state of its free run. All tables are checked first.
    `plot` is a file for the free run, and `picture` one for the model's own report.
    """
    checks.whole("initial", initial, least=0)
    parts, names, targets, _ = reading.read(
        data, targets, inputs, test, needs_inputs=False, in_time=True, encoding=encoding, missing=missing
    )
    signals, dt = [*names, *targets], None if dt is None else checks.positive("dt", dt)
    dt = clock.sample_time([table for tables in parts.values() for table, _ in tables], signals, dt)
    sets = {
        role: [each for table, rows in tables for each in _recordings(table, rows, len(names), signals, dt)]
        for role, tables in parts.items()
    }
    for role, own in sets.items():
        if (longest := max((len(y) for _, y in own), default=0)) <= initial:
            raise GpenvError(
                f"The {role} data are too short: {longest} rows in a row, and the first {initial} only set the state. "
                "Give more rows, or a smaller --initial."
            )

    started = time.perf_counter()
    model = identify([u for u, _ in sets["train"]], [y for _, y in sets["train"]], dt=dt, **options)
    model.input_names = names or None
    model.name_outputs(targets)
    report = {"inputs": names, "targets": targets, "rows": sum(len(y) for _, y in sets["train"])}
    report |= {"seconds": time.perf_counter() - started, "chosen": model.candidates[0], "candidates": model.candidates}
    report |= {"dt": dt, "untried": list(model.untried), **_dynamics(model, sets.get("test", sets["train"]), picture)}
    for role, own in sets.items():
        try:
            runs = _free_runs(model, own, initial)
        except DivergenceError as error:
            if model.stable:  # else no free run can follow a record
                warnings.warn(str(error), GpenvWarning, stacklevel=2)
            runs = None
        report[role] = _errors(runs)
    if plot is not None and runs is not None:
        from gpenv import figures
        from gpenv.dynamics import plots

        figures.make(partial(plots.draw_free_run, runs=runs, names=targets, first=initial), plot)
    return model, report
