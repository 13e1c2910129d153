"""A DC motor of gym-electric-motor: full throttle behind a shield, which keeps its current under 80 A."""

import gym_electric_motor
import numpy as np

import gpenv

STEPS = 3000

motor = gym_electric_motor.make(
    "Cont-SC-PermExDc-v0",
    motor={"motor_parameter": {"r_a": 0.3, "l_a": 2e-3}},  # a small one, which takes 200 A at a stall
    load=gym_electric_motor.physical_systems.PolynomialStaticLoad({"a": 0.0, "b": 0.02, "c": 0.0, "j_load": 1e-3}),
    tau=1e-3,
    visualization=(),
)
system = motor.unwrapped.physical_system
plant = gpenv.Plant(
    inputs=[gpenv.Input("duty", -1, 1, max_rate=50)],
    responses=[gpenv.Response("current", -80, 80, unit="A"), gpenv.Response("speed", unit="rad/s")],
    safe_start=[0],
    dt=system.tau,
)


def responses(obs, info):
    state = dict(zip(system.state_names, obs[0] * system.limits, strict=True))
    return [state["i"], state["omega"]]


env = gpenv.Shield(gpenv.wrap(motor, plant, responses))
env.reset(seed=0)
steps = [env.step([1.0]) for _ in range(STEPS)]
currents, speeds = np.transpose([obs for obs, *_ in steps])
violations = sum(int(info["cost"]) for *_, info in steps)
print(f"last speed {speeds[-1]:.0f} rad/s, largest current {currents.max():.0f} A, with {violations} violations")
