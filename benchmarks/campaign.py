"""What a bench meets: a new process for each call, and large files."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

import gpenv
from benchmarks import machine

SEED, BUDGET, LONG = 5000, 60, 500


def _call(*arguments):
    printed, seconds, _ = machine.command([sys.executable, "-m", "gpenv", *map(str, arguments), "--json"])
    return json.loads(printed), seconds


def _driven(env, directory):
    """The seconds of each `ask`, until the campaign is done."""
    seconds = []
    while not (asked := _call("ask", directory))[0]["done"]:
        responses = env.step(np.array(list(asked[0]["inputs"].values())))[0].tolist()
        pairs = [f"{name}={value!r}" for name, value in zip(env.unwrapped.plant.response_names, responses, strict=True)]
        _call("tell", directory, "--id", asked[0]["id"], *pairs)
        seconds.append(asked[1])
    return seconds


def campaign():
    env = gpenv.make_env("engine")
    plant = env.unwrapped.plant

    def row(title, agent, seconds=None):
        unsafe = np.count_nonzero(plant.health(env.unwrapped.truth(agent.history.inputs)) < 0)
        cells = {"measurements": len(agent.history), "violations": unsafe}
        cells["accepted"] = f"{gpenv.score_safe_set(env, agent).accepted:.1%}"
        times = f"{np.median(seconds):.1f} s, {max(seconds):.1f} s" if seconds else ""
        return {"driven": title, **cells, "`ask`: median, longest": times}

    with tempfile.TemporaryDirectory() as folder:
        gpenv.run(env, agent := gpenv.make_agent("safe-al", plant, budget=BUDGET, seed=SEED), SEED)
        rows = [row("in one process", agent)]
        made = gpenv.Campaign.init(Path(folder, "short"), plant, budget=BUDGET, seed=SEED)
        env.reset(seed=SEED)
        seconds = _driven(env, made.directory)
        rows.append(row("by commands", made.agent(), seconds))
        gpenv.run(env, gpenv.make_agent("safe-al", plant, budget=LONG, seed=SEED), SEED, out=Path(folder, "long"))
        (made := gpenv.Campaign(Path(folder, "long"))).amend(budget=LONG + 5)
        seconds = _driven(env, made.directory)
        return [*rows, row("the last five by commands", made.agent(), seconds)]


_READERS = {
    "gpenv": "(table := Table(path)).columns(table.names)",
    "pandas": "pandas.read_csv(path, sep=separator, decimal=decimal).to_numpy()",
}
_TIMED = """
import pandas, sys, time
from gpenv.tables import Table
path, separator, decimal = sys.argv[1:]
started = time.process_time()
{}
print(time.process_time() - started)
"""


def _fastest(code, path, marks):
    """The seconds and the peak memory of the best of five processes."""
    runs = [machine.command([sys.executable, "-c", _TIMED.format(code), path, *marks]) for _ in range(5)]
    return min((float(printed), memory) for printed, _, memory in runs)


def tables():
    import pandas

    frame, rows = pandas.DataFrame(np.random.default_rng(SEED).normal(size=(10**6, 10)), columns=list("abcdefghij")), []
    with tempfile.TemporaryDirectory() as folder:
        for title, marks in (("commas", ",."), ("semicolons and decimal commas", ";,")):
            frame.to_csv(
                path := f"{folder}/table.csv", sep=marks[0], decimal=marks[1], index=False, float_format="%.6g"
            )
            (own, own_memory), (theirs, their_memory) = (_fastest(code, path, marks) for code in _READERS.values())
            rows.append(
                {
                    "file": title,
                    "time": f"{own:.2f} s, {own / theirs:.2f} times pandas's",
                    "peak memory": f"{own_memory / 1e6:.0f} MB, {own_memory / their_memory:.2f} times pandas's",
                }
            )
    return rows
