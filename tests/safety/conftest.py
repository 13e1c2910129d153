import numpy as np
import pytest

import gpenv


class Engine:
    """The exhaust is 600 + speed × load / 500, and must stay under 880. Its sensor misreads from the `onset` on."""

    def __init__(self, misreading=None, onset=12, noise=2.0, seed=0, **speed):
        inputs = [gpenv.Input("speed", 1000, 6000, **speed), gpenv.Input("load", 0, 100)]
        responses = [gpenv.Response("power"), gpenv.Response("exhaust", high=880)]
        self.plant = gpenv.Plant(inputs, responses, [2000, 20])
        self.misreading, self.onset, self.noise = misreading, onset, noise
        self.random, self.readings = np.random.default_rng(seed), []

    @staticmethod
    def truth(x):
        return np.array([x[0] * x[1] / 1e4, 600 + x[0] * x[1] / 500])

    def measure(self, x):
        power, exhaust = self.random.normal(self.truth(x), [self.noise / 50, self.noise])
        if self.misreading is not None and len(self.readings) >= self.onset:
            exhaust = self.misreading(exhaust, self.readings[-1])
        self.readings.append(exhaust)
        return np.array([power, exhaust])

    def env(self):
        return gpenv.FunctionEnv(self.plant, self.measure, truth=self.truth)

    def is_safe(self, X):
        return bool(np.all(self.truth(np.transpose(X))[1] <= 880))


@pytest.fixture(name="Engine", scope="session")
def engine_class():
    return Engine
