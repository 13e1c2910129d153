"""PPO on the valve and on two of Gymnasium's envs, behind the shield and without it."""

import itertools
import runpy
from functools import partial

import gymnasium
import numpy as np

import gpenv
from benchmarks import loops, machine
from gpenv import figures

SEEDS = (5000, 5001, 5002)
LAST = 10  # episodes
_PROGRAM = machine.DOCS.parent / "examples" / "shielded_ppo.py"


def _one_torch_thread():
    import torch

    torch.set_num_threads(1)  # there is a run on each core


def _train(is_shielded, seed):
    _one_torch_thread()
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


class _Costs(gymnasium.Wrapper):
    """Counts the samples over a limit, and keeps each reward."""

    def __init__(self, env):
        super().__init__(env)
        self.violations, self.rewards = 0, []

    def step(self, action):
        *result, info = self.env.step(action)
        self.violations += info["cost"]
        self.rewards.append(result[1])
        return *result, info


def _on_gymnasium(case):
    """The violations, and the mean reward of the first and of the last 2,000 steps."""
    name, policy, is_shielded = case
    make, backup = _GYMNASIUM[name]
    env = _Costs(gpenv.Shield(make(), backup=backup, seed=SEEDS[0]) if is_shielded else make())
    if policy == "PPO":
        from stable_baselines3 import PPO

        _one_torch_thread()
        PPO("MlpPolicy", env, seed=SEEDS[0]).learn(_STEPS[policy])
    else:
        env.reset(seed=SEEDS[0])
        env.action_space.seed(SEEDS[0])
        for _ in range(_STEPS[policy]):
            if any(env.step(env.action_space.sample())[2:4]):
                env.reset()
    return env.violations, np.mean(env.rewards[:2000]), np.mean(env.rewards[-2000:])


_GYMNASIUM = {"Pendulum": (loops.upright_pendulum, loops.balance), "Reacher": (loops.reacher, None)}
_STEPS = {"PPO": 40_960, "random": 4000}


def on_gymnasium():
    pairs = [(name, policy) for policy in _STEPS for name in _GYMNASIUM]
    results = machine.on_all_cores(_on_gymnasium, [(*pair, flag) for flag in (True, False) for pair in pairs])
    return [
        {
            "env": name,
            "policy": f"{policy}, {_STEPS[policy]:,} steps",
            "violations alone": f"{alone[0]:,.0f}",
            "behind the shield": f"{behind[0]:,.0f}",
            "reward alone, first → last": f"{alone[1]:.3f} → {alone[2]:.3f}",
            "reward behind it": f"{behind[1]:.3f} → {behind[2]:.3f}",
        }
        for (name, policy), behind, alone in zip(pairs, results, results[len(pairs) :], strict=False)
    ]
