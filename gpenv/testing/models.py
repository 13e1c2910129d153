"""What every model must do, and what each ability promises."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpenv.errors import GpenvError
from gpenv.models.making import make_model, model_class
from gpenv.models.model import Ability, Model
from gpenv.models.model_file import load
from gpenv.numerics import Array
from gpenv.testing.rules import enforce, same

Make = Callable[..., Model]


def _data(model: Model, seed: int = 0) -> tuple[Array, Array]:
    random = np.random.default_rng(seed)
    X = random.uniform(-1, 1, (60, 2))
    y = np.sin(2 * X[:, 0]) + X[:, 1] + random.normal(0, 0.05, len(X))
    return X, np.sign(y) if model.classifier else y


def _fitted(make: Make) -> tuple[Model, Array]:
    """With points that it has not seen."""
    model = make()
    model.fit(*_data(model))
    return model, _data(model, 1)[0]


def shapes(make: Make) -> bool:
    """fit returns the model. predict gives a finite mean for each row, and on request a std of 0 or more."""
    X, y = _data(model := make())
    returned, (mean, std) = model.fit(X, y), model.predict(X, return_std=True)
    sound = np.shape(mean) == np.shape(std) == y.shape and np.isfinite([mean, std]).all() and np.min(std) >= 0
    return returned is model and bool(sound) and same(model.predict(X), mean)


def learns(make: Make) -> bool:
    """Its mean follows a smooth function of two inputs, from 60 rows."""
    model, X = _fitted(make)
    return bool(np.std(mean := model.predict(X)) > 0 and np.corrcoef(mean, _data(model, 1)[1])[0, 1] > 0.5)


def repeats(make: Make) -> bool:
    """The same seed and data give the same predictions, whatever it was fitted to or asked before."""
    (first, X), second = _fitted(make), make()
    second.fit(*_data(second, 2))
    second.fit(*_data(second))
    second.predict(X[:7], return_std=True)
    return same(first.predict(X, return_std=True), second.predict(X, return_std=True))


def leaves_arguments(make: Make) -> bool:
    """It changes none of the arrays that it is given."""
    X, y = _data(model := make())
    model.fit(X, y)
    model.predict(X, return_std=True)
    model.update(X[:2], y[:2])
    return all(map(np.array_equal, (X, y), _data(model)))


def refuses_nan(make: Make) -> bool:
    """Data with a NaN raise a ValueError, such as gpenv.GpenvError."""
    X, y = _data(model := make())
    y[3] = np.nan
    try:
        model.fit(X, y)
    except ValueError:
        return True
    return False


def small_data(make: Make) -> bool:
    """Four readings at one point, as an agent has at its start, give finite predictions or a gpenv.GpenvError."""
    X, y = _data(model := make())
    try:
        model.fit(np.tile(X[0], (4, 1)), np.tile(y[0], 4))
    except GpenvError:
        return Ability.SAFE_STD not in model.abilities
    return bool(np.isfinite(model.predict(X, return_std=True)).all())


def steps(make: Make) -> bool:
    """step gives the mean at one point, as a float; and with return_std, the std that predict gives."""
    model, X = _fitted(make)
    value = model.step(X[0])
    mean, std = model.predict(X[:1], return_std=True)
    has_mean = isinstance(value, float) and same(value, mean[0], 1e-6)
    return has_mean and same(model.step(X[0], return_std=True)[1], std[0], 1e-4)


def updates(make: Make) -> bool:
    """update returns the model, and moves its mean towards the new rows."""
    model, X = _fitted(make)
    before = np.array(model.predict(X))
    returned = model.update(X, np.ones(len(X)) if model.classifier else before + 1)
    return returned is model and bool(np.mean(model.predict(X) - before) > 0.01)


def saves(make: Make) -> bool:
    """Saved and loaded, it predicts the same, also after an update."""
    model, X = _fitted(make)
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        pair: list[Any] = [model, load(path)]
    before = same(*(each.predict(X, return_std=True) for each in pair))
    kept, loaded = (each.update(X[:3], _data(model, 1)[1][:3]).predict(X) for each in pair)
    return before and same(kept, loaded, 1e-6)


def safe_std(make: Make) -> bool:
    """With the ability "safe_std", its std far from the data is more than twice that among them."""
    model, X = _fitted(make)
    near, far = (np.median(model.predict(points, return_std=True)[1]) for points in (X, X + 30))
    return bool(far > 2 * near)


def covariance(make: Make) -> bool:
    """With the ability "covariance", return_cov gives a symmetric matrix with the variances on its diagonal."""
    model: Any
    model, X = _fitted(make)
    matrix = model.predict(X, return_cov=True)[1]
    return same(matrix, matrix.T) and same(matrix.diagonal(), model.predict(X, return_std=True)[1] ** 2, 1e-6)


def gradients(make: Make) -> bool:
    """With the ability "gradients", input_gradients agrees with differences of the mean and of the variance."""
    model, X = _fitted(make)

    def moments(points: Array) -> Array:
        return np.asarray(np.power(model.predict(points, return_std=True), [[1], [2]]))

    slopes = [(moments(X + step) - moments(X - step)) / 2e-4 for step in 1e-4 * np.eye(2)]
    return same(model.input_gradients(X), np.transpose(slopes, (1, 2, 0)), 1e-3)


def expansion(make: Make) -> bool:
    """With the ability "expansion", expansion() gives its mean."""
    model, X = _fitted(make)
    return same(model.expansion()(X), model.predict(X), 1e-6)


def priors(make: Make) -> bool:
    """With the ability "priors", it takes a kernel, a mean, a noise variance and priors, and keeps to the priors."""
    from gpenv.kernels import LogNormal, Matern52

    fixed = {"noise_variance": LogNormal(4.0, low=4.0, high=4.0)}
    model: Any
    model, X = _fitted(partial(make, kernel=Matern52(1.0, 1.0), mean="zero", noise_variance=4.0, priors=fixed))
    latent, noisy = (model.predict(X, return_std=True, noisy=flag)[1] for flag in (False, True))
    return same(noisy**2 - latent**2, np.full(len(X), 4.0), 1e-3)


RULES = (shapes, learns, repeats, leaves_arguments, refuses_nan, small_data, steps, updates, saves)
ABILITY_RULES = (safe_std, covariance, gradients, expansion, priors)


def check_model(model: str | type[Model], **options: Any) -> None:
    """Raises `AssertionError` if a model breaks the contract. Give its name or class, and options to make it with."""
    kind = model_class(model)
    rules = [*RULES, *(rule for rule in ABILITY_RULES if rule.__name__ in kind.abilities)]
    enforce(f"The model {kind.__name__}", rules, partial(make_model, kind, **{"seed": 1, **options}))
