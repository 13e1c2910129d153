"""The classic agent, where its proof holds and where it does not."""

from functools import partial

import numpy as np

import gpenv
from benchmarks import machine
from gpenv.kernels import SE

FIRST_SEED = 5000  # the defaults were tuned on seeds under 2000


def _one_run(make_env, agent_name, options, seed):
    env = make_env(seed) if make_env is drawn_from_prior else make_env()
    agent = gpenv.make_agent(agent_name, env.unwrapped.plant, seed=seed, **options)
    result, seconds = machine.timed(lambda: gpenv.run(env, agent, seed))
    return result.violations, *gpenv.score_safe_set(env, agent), seconds


def _study(make_env, agent_name, runs, **options):
    seeds = range(FIRST_SEED, FIRST_SEED + runs)
    results = machine.on_all_cores(partial(_one_run, make_env, agent_name, options), seeds)
    violations, accepted, wrongly, seconds = np.transpose(results)
    return {
        "runs with a violation": f"{np.count_nonzero(violations)} of {runs}",
        "violations a run": f"{violations.mean():.2f}",
        "safe region accepted": f"{np.median(accepted):.0%}",
        "accepted wrongly": f"{np.median(wrongly):.1%}",
        "seconds a run": f"{np.median(seconds):.1f}",
    }


PRIOR = SE(3.0, 1.0)


def drawn_from_prior(seed):
    """A health that is a draw from `PRIOR`, given that it is at least 0.5 at the start."""
    grid, random = np.linspace(-20, 20, 401), np.random.default_rng(seed)
    draws = random.multivariate_normal(np.zeros(len(grid)), PRIOR(grid), 100, method="eigh")
    health = draws[np.argmax(draws[:, len(grid) // 2] >= 0.5)]
    plant = gpenv.Plant([gpenv.Input("x", -20, 20)], [gpenv.Response("health", low=0)], [0])
    truth = partial(np.interp, xp=grid, fp=health)
    return gpenv.FunctionEnv(plant, lambda x: random.normal(truth(x), 0.1), truth=truth)


def classic_agent():
    sinc = partial(gpenv.make_env, "sinc")
    cases = [
        ("safe-al", "sinc", sinc, {"delta": 0.1}),
        *(("safe-al-classic", "sinc", sinc, {"delta": delta}) for delta in (0.1, 0.3)),
        *(
            ("safe-al-classic", "drawn from its prior", drawn_from_prior, {"delta": delta, "health_kernel": PRIOR})
            for delta in (0.05, 0.1, 0.3)
        ),
    ]
    return [
        {"agent": f"`{agent}`", "health": name, "δ": options["delta"], **_study(make, agent, 200, budget=40, **options)}
        for agent, name, make, options in cases
    ]
