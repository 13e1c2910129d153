import gymnasium
import numpy as np
import pytest


class Masses(gymnasium.Env):
    """A stranger's robot: two masses on springs, in float32, with no plant, tool or cost."""

    dt = 0.01
    action_space = gymnasium.spaces.Box(-40, 40, (2,))
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (4,))

    def __init__(self, load=0.0):
        self.load, self.sent = load, []

    def inverse_dynamics(self, q, qd, qdd):
        return qdd + 5 * np.sin(q) + 0.5 * qd + self.load

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.q, self.qd = options["q"].copy(), np.zeros(2)
        return np.append(self.q, self.qd), {}

    def step(self, action):
        assert action in self.action_space
        self.sent.append(action)
        qdd = action - self.inverse_dynamics(self.q + self.dt / 2 * self.qd, self.qd, 0)
        self.q, self.qd = self.q + self.dt * self.qd + self.dt**2 / 2 * qdd, self.qd + self.dt * qdd
        return np.append(self.q, self.qd), 0.0, False, len(self.sent) > 5, {}


@pytest.fixture
def masses():
    return Masses
