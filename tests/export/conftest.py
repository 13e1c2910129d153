import ctypes
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

import gpenv

KERNELS = [
    "CentredPeriodic + Wendland * Before(odds=2) + SE * After(odds=0.5, columns=[0])",
    "SE", "Matern12", "Matern32", "Matern52", "RationalQuadratic", "Periodic(period=1.3)", "Linear", "NeuralNetwork",
    "Constant", "White", "(SE(columns=[1]) + Linear) * Periodic(columns=[0]) + Constant + White",
]  # fmt: skip


@pytest.fixture
def compiled(tmp_path):
    def build(model, **options):
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        _, source = gpenv.export_c(model, folder, **options)
        strict = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-Wdouble-promotion"]
        subprocess.run(["cc", *strict, "-O2", "-shared", "-fPIC", source, "-o", folder / "model.so", "-lm"], check=True)
        return ctypes.CDLL(str(folder / "model.so"))

    return build


@pytest.fixture
def data(random):
    X = random.uniform(-2, 2, (80, 2))
    return X, np.sin(2 * X[:, 0]) + X.prod(axis=1) + 0.1 * random.normal(size=80)


@pytest.fixture(params=KERNELS)
def kernel(request):
    return request.param


@pytest.fixture
def with_choices(random):
    """A model of a logarithmic input and a choice, with a prior, and rows of its inputs."""
    plant = gpenv.Plant(
        [gpenv.Input("a", 1, 100, log=True), gpenv.Choice("b", ["x", "z"])], [gpenv.Response("y")], [1, 0]
    )
    X = np.column_stack([random.uniform(1, 100, 40), random.integers(2, size=40)])
    y = np.log(X[:, 0]) + X[:, 1] + 0.05 * random.normal(size=40)
    sister = gpenv.make_agent("safe-al", plant)
    sister.update(X, y[:, None])
    agent = gpenv.make_agent("safe-al", plant, prior={"y": sister.models["y"]})
    agent.update(X[:15], y[:15, None] + np.sin(X[:15, :1] / 30))
    return agent.models["y"], X
