"""Any model plugin as a scikit-learn estimator."""

import contextlib
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.models.making import make_model, model_class
from gpenv.models.model import Model

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError:
    raise ImportError("gpenv.sklearn needs scikit-learn. Run: pip install scikit-learn") from None


class Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """`model` is a name or a class. Its options are parameters too, so that a search can set them.

    After `fit`, `model_` is the fitted gpenv model.
    """

    def __init__(self, model: str | type[Model] = "exact", seed: int = 0, **options: Any) -> None:
        self.model, self.seed, self._given = model, seed, list(options)
        vars(self).update(options)

    @property
    def _options(self) -> dict[str, Any]:
        """The attributes that were given as parameters, or that the model takes as options."""
        names = [*self._given]
        with contextlib.suppress(GpenvError):  # an unknown model is refused by `fit`
            names += checks.keywords(model_class(self.model))
        return {name: vars(self)[name] for name in names if name in vars(self) and name not in ("model", "seed")}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"model": self.model, "seed": self.seed, **self._options}

    def set_params(self, **params: Any) -> Self:
        self._given = [*self._given, *params]
        vars(self).update(params)
        return self

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        model = make_model(self.model, seed=self.seed, **self._options)
        if model.classifier:
            raise GpenvError(f"{self.model!r} is a classifier. Choose a regression model, such as 'exact'.")
        model.fit(*validate_data(self, checks.unmasked(X), checks.unmasked(y), y_numeric=True))
        model.input_names = list(getattr(self, "feature_names_in_", ())) or None
        self.model_ = model
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The mean, or the mean and the latent standard deviation."""
        check_is_fitted(self, "model_")
        found = self.model_.predict(validate_data(self, checks.unmasked(X), reset=False), return_std)
        return tuple(map(np.ravel, found)) if return_std else np.ravel(found)
