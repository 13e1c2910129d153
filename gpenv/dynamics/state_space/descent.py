"""Fitting a `System` to the errors of its runs, by the method of Levenberg and Marquardt.

They are free runs, or for a predictor the errors of one step ahead.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import fft, linalg

from gpenv.dynamics.recordings import Recording, all_outputs, delayed
from gpenv.dynamics.state_space.curves import Curve
from gpenv.dynamics.state_space.system import Sensitivities, System, Trace
from gpenv.numerics import Array, Indices, threads
from gpenv.numerics.jit import working_time

CHUNK = 512  # samples whose derivatives are held at a time: they fit in the processor's cache
_COEFFICIENT = 10.0  # the prior std of a coefficient's change, between signals that have a std of 1
_FIRST_STATE = 3.0  # the prior std of a state at the start of a recording
_HELD = 0.01  # how far a descent may change the states' basis, and the sizes of a curve and of its argument
_LEAST_VARIANCE = 1e-12  # of an error: data without noise must not get an infinite weight
_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 1e-5, 1e-13, 1e3
_DAMPING_RISE, _DAMPING_FALL = 4, 6  # the factors after a step that fails, and after one that gains
_SLIGHT_DAMPING = 1e-9  # of the step whose gain is only predicted
_PATIENCE = 4  # steps, over which a descent's gain is judged
_SAMPLE_ROWS = 500
_FIRST_SAMPLES = 100  # of a recording, from which its first state is guessed
_PINNED = 1e30  # the precision of a parameter that is not free
_FAR = 1e6  # stds: a run that has diverged counts as no farther off


def correlation_time(values: Array) -> float:
    """How many neighbouring values say as much as one independent value: the sum of their squared autocorrelation."""
    size = fft.next_fast_len(2 * len(values))
    correlation = fft.irfft(abs(fft.rfft(values, size)) ** 2, size)
    if not correlation[0] > 0:
        return 1.0
    return max(float(np.sum((correlation / correlation[0]) ** 2)) / 2, 1.0)  # chance doubles the sum


@dataclass(frozen=True, eq=False)
class Fit:
    """A system on some recordings, in which a NaN in y is not known."""

    system: System
    delays: Indices  # of each input, in samples
    data: list[Recording]
    starts: Array  # the first state of each recording
    deadline: float = math.inf  # of `working_time`: past it, the search for a better system takes no more steps
    skipped: int = 0  # the first samples of each recording, which only fill the delays
    most_knots: int = 24  # of a curve

    @property
    def is_overdue(self) -> bool:
        return working_time() > self.deadline

    @cached_property
    def runs(self) -> list[Recording]:
        """The recordings as they reach the system."""
        return [Recording(delayed(u, self.delays)[self.skipped :], y[self.skipped :]) for u, y in self.data]

    @cached_property
    def traces(self) -> list[Trace]:
        return [self.system.run(start, u, y) for start, (u, y) in zip(self.starts, self.runs, strict=True)]

    @cached_property
    def signals(self) -> Array:
        if len(self.traces) == 1:
            return self.traces[0].signals
        return np.concatenate([trace.signals for trace in self.traces])

    @property
    def sample(self) -> Array:
        """Some rows of `signals`, evenly spaced."""
        return self.signals[:: 1 + len(self.signals) // _SAMPLE_ROWS]

    @cached_property
    def errors(self) -> Array:
        """The errors of the runs at all samples, with 0 where the output is not known."""
        y, run = all_outputs(self.runs), np.concatenate([trace.y for trace in self.traces])
        return np.where(np.isnan(y), 0.0, np.fmax(np.fmin(y - run, _FAR), -_FAR))

    @cached_property
    def squared_errors(self) -> Array:
        """The sum of the squared errors of each output."""
        return np.asarray(np.einsum("ij,ij->j", self.errors, self.errors))

    @cached_property
    def counts(self) -> Indices:
        """The number of known values of each output."""
        return np.asarray(np.count_nonzero(~np.isnan(all_outputs(self.runs)), axis=0))

    @property
    def variances(self) -> Array:
        """The mean squared error of each output."""
        return np.asarray(self.squared_errors / np.maximum(self.counts, 1) + _LEAST_VARIANCE)

    @cached_property
    def criterion(self) -> float:
        """Schwarz's criterion of a predictor: twice the negative log likelihood, and a price for each freedom."""
        if not self.is_stable:
            return math.inf
        return float(self.counts @ np.log(self.variances) + self.system.freedoms * np.log(self.counts.max()))

    @property
    def misfit(self) -> float:
        """The logarithm of the RMSE, averaged over the outputs."""
        return float(np.log(self.variances).mean() / 2)

    @property
    def is_bounded(self) -> bool:
        """Whether no run has diverged."""
        return all(abs(trace.signals).max(initial=0.0) < _FAR for trace in self.traces)

    @property
    def is_stable(self) -> bool:
        """Whether no mode grows. One that does can fit a recording well, and ruin any other. An integrator passes."""
        most = 1 + 0.5 / max(len(u) for u, _ in self.data)
        return self.is_bounded and self.system.corrected_radius(self.sample) < most

    @cached_property
    def correlation_times(self) -> Array:
        return np.array([correlation_time(column) for column in self.errors.T])

    @cached_property
    def weights(self) -> Array:
        """The weight of each output's squared errors. An error that lasts for many samples counts as one."""
        return np.asarray(1 / (self.variances * self.correlation_times))

    @property
    def independent_samples(self) -> float:
        return float(self.squared_errors @ self.weights)

    @property
    def parameters(self) -> Array:
        return np.concatenate([self.system.parameters, self.starts.ravel()])

    def with_parameters(self, parameters: Array) -> "Fit":
        own, starts = np.split(parameters, [len(parameters) - self.starts.size])
        return replace(self, system=self.system.with_parameters(own), starts=starts.reshape(self.starts.shape))

    def normal_equations(self, weights: Array) -> tuple[Array, Array]:
        """Jᵀ W J and Jᵀ W e, with J the derivatives of the runs by `parameters`."""
        n, size = self.system.states, len(self.parameters)
        own = size - self.starts.size
        gram, gradient = np.zeros((size, size)), np.zeros(size)
        for k, (trace, (_, y)) in enumerate(zip(self.traces, self.runs, strict=True)):
            part, pull = _normal_equations(self, trace, y, weights)
            places = np.append(np.arange(own), own + k * n + np.arange(n))
            gram[np.ix_(places, places)] += part
            gradient[places] += pull
        return gram, gradient


def _normal_equations(fit: Fit, trace: Trace, y: Array, weights: Array) -> tuple[Array, Array]:
    sensitivities, size = Sensitivities(fit.system), len(fit.system.parameters) + fit.system.states
    scales = np.where(np.isnan(y), 0.0, np.sqrt(weights))
    errors = np.where(np.isnan(y), 0.0, scales * (y - trace.y))
    gram, gradient = np.zeros((size, size)), np.zeros(size)
    for rows in threads.chunks(len(y), CHUNK):
        if fit.is_overdue:
            break
        jacobian = sensitivities.along(trace.signals[rows], y[rows] - trace.y[rows])
        if scales[rows].any():
            jacobian *= scales[rows, :, None]
            jacobian = jacobian.reshape(-1, size)
            gram += jacobian.T @ jacobian
            gradient += errors[rows].ravel() @ jacobian
    return gram, gradient


def started(fit: Fit, data: list[Recording]) -> Fit:
    """The fit's system on these recordings, each from the state that best explains its first samples."""
    system, n = fit.system, fit.system.states
    starts = np.zeros((len(data), n))
    for start, (u, y) in zip(starts, replace(fit, data=data).runs, strict=True):
        u, y = u[:_FIRST_SAMPLES], y[:_FIRST_SAMPLES]
        trace, known = system.run(start, u, y), ~np.isnan(y)
        jacobian = Sensitivities(system).along(trace.signals, y - trace.y)[known, len(system.parameters) :]
        if n and known.any() and np.isfinite(jacobian).all() and np.isfinite(trace.y).all():
            start += np.linalg.lstsq(jacobian, (y - trace.y)[known], rcond=1e-4)[0]
    return replace(fit, data=data, starts=starts)


class Objective:
    """Twice the negative log posterior near a fit: the weighted squared errors, and the priors.

    It also holds what changes no output. A curve could else escape its prior: it would shrink, or its argument or the
    states would, and the coefficients would make up for that.
    """

    def __init__(self, fit: Fit, weights: Array, held: float = _HELD) -> None:
        system = fit.system
        coefficients = system.coefficients
        self._weights, self._first = weights, fit.parameters
        self._centre = self._first.copy()
        self._centre[coefficients : system.shape_edges[-1]] = self._centre[len(system.parameters) :] = 0.0
        self._pinned = np.flatnonzero(~system.free)
        self._precision = linalg.block_diag(
            np.eye(coefficients) / _COEFFICIENT**2,
            *(curve.precision() for curve in system.curves),
            np.diag(np.resize(fit.variances, system.gain.size)) / _COEFFICIENT**2,
            np.eye(fit.starts.size) / _FIRST_STATE**2,
        )
        basis = np.pad(system.basis_changes(), [(0, 0), (0, fit.starts.size)])
        self._held = np.vstack([_size_constraints(fit), basis]) / held

    def __call__(self, fit: Fit) -> float:
        offset, drift = fit.parameters - self._centre, self._held @ (fit.parameters - self._first)
        return float(fit.squared_errors @ self._weights + offset @ self._precision @ offset + drift @ drift)

    def linearised(self, fit: Fit) -> tuple[Array, Array]:
        """Half its second derivatives, after Gauss and Newton, and half its downhill gradient."""
        gram, gradient = fit.normal_equations(self._weights)
        offset, drift = fit.parameters - self._centre, self._held @ (fit.parameters - self._first)
        curvature = gram + self._precision + self._held.T @ self._held
        gradient = gradient - self._precision @ offset - drift @ self._held
        curvature[self._pinned] = curvature[:, self._pinned] = gradient[self._pinned] = 0.0
        curvature[self._pinned, self._pinned] = _PINNED
        return curvature, gradient


def _size_constraints(fit: Fit) -> Array:
    """Rows that measure the size of each curve's argument, and of its bend, as shares of their present sizes."""
    system, signals = fit.system, fit.sample
    rows = np.zeros((len(system.curves), 2, len(fit.parameters)))
    first_shapes = system.shape_edges
    for k, (curve, z) in enumerate(zip(system.curves, system.arguments(signals).T, strict=True)):
        first, basis = system.matrix.size + k * system.linear, curve.basis(z)
        z, w = z - z.mean(), signals[:, system.linear + k]
        bend = w - w.mean() - z * (_projector(z) @ w)
        rows[k, 0, first : first + system.linear] = _projector(z) @ signals[:, : system.linear]
        rows[k, 1, first_shapes[k] : first_shapes[k + 1]] = _projector(bend) @ basis
    return rows.reshape(-1, len(fit.parameters))


def _projector(values: Array) -> Array:
    """The row whose product with any signal is the least-squares coefficient of that signal on these values."""
    return np.asarray(values / (values @ values + 1e-30))


def _step(curvature: Array, gradient: Array, damping: float) -> Array:
    """The damped step of Levenberg and Marquardt, or NaN if it cannot be solved for."""
    try:
        damped = curvature + np.diag(damping * curvature.diagonal())
        return np.asarray(linalg.cho_solve(linalg.cho_factor(damped, check_finite=False), gradient, check_finite=False))
    except np.linalg.LinAlgError:
        return np.nan * gradient


def expected_gain(fit: Fit, weights: Array) -> float:
    """By how much one step should lower the objective."""
    if fit.is_overdue:
        return 0.0
    curvature, gradient = Objective(fit, weights).linearised(fit)
    return float(np.nan_to_num(gradient @ _step(curvature, gradient, _SLIGHT_DAMPING)))


def descend(fit: Fit, steps: int, tolerance: float = 0.0) -> Fit:
    """The fit after at most so many steps. It ends once a few have removed under `tolerance` of the objective."""
    objective, damping = Objective(fit, fit.weights), _FIRST_DAMPING
    losses, stays_stable = [objective(fit)], fit.system.is_predictor and fit.is_stable
    for _ in range(steps):
        if fit.is_overdue:
            break
        curvature, gradient = objective.linearised(fit)
        while damping < _MOST_DAMPING:
            trial = fit.with_parameters(fit.parameters + _step(curvature, gradient, damping))
            if objective(trial) < losses[-1] and (trial.is_stable if stays_stable else trial.is_bounded):
                break
            damping *= _DAMPING_RISE
        else:
            break
        fit, damping = trial, max(damping / _DAMPING_FALL, _LEAST_DAMPING)
        losses.append(objective(fit))
        if len(losses) > _PATIENCE and losses[-1] > (1 - tolerance) * losses[-1 - _PATIENCE]:
            break
    return fit


def standardised(fit: Fit) -> Fit:
    """The same runs, with the sizes that the priors and the damping expect.

    The states are uncorrelated with a std of 1, and go from the slowest to the fastest. Each curve's argument has a std
    of 1, and so has the curve, whose linear part moves to `matrix`.
    """
    system, x = fit.system, fit.signals[:, : fit.system.states]
    for k, z in enumerate(system.arguments(fit.signals).T):
        system = _standardised_curve(system, k, z)
    centre = np.where(np.arange(system.states) < system.disturbances, 0.0, x.mean(axis=0))
    basis = linalg.block_diag(*map(_whitening, np.hsplit(x - centre, [system.disturbances])))
    return replace(fit, system=system.in_basis(centre, basis), starts=(fit.starts - centre) @ basis.T)


def _whitening(x: Array) -> Array:
    spread, changes = x.T @ x / len(x), np.diff(x, axis=0)
    floor = np.diag(1e-10 * spread.diagonal() + 1e-12)
    return np.asarray(linalg.eigh(changes.T @ changes, spread + floor)[1].T)


def _standardised_curve(system: System, k: int, z: Array) -> System:
    curve, matrix, directions = system.curves[k], system.matrix.copy(), system.directions.copy()
    centre, spread = z.mean(), z.std() or 1.0
    directions[k, -1] -= centre
    directions[k] /= spread
    knots, values, z = (curve.knots - centre) / spread, curve.at(z)[:, 0], (z - centre) / spread

    offset, slope = values.mean(), np.mean(values * z)
    size = np.std(values - slope * z) + 1e-9
    shapes = np.column_stack([curve.shapes[:, 0] - offset - slope * knots, curve.shapes[:, 1] * spread - slope]) / size
    column = system.matrix[:, system.linear + k]
    matrix[:, : system.linear] += np.outer(column, slope * directions[k])
    matrix[:, system.linear - 1] += offset * column
    matrix[:, system.linear + k] *= size
    return replace(system, matrix=matrix, directions=directions).with_curve(k, Curve(knots, shapes))
