import copy

import numpy as np
import pytest

import gpenv


class Lead:
    """A response that follows the input's rate too, so that a fast fall takes it under its lower limit."""

    def __init__(self):
        self.lagged = 0.0

    def __call__(self, u):
        self.lagged += (u[0] - self.lagged) / 4
        return [3 * (u[0] - self.lagged) + 0.1 * self.lagged]


@pytest.mark.slow
def test_the_way_home_after_an_alarm_is_one_that_was_checked():
    plant = gpenv.Plant([gpenv.Input("u", 0, 1, max_rate=0.1)], [gpenv.Response("y", low=-0.45)], [0], dt=1)
    agent, lead, random = gpenv.make_agent("bezier-al", plant, budget=30), Lead(), np.random.default_rng(0)
    lowest, lowest_by_ramp, obs = [], [], None
    while not agent.done:
        action = agent.step(obs)
        if agent.playback.position[0] > 0.2 and len(agent.history) % 7 == 0:
            alarmed = copy.deepcopy(agent)
            alarmed.step([np.nan])
            ramp = np.arange(agent.playback.position[0], -0.1, -0.1)[1:, None].clip(0)
            for way, found in ((alarmed.plan(), lowest), (ramp, lowest_by_ramp)):
                found.append(np.min(list(map(copy.copy(lead), way))))
        obs = random.normal(lead(action), 0.002)
        agent.update(action, obs)
    assert len(lowest) > 5 and min(lowest_by_ramp) < -0.5 and min(lowest) > -0.45
