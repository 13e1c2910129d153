import numpy as np
import pytest

import gpenv

TOML = """
safe_start = [2000, 20]
inputs = [{name = "speed", low = 1000, high = 6000, unit = "rpm"}, {name = "load", low = 0, high = 100}]
responses = [{name = "fuel"}, {name = "exhaust", high = 880, unit = "°C", scale = 10}]
"""


@pytest.fixture
def toml(tmp_path):
    """Writes the engine's description, with a text replaced."""

    def write(old="", new=""):
        (tmp_path / "plant.toml").write_text(TOML.replace(old, new), encoding="utf-8")
        return tmp_path / "plant.toml"

    return write


@pytest.fixture
def engine():
    """The responses for inputs by name, with a noise that depends on the seed alone."""

    def measure(inputs, seed):
        speed, load, noise = inputs["speed"] / 1000, inputs["load"] / 100, np.random.default_rng(seed).normal(size=2)
        return {"fuel": (speed - 2.5) ** 2 - load + 0.01 * noise[0], "exhaust": 600 + 200 * speed * load + 3 * noise[1]}

    return measure


@pytest.fixture
def campaign(tmp_path, toml, engine):
    """Starts a campaign on the engine, and makes so many measurements."""

    def start(count=0, plant=None, **options):
        made = gpenv.Campaign.init(tmp_path / "campaign", plant or toml(), **options)
        for seed in range(count):
            made.tell(engine(made.ask()["inputs"], seed))
        return made

    return start
