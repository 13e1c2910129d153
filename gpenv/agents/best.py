"""The search for the best point of a safe set."""

from collections.abc import Callable, Mapping

import numpy as np

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.numerics import Array, Mask
from gpenv.plants.history import History

_FIRST_SAMPLES = 8000  # over the whole box
_SAMPLES = 500  # in each later round
_RADII = 0.2 * 0.6 ** np.arange(12)  # of those rounds around the best point, as shares of the box


def minimum(
    objective: Callable[[Array], Array], is_safe: Callable[[Array], Mask], history: History, at: Mapping[str, float],
    random: np.random.Generator,
) -> Array:  # fmt: skip
    """The safe inputs with the least objective that a random search finds as it closes in. `at` fixes some by name."""
    plant = history.plant
    columns = [plant.input_names.index(checks.choice("input", name, plant.input_names)) for name in at]
    values = [checks.number(name, value) for name, value in at.items()]

    def best_of(X: Array) -> Array:
        X[:, columns] = values
        X = X[is_safe(X)]
        if not len(X):
            where = f" at {dict(at)}" if at else ""
            raise GpenvError(f"The agent holds no point safe{where}. Measure more, or fix other values.")
        return np.asarray(X[np.nanargmin(objective(X))])

    anywhere = plant.from_unit(random.random((_FIRST_SAMPLES, len(plant.inputs))))
    best = best_of(np.vstack([history.inputs, anywhere]))
    for radius in _RADII:
        around = plant.to_unit(best) + radius * random.normal(size=(_SAMPLES, len(best)))
        best = best_of(np.vstack([best, plant.from_unit(around)]))
    return best
