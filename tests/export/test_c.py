import ctypes
import dataclasses
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpenv
import gpenv.export
from gpenv.models.log_target import LogTarget


def stepped(step, X, outputs=1, kind=np.float64, state=()):
    X, Y = np.array(X, kind).reshape(len(X), -1), np.zeros((len(X), outputs), kind)
    for x, y in zip(X, Y, strict=True):
        step(*state, x.ctypes, y.ctypes)
    return Y


def test_every_kernel_matches_in_double_and_in_float(kernel, compiled, data):
    model, X = gpenv.make_model("exact", kernel=kernel, mean="quadratic", optimize=False).fit(*data), 1.3 * data[0]
    assert_allclose(stepped(compiled(model).model_step, X)[:, 0], model.predict(X), rtol=0, atol=1e-9)
    single = stepped(compiled(model, precision="float").model_step, X, kind=np.float32)
    assert_allclose(single[:, 0], model.predict(X), atol=1e-4)


@pytest.mark.parametrize("name", ["exact", "dtc", "fitc", "laplace"])
def test_every_model_matches_and_passes_no_infinity(name, compiled, data):
    X, y = data
    model = gpenv.make_model(name).fit(X, np.sign(y) if name == "laplace" else y)
    step = compiled(model, name="Torque_2").Torque_2_step
    assert_allclose(stepped(step, X + 0.1)[:, 0], model.predict(X + 0.1), rtol=0, atol=1e-9)
    assert np.isnan(stepped(step, [[0, np.inf], [np.nan, 0]])).all()


def test_several_outputs_match_and_any_name_stays_text(compiled, data):
    X, Y = data[0], np.column_stack([data[1], np.ones(80)])
    model = gpenv.MultiOutput(size=20, mean="linear").fit(X, Y).adapt(X[:9], Y[:9] + 1)
    model.input_names, model.target_names = ['*/ "a"\n#error \\', "??/ Δp [°C] %s"], ["int", "1 \\x41"]
    library = compiled(model)
    assert_allclose(stepped(library.model_step, X, 2), model.predict(X), rtol=0, atol=1e-9)
    for array, names in (("model_input_names", model.input_names), ("model_output_names", model.target_names)):
        assert [name.decode() for name in (ctypes.c_char_p * 2).in_dll(library, array)] == names


@pytest.mark.parametrize(
    "lags",
    [
        {"output_lags": 2, "input_lags": 2},
        {"output_lags": [3], "input_lags": [[0], [1, 3]]},
        {"output_lags": 1, "input_lags": 0},
        {"output_lags": 0, "input_lags": [], "filters": True},
        {"output_lags": 1, "input_lags": 3, "filters": True},
    ],
)
def test_a_free_run_matches(lags, compiled, random):
    u, y = random.uniform(-1, 1, (600, 2)), np.zeros(600)
    for t in range(9, 600):
        y[t] = 1.7 * y[t - 1] - 0.9 * y[t - 2] + 0.1 * np.tanh(u[t, 0] + u[t - 9, 1])
    narx = gpenv.Narx(size=30, sample=150, rounds=0, **lags).fit(u, y + 0.01 * random.normal(size=600), check=False)
    u_past, y_past = u[20 : 20 + max(narx.lags.input_order, "filters" in lags)], y[20 : 20 + narx.lags.output_order]
    library, state = compiled(narx), np.full(9999, np.nan)
    library.model_init(state.ctypes, u_past.ctypes, y_past.ctypes)
    narx.reset(u_past, y_past)
    expected = [narx.step(row) for row in u]
    assert_allclose(stepped(library.model_step, u, state=[state.ctypes])[:, 0], expected, rtol=0, atol=1e-9)


def test_it_matches_where_large_weights_cancel(compiled, random):
    centres, X = random.uniform(-0.01, 0.01, (2, 200, 1))
    weights = 1e8 * (lambda w: w - w.mean())(random.normal(size=200))
    model = gpenv.make_model("exact").fit([0], [0])
    model.expansion = lambda: gpenv.kernels.Expansion(centres, weights, gpenv.kernels.SE(1.0), gpenv.kernels.Mean())
    assert_allclose(stepped(compiled(model).model_step, X)[:, 0], model.expansion()(X), rtol=0, atol=1e-9)


def test_a_float_export_computes_in_double_where_a_float_is_too_coarse(compiled, base_gp):
    x = np.linspace(0, 1, 30)
    model, X = base_gp(noise_variance=1e-10).fit(x, np.sin(9 * x)), np.linspace(0, 1, 77, dtype=np.float32)
    single = stepped(compiled(model, precision="float").model_step, X, kind=np.float32)
    assert_allclose(single[:, 0], model.predict(X), atol=1e-5)


def test_a_float_export_has_no_double_where_it_needs_none(tmp_path, data):
    _, source = gpenv.export_c(gpenv.make_model("exact", optimize=False).fit(*data), tmp_path, precision="float")
    assert "double" not in source.read_text()


def test_no_private_name_ends_as_a_public_one_does():
    """Otherwise some name of an export would make the two alike."""
    folder = Path(gpenv.export.__file__).parent
    endings = "step|std|is_safe|init|rest|state|input_names|output_names|INPUTS|OUTPUTS"
    public = r"(\{\{ (name|unit\.name|macro|name\.upper\(\)|unit\.name\.upper\(\)) }}(_PAST)?|\bhas|\bis)_"
    for path in [*folder.glob("templates/*.[ch].jinja"), folder / "dynamics.py"]:
        assert not re.findall(rf"[\w}}]+_(?:{endings})\b", re.sub(public, " ", path.read_text())), path.name


def test_it_replaces_only_its_own_files(tmp_path, base_gp):
    model = base_gp().fit([0], [1])
    assert gpenv.export_c(model, tmp_path) == gpenv.export_c(model, tmp_path)
    (tmp_path / "main.c").write_text("mine")
    with pytest.raises(gpenv.GpenvError, match="not overwritten"):
        gpenv.export_c(model, tmp_path, "main")
    assert (tmp_path / "main.c").read_text() == "mine" and not (tmp_path / "main.h").exists()


@pytest.mark.parametrize("name", ["my-model", "2nd", "../up", "", "math", "features"])
def test_a_name_must_do_in_c(name, tmp_path, base_gp):
    with pytest.raises(gpenv.GpenvError, match="will not do in C"):
        gpenv.export_c(base_gp().fit([0], [1]), tmp_path, name)


def test_a_model_of_logarithmic_inputs_matches(compiled, data):
    plant = gpenv.Plant([gpenv.Input("a", 0.01, 100, log=True), gpenv.Input("b", -9, 9)], [gpenv.Response("y")], [1, 0])
    agent, X = gpenv.make_agent("sobol", plant), np.column_stack([np.exp(data[0][:, 0]), data[0][:, 1]])
    agent.update(X, data[1])
    model = agent.models["y"]
    assert_allclose(stepped(compiled(model).model_step, X)[:, 0], model.predict(X), rtol=0, atol=1e-9)


def test_a_subclass_with_its_own_predict_steps_by_it_and_is_not_exported_without(tmp_path):
    class Shifted(type(gpenv.make_model("exact"))):
        def predict(self, X, return_std=False):
            return super().predict(X) + 100

    model = Shifted(starts=1).fit([0, 1, 2], [0, 1, 0])
    assert model.step([0.5]) == model.predict([0.5])[0] > 99
    with pytest.raises(gpenv.GpenvError, match="Shifted predicts other values"):
        gpenv.export_c(model, tmp_path)


@pytest.mark.parametrize("with_prior", [False, True])
def test_choices_logarithms_and_a_prior_match_and_a_wrong_index_gives_nan(compiled, random, with_prior):
    inputs = [gpenv.Choice("oil", ["thin", 'th"ick */', "none"]), gpenv.Input("x", 1, 100, log=True)]
    plant = gpenv.Plant(inputs, [gpenv.Response("y")], [0, 1])
    X = plant.spread(random.random((60, 2)))
    y, prior = np.log(X[:, 1]) * (1 + X[:, 0] % 2) + random.normal(0, 0.05, 60), None
    for rows, gain in [(slice(40), 1.3), (slice(40, 60), 1)][: 1 + with_prior]:
        agent = gpenv.make_agent("sobol", plant, prior=prior)
        agent.update(X[rows], gain * y[rows])
        prior = dict(agent.models)
    library = compiled(agent.models["y"])
    assert_allclose(stepped(library.model_step, X)[:, 0], agent.models["y"].predict(X), rtol=0, atol=1e-7)
    assert np.isnan(stepped(library.model_step, [[0.5, 2], [3, 2], [np.nan, 2]])).all()
    assert (ctypes.c_char_p * 3).in_dll(library, "model_choices_0")[1] == b'th"ick */'


@pytest.mark.slow
@pytest.mark.parametrize("name", ["exact", "dtc"])
def test_the_std_of_every_kernel_matches_in_double_and_in_float(name, kernel, compiled, data):
    size = {"size": 25} if name == "dtc" else {}
    model, X = gpenv.make_model(name, kernel=kernel, optimize=False, **size).fit(*data), 1.3 * data[0]
    expected = model.predict(X, return_std=True)[1]
    assert_allclose(stepped(compiled(model, std=True).model_std, X)[:, 0], expected, atol=1e-7)
    single = stepped(compiled(model, std=True, precision="float").model_std, X, kind=np.float32)
    assert_allclose(single[:, 0], expected, atol=1e-4)
    assert_allclose([model.step(x, return_std=True) for x in X], np.transpose(model.predict(X, True)), atol=1e-7)


@pytest.mark.parametrize("name", ["exact", "dtc-me", "fitc", "vfe", "sor", "svgp", "laplace"])
def test_the_std_of_every_model_matches_and_passes_no_infinity(name, compiled, data):
    X, y = data
    model = gpenv.make_model(name).fit(X, np.sign(y) if name == "laplace" else y)
    std = compiled(model, std=True).model_std
    assert_allclose(stepped(std, X + 0.1)[:, 0], model.predict(X + 0.1, return_std=True)[1], atol=1e-6)
    assert np.isnan(stepped(std, [[0, np.inf], [np.nan, 0]])).all()


def test_the_std_of_several_outputs_and_of_choices_matches(compiled, data, with_choices):
    X, Y = data[0], np.column_stack([data[1], -data[1]])
    several = gpenv.MultiOutput(size=20).fit(X, Y).adapt(X[:9], Y[:9] + 1)
    assert_allclose(stepped(compiled(several, std=True).model_std, X, 2), several.predict(X, True)[1], atol=1e-6)
    model, X = with_choices
    assert_allclose(stepped(compiled(model, std=True).model_std, X)[:, 0], model.predict(X, True)[1], atol=1e-6)


def test_a_std_that_has_no_formula_is_refused(tmp_path, data):
    class Wider(type(gpenv.make_model("exact"))):
        def predict(self, X, return_std=False):
            mean, std = super().predict(X, return_std=True)
            return (mean, 2 * std) if return_std else mean

    model = Wider().fit(*data)
    assert model.step([0, 1], return_std=True)[1] == pytest.approx(model.predict([[0, 1]], True)[1][0])
    for unfit, cause in ((model, "no formula for its std"), (gpenv.Narx(size=9).fit(*data, check=False), "dynamic")):
        with pytest.raises(gpenv.GpenvError, match=cause):
            gpenv.export_c(unfit, tmp_path, std=True)
    assert not list(tmp_path.iterdir())


def test_a_model_of_a_logarithm_matches_in_c_and_in_casadi_and_has_its_gradients(compiled, data, numeric_gradient):
    X, y = data[0], np.exp(data[1]) - 0.001
    model = LogTarget(gpenv.make_model("exact"), 0.001).fit(X, y)
    expected, library, function = model.predict(X, return_std=True), compiled(model, std=True), gpenv.to_casadi(model)
    assert_allclose([stepped(each, X)[:, 0] for each in (library.model_step, library.model_std)], expected, atol=1e-6)
    assert_allclose([part.full()[0] for part in function.map(len(X))(X.T)], expected, atol=1e-6)
    assert_allclose(model.step(X[0], return_std=True), np.array(expected)[:, 0])
    for power, found in enumerate(model.input_gradients(X[:1]), 1):
        slopes = numeric_gradient(lambda x, power=power: model.predict([x], True)[power - 1][0] ** power, X[0])
        assert_allclose(found[0], slopes, rtol=1e-3)
    with pytest.raises(gpenv.GpenvError, match="logarithm"):
        compiled(gpenv.Residual(model).fit(X, y))


def test_a_variance_whose_factor_does_not_fit_its_centres_is_refused(data):
    expansion = gpenv.make_model("exact").fit(*data).expansion()
    variance = dataclasses.replace(expansion.variance, factor=np.eye(3))
    with pytest.raises(gpenv.GpenvError, match="each of its 80 centres"):
        dataclasses.replace(expansion, variance=variance).step_with_std([0, 0])
