"""Gymnasium's Pendulum, upright. It is unstable, so it is explored through the set-point of a controller."""

import gymnasium
import numpy as np

import gpenv

plant = gpenv.Plant(
    inputs=[gpenv.Input("set_point", -0.6, 0.6, unit="rad", max_rate=1.0)],
    responses=[gpenv.Response("angle", -0.25, 0.25, unit="rad")],  # past 0.41 rad the motor cannot hold it
    safe_start=[0],
    dt=0.05,
)


def angle_of(obs):
    return np.arctan2(obs[1], obs[0])


def balance(inputs, obs):
    return -15 * (angle_of(obs) - inputs) - 3 * obs[2]


def stand_up(env):
    env.unwrapped.state = np.zeros(2)
    return np.array([1.0, 0.0, 0.0])


pendulum = gymnasium.make("Pendulum-v1", max_episode_steps=-1)  # an agent's run is one long episode
env = gpenv.wrap(pendulum, plant, lambda obs, info: [angle_of(obs)], reset=stand_up, action=balance)

agent = gpenv.make_agent("bezier-al", plant, budget=20)
run = gpenv.run(env, agent, seed=0)
print(f"largest angle {abs(agent.history.responses).max():.2f} rad, with {run.violations} violations")
