"""Fitting a static model to rows as `gpenv fit` does, and judging it."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpenv import checks
from gpenv.errors import GpenvError, GpenvWarning
from gpenv.fitting import recipes, validation
from gpenv.fitting.validation import HeldOut
from gpenv.models.choices import WithChoices
from gpenv.models.making import make_model, model_class, starting_from
from gpenv.models.model import Model
from gpenv.models.transformed import innermost
from gpenv.numerics import Array
from gpenv.numerics.normal import BAND
from gpenv.plants.parts import Choice

_FOLDS = 5
_LEAST_IN_BAND, _IN_BAND = 0.91, 0.94  # of the held-out rows: under the first share, the band is widened to the second
_RELEARNED_ROWS = 300  # up to which each fold learns its own hyperparameters
_ONE_FOLD_ROWS = 5000  # past which only one fold is tried
_JUDGED_ROWS = 20_000  # of a fold, at most


class StaticFit:
    """One fit of the model `name`, and its cross-validation.

    `inputs` has a name or a `Choice` for each. With `chooses`, the kernel and a warp are chosen by their error.
    """

    def __init__(
        self, name: str, options: dict[str, Any], inputs: Sequence[Choice | str], chooses: bool, progress: bool
    ) -> None:
        self._name, self._inputs, self._chooses, self._progress = name, inputs, chooses, progress
        self._options, self._seed = options, options.get("seed", 0)
        self.recipe = recipes.PLAIN
        self._held_out: HeldOut | None = None
        self._inner = self.model = self._new(progress)  # refuses wrong options now

    def _new(self, progress: bool, /, **more: Any) -> Model:
        """An unfitted model that takes the choices, and has no warp of the target."""
        shown = checks.taken_by(model_class(self._name), progress=progress)
        model = make_model(self._name, **shown | self._options | more)
        return WithChoices(model, self._inputs) if any(isinstance(each, Choice) for each in self._inputs) else model

    def fit(self, X: Array, y: Array) -> Model:
        from tqdm import tqdm

        if self._chooses:
            X, y = checks.data(X, y)
            seen = self._inner.inner_inputs(X) if isinstance(self._inner, WithChoices) else X
            with tqdm(desc="choosing a kernel", unit="fit", disable=not self._progress, delay=2, leave=False) as bar:
                self.recipe, self._held_out = recipes.choose(seen, y, self._seed, bar.update)
            is_sparse = self._name != "exact"
            self._options = self._options | recipes.final_options(self.recipe, seen, y, self._seed, is_sparse)
            self._inner = self._new(self._progress)
        self.model = self.recipe.around(self._inner).fit(X, y)
        if self._held_out is not None and self.recipe.log_shift is None:
            self._widen_band(X, y, self._held_out)
        return self.model

    def _widen_band(self, X: Array, y: Array, held_out: HeldOut) -> None:
        """Hyperparameters from few rows fit those too well. Noise is added until the band holds the held-out ones."""
        if held_out.in_band >= _LEAST_IN_BAND:
            return
        lacking = ((held_out.y - held_out.mean) / BAND) ** 2 - held_out.std**2  # the variance that each row lacks
        added = max(float(np.quantile(lacking, _IN_BAND)), 0.0)
        fixed = starting_from(innermost(self._inner), optimize=False)
        fixed["noise_variance"] += added
        self._inner = self.model = self._new(self._progress, **fixed).fit(X, y)
        self._held_out = held_out._replace(std=np.sqrt(held_out.std**2 + added))

    def cross_validated(self, X: Array, y: Array) -> dict[str, float] | None:
        """The errors of such a model on rows that it has not seen. None, if there are too few or it is a classifier."""
        if self._held_out is not None and len(self._held_out.y) == len(y):
            return self._held_out.errors()
        folds = [] if self.model.classifier else validation.folds(X, y, _FOLDS, self._seed)
        fixed = starting_from(innermost(self._inner), optimize=False) if len(X) > _RELEARNED_ROWS else {}

        def fit(X: Array, y: Array) -> Model:
            return self.recipe.around(self._new(False, **fixed)).fit(X, y)

        try:
            with warnings.catch_warnings(action="ignore", category=GpenvWarning):  # the fit itself has given them
                tried = folds[: 1 if len(X) > _ONE_FOLD_ROWS else _FOLDS]
                parts = [validation.held_out(fit, X, y, is_held, _JUDGED_ROWS) for is_held in tried]
            return validation.joined(parts).errors() if parts else None
        except GpenvError:  # its options may need all rows, as `active` does
            return None
