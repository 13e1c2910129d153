"""`gpenv.identify` beside the classic linear methods, on records as they are really made."""

import contextlib
import io
import random
from functools import partial

import numpy as np

import gpenv
from benchmarks import linear_peers, machine, records
from gpenv import figures
from gpenv.dynamics import plots
from gpenv.tables import Table

SEEDS = range(5000, 5090)  # the method was tuned on seeds under 300
_HORIZONS, _PAST = np.array([1, 10, 50]), 50
_TESTED, _LOAD = 6000, 2.0  # samples of a new record, and the size of a step in its load
_SETTLING = 500  # samples after that step


def _forecasts(model, u, y, spacing):
    """The errors and the stds at the horizons, from every so many samples of a record that the model observes."""
    state, found = model.start(u[:_PAST], y[:_PAST]), []
    for t in range(_PAST, len(y) - _HORIZONS[-1]):
        if t % spacing == 0:
            run, std = model.forecast(state, u[t : t + _HORIZONS[-1]])
            found.append([(y[t : t + len(run)] - run)[_HORIZONS - 1], std[_HORIZONS - 1]])
        state = model.observe(state, u[t], y[t])
    return np.swapaxes(found, 0, 1)


def _steps(model, u, y, length):
    state, centre = model.start(u[:_PAST], y[:_PAST]), np.tile(u.mean(axis=0), (length, 1))
    held = model.forecast(state, centre)[0]
    return np.transpose([model.forecast(state, centre + step)[0] - held for step in np.eye(u.shape[1])])


def _generated(seed):
    plant, generator = records.plant(seed), np.random.default_rng(seed)
    (u, y), true = plant.record(generator), plant.steps()
    model = gpenv.identify(u, y, seconds=600, progress=False)
    classics = (linear_peers.arx_steps, linear_peers.subspace_steps)
    found = [
        _steps(model, u, y, len(true)),
        *(each(u, y, len(true), int(not plant.is_logged_after)) for each in classics),
    ]
    ours, arx, subspace = (np.linalg.norm(steps - true) / np.linalg.norm(true) for steps in found)
    errors, stds = _forecasts(model, *plant.record(generator, _TESTED), spacing=10)
    shares = np.mean(abs(errors) <= 1.96 * stds, axis=0)
    errors, stds = _forecasts(model, *plant.record(generator, _TESTED, _LOAD), spacing=10)
    late = slice((_TESTED // 2 + _SETTLING) // 10, None)
    return ours, arx, subspace, np.all((shares >= 0.88) & (shares <= 0.99)), abs(np.mean((errors / stds)[late, -1]))


def _row(kind, results):
    ours, arx, subspace, holds, offsets = np.transpose(results)
    return {
        "records": f"{len(ours)} {kind}",
        "step's error": f"{np.median(ours):.1%}",
        "of ARX": f"{np.median(arx):.1%}",
        "of subspace": f"{np.median(subspace):.1%}",
        "over the better": f"{np.median(ours / np.minimum(arx, subspace)):.2f}",
        "at most 1.2 of it": f"{np.mean(ours <= 1.2 * np.minimum(arx, subspace)):.0%}",
        "bands hold": f"{holds.mean():.0%}",
        "offset, worst": f"{offsets.max():.2f}",
    }


def generated():
    results, kinds = (
        np.array(machine.on_all_cores(_generated, SEEDS)),
        np.array([records.plant(seed).kind for seed in SEEDS]),
    )
    _draw_report()
    return [*(_row(kind, results[kinds == kind]) for kind in records.KINDS), _row("in all", results)]


def _draw_report():
    u, y = records.plant(3).record(np.random.default_rng(0))
    report = gpenv.identify(u, y, dt=0.1, progress=False).report(u, y)
    draw = partial(plots.draw_report, report=report, inputs=["valve", "feed"], outputs=["level"], dt=0.1)
    figures.make(draw, machine.PICTURES / "dynamics-report.png")


def _heaters():
    """Two runs of the simulator of the Temperature Control Lab, one after the other. The second starts warm."""
    import tclab

    random.seed(0)
    with contextlib.redirect_stdout(io.StringIO()):
        lab = tclab.TCLabModel(synced=False)
    lab.tlast, rows = 0.0, []
    for second, powers in enumerate(np.repeat(np.random.default_rng(0).uniform(0, 100, (60, 2)), 60, axis=0), 1):
        lab.Q1(powers[0])
        lab.Q2(powers[1])
        lab.update(second)
        rows.append([*powers, lab.T1])
    return np.split(np.array(rows), [2400])


def short(data):
    halves = {
        "ball and beam": np.split(np.loadtxt(data / "raw" / "ballbeam.dat"), 2),
        "gas furnace": np.split(Table(data / "raw" / "gas_furnace.csv").columns(["InputGasRate", "CO2"]), 2),
        "`tclab`": _heaters(),
    }
    rows = []
    for name, (train, test) in halves.items():
        model, (u, y) = gpenv.identify(train[:, :-1], train[:, -1], progress=False), (test[:, :-1], test[:, -1])
        run, std = model.simulate(u, y[:_PAST], return_std=True)
        ours = [*np.sqrt(np.mean(_forecasts(model, u, y, 5)[0] ** 2, axis=0)), np.sqrt(np.mean((run - y)[_PAST:] ** 2))]
        in_band = f"{np.mean(abs(run - y)[_PAST:] <= 1.96 * std[_PAST:]):.0%}"
        rows.append(_errors_row(name, "`identify`", ours, in_band))
        for order in (2, 6):
            arx = linear_peers.arx_run(train[:, :-1], train[:, -1], order)
            ahead = [y[t : t + 50] - arx(u[: t + 50], y[:t]) for t in range(_PAST, len(y) - 50, 5)]
            free = np.sqrt(np.mean((y[_PAST:] - arx(u, y[:_PAST])) ** 2))
            rows.append(
                _errors_row(
                    name, f"ARX({order})", [*np.sqrt(np.mean(np.square(ahead), axis=0))[_HORIZONS - 1], free], ""
                )
            )
    return rows


def _errors_row(name, method, errors, in_band):
    titles = [*(f"{horizon} ahead" for horizon in _HORIZONS), "free run"]
    return {
        "record": name,
        "by": method,
        **{title: f"{error:.3g}" for title, error in zip(titles, errors, strict=True)},
        "in its band": in_band,
    }
