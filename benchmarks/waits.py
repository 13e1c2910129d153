"""The waits that a user meets, beside the first release; and how much a fit depends on its seed."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import gpenv
from benchmarks import datasets, machine

RELEASE, SEED = "ba6d267", 5000
ROOT = Path(__file__).parents[1]

# The release makes the campaigns, so that both can read them.
_CAMPAIGNS = f"""
import numpy as np, pandas, gpenv
env, random = gpenv.make_env("engine"), np.random.default_rng({SEED})
plant = env.unwrapped.plant
for name, rows in (("200", 200), ("500", 500), ("2000", 200)):
    gpenv.run(env, agent := gpenv.make_agent("safe-al", plant, budget=rows, seed={SEED}), {SEED}, out=name)
    gpenv.Campaign(name).amend(budget=rows + 50)
X = random.dirichlet(np.full(200, 0.01), 1800) @ agent.history.inputs
table = np.hstack([X, [env.step(x)[0] for x in X]])
pandas.DataFrame(table, columns=plant.input_names + plant.response_names).to_csv("more.csv", index=False)
gpenv.Campaign("2000").tell(file="more.csv")

plant = gpenv.Plant(plant.inputs, [gpenv.Response(f"y{{k}}", high=1.5) for k in range(20)], plant.safe_start)
slopes = random.normal(size=(20, 3))
env = gpenv.FunctionEnv(plant, lambda x: random.normal(np.sin(slopes @ (x - plant.safe_start)) * 2, 0.01))
gpenv.run(env, gpenv.make_agent("safe-al", plant, budget=200, seed={SEED}), {SEED}, out="limits")
"""
_COMMANDS = {
    "`ask`, 500 rows": ("500", "ask", "copy"),
    "`best`, 200 rows": ("200", "best", "copy", "--minimize", "loss"),
    "`best`, 2,000 rows": ("2000", "best", "copy", "--minimize", "loss"),
    "`best`, 200 rows and 20 limits": ("limits", "best", "copy", "--minimize", "y0"),
    "`report`, 200 rows": ("200", "report", "copy", "--out", "page.html"),
}
_LIBRARIES = "import gc, os; gc.disable(); import click, gymnasium, numba, scipy.optimize, scipy.spatial"
_IMPORTS = {"models": f"{_LIBRARIES}; os._exit(0)", "pictures": f"{_LIBRARIES}, jinja2, matplotlib.figure; os._exit(0)"}


def _seconds(source, folder, *arguments, cache="cache"):
    """Of Python with that source of gpenv, and with compiled code from that folder. Both keep their bytecode."""
    paths = os.pathsep.join(str(source / part) for part in ("", "envs", "plugins"))
    own = {"PYTHONPATH": paths, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    environment = os.environ | own | {"NUMBA_CACHE_DIR": str(folder / cache)}
    call = partial(subprocess.run, [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True)
    return machine.timed(partial(call, check=True))[1]


def _on_a_copy(source, folder, campaign, *arguments):
    shutil.rmtree(folder / "copy", ignore_errors=True)
    shutil.copytree(folder / campaign, folder / "copy")
    return _seconds(source, folder, "-m", "gpenv", *arguments)


def _fastest(measure):
    """Of up to four, within a minute."""
    times = [measure()]
    while len(times) < 4 and sum(times) < 60:
        times.append(measure())
    return min(times)


def commands():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        tarfile.open(fileobj=io.BytesIO(archive)).extractall(folder / "release", filter="data")  # noqa: SIM115
        sources = folder / "release", ROOT
        _seconds(sources[0], folder, "-c", _CAMPAIGNS)
        times = {
            title: [_fastest(partial(_on_a_copy, source, folder, *arguments)) for source in sources]
            for title, arguments in _COMMANDS.items()
        }
        first = [_seconds(source, folder, "-m", "gpenv", "run", "sinc", cache="empty") for source in sources]
        floors = {name: _fastest(partial(_seconds, ROOT, folder, "-c", code)) for name, code in _IMPORTS.items()}
    return [
        {
            "command": title,
            "release 0.1": f"{old:.2f} s",
            "now": f"{new:.2f} s",
            "ratio": f"{new / old:.2f}",
            "importing other libraries": f"{floors['pictures' if 'report' in title else 'models']:.2f} s",
        }
        for title, (old, new) in ({"the first `gpenv run sinc`": first} | times).items()
    ]


def _pumadyn_error(data, seed):
    train, (X, y) = datasets.public(data, "pumadyn")
    return gpenv.metrics.nmse(y, gpenv.make_model("dtc-me", size=100, seed=seed).fit(*train).predict(X))


def seeds(data):
    errors = machine.on_all_cores(partial(_pumadyn_error, data), range(SEED, SEED + 20))
    figures = {"least": np.min, "median": np.median, "worst": np.max}
    return [{"data": "pumadyn, `size=100`, 20 seeds"} | {name: f"{of(errors):.4f}" for name, of in figures.items()}]
