"""What the kernel search finds in two real series."""

import pandas

import gpenv
from benchmarks import datasets, machine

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
            found.plot(machine.PICTURES / "discovery.png")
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
