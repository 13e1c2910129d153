"""PPO on the valve, behind the shield and without it."""

import itertools
import runpy
from functools import partial

import numpy as np

import gpenv
from benchmarks import machine
from gpenv import figures

SEEDS = (5000, 5001, 5002)
LAST = 10  # episodes
_PROGRAM = machine.DOCS.parent / "examples" / "shielded_ppo.py"


def _train(is_shielded, seed):
    return runpy.run_path(str(_PROGRAM))["train"](is_shielded, seed)


def best_safe_return(samples):
    """Of those that rise at the highest rate for some samples, and then fall at it to a voltage that they hold."""
    env, times = gpenv.make_env("valve", parameters={"force_noise": 0}).unwrapped, np.arange(1, samples + 1)
    best = 0.0
    for rising, held in itertools.product(range(25, 90), np.arange(11.5, 11.9, 0.02)):
        falling = np.maximum(min(1 + 0.4 * rising, 20) - 0.4 * (times - rising), held)
        env.reset(seed=0)
        rewards = [env.apply(u).reward for u in np.minimum(1 + 0.4 * times, falling).clip(max=20)[:, None]]
        best = max(best, sum(rewards) if min(rewards) > -1 else 0.0)
    return best


def _draw(figure, runs, best):
    figure.set_size_inches(9, 3.2)
    left, right = figure.subplots(1, 2)
    for colour, (title, episodes) in zip(("C0", "C3"), runs.items(), strict=True):
        for number, run in enumerate(episodes):
            left.plot(run[:, 0], color=colour, linewidth=0.8, label=None if number else title)
            right.plot(run[:, 1].cumsum(), color=colour)
    left.axhline(best, color="0.4", linestyle=":", label="the best safe policy")
    left.set(xlabel="episode", ylabel="return")
    right.set(xlabel="episode", ylabel="samples over the limit, so far")
    left.legend()


def ppo():
    best = best_safe_return(runpy.run_path(str(_PROGRAM))["EPISODE"])
    titles = {"behind the shield": True, "without it": False}
    runs = {title: machine.on_all_cores(partial(_train, flag), SEEDS) for title, flag in titles.items()}
    figures.make(lambda figure: _draw(figure, runs, best), machine.PICTURES / "ppo.png")
    return [
        {
            "PPO": title,
            "samples over the limit": " / ".join(f"{run[:, 1].sum():,.0f}" for run in episodes),
            f"last return, of {best:.0f}": " / ".join(f"{run[-LAST:, 0].mean() / best:.0%}" for run in episodes),
        }
        for title, episodes in runs.items()
    ]
