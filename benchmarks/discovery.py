"""What the kernel search finds in two real series, and in draws from known kernels."""

import numpy as np
import pandas

import gpenv
from benchmarks import datasets, machine
from gpenv.kernels import SE, CentredPeriodic, Linear, RationalQuadratic, White

SEED = 5000  # the defaults were tuned on seeds under 10


def series(data):
    rows = []
    for name, (_, target) in datasets.SERIES.items():
        (x, y), (later, truth) = datasets.series(data, name)
        found, seconds = machine.timed(
            lambda x=x, y=y, target=target: gpenv.discover(
                pandas.DataFrame({"year": x}), pandas.Series(y, name=target), seed=SEED
            )
        )
        if name == "co2":
            found.plot(machine.DOCS / "discovery.png")
        errors = [
            gpenv.metrics.rmse(truth, model.predict(later))
            for model in (found.model, gpenv.make_model("exact").fit(x, y))
        ]
        rows.append(
            {
                "series": name,
                "found": f"`{found.outline}`",
                "kinds": ", ".join(part.kind for part in found.components),
                "period": ", ".join(f"{part.period:.4f}" for part in found.components if part.period),
                "seconds": f"{seconds:.0f}",
                "RMSE": f"{errors[0]:.1f}",
                "RMSE of plain SE": f"{errors[1]:.1f}",
            }
        )
    return rows


def structures():
    """The survey's table: 300 random points, and a signal with ten times the noise's variance."""
    first, second, third, fourth = (SE(0.25, columns=[k]) for k in range(4))
    cycle = CentredPeriodic(1.0, period=0.2, columns=[0])
    cases = [
        ("SE1 + RationalQuadratic1", 1, first + RationalQuadratic(0.05)),
        ("Linear1 * Periodic1", 1, Linear() * cycle),
        ("SE1 + RationalQuadratic2", 2, first + RationalQuadratic(0.2, columns=[1])),
        ("SE1 + SE2 * Periodic1 + SE3", 3, first + second * cycle + third),
        ("SE1 * SE2", 4, first * second),
        ("SE1 * SE2 + SE2 * SE3", 4, first * second + second * third),
        ("(SE1 + SE2) * (SE3 + SE4)", 4, (first + second) * (third + fourth)),
        ("White", 2, White()),
    ]
    rows, random = [], np.random.default_rng(SEED)
    for title, inputs, kernel in cases:
        signal = random.multivariate_normal(np.zeros(300), kernel(X := random.random((300, inputs))), method="eigh")
        found = gpenv.discover(X, signal + random.normal(0, signal.std() / 10**0.5, 300), seed=SEED)
        rows.append({"true kernel": f"`{title}`", "inputs": inputs, "found": f"`{found.outline}`"})
    return rows
