import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

import gpenv


class Forest(gpenv.Model):
    """scikit-learn's extra trees. Their spread does not grow far from the data, so it is no "safe_std"."""

    def __init__(self, *, trees=30, seed=0):
        super().__init__(seed=seed)
        self.forest = ExtraTreesRegressor(trees, random_state=seed)

    def fit(self, X, y):
        self.forest.fit(X, y)
        return self

    def predict(self, X, return_std=False):
        each = np.array([tree.predict(np.asarray(X)) for tree in self.forest.estimators_])
        return (each.mean(axis=0), each.std(axis=0)) if return_std else each.mean(axis=0)
