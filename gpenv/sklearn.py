"""Any model plugin as a scikit-learn estimator."""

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
        self.model, self.seed, self._options = model, seed, options

    def _set_as_attributes(self) -> dict[str, Any]:
        """The model's options that were assigned, as in `regressor.size = 99`."""
        try:
            known = checks.keywords(model_class(self.model))
        except GpenvError:  # an unknown model is refused by `fit`
            return {}
        return {name: value for name, value in vars(self).items() if name in known}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"model": self.model, "seed": self.seed, **self._options, **self._set_as_attributes()}

    def set_params(self, **params: Any) -> Self:
        for name in params.keys() & vars(self).keys():
            setattr(self, name, params[name])
        options = {**self.get_params(), **params}
        self.model, self.seed, self._options = options.pop("model"), options.pop("seed"), options
        return self

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        options = self.get_params()
        model = make_model(options.pop("model"), **options)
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
