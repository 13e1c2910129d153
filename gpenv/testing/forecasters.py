"""What every forecaster must do."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.dynamics.forecaster import Forecaster
from gpenv.errors import GpenvError
from gpenv.numerics import Array
from gpenv.testing.rules import enforce, same

_PAST, _AHEAD, _LEAST = 50, 10, 200  # samples
_SETTLING = 600  # samples, in which an observer must have followed a load


class Case(NamedTuple):
    model: Forecaster
    u: Array
    y: Array

    def started(self) -> Array:
        return self.model.start(self.u[:_PAST], self.y[:_PAST])

    @property
    def following(self) -> Array:
        return self.u[_PAST : _PAST + _AHEAD]


def forecasts(case: Case) -> bool:
    """forecast gives finite outputs and positive stds, in the shape of y. The outputs are those of advance."""
    state, stepped = case.started(), []
    run, std = case.model.forecast(state, case.following)
    for row in case.following:
        state, output = case.model.advance(state, row)
        stepped.append(output)
    is_sound = np.shape(run) == np.shape(std) == case.y[:_AHEAD].shape and np.isfinite([run, std]).all()
    return bool(is_sound and np.min(std) > 0 and same(run, stepped, 1e-6))


def leaves_the_state(case: Case) -> bool:
    """No method changes the state that it is given, or what the next call gives."""
    model, state, row = case.model, case.started(), case.u[_PAST]
    kept, before = state.copy(), model.forecast(state, case.following)
    model.advance(state, row)
    model.observe(state, row, case.y[0])
    model.linearize(state, row)
    return same(state, kept, 0.0) and same(model.forecast(state, case.following), before)


def linearizes(case: Case) -> bool:
    """linearize agrees with differences of advance."""
    state = case.started()
    point = np.append(state, case.u[_PAST])

    def advanced(at: Array) -> Array:
        return np.hstack(case.model.advance(*np.split(at, [len(state)])))

    sizes = 1e-5 * np.append(1 + abs(state), case.u.std(axis=0) + 1e-3)
    differences = np.transpose([advanced(point + step) - advanced(point - step) for step in np.diag(sizes)]) / 2
    A, B, C, D = case.model.linearize(state, case.u[_PAST])
    changes = np.block([[A, B], [C, D]]) * sizes
    return bool(np.all(abs(changes - differences) <= 0.01 * abs(differences).max(axis=1, keepdims=True) + 1e-14))


def skips_a_missing_reading(case: Case) -> bool:
    """observe with NaN for the outputs gives the state that advance does."""
    state, row = case.started(), case.u[_PAST]
    return same(case.model.observe(state, row, np.nan * case.y[0]), case.model.advance(state, row)[0])


def has_no_lasting_offset(case: Case) -> bool:
    """While the inputs and the measured outputs stay as they are, its forecast comes to those outputs."""
    row, level = case.u.mean(axis=0), case.y.mean(axis=0) + case.y.std(axis=0) / 2
    state = case.started()
    for _ in range(_SETTLING):
        state = case.model.observe(state, row, level)
    run, _ = case.model.forecast(state, np.tile(row, (_AHEAD, 1)))
    return bool(np.all(abs(run - level) <= 0.05 * case.y.std(axis=0)))


def band_holds(case: Case) -> bool:
    """Along the recording, at least 80% of the outputs lie within two stds of their forecast one step ahead."""
    model, state, inside = case.model, case.started(), []
    for row, measured in zip(case.u[_PAST:], case.y[_PAST:], strict=True):
        run, std = model.forecast(state, row[None])
        inside.append(abs(measured - run[0]) <= 2 * std[0])
        state = model.observe(state, row, measured)
    return bool(np.all(np.mean(inside, axis=0) >= 0.8))


RULES = (forecasts, leaves_the_state, linearizes, skips_a_missing_reading, has_no_lasting_offset, band_holds)


def check_forecaster(model: Forecaster, u: ArrayLike | None, y: ArrayLike) -> None:
    """Raises `AssertionError` if a fitted model breaks the protocol. Give 200 or more samples of its plant."""
    outputs = checks.finite("y", checks.in_order("y", y, getattr(model, "target_names", None)))
    ordered = checks.in_order("u", u, getattr(model, "input_names", None))
    inputs = np.zeros((len(outputs), 0)) if u is None else checks.finite("u", ordered)
    if not len(inputs) == len(outputs) >= _LEAST:
        raise GpenvError(
            f"u has {len(inputs)} samples and y has {len(outputs)}. Give as many of each, at least {_LEAST}."
        )
    outputs = outputs[:, 0] if outputs.shape[1:] == (1,) else outputs
    enforce(f"The forecaster {type(model).__name__}", RULES, Case(model, np.column_stack([inputs]), outputs))
