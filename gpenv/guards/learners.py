"""How the guards make and ask models of the kind that the user chose."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpenv import checks
from gpenv.models.making import rough_search
from gpenv.models.model import Ability, Model
from gpenv.numerics import Array, Mask

_FIRST_ROWS = 4  # they are repeats at the start, and show the noise


class Learners:
    """Makes models by `new_model(**options)`, and knows what their kind can do."""

    def __init__(self, new_model: Callable[..., Model]) -> None:
        self.new_model = new_model
        self.kind = type(new_model())
        self.take_priors = Ability.PRIORS in self.kind.abilities
        self.have_evidence = self.kind.log_evidence is not Model.log_evidence

    def learning_from(self, *, roughly: bool = False, **first_values: Any) -> Model:
        """A model that searches for its hyperparameters from these first values alone. `roughly` ends that sooner."""
        search = {"optimize": True, "starts": 1} | (rough_search(self.kind) if roughly else {})
        return self.new_model(**first_values, **checks.taken_by(self.kind, **search))


def sample(count: int, most: int) -> Mask:
    """Of so many rows, at most `most`: the first few, and the rest evenly spread."""
    spread = np.linspace(0, count - 1, most - _FIRST_ROWS).round()
    return np.isin(np.arange(count), [*range(_FIRST_ROWS), *spread]) | (count <= most)


def predictions(models: list[Model], U: Array) -> tuple[Array, Array]:
    """The mean and the latent std, each with a row for each point and a column for each model."""
    mean, std = np.transpose([model.predict(U, return_std=True) for model in models], (1, 2, 0))
    return mean, std
