from types import SimpleNamespace

import numpy as np
import pytest

import gpenv

TIMES = np.linspace(0, 1, 24)


def firing(x):
    """Two burns, one after the other: the wall follows each, and the pressure swings between two limits."""
    early, late = x
    wall = 300 + 500 * (early * np.exp(-(((TIMES - 0.25) / 0.2) ** 2)) + late * np.exp(-(((TIMES - 0.75) / 0.2) ** 2)))
    return {"wall": wall, "heat": early + late, "swing": (0.2 + 0.5 * early) * np.sin(np.arange(10))}


@pytest.fixture
def kiln():
    """A plant with a number between two traces of different lengths, its truth, and a noisy env of it."""
    responses = [
        gpenv.Response("wall", high=700, unit="degC", length=24),
        gpenv.Response("heat"),
        gpenv.Response("swing", -1, 1, length=10),
    ]
    plant = gpenv.Plant([gpenv.Input("early", 0, 1), gpenv.Input("late", 0, 1)], responses, [0.2, 0.2])

    def measure(x, random):
        noise = {"wall": 2.0, "heat": 0.005, "swing": 0.005}
        return {name: random.normal(value, noise[name]) for name, value in firing(x).items()}

    def env(change=lambda values, count: values, **options):
        made = gpenv.FunctionEnv(
            plant, lambda x: change(measure(x, made.np_random), len(made.recent)), truth=firing, **options
        )
        return made

    return SimpleNamespace(plant=plant, truth=firing, measure=measure, env=env)


@pytest.fixture
def campaign(kiln, tmp_path, monkeypatch, random):
    """Starts a campaign on the kiln in the folder `c`, and makes so many measurements."""
    monkeypatch.chdir(tmp_path)

    def start(count=0, directory="c", **options):
        made = gpenv.Campaign.init(directory, kiln.plant, **options)
        for _ in range(count):
            made.tell(kiln.measure(list(made.ask()["inputs"].values()), random))
        return made

    return start
