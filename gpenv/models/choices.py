"""A model of inputs some of which are choices."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.models.model import Model
from gpenv.models.predictor import Feature, Formula, names_of_target
from gpenv.models.transformed import Transformed
from gpenv.numerics import Array
from gpenv.plants.parts import Choice, Input


class WithChoices(Transformed, file_tag="with-choices"):
    """A model of inputs some of which are choices, such as a material or a supplier.

    `model` gets a column of 0 or 1 for each text of a choice, so that no text lies between others.
    `inputs` has, in order, a `Choice` or a name for each input. Callers give a choice as its text or its index.
    """

    def __init__(self, model: Model, inputs: Sequence[Input | str]) -> None:
        if not isinstance(model, Model):
            raise GpenvError(f"WithChoices needs a model, such as gpenv.make_model('exact'), and not {model!r}.")
        if isinstance(inputs, str) or not all(isinstance(each, Input | str) for each in inputs):
            raise GpenvError(f"inputs must be a list with a gpenv.Choice or a name for each, and not {inputs!r}.")
        if model.classifier:
            raise GpenvError("A classifier takes no choices. Give it a column of 0 or 1 for each.")
        self.model = model
        self._names = [each if isinstance(each, str) else each.name for each in inputs]
        self._choices = {column: each for column, each in enumerate(inputs) if isinstance(each, Choice)}
        self.input_names = self._names

    @property
    def input_choices(self) -> Mapping[int, Choice]:
        return self._choices

    @property
    def _features(self) -> list[Feature]:
        """The columns that `model` gets: the numeric inputs, and then each text of each choice."""
        features = [Feature(column) for column in range(len(self._names)) if column not in self._choices]
        for column, choice in self._choices.items():
            features += [Feature(column, choice=index) for index in range(len(choice.choices))]
        return features

    def inner_inputs(self, X: ArrayLike) -> Array:
        rows = checks.rows(X, len(self._names))
        for column, choice in self._choices.items():
            for index in np.unique(rows[:, column]):
                choice.value(index)  # refuses an index that stands for no text
        columns = [rows[:, k] if choice is None else rows[:, k] == choice for k, choice, _ in self._features]
        return np.column_stack(columns).astype(float)

    def mean_formula(self) -> Formula:
        inner, features = self.model.mean_formula(), self._features
        if inner.feed == "features":
            pairs = zip(features, inner.feed_details, strict=True)
            features = [own._replace(is_logarithm=seen.is_logarithm) for own, seen in pairs]
        return Formula(inner.outputs, names_of_target(self), len(self._names), "features", features, inner.log_shift)

    def state(self) -> dict[str, Any]:
        choices = {choice.name: list(choice.choices) for choice in self._choices.values()}
        return super().state() | {"names": self._names, "choices": choices}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        choices = state["choices"]
        inputs = [Choice(name, choices[name]) if name in choices else name for name in state["names"]]
        return cls(state["model"], inputs)
