import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import gpenv
from gpenv.sklearn import Regressor


@pytest.fixture
def frame(random):
    X = pandas.DataFrame(random.uniform(-2, 2, (80, 2)), columns=["a", "b"])
    return X, np.sin(2 * X["a"]) + 0.3 * X["b"]


def test_passes_scikit_learns_checks():
    check_estimator(Regressor(starts=1, steps=30), on_skip=None)


def test_a_search_sets_a_models_options_in_a_pipeline(frame):
    pipeline = make_pipeline(StandardScaler(), Regressor("dtc-me", starts=1))
    search = GridSearchCV(pipeline, {"regressor__size": [2, 30]}, cv=2, error_score="raise").fit(*frame)
    assert search.best_params_ == {"regressor__size": 30} and search.best_score_ > 0.95
    with pytest.raises(gpenv.GpenvError, match="Did you mean 'size'"):
        Regressor("dtc-me", szie=3).fit(*frame)


@pytest.mark.parametrize("name", ["exact", "fitc", "multi", "narx"])
def test_a_model_remembers_its_columns_and_finds_them_in_any_order(name, frame, tmp_path):
    X, y = frame
    makers = {
        "multi": lambda: gpenv.MultiOutput("exact"),
        "narx": lambda: gpenv.Narx("exact", output_lags=0, input_lags=0),
    }
    model = makers[name]() if name in makers else gpenv.make_model(name, starts=1)
    model.fit(X, y.to_frame("y") if name == "multi" else y).save(tmp_path / "model")
    loaded = gpenv.load(tmp_path / "model")
    predict = loaded.simulate if name == "narx" else loaded.predict
    assert loaded.input_names == ["a", "b"]
    assert_allclose(predict(X.assign(note="text")[["note", "b", "a"]]).ravel(), y, atol=0.05)
    with pytest.raises(gpenv.GpenvError, match="no column 'b'"):
        predict(X.rename(columns={"b": "c"}))


def test_columns_are_found_by_name_in_targets_and_in_lists_of_recordings(random):
    X = pandas.DataFrame(random.normal(size=(30, 2)), columns=["a", "b"])
    Y = pandas.DataFrame({"p": X.a, "q": X.b + 100})
    outputs = gpenv.MultiOutput("exact").fit(X, Y).update(X, Y[["q", "p"]])
    narx = gpenv.Narx("exact", output_lags=0, input_lags=0).fit([X, X[["b", "a"]]], [X.a, X.a])
    np.testing.assert_allclose(outputs.predict(X), Y, atol=0.01)
    np.testing.assert_allclose(narx.simulate(X[["b", "a"]]), X.a, atol=0.01)


def test_an_option_that_is_set_as_an_attribute_counts():
    regressor = gpenv.sklearn.Regressor("dtc-me", optimize=False)
    regressor.size = 3
    assert regressor.get_params()["size"] == 3
    assert regressor.fit(np.arange(9.0)[:, None], np.arange(9.0) ** 2).model_.size == 3
    assert regressor.set_params(size=4).get_params()["size"] == 4
