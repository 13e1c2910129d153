import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpenv


class Level(gpenv.Model):
    def fit(self, X, y):
        self.value = y.mean()

    def predict(self, X, return_std=False):
        return (np.full(len(X), self.value), np.ones(len(X))) if return_std else np.full(len(X), self.value)


@pytest.fixture
def data(random):
    X = random.uniform(-2, 2, (70, 2))
    return X, np.column_stack([np.sin(X[:, 0]), 100 * X.prod(axis=1), np.ones(70)]) + 0.01 * random.normal(size=(70, 3))


def test_is_one_model_for_each_column(data):
    (X, Y), options = data, {"size": 20, "kernel": "SE + Linear", "mean": "linear"}
    model = gpenv.MultiOutput("dtc-me", **options).fit(X[:60], Y[:60]).update(X[60], Y[60])
    each = [gpenv.make_model("dtc-me", **options).fit(X[:60], y[:60]).update(X[60], y[60]) for y in Y.T]
    assert_allclose(model.predict(X, return_std=True), np.stack([one.predict(X, True) for one in each], axis=2))


@pytest.mark.parametrize("name", ["dtc-me", "prior-mixture", Level])
def test_steps_as_it_predicts_and_saves_whatever_it_has_learned(name, data, tmp_path):
    X, Y = data
    model = gpenv.MultiOutput(name).fit(X[:50], Y[:50])
    for learn in (model.update, model.adapt, model.adapt):
        before = model.step(X[0])
        learn(X[50:], Y[50:] + 1)
        assert not np.allclose(model.step(X[0]), before)
        assert_allclose([model.step(x) for x in X], model.predict(X), atol=1e-6)
    model.save(tmp_path / "model")
    loaded = gpenv.load(tmp_path / "model")
    assert_array_equal(*(each.adapt(X[0], Y[0]).predict(X, return_std=True) for each in (model, loaded)))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda model: model.step([1, 2, 3]), "one point of 2 values"),
        (lambda model: model.step([1, np.nan]), "NaN"),
        (lambda model: model.update([[1, 2]], [[1, 2]]), "Y has shape"),
        (lambda model: model.fit(np.ones((3, 2)), np.ones((4, 3))), "a row of outputs for each"),
        (lambda model: gpenv.MultiOutput(sise=3), "Did you mean 'size'"),
        (lambda model: gpenv.MultiOutput().predict([1]), "no data yet"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(mistake, message, data):
    with pytest.raises(gpenv.GpenvError, match=message):
        mistake(gpenv.MultiOutput("exact", optimize=False).fit(*data))
