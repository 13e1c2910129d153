"""The waits that a user meets, beside the last release; and how much a fit depends on its seed."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from functools import partial
from pathlib import Path

import numpy as np

import gpenv
from benchmarks import datasets, machine

RELEASE, SEED = "d70a97a", 5000
ROOT = Path(__file__).parents[1]
FEW, MANY = 300, 3000  # rows
MANY_LIMITS = 30

# The release makes the campaigns, so that both can read them. 200 rows are a run, and the rest lie amid those.
_CAMPAIGNS = f"""
import shutil, numpy as np, pandas, gpenv
env, random = gpenv.make_env("engine"), np.random.default_rng({SEED})
plant = env.unwrapped.plant
gpenv.run(env, agent := gpenv.make_agent("safe-al", plant, budget=200, seed={SEED}), {SEED}, out="run")
for rows in ({FEW}, {MANY}):
    campaign = gpenv.Campaign(shutil.copytree("run", str(rows)))
    campaign.amend(budget=250)
    X = random.dirichlet(np.full(200, 0.01), rows - 200) @ agent.history.inputs
    table = np.hstack([X, [env.step(x)[0] for x in X]])
    pandas.DataFrame(table, columns=plant.input_names + plant.response_names).to_csv("more.csv", index=False)
    campaign.tell(file="more.csv")
"""
# The first round loads the libraries and is not counted. Each call reads the journal afresh, as a command does.
_ROUNDS = f"""
import json, time, numpy as np, gpenv
env, seconds = gpenv.make_env("engine"), dict()
env.reset(seed={SEED})
def timed(name, call):
    started = time.perf_counter()
    answer = call(gpenv.Campaign("copy"))
    seconds.setdefault(name, []).append(time.perf_counter() - started)
    return answer
for _ in range(6):
    asked = timed("ask", lambda campaign: campaign.ask())
    values = env.step(np.array(list(asked["inputs"].values())))[0]
    timed("tell", lambda campaign: campaign.tell(dict(zip(campaign.plant.response_names, values)), asked["id"]))
for _ in range(2):
    timed("best", lambda campaign: campaign.best(minimize="loss"))
print(json.dumps(dict((name, np.median(each[1:])) for name, each in seconds.items())))
"""


def _python(source, folder, *arguments, cache="cache"):
    """The output and the seconds of Python with that source of gpenv, and with compiled code from that folder."""
    paths = os.pathsep.join(str(source / part) for part in ("", "envs", "plugins"))
    own = {"PYTHONPATH": paths, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    environment = os.environ | own | {"NUMBA_CACHE_DIR": str(folder / cache)}
    command = [sys.executable, "-W", "ignore", *arguments]
    return machine.timed(partial(subprocess.check_output, command, cwd=folder, env=environment))


def _unpack_release(folder):
    """With its own entry points, which hide those of the installed gpenv."""
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    tarfile.open(fileobj=io.BytesIO(archive)).extractall(folder, filter="data")  # noqa: SIM115
    project = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    (metadata := folder / f"gpenv-{project['version']}.dist-info").mkdir()
    (metadata / "METADATA").write_text(f"Name: gpenv\nVersion: {project['version']}\n", encoding="utf-8")
    with (metadata / "entry_points.txt").open("w", encoding="utf-8") as file:
        for group, points in project["entry-points"].items():
            print(f"[{group}]", *(f"{name} = {target}" for name, target in points.items()), sep="\n", file=file)


def _on_a_copy(source, folder, rows):
    shutil.rmtree(folder / "copy", ignore_errors=True)
    shutil.copytree(folder / str(rows), folder / "copy")
    seconds = json.loads(_python(source, folder, "-c", _ROUNDS)[0])
    return seconds | {"report": _python(source, folder, "-m", "gpenv", "report", "copy", "--out", "page.html")[1]}


def commands():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _unpack_release(release := folder / "release")
        _python(release, folder, "-c", _CAMPAIGNS)
        for source in (release, ROOT):
            _on_a_copy(source, folder, FEW)  # compiles
        old, few, many = (_on_a_copy(each, folder, rows) for each, rows in ((release, MANY), (ROOT, FEW), (ROOT, MANY)))
        first = [_python(each, folder, "-m", "gpenv", "run", "sinc", cache="empty")[1] for each in (release, ROOT)]
    columns = "command", f"{FEW} rows", f"{MANY:,} rows", "growth", "release 0.2", "to the release"

    def row(title, before, now, with_few=None):
        growth = ("", "") if with_few is None else (f"{with_few:.2f} s", f"{now / with_few:.1f}")
        cells = title, growth[0], f"{now:.2f} s", growth[1], f"{before:.2f} s", f"{now / before:.2f}"
        return dict(zip(columns, cells, strict=True))

    return [*(row(f"`{name}`", old[name], many[name], few[name]) for name in old), row("the first run", *first)]


def _proposal_seconds(agent_name, limits):
    """The mean over a whole run, on a plant of four inputs whose limited responses are waves."""
    random = np.random.default_rng(SEED)
    responses = [gpenv.Response("loss"), *(gpenv.Response(f"y{k}", high=1.5) for k in range(limits))]
    plant = gpenv.Plant([gpenv.Input(name, -1, 1) for name in "abcd"], responses, [0, 0, 0, 0])
    slopes = random.normal(0, 0.6, (limits, 4))
    env = gpenv.FunctionEnv(plant, lambda x: random.normal([np.sum((x - 0.6) ** 2), *2 * np.sin(slopes @ x)], 0.01))
    goal = {"minimize": "loss"} if agent_name == "safe-opt" else {}
    agent = gpenv.make_agent(agent_name, plant, budget=65, seed=SEED, **goal)
    return machine.processor_timed(lambda: gpenv.run(env, agent, SEED))[1] / agent.spent


def limits():
    rows = []
    for name in ("safe-al", "safe-opt"):
        _, one, many = (_proposal_seconds(name, count) for count in (1, 1, MANY_LIMITS))  # the first loads the code
        times = {"1 limit": f"{one:.3f} s", f"{MANY_LIMITS} limits": f"{many:.3f} s", "ratio": f"{many / one:.1f}"}
        rows.append({"agent": f"`{name}`", **times})
    return rows


def _pumadyn_error(data, seed):
    train, (X, y) = datasets.public(data, "pumadyn")
    return gpenv.metrics.nmse(y, gpenv.make_model("dtc-me", size=100, seed=seed).fit(*train).predict(X))


def seeds(data):
    errors = machine.on_all_cores(partial(_pumadyn_error, data), range(SEED, SEED + 20))
    figures = {"least": np.min, "median": np.median, "worst": np.max}
    return [{"data": "pumadyn, `size=100`, 20 seeds"} | {name: f"{of(errors):.4f}" for name, of in figures.items()}]
