"""How near `safe-opt` comes to the optimum of engineering problems, and what it breaks on the way."""

import time
import warnings
from functools import partial

import numpy as np

import gpenv
from benchmarks import machine, practice_plants
from benchmarks.safety import chosen

FIRST_SEED, RUNS, PEER_RUNS = 10_000, 20, 3  # the method was tuned on seeds under 10,000
MANY_INPUTS, THEIR_BUDGET = 40, 300


def one_run(make_task, seed, budget=None, **options):
    task = make_task()
    warnings.simplefilter("ignore", gpenv.GpenvWarning)
    agent = gpenv.make_agent(
        "safe-opt", task.plant, minimize="loss", budget=budget or task.budget, seed=seed, **options
    )
    run, seconds = machine.timed(lambda: gpenv.run(task.env(), agent, seed), time.process_time)
    best = agent.best()
    return {
        "budget": agent.budget,
        "violations": run.violations,
        "failures": np.count_nonzero(agent.history.labels < 0),
        "is safe": task.is_safe(best),
        "regret": task.regret(best),
        "proposal": seconds / agent.spent,
    }


def study(make_task, runs=RUNS, **options):
    results = machine.on_all_cores(partial(one_run, make_task, **options), range(FIRST_SEED, FIRST_SEED + runs))
    return {name: np.array([result[name] for result in results]) for name in results[0]}


def _row(title, figures):
    runs = len(figures["regret"])
    return {
        "plant": title,
        "budget": figures["budget"][0],
        "unsafe runs": f"{np.count_nonzero(figures['violations'])} of {runs}",
        "unsafe answers": np.count_nonzero(~figures["is safe"]),
        "regret (worst)": f"{np.median(figures['regret']):.1%} ({figures['regret'].max():.0%})",
    }


def tuned_on(plants):
    tasks = practice_plants.TUNED_ON
    return (_row(name, study(tasks[name])) for name in chosen(tasks, plants))


def with_traces(plants):
    traced = practice_plants.TracedCharge
    cases = {
        "worst values": partial(study, practice_plants.Charge, budget=traced.budget),
        "traces": partial(study, traced),
        "traces and a warning of 0.2": partial(study, traced, warning=0.2),
    }
    return (_row(name, cases[name]()) for name in chosen(cases, plants))


def untuned():
    return [_row(name, study(task)) for name, task in practice_plants.UNTUNED.items()]


def with_true_warning(plants):
    for name in chosen(practice_plants.TUNED_ON, plants):
        task = practice_plants.TUNED_ON[name]
        yield _row(f"{name}, {task.warning}", study(task, budget=2 * task().budget, warning=task.warning))


def pass_or_fail():
    figures = study(practice_plants.Burner)
    failures = f"{np.median(figures['failures']):g} ({figures['failures'].max()})"
    return [_row("burner", figures) | {"failures (most)": failures}]


def many_inputs():
    few = study(partial(practice_plants.Bowl, 4))
    many = study(partial(practice_plants.Bowl, MANY_INPUTS), budget=THEIR_BUDGET)
    rows = []
    for inputs, figures in ((4, few), (MANY_INPUTS, many)):
        seconds = np.median(figures["proposal"])
        cost = {"a proposal": f"{seconds:.3f} s", "times that with 4": f"{seconds / np.median(few['proposal']):.1f}"}
        rows.append(_row(f"bowl, {inputs} inputs", figures) | cost)
    return rows


def _race(name, optimizer, seed):
    from benchmarks import optimizers

    task = practice_plants.TUNED_ON[name]()
    best, violations, seconds = optimizers.race(task.env(), optimizers.OPTIMIZERS[optimizer], task.budget, seed)
    return violations, task.regret(best), task.is_safe(best), seconds


def beside_xopt(plants):
    for name in chosen(("turning", "milling", "servo"), plants):
        ours = None
        for optimizer in ("`safe-opt`", "Xopt"):
            scores = machine.on_all_cores(partial(_race, name, optimizer), range(FIRST_SEED, FIRST_SEED + PEER_RUNS))
            violations, regrets, is_safe, seconds = np.transpose(scores)
            ours = ours or seconds.mean()
            yield {
                "plant and optimiser": f"{name}, {optimizer}",
                "violations in each run": ", ".join(f"{count:.0f}" for count in violations),
                "unsafe answers": np.count_nonzero(is_safe == 0),
                "regret": f"{np.median(regrets):.1%}",
                "a proposal": f"{seconds.mean():.3f} s",
                "times ours": f"{seconds.mean() / ours:.1f}",
            }
