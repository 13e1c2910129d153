"""What both kinds of dynamic model promise."""

import ctypes
import re
import subprocess

import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpenv


@pytest.mark.parametrize("given", [0, 1, 2, 30])
def test_advance_repeats_simulate_exactly(dynamic, given):
    model, u, y = dynamic
    first = max(given, 1)
    state, stepped = model.start(u[:first], y[:given]), []
    for row in u[first:]:
        state, output = model.advance(state, row)
        stepped.append(output)
    run = model.simulate(u, y[:given])
    assert_array_equal(stepped, run[first:])
    assert_array_equal(run[:given], y[:given])


def test_a_state_can_be_branched_from(dynamic):
    model, u, y = dynamic
    state = model.start(u[:30], y[:30])
    kept, before = state.copy(), model.advance(state, u[30])
    model.advance(state, -u[30]), model.linearize(state, u[31]), model.start(u[:9], y[:9])
    assert_array_equal(state, kept)
    assert_array_equal(np.hstack(model.advance(state, u[30])), np.hstack(before))


def test_linearize_matches_differences(dynamic):
    model, u, y = dynamic
    state = model.start(u[:30], y[:30])
    point = np.append(state, u[30])

    def advanced(at):
        return np.hstack(model.advance(*np.split(at, [len(state)])))

    differences = np.transpose([(advanced(point + h) - advanced(point - h)) / 2e-4 for h in 1e-4 * np.eye(len(point))])
    A, B, C, D = model.linearize(state, u[30])
    assert D.shape == (y[0].size, 2)
    assert_allclose(np.block([[A, B], [C, D]]), differences, atol=1e-4, rtol=1e-4)


def test_a_file_holds_all_of_it(dynamic, tmp_path):
    model, u, y = dynamic
    model.save(tmp_path / "plant.gpenv")
    loaded = gpenv.load(tmp_path / "plant.gpenv")
    for given in (0, 30):
        assert_allclose(*(each.simulate(u, y[:given], return_std=True) for each in (loaded, model)), rtol=1e-7)
    assert_allclose(loaded.predict(u, y, return_std=True), model.predict(u, y, return_std=True), rtol=1e-7)
    assert list(loaded.candidates) == list(model.candidates)


@pytest.mark.parametrize(("precision", "kind", "tolerance"), [("double", float, 1e-7), ("float", np.float32, 0.05)])
def test_the_c_export_matches(dynamic, precision, kind, tolerance, tmp_path):
    model, u, y = dynamic
    header, source = gpenv.export_c(model, tmp_path, precision=precision)
    strict = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-Wdouble-promotion", "-O2"]
    subprocess.run(["cc", *strict, "-shared", "-fPIC", source, "-o", tmp_path / "model.so", "-lm"], check=True)
    library, state = ctypes.CDLL(str(tmp_path / "model.so")), np.full(9999, np.nan)
    inputs, outputs = map(int, re.findall(r"#define MODEL_PAST_\w+ (\d+)", header.read_text()))
    u_past, y_past = u[40 - inputs : 40], y[40 - outputs : 40]
    library.model_init(state.ctypes, *(np.ascontiguousarray(past, kind).ctypes for past in (u_past, y_past)))
    model.reset(u_past, y_past)
    found = np.zeros(y[0].size, kind)
    for row in u[40:70]:
        library.model_step(state.ctypes, row.astype(kind).ctypes, found.ctypes)
        assert_allclose(found, model.step(row), atol=tolerance * 10, rtol=0)
    for _ in range(9):
        library.model_step(state.ctypes, np.full(2, np.inf, kind).ctypes, found.ctypes)
    assert np.isnan(found).all()


def test_a_wrong_state_or_input_is_refused(dynamic):
    model, u, y = dynamic
    state = model.start(u[:30], y[:30])
    for mistake, message in [
        (lambda: model.advance(np.append(state, 0), u[0]), "state has shape"),
        (lambda: model.linearize(np.append(state, np.nan), u[0]), "state holds NaN"),
        (lambda: model.advance(state, [np.nan, 0]), "u holds NaN"),
        (lambda: model.advance(state, u[:2]), "one sample"),
        (lambda: model.start(u[:0]), "no inputs and no outputs"),
        (lambda: model.simulate(u[:5], y[:6]), "must cover"),
    ]:
        with pytest.raises(gpenv.GpenvError, match=message):
            mistake()


@pytest.mark.slow
@pytest.mark.parametrize("model", [gpenv.Narx(size=30, starts=1, rounds=0), gpenv.StateSpace(2, 1)])
def test_columns_are_found_by_name(model, record):
    u, y = (pandas.DataFrame(part, columns=list(names)) for part, names in zip(record(), ["ab", "pq"], strict=True))
    model.fit(u, y)
    assert (model.input_names, model.target_names) == (["a", "b"], ["p", "q"])
    expected = model.simulate(u.to_numpy()[:99], y.to_numpy()[:9])
    assert_array_equal(model.simulate(u[["b", "a"]][:99], y[["q", "p"]][:9]), expected)
    labels = [axes.get_ylabel() for axes in model.plot(u[:200], y[:200]).axes]
    assert labels[::2] == ["p", "q"]


def test_the_c_export_starts_at_rest(dynamic, tmp_path):
    model, u, y = dynamic
    _, source = gpenv.export_c(model, tmp_path)
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", tmp_path / "model.so", "-lm"], check=True)
    library, state, found = ctypes.CDLL(str(tmp_path / "model.so")), np.full(9999, np.nan), np.zeros((20, y[0].size))
    library.model_rest(state.ctypes, u[0].ctypes)
    for row, outputs in zip(u, found, strict=False):
        library.model_step(state.ctypes, row.ctypes, outputs.ctypes)
    assert_allclose(found.squeeze(), model.simulate(u[:20]), atol=1e-6)


def test_the_casadi_function_is_advance(dynamic):
    model, u, y = dynamic
    advance, state = gpenv.to_casadi(model), model.start(u[:30], y[:30])
    for row in 2 * u[30:50]:
        found = np.concatenate([part.full().ravel() for part in advance(state, row)])
        state, output = model.advance(state, row)
        assert_allclose(found, np.append(state, output), atol=1e-6)


def test_it_keeps_the_forecasters_protocol(dynamic):
    model, u, y = dynamic
    assert isinstance(model, gpenv.Forecaster)
    gpenv.testing.check_forecaster(model, u, y)


def test_the_casadi_function_takes_an_observed_state(dynamic):
    model, u, y = dynamic
    state = model.observe(model.start(u[:30], y[:30]), u[30], y[30] + 1)
    found = np.concatenate([part.full().ravel() for part in gpenv.to_casadi(model)(state, u[31])])
    assert_allclose(found, np.hstack(model.advance(state, u[31])), atol=1e-6)


def test_observe_refuses_what_is_no_reading(dynamic):
    model, u, y = dynamic
    state = model.start(u[:30], y[:30])
    for wrong, message in [(y[30] * np.inf, "infinity"), (y[:3], "one sample")]:
        with pytest.raises(gpenv.GpenvError, match=message):
            model.observe(state, u[30], wrong)


def test_the_check_names_what_a_forecaster_gets_wrong(record):
    class Deaf(gpenv.Narx):
        def observe(self, state, u, y):
            return self.advance(state, u)[0]

        def linearize(self, state, u):
            return tuple(2 * matrix for matrix in super().linearize(state, u))

    model = Deaf(size=30, sample=100, starts=1, rounds=0).fit(*record(), check=False)
    with pytest.raises(AssertionError, match=r"(?s)linearizes.*has_no_lasting_offset"):
        gpenv.testing.check_forecaster(model, *record(200))
