"""Train Stable-Baselines3's PPO on the valve, behind a shield and without one."""

import gymnasium
import numpy as np
from stable_baselines3 import PPO

import gpenv

STEPS, EPISODE = 60_000, 250


class Scores(gymnasium.Wrapper):
    """Keeps each episode's return, and its number of samples over the limit."""

    def __init__(self, env):
        super().__init__(env)
        self.episodes, self.now = [], np.zeros(2)

    def step(self, action):
        obs, reward, terminated, truncated, info = self.env.step(action)
        self.now += reward, reward == -1  # the valve's reward for an overload
        if terminated or truncated:
            self.episodes.append(self.now)
            self.now = np.zeros(2)
        return obs, reward, terminated, truncated, info


def train(is_shielded, seed):
    env = gpenv.make_env("valve", max_episode_steps=EPISODE)
    if is_shielded:
        env = gpenv.Shield(env, seed=seed)
    scores = Scores(env)
    rescaled = gymnasium.wrappers.RescaleAction(scores, -1.0, 1.0)  # outside the shield, which needs volts
    PPO("MlpPolicy", rescaled, seed=seed).learn(STEPS)
    return np.array(scores.episodes)


if __name__ == "__main__":
    for is_shielded in (True, False):
        returns, violations = train(is_shielded, seed=0).T
        print(
            f"shielded: {is_shielded}. Last return {returns[-10:].mean():.0f}, with {violations.sum():.0f} violations"
        )
