"""Wrap your own simulator in a FunctionEnv, explore it safely, and check the model that this gives."""

import numpy as np

import gpenv


class Heater:
    """Its plate would pass 80 °C at a steady 300 W, but takes 1 kW for a few seconds."""

    def reset(self, random):
        self.random, self.coil, self.plate = random, 20.0, 20.0

    def measure(self, inputs):
        self.coil += 0.1 * (20 + 0.2 * inputs[0] - self.coil)
        self.plate += 0.02 * (self.coil - self.plate)
        return [self.plate + self.random.normal(0, 0.1)]


plant = gpenv.Plant(
    inputs=[gpenv.Input("power", 0, 1000, unit="W", max_rate=(1000, 500))],
    responses=[gpenv.Response("plate", high=80, unit="degC")],
    safe_start=[0],
    dt=0.1,
)
heater = Heater()
env = gpenv.FunctionEnv(plant, heater.measure, heater.reset, truth=lambda inputs: [heater.plate])

agent = gpenv.make_agent("bezier-al", plant, budget=50, seed=0)
result = gpenv.run(env, agent, seed=0)
result.plot("heater.png")
print(f"reached {result.targets.reached.sum()} of 50 targets with {result.violations} violations")
print(f"peak power {result.inputs.max():.0f} W, peak temperature {result.responses.max():.1f} degC")

power = 200 * (1 - np.cos(np.arange(500) / 12))
env.reset(seed=1)
measured = [env.step([watts])[0][0] for watts in power]
print(f"free-run RMSE {gpenv.metrics.rmse(measured, agent.models['plate'].simulate(power)):.2f} degC on a new signal")
