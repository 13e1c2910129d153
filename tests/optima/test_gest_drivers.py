"""Whole runs under the libraries that drive a generator, each with a constraint, a failed trial and two workers."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gest_api.vocs import VOCS

from gpenv.gest import Generator

pytestmark = pytest.mark.slow

TRIALS, START = 24, {"a": 0.1, "b": 0.2}
PROBLEM = {
    "variables": {"a": [0, 1], "b": [0, 1]},
    "objectives": {"loss": "MINIMIZE"},
    "constraints": {"heat": ["LESS_THAN", 0.6]},
}


def simulated(point):
    """It fails without warning, on the way to the optimum."""
    a, b = point["a"], point["b"]
    if b > 0.25:
        return {"loss": np.nan, "heat": np.nan, "note": "stalled"}
    return {"loss": (a - 0.9) ** 2 + (b - 0.9) ** 2, "heat": a + b, "note": "ok"}


def simulated_in_place(point, outputs):
    for name, value in simulated(point).items():
        outputs[name] = value


def check(agent, trials):
    history, failed = agent.history, np.isnan(np.asarray(trials["loss"]))
    assert len(trials) == len(history) == TRIALS and len(set(trials["sim_worker"])) == 2
    assert 1 <= failed.sum() == np.sum(history.labels < 0)
    assert not agent.is_safe(history.inputs[history.labels < 0]).any()
    assert np.nanmax(trials["heat"]) < 0.6 and np.nanmin(trials["loss"]) < simulated(START)["loss"]


@pytest.mark.parametrize("run_async", [False, True])
def test_under_optimas(run_async, tmp_path, monkeypatch):
    pytest.importorskip("optimas")
    from optimas.evaluators import FunctionEvaluator
    from optimas.explorations import Exploration
    from optimas.generators import ExternalGenerator

    monkeypatch.chdir(tmp_path)
    vocs = VOCS(**PROBLEM, observables={"heat": float, "note": "U8"})
    generator = Generator(vocs, START, budget=TRIALS)
    exploration = Exploration(
        ExternalGenerator(ext_gen=generator, vocs=vocs), FunctionEvaluator(simulated_in_place), max_evals=TRIALS,
        sim_workers=2, run_async=run_async, libe_comms="local",
    )  # fmt: skip
    exploration.run()
    check(generator.agent, exploration.history)


@pytest.mark.parametrize("run_async", [False, True])
def test_under_libensemble(run_async, tmp_path, monkeypatch):
    libensemble = pytest.importorskip("libensemble")
    from libensemble.alloc_funcs.start_only_persistent import only_persistent_gens
    from libensemble.specs import AllocSpecs, ExitCriteria, GenSpecs, LibeSpecs, SimSpecs

    monkeypatch.chdir(tmp_path)
    vocs = VOCS(**PROBLEM, observables={"note": "U8"})
    generator = Generator(vocs, START, budget=TRIALS + 2)  # it asks for a point for each worker beyond sim_max
    ensemble = libensemble.Ensemble(
        libE_specs=LibeSpecs(comms="local", nworkers=2, gen_on_manager=True, final_gen_send=True),
        gen_specs=GenSpecs(generator=generator, vocs=vocs, initial_batch_size=2),
        sim_specs=SimSpecs(simulator=simulated, vocs=vocs),
        alloc_specs=AllocSpecs(alloc_f=only_persistent_gens, user={"async_return": run_async}),
        exit_criteria=ExitCriteria(sim_max=TRIALS),
    )
    trials, _, _ = ensemble.run()
    check(generator.agent, trials[trials["sim_ended"]])


def raising(point):
    outputs = simulated(point)
    if np.isnan(outputs["loss"]):
        raise RuntimeError(outputs["note"])
    return outputs


def test_under_xopt():
    xopt = pytest.importorskip("xopt")
    generator = Generator(VOCS(**PROBLEM, observables={"note": "str"}), START, budget=TRIALS)
    with ThreadPoolExecutor(2) as workers:
        evaluator = xopt.Evaluator(function=raising, executor=workers, max_workers=2)
        run = xopt.Xopt(generator=generator, evaluator=evaluator, strict=False)
        while not run.generator.agent.done:
            run.step()
    assert len(run.data) == TRIALS and run.data["heat"].max() < 0.6
    assert 1 <= run.data["xopt_error"].sum() == np.sum(run.generator.agent.history.labels < 0)
