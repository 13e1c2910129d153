"""Linear predictors: the classics, which need no descent, and the best that a descent makes of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from gpenv.dynamics.recordings import Recording
from gpenv.dynamics.regression import arx
from gpenv.dynamics.regression.subspace import Subspace
from gpenv.dynamics.state_space import disturbance
from gpenv.dynamics.state_space.descent import Fit, descend, standardised, started
from gpenv.dynamics.state_space.system import MOST_STATES, linear_system
from gpenv.numerics import Array, Indices

ROOM = 3  # samples by which a delay may grow
_MOST_WEIGHTS = 120  # of an output of an ARX model
_STEPS, _TOLERANCE = 40, 2e-4
_TIE = 2.0  # of the criterion: within it the longer delay wins, since it has fewer weights that only fit noise
_PATIENCE, _GAIN = 2, 0.02  # orders that remove less than that share of the error


class Classics:
    """The classic models of scaled recordings, behind these delays."""

    def __init__(self, data: list[Recording], delays: Indices, skipped: int, deadline: float) -> None:
        inputs, outputs = data[0].u.shape[1], data[0].y.shape[1]
        static = linear_system(np.zeros((outputs, inputs + 1)), np.zeros((0, outputs)))
        self._static = Fit(static, delays, data, np.zeros((len(data), 0)), deadline, skipped)
        order = arx.affordable_order(self._static.runs, MOST_STATES // outputs, _MOST_WEIGHTS)
        self._regression = arx.Regression(self._static.runs, order)

    def _fit(self, matrices: tuple[Array, Array]) -> Fit:
        system = linear_system(*matrices)
        stable = system.correcting(1.0, np.zeros((1, system.linear)))
        return started(replace(self._static, system=stable), self._static.data)

    @cached_property
    def _regularised(self) -> arx.Arx:
        return self._regression.regularised()

    @cached_property
    def _subspace(self) -> Subspace:
        return Subspace(self._static.runs, self._regularised)

    def arx(self) -> Fit:
        return self._fit(self._regression.plain().matrices())

    def regularised_arx(self) -> Fit:
        return self._fit(self._regularised.matrices())

    def subspace(self) -> Fit:
        """Of the order that Schwarz's criterion chooses."""
        return _best_of_orders(self.of_order, range(MOST_STATES + 1))

    def of_order(self, states: int) -> Fit:
        """By the subspace method. States beyond those that it can give stay 0."""
        fit = self._fit(self._subspace.matrices(min(states, self._subspace.most_states)))
        lacking = states - fit.system.states
        return replace(
            fit, system=fit.system.with_states(0, lacking), starts=np.pad(fit.starts, [(0, 0), (lacking, 0)])
        )


def best(fits: Sequence[Fit]) -> Fit:
    return min(fits, key=lambda fit: fit.criterion)


def settled(fit: Fit) -> Fit:
    """The predictor after a descent."""
    if not fit.is_bounded:
        return fit
    descended = descend(fit, _STEPS, _TOLERANCE)
    standard = standardised(descended)
    return standard if standard.is_bounded else descended


def _with_best_disturbance(first: Fit) -> Fit:
    """The disturbance may share the plant's poles, have further ones, or be apart from the plant."""
    shared = settled(first)
    if not shared.is_bounded:
        return shared
    further = settled(disturbance.with_more(shared))
    fits = [shared, further]
    if further.system.radius(further.sample) < 1:
        fits.append(settled(disturbance.apart(further)))
    return best(fits)


def _best_of_orders(of_order: Callable[[int], Fit], orders: Sequence[int]) -> Fit:
    """The orders rise until a few have gained nothing."""
    fits, idle = [of_order(orders[0])], 0
    for states in orders[1:]:
        if idle >= _PATIENCE * fits[0].system.outputs or fits[0].is_overdue:
            break
        before, fit = best(fits), of_order(states)
        has_gained = fit.criterion < before.criterion and fit.misfit < before.misfit - _GAIN / fit.system.outputs
        fits, idle = [*fits, fit], 0 if has_gained or not before.is_stable else idle + 1
    return best(fits)


def predictor(classics: Classics, orders: Sequence[int]) -> Fit:
    """The fit to the errors of one step whose order and disturbance are best by Schwarz's criterion."""
    return _best_of_orders(lambda states: _with_best_disturbance(classics.of_order(states)), orders)


def with_best_delays(fit: Fit, least: Indices, most: Indices) -> Fit:
    """Moves each delay by a sample at a time, while that gains."""
    for step in np.vstack([np.eye(len(least), dtype=np.intp) * sign for sign in (-1, 1)]):
        while np.all((least <= fit.delays + step) & (fit.delays + step <= most)):
            moved = settled(started(replace(fit, delays=fit.delays + step), fit.data))
            if not moved.criterion < fit.criterion + _TIE * step.sum():
                break
            fit = moved
    return fit


def with_fewer_weights(fit: Fit) -> Fit:
    """A sampled plant's input mostly passes the states. Such an input needs one weight less, behind a shorter delay."""
    for column in np.flatnonzero(fit.delays).tolist():
        n, matrix = fit.system.states, fit.system.matrix.copy()
        matrix[n:, n + column] = 0.0
        system = replace(fit.system, matrix=matrix, indirect=(*fit.system.indirect, column))
        shorter = fit.delays - (np.arange(len(fit.delays)) == column)
        others = [
            settled(started(replace(fit, system=system, delays=each), fit.data)) for each in (shorter, fit.delays)
        ]
        fit = best([fit, *others])
    return fit
