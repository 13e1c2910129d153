"""`gpenv.identify` on real recordings and on simulated plants, beside its peers, and how its cost grows."""

import os
import subprocess
import tempfile
import tracemalloc
import warnings
from functools import partial

import numpy as np
from scipy import signal

import gpenv
from benchmarks import machine, sysid_peers
from gpenv.tables import Table

SEEDS = (11, 12, 13)  # of the simulated plants
REAL_SEEDS = range(41, 49)  # the method was tuned with seeds under 40, and 71
SECONDS = 240
RECORDS = {  # the files' stem, their tests, the outputs that set the state, the unit, and the plant's known order
    "Wiener-Hammerstein": ("wiener_hammerstein", ["test"], 50, "mV", 6),
    "Silverbox": ("silverbox", ["test_multisine", "test_arrow"], 50, "mV", 2),
    "EMPS": ("emps", ["test"], 20, "mm", 2),
    "cascaded tanks": ("cascaded_tanks", ["test"], 50, "V", 2),
}


def _recordings(data, name):
    stem, tests, *_ = RECORDS[name]
    return [Table(next(data.glob(f"{stem}_{part}.csv*"))).columns(["u", "y"]).T for part in ("train", *tests)]


def _errors(name, values):
    unit = RECORDS[name][3]
    return " / ".join(f"{value * (1 if unit == 'V' else 1000):.3g}" for value in values) + f" {unit}"


def _identified(data, name, seed):
    (train, *tests), first = _recordings(data, name), RECORDS[name][2]
    warnings.filterwarnings("ignore", "The time ran out")
    model, seconds = machine.timed(partial(gpenv.identify, *train, SECONDS, seed, progress=False))
    figures = []
    for u, y in tests:
        run, std = model.simulate(u, y[:first], return_std=True)
        figures.append([sysid_peers.rmse(y, run, first), np.mean((abs(y - run) <= 1.96 * std)[first:])])
    if (name, seed) == ("cascaded tanks", REAL_SEEDS[0]):
        model.name_outputs(["level (V)"])
        model.plot(u, y, machine.PICTURES / "free-run.png")
    return np.array(figures), seconds, model.candidates[0]["kind"], bool(model.untried)


def _peer(data, name, peer):
    """PEER_PYTHON names a Python that has both peers."""
    _, _, first, _, states = RECORDS[name]
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/records.npz", *_recordings(data, name))
        command = [os.environ["PEER_PYTHON"], sysid_peers.__file__, peer, f"{folder}/records.npz", first, states]
        printed = subprocess.check_output(list(map(str, command)), text=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    *errors, seconds = map(float, printed.splitlines()[-1].split())
    return f"{_errors(name, errors)}, {seconds:.0f} s"


def peers(data, plants):
    names = ["jax-sysid", "SysIdentPy"]
    for name in plants or RECORDS if "PEER_PYTHON" in os.environ else ():
        yield {"record": name, **dict(zip(names, machine.on_all_cores(partial(_peer, data, name), names), strict=True))}


def real(data, plants):
    for name in plants or RECORDS:
        results = machine.on_all_cores(partial(_identified, data, name), REAL_SEEDS)
        figures, seconds, kinds, is_cut = map(np.array, zip(*results, strict=True))
        in_band = figures[:, :, 1]
        yield {
            "record": name,
            "RMSE, median": _errors(name, np.median(figures[:, :, 0], axis=0)),
            "worst seed": _errors(name, figures[:, :, 0].max(axis=0)),
            "in the band": f"{in_band.min():.1%} to {in_band.max():.1%}",
            "longest": f"{seconds.max():.0f} s",
            "cut short": f"{is_cut.sum()} of {len(is_cut)}",
            "chosen": ", ".join(f"`{kind}`" for kind in sorted(set(kinds))),
        }


def _smooth(random, samples, inputs):
    return signal.lfilter([0.44], [1, -0.9], random.normal(size=(samples, inputs)), axis=0)


def _coupled(u):
    """Three states, a saturation, a square and a product of the inputs."""
    x, y = np.zeros(3), []
    for a, b in u:
        y.append([x[0] + 0.3 * x[2] ** 2, np.tanh(x[1]) + 0.5 * x[2]])
        x = [
            0.8 * x[0] + 0.2 * x[1] + 0.3 * np.tanh(a),
            0.7 * x[1] - 0.3 * x[0] + 0.4 * b,
            0.9 * x[2] + 0.1 * (a + 1) * b,
        ]
    return np.array(y)


def _rooms(u):
    """Two rooms with a heater and a fan, whose air carries heat from the first to the second."""
    first, second, y = 0.0, 0.0, []
    for heat, fan in 1 / (1 + np.exp(-u)):
        y.append([first, second])
        carried = (0.02 + 0.15 * fan) * (first - second)
        first, second = 0.95 * first + heat**2 - carried, 0.93 * second + carried
    return np.array(y)


def _noisy(plant, samples, random):
    u = _smooth(random, samples, 2)
    y = plant(u)
    return u, y + 0.05 * y.std(axis=0) * random.normal(size=y.shape), 0.05 * y.std(axis=0)


def _two_by_two(job):
    plant, seed = job
    random = np.random.default_rng(seed)
    (u, y, _), (u_new, y_new, noise) = _noisy(plant, 5000, random), _noisy(plant, 5000, random)
    model, seconds = machine.timed(partial(gpenv.identify, u, y, seed=seed, progress=False))
    run, std = model.simulate(u_new, y_new[:50], return_std=True)
    errors = (run - y_new)[50:]
    return np.max(np.sqrt(np.mean(errors**2, axis=0)) / noise), np.mean(abs(errors) <= 1.96 * std[50:]), seconds


def simulated():
    plants = {"coupled (tuned on)": _coupled, "two rooms": _rooms}
    results = machine.on_all_cores(_two_by_two, [(plant, seed) for plant in plants.values() for seed in SEEDS])
    return [
        {
            "plant": name,
            "RMSE over the noise, worst": f"{ratios.max():.2f}",
            "in the band": f"{in_band.min():.1%} to {in_band.max():.1%}",
            "longest": f"{seconds.max():.0f} s",
        }
        for name, (ratios, in_band, seconds) in zip(
            plants, np.reshape(results, (2, -1, 3)).transpose(0, 2, 1), strict=True
        )
    ]


def _cost(samples, model):
    u, y, _ = _noisy(_rooms, samples, np.random.default_rng(0))
    _, seconds = machine.processor_timed(lambda: model().fit(u, y[:, 1]))
    tracemalloc.start()
    model().fit(u, y[:, 1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, peak / 1e6])


def scaling():
    models = {
        "`StateSpace(2, 2)`": partial(gpenv.StateSpace, 2, 2),
        "`Narx(output_lags=2, input_lags=2, size=100)`": partial(gpenv.Narx, output_lags=2, input_lags=2, size=100),
    }
    rows = []
    for name, model in models.items():
        model().fit(*_noisy(_rooms, 3400, np.random.default_rng(0))[:2])  # compiles
        small, large = _cost(10_000, model), _cost(100_000, model)
        rows.append(
            {
                "model": name,
                "10,000 samples": "{:.1f} s, {:.0f} MB".format(*small),
                "100,000 samples": "{:.1f} s, {:.0f} MB".format(*large),
                "ratios": "{:.1f}, {:.1f}".format(*large / small),
            }
        )
    return rows
