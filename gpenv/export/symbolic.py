"""Models as CasADi functions, for an optimiser or an MPC."""

import math
from typing import Any

import casadi as ca
import numpy as np

from gpenv.dynamics.filters.bank import FilterBank
from gpenv.dynamics.state_space.curves import Curve
from gpenv.export import symbolic_kernels as kernels
from gpenv.export.subjects import Subject
from gpenv.models.predictor import Feature, Formula
from gpenv.numerics import LASTING, Array, Indices


def _at(column: Any, places: Array | Indices) -> Any:
    """The entries of a column at these places, as a column."""
    return ca.vertcat(ca.MX(0, 1), *(column[int(place)] for place in np.ravel(places)))


def _means(formula: Formula, x: Any) -> Any:
    return ca.vertcat(*(sum(kernels.mean(part, x) for part in parts) for parts in formula.outputs))


def _stds(subject: Subject, x: Any) -> Any:
    variances = [sum(kernels.variance(part, x) for part in parts) for parts in subject.variances()]
    return ca.sqrt(ca.vertcat(*variances) + kernels.TINY)


def _feature(feature: Feature, x: Any) -> Any:
    value = x[feature.column]
    if feature.choice is not None:
        return value == feature.choice
    return ca.log(value) if feature.is_logarithm else value


def _static(subject: Subject, std: bool) -> Any:
    x = ca.MX.sym("x", subject.formula.inputs)
    seen = ca.vertcat(*(_feature(feature, x) for feature in subject.features))
    results = {"mean": _means(subject.formula, seen)}
    if std:
        results["std"] = _stds(subject, seen)
    if subject.formula.log_shift is not None:
        slope = ca.exp(results["mean"])
        results["mean"] = slope - subject.formula.log_shift
        if std:
            results["std"] = slope * results["std"]
    return ca.Function("model", [x], list(results.values()), ["x"], list(results))


def _delayed(kept: Any, now: Any, delays: Indices, columns: Indices) -> tuple[Any, Any]:
    """Those columns of the inputs, each so many samples ago; and the rows to keep. `kept` has the oldest first."""
    rows, width = ca.vertcat(kept, now), now.shape[0]
    return _at(rows, kept.shape[0] - delays * width + columns), _at(rows, np.arange(width, rows.shape[0]))


def _filtered(filters: FilterBank, kept: Any, states: Any, u: Any) -> tuple[Any, Any]:
    """The filters' next memory: the inputs to keep, and the real and the imaginary part of each state."""
    scaled = (u - ca.DM(filters.centre)) / ca.DM(filters.scale)
    arriving, kept = _delayed(kept, scaled, filters.delays, np.arange(len(filters.delays)))
    parts = []
    for f, (pole, powers) in enumerate(zip(filters.poles.tolist(), filters.powers[filters.sources], strict=True)):
        product = math.prod(arriving[k] for k, power in enumerate(powers) for _ in range(power))
        real, imaginary = states[2 * f], states[2 * f + 1]
        parts.append(pole.real * real - pole.imag * imaginary + (1 - abs(pole)) * product)
        parts.append(pole.real * imaginary + pole.imag * real)
    return kept, ca.vertcat(*parts)


def _narx(formula: Formula, state: Any, u: Any) -> tuple[Any, Any, Any]:
    """The next state, the outputs, and what the expansions get."""
    feed, _ = formula.feed_details
    places = feed.parts(np.arange(feed.size))
    targets, level, inputs, delayed, filtered = (_at(state, part) for part in places)
    lagged_inputs, inputs = _delayed(inputs, u, *feed.lags.places(feed.inputs))
    regressors = [_at(state, places.targets[-feed.lags.output]), lagged_inputs]
    if feed.filters is not None:
        delayed, filtered = _filtered(feed.filters, delayed, filtered, u)
        regressors.append(ca.DM(feed.filters.readout) @ filtered)
    seen = ca.vertcat(*regressors)
    target = _means(formula, seen)
    y = level + target if feed.increments else target
    targets = _at(ca.vertcat(targets, target), feed.outputs + np.arange(places.targets.size))
    return ca.vertcat(targets, y if feed.increments else level, inputs, delayed, filtered), y, seen


def _curve(curve: Curve, z: Any) -> Any:
    """The first value, plus what each cubic has risen by z, plus the straight ends."""
    knots, (values, slopes) = curve.knots, curve.shapes.T
    widths = np.diff(knots)
    t = ca.fmin(ca.fmax((z - ca.DM(knots[:-1])) / ca.DM(widths), 0), 1)
    rises = t**2 * (3 - 2 * t) * ca.DM(np.diff(values))
    rises += t * (1 - t) * ((1 - t) * ca.DM(widths * slopes[:-1]) - t * ca.DM(widths * slopes[1:]))
    ends = ca.fmin(z - knots[0], 0) * slopes[0] + ca.fmax(z - knots[-1], 0) * slopes[-1]
    return ca.sum1(rises) + ends + values[0]


def _state_space(formula: Formula, state: Any, u: Any) -> tuple[Any, Any, Any]:
    """The next state, the outputs, and what the curves get."""
    estimate, _ = formula.feed_details
    system, scaling, states = estimate.system, estimate.scaling, np.arange(estimate.system.states)
    scaled = (u - ca.DM(scaling.u_centre)) / ca.DM(scaling.u_scale)
    kept = _at(state, np.arange(system.states, estimate.size))
    arriving, kept = _delayed(kept, scaled, estimate.delays, np.arange(len(estimate.delays)))
    linear = ca.vertcat(_at(state, states), arriving, 1)
    pairs = zip(system.curves, system.directions, strict=True)
    curves = [_curve(curve, ca.dot(ca.DM(direction), linear)) for curve, direction in pairs]
    results = ca.DM(system.matrix) @ ca.vertcat(linear, *curves)
    y = ca.DM(scaling.y_centre) + ca.DM(scaling.y_scale) * results[system.states :]
    return ca.vertcat(_at(results, states), kept), y, linear


def function(subject: Subject, std: bool) -> Any:
    if not subject.is_dynamic:
        return _static(subject, std)
    formula, gain = subject.formula, subject.formula.feed_details[0].gain
    state, u = ca.MX.sym("state", sum(gain.shape)), ca.MX.sym("u", formula.inputs)
    advance, offset = {"lags": _narx, "states": _state_space}[formula.feed], state[len(gain) :]
    own, y, seen = advance(formula, _at(state, np.arange(len(gain))), u)
    results = {"next_state": ca.vertcat(own + ca.DM(gain) @ offset, LASTING * offset), "y": y + offset}
    if std:
        results["std"] = _stds(subject, seen)
    return ca.Function("model", [state, u], list(results.values()), ["state", "u"], list(results))
