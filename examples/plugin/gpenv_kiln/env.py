import numpy as np

import gpenv


class Kiln(gpenv.PlantEnv):
    """Set a kiln's gas and air. Its wall must stay under 900 °C, and the reward is the yield."""

    def __init__(self, **options):
        inputs = [gpenv.Input("gas", 1, 10, unit="m³/h"), gpenv.Input("air", 20, 100, unit="m³/h")]
        responses = [gpenv.Response("yield", unit="%"), gpenv.Response("wall", high=900, unit="°C")]
        super().__init__(gpenv.Plant(inputs, responses, safe_start=[3, 60]), **options)

    def truth(self, X):
        gas, air = np.atleast_2d(X).T
        wall = 300 + 6000 * gas / (air + 20)
        return np.column_stack([100 * np.tanh(wall * air / 60_000), wall])

    def apply(self, inputs):
        true = self.truth(inputs)[0]
        measured = self.np_random.normal(true, [0.5, 5.0])
        return self.Reading(measured, true, reward=measured[0])
