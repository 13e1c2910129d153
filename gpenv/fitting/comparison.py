"""Several models on the same data: error, calibration and time."""

import inspect
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks, metrics, registry
from gpenv.errors import GpenvError, unknown
from gpenv.fitting.validation import shuffled_places
from gpenv.models.making import make_model, model_class
from gpenv.models.model import Model
from gpenv.numerics import Array
from gpenv.numerics.normal import BAND

_USUAL = ("dtc-me", "svgp", "sod", "rbcm", "grbcm")
_EXACT_ROWS, _GRID_INPUTS = 4000, 3  # up to which `exact` and `ski` are among the usual ones
_WARM_ROWS = 12  # of the fit that compiles the routines before any model is timed
_TINY = 1e-100  # keeps a std above 0
_FORMATS = {
    "nmse": ("NMSE", "{:.4g}"), "rmse": ("RMSE", "{:.4g}"), "log_density": ("log density", "{:.3f}"),
    "coverage": ("in the 95% band", "{:.1%}"), "fit_seconds": ("fit", "{:.2f} s"),
    "predict_seconds": ("predict", "{:.2f} s"),
}  # fmt: skip
Data = tuple[Array, Array]


@dataclass(frozen=True)
class Comparison:
    """What `gpenv.compare` has measured. Print it for a table.

    `models` has a dict for each model, with the lowest RMSE first. For one that failed, `error` gives the reason.
    """

    models: list[dict[str, Any]]
    rows: int
    test_rows: int

    def summary(self) -> dict[str, Any]:
        return dict(vars(self))

    def table(self) -> list[dict[str, str]]:
        """A row of formatted measures for each model that worked."""
        return [
            {"model": row["name"], **{title: form.format(row[key]) for key, (title, form) in _FORMATS.items()}}
            for row in self.models
            if not row["error"]
        ]

    def __str__(self) -> str:
        import pandas

        failures = [f"{row['name']}: {row['error']}" for row in self.models if row["error"]]
        return "\n".join([pandas.DataFrame(self.table()).to_string(index=False), *failures])

    def plot(self, path: str | Path | None = None) -> Any:
        """Error against time, as a Matplotlib figure."""
        from gpenv import figures
        from gpenv.fitting import plots

        return figures.make(lambda figure: plots.draw_comparison(figure, self.models), path)


def _measures(model: Any, train: Data, test: Data) -> dict[str, float]:
    """Fits the model, and gives its errors on the test data and its times."""
    X, y = test
    knows_noise = "noisy" in inspect.signature(model.predict).parameters
    options = {"noisy": True} if knows_noise else {}
    started = time.perf_counter()
    model.fit(*train)
    fitted = time.perf_counter()
    mean, std = map(np.ravel, model.predict(X, return_std=True, **options))
    predicted = time.perf_counter()

    # If the std is only the latent one, the training error stands in for the noise.
    noise = 0.0 if knows_noise else metrics.rmse(train[1], model.predict(train[0]))
    std = np.hypot(std, _TINY + noise)
    return {
        "nmse": metrics.nmse(y, mean),
        "rmse": metrics.rmse(y, mean),
        "log_density": float(np.mean(-0.5 * ((y - mean) / std) ** 2 - np.log(std * math.sqrt(2 * math.pi)))),
        "coverage": float(np.mean(abs(y - mean) <= BAND * std)),
        "fit_seconds": fitted - started,
        "predict_seconds": predicted - fitted,
    }


def _usual_models(X: Array, options: dict[str, Any]) -> list[str]:
    """The models that are compared if none are named."""
    names = list(_USUAL)
    if len(X) <= _EXACT_ROWS:
        names.insert(0, "exact")
    if X.shape[1] <= _GRID_INPUTS and "size" not in options:
        names.append("ski")
    return names


def _split(X: Any, y: Any, test: Any, seed: int) -> tuple[Data, Data]:
    names = checks.names_of(X)
    X, y = checks.data(checks.in_order("X", X, names), y)
    if test is not None:
        return (X, y), checks.data(checks.in_order("The test table", test[0], names), test[1], X.shape[1])
    places, distinct = shuffled_places(X, y, seed)
    if len(places) < 10 or distinct < 5:
        raise GpenvError(f"{distinct} distinct rows are too few to hold a fifth out. Give test data too.")
    held = places < distinct // 5
    return (X[~held], y[~held]), (X[held], y[held])


def compare(
    X: ArrayLike, y: ArrayLike, models: Sequence[str | type[Model]] | None = None, *,
    test: tuple[ArrayLike, ArrayLike] | None = None, seed: int = 0, progress: bool = False, **options: Any,
) -> Comparison:  # fmt: skip
    """Fits each model, and measures it on `test`, or else on a random fifth of the rows that is held out.

    An option goes to the models that take it.
    """
    from tqdm import tqdm

    train, held = _split(X, y, test, checks.whole("seed", seed, least=0))
    if isinstance(models, str):
        models = [models]
    kinds = [model_class(model) for model in models or _usual_models(train[0], options)]
    known = {name for kind in kinds for name in checks.keywords(kind)}
    for name in options.keys() - known:
        raise unknown("option of these models:", name, sorted(known))
    made = [make_model(kind, **checks.taken_by(kind, **options, seed=seed)) for kind in kinds]
    if any(model.classifier for model in made):
        raise GpenvError("A classifier cannot be compared by these measures. Name regression models.")
    some = train[0][:_WARM_ROWS], train[1][:_WARM_ROWS]
    make_model("exact", starts=1).fit(*some).predict(some[0])  # so that no model's time holds the compiling
    rows: list[dict[str, Any]] = []
    for model in (bar := tqdm(made, unit="model", disable=not progress, leave=False)):
        row = {"name": registry.name_of("model", type(model)), **dict.fromkeys(_FORMATS), "error": None}
        bar.set_description(row["name"])
        try:
            rows.append(row | _measures(model, train, held))
        except (ValueError, MemoryError) as error:
            rows.append(row | {"error": str(error) or type(error).__name__})
    if all(row["error"] for row in rows):
        raise GpenvError(" ".join(f"{row['name']}: {row['error']}" for row in rows))
    rows.sort(key=lambda row: math.inf if row["error"] else row["rmse"])
    return Comparison(rows, len(train[0]), len(held[0]))
