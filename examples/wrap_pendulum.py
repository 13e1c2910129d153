"""Gymnasium's Pendulum, hanging: swing it as hard as is safe, without passing 0.6 rad."""

import gymnasium
import numpy as np

import gpenv

STEPS = 3000

plant = gpenv.Plant(
    inputs=[gpenv.Input("torque", -2, 2, unit="N m", max_rate=8)],
    responses=[gpenv.Response("angle", -0.6, 0.6), gpenv.Response("speed")],
    safe_start=[0],
    dt=0.05,
)


def responses(obs, info):
    cos, sin, speed = obs
    return [np.arctan2(-sin, -cos), speed]  # the angle from straight down


def hang(env):
    env.unwrapped.state = np.array([np.pi, 0.0])
    return np.array([-1.0, 0.0, 0.0])


pendulum = gymnasium.make("Pendulum-v1", max_episode_steps=STEPS)
env = gpenv.Shield(gpenv.wrap(pendulum, plant, responses, reset=hang))

(angle, speed), _ = env.reset(seed=0)
angles, violations = [], 0
for _ in range(STEPS):
    pumping = [2.0 if speed >= 0 else -2.0]  # by itself, this would swing it far past the limit
    (angle, speed), _, _, _, info = env.step(pumping)
    angles.append(angle)
    violations += int(info["cost"])
print(f"largest angle {np.max(np.abs(angles)):.2f} rad, with {violations} violations")
