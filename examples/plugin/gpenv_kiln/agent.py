import numpy as np

import gpenv


class Creep(gpenv.Agent):
    """Takes short random steps from the healthier half of its measurements. It makes no promise of delta."""

    def __init__(self, plant, *, stride=0.03, **options):
        super().__init__(plant, **options)
        self.stride = stride

    def plan(self):
        plant, history, random = self.plant, self.history, self.random()
        if not history.healthy.any():
            return np.array([plant.safe_start])
        inputs, health = history.inputs[history.healthy], plant.health(history.responses[history.healthy])
        anchor = plant.to_unit(random.choice(inputs[health >= np.sort(health)[len(health) // 2]]))
        target = plant.from_unit(anchor + random.normal(0, self.stride, len(anchor)))
        return self.playback.towards(target if plant.allows(target) else np.array(plant.safe_start))[None]
