"""Explore the cart-pole's policy space in a gym-style loop, then ask for the best safe policy."""

import gymnasium

import gpenv

env = gymnasium.make("gpenv/CartPolePolicy-v0")
agent = gpenv.make_agent("safe-al", env.unwrapped.plant, budget=100, delta=0.1, seed=0)

obs, info = env.reset(seed=0)
violations = 0
while not agent.done:
    action = agent.step(obs)
    obs, reward, terminated, truncated, info = env.step(action)
    agent.update(action, obs, reward, terminated, truncated, info)
    violations += int(info["cost"])

best = agent.best(minimize="loss")
print(f"{agent.stop_reason}, with {violations} violations")
print(f"best safe policy {best.round(2)}, predicted loss {agent.models['loss'].step(best):.3f}")
