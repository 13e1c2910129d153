"""The fully independent training conditional (Schreiter 2020, 3.3)."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.numerics import Array
from gpenv_models.base import explaining_failure
from gpenv_models.hyperparameters import Space
from gpenv_models.sparse import criteria
from gpenv_models.sparse.base import SIZE, SparseProcess
from gpenv_models.sparse.correction import INDEPENDENT, Correction
from gpenv_models.sparse.projection import Projection
from gpenv_models.sparse.selection import Selection

_STRIDE = 0.2  # of a pseudo-input beside the hyperparameters, in the inputs' stds, for each root of their number


class FITC(SparseProcess):
    """A sparse Gaussian process whose pseudo-inputs are learned with its hyperparameters.

    pseudo_inputs: where they start, and with `optimize=False` where they stay. By default: `size` selected rows.
    """

    correction: ClassVar[Correction] = INDEPENDENT

    def __init__(
        self, *, size: int = SIZE, steps: int = 100, pseudo_inputs: ArrayLike | None = None, **options: Any
    ) -> None:
        self._given = None if pseudo_inputs is None else checks.rows(pseudo_inputs, name="pseudo_inputs")
        size = checks.whole("size", size) if self._given is None else len(self._given)
        super().__init__(size=size, steps=steps, **{"search_rows": 20 * max(size, 1000), **options})

    @property
    def pseudo_inputs(self) -> Array:
        return self.posterior.centres.copy()

    @explaining_failure()
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X, y = checks.data(X, y, None if self._given is None else self._given.shape[1])
        space, some = Space(self._wishes, X, y), self._some(X, y, max(self._search_rows, self.size))
        prior, centres = self._first_prior(space, X, y), self._given
        if centres is None:
            selection = Selection(criteria.maximum_error, self._memory)
            centres = selection.grow(Projection.of(prior, *some), self.size, np.random.default_rng(self.seed)).centres
        if self._optimize and space.informative and self._steps and 0 < len(centres) < len(X):
            with self._bar("learning", self._steps, "step") as bar:
                scales = _STRIDE * np.sqrt(len(centres)) * X.std(axis=0)
                prior, centres = self._climb(space, prior, *some, centres, self.correction, bar.update, scales)
        return self._adopt(Projection.at(prior, centres).with_rows(X, y, self.correction.share))

    @explaining_failure()
    def update(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Takes in the rows. The pseudo-inputs stay."""
        if self._posterior is None:
            return self.fit(X, y)
        X, y = checks.data(X, y, self._posterior.centres.shape[1])
        return self._adopt(self._posterior.with_rows(X, y, self.correction.share))
