"""Where the curves of a `System` have their knots: close together at a corner, and nowhere else."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import linalg

from gpenv.dynamics.state_space.curves import Curve
from gpenv.dynamics.state_space.descent import Fit, Objective, expected_gain
from gpenv.dynamics.state_space.system import System
from gpenv.numerics import Array

_GAIN = 6.0  # of the objective, that the two parameters of a knot must bring
_GAIN_SHARE = 0.01  # of the objective: on long recordings, far smaller gains are real but not worth a knot
_PLACES = (0.12, 0.5, 0.88)  # in an interval's data: amid them, and near its ends, where a corner may be
_SAMPLES = 8  # on either side of a new knot
_TAIL = 0.02  # of the data at either end gets no knot, since the last piece decides how the curve goes on
_MARGIN, _MARGIN_SAMPLES = 0.4, 2000  # a curve bends on past the data by half that share of them, given so many samples
_SETBACK = 0.5  # the rise in `misfit` at which a change of the knots is taken back
_CLEARANCE = 0.05  # the share of an interval that a new knot keeps from its ends
_BEST_OVER_LEAST = 3  # a new knot must bring a third of what the best one does


def _least_gain(fit: Fit) -> float:
    return max(_GAIN, _GAIN_SHARE * fit.independent_samples)


def covered(fit: Fit, margin: float = 0.0) -> Fit:
    """The fit with each curve's knots around its arguments, unless that spoils the run."""
    arguments = fit.system.arguments(fit.signals).T
    curves = tuple(curve.covering(z, margin) for curve, z in zip(fit.system.curves, arguments, strict=True))
    return _unless_spoiled(replace(fit, system=replace(fit.system, curves=curves)), fit)


def for_new_inputs(fit: Fit) -> System:
    """The system with curves that bend on past the data, and then go on straight and stable.

    The more data there are, the farther they bend on.
    """
    margin = _MARGIN * fit.independent_samples / (fit.independent_samples + _MARGIN_SAMPLES)
    return covered(fit, margin).system.stable_outside(fit.sample)


def _unless_spoiled(new: Fit, old: Fit) -> Fit:
    return new if new.is_bounded and new.misfit < old.misfit + _SETBACK else old


def with_more(fit: Fit, excerpt: Fit) -> Fit:
    """The fit with one more knot in each interval where that should gain most on the excerpt, or else the same fit."""
    system, baseline = fit.system, expected_gain(excerpt, excerpt.weights)
    best: dict[tuple[int, int], tuple[float, float]] = {}  # the gain and the knot, by curve and interval
    for k, (curve, z) in enumerate(zip(system.curves, system.arguments(fit.signals).T, strict=True)):
        if len(curve.knots) >= fit.most_knots:
            continue
        for knot in _places(curve, z):
            gain = expected_gain(replace(excerpt, system=_with_knot(system, k, knot)), excerpt.weights) - baseline
            interval = k, int(np.searchsorted(curve.knots, knot))
            best[interval] = max(best.get(interval, (0.0, knot)), (gain, knot))
    most = max((gain for gain, _ in best.values()), default=0.0)
    for (k, _), (gain, knot) in best.items():
        if gain >= max(_least_gain(excerpt), most / _BEST_OVER_LEAST):
            system = _with_knot(system, k, knot)
    return fit if system is fit.system else replace(fit, system=system)


def _places(curve: Curve, z: Array) -> Iterator[float]:
    """The places that are tried for a new knot, given the curve's arguments z."""
    z = np.sort(z)[int(_TAIL * len(z)) : len(z) - int(_TAIL * len(z))]
    for left, right in itertools.pairwise(curve.knots):
        inside = z[(left < z) & (z < right)]
        if len(inside) >= 2 * _SAMPLES:
            low, high = inside[[_SAMPLES - 1, -_SAMPLES]]
            for knot in low + (high - low) * np.array(_PLACES):
                if min(knot - left, right - knot) > _CLEARANCE * (right - left):
                    yield float(knot)


def _with_knot(system: System, k: int, knot: float) -> System:
    curve = system.curves[k]
    return system.with_curve(k, curve.with_knots(np.append(curve.knots, knot)))


def with_fewer(fit: Fit) -> Fit:
    """The fit without the knots that bring too little, or else the same fit. Fewer knots extrapolate better.

    To take a knot out is to learn that the curve is there as its neighbours make it. So the posterior is conditioned on
    that, for one knot after the other, and the surprise of it is what the objective rises by.
    """
    if not fit.system.curves or fit.is_overdue:
        return fit
    system, parameters = fit.system, fit.parameters
    covariance = _inverse(Objective(fit, fit.weights).linearised(fit)[0])
    kept = [list(range(len(curve.knots))) for curve in system.curves]
    while inner := [(k, place) for k, own in enumerate(kept) for place in range(1, len(own) - 1)]:
        contrasts = [_contrast(fit, k, *kept[k][place - 1 : place + 2]) for k, place in inner]
        precisions = [np.linalg.pinv(rows @ covariance @ rows.T) for rows in contrasts]
        rises = [parameters @ rows.T @ own @ rows @ parameters for rows, own in zip(contrasts, precisions, strict=True)]
        least = int(np.argmin(rises))
        if not rises[least] < 2 * _least_gain(fit):
            break
        gain = covariance @ contrasts[least].T @ precisions[least]
        parameters = parameters - gain @ contrasts[least] @ parameters
        covariance = covariance - gain @ contrasts[least] @ covariance
        k, place = inner[least]
        del kept[k][place]
    if sum(map(len, kept)) == len(system.arrays.knots):
        return fit
    moved = fit.with_parameters(parameters)
    curves = tuple(
        Curve(knots[own], shapes[own]) for (knots, shapes), own in zip(moved.system.curves, kept, strict=True)
    )
    return _unless_spoiled(replace(moved, system=replace(moved.system, curves=curves)), fit)


def _inverse(curvature: Array) -> Array:
    """The pseudo-inverse, taken with the diagonal scaled to 1."""
    roots = curvature.diagonal() ** -0.5
    scales = np.outer(roots, roots)
    return np.asarray(scales * linalg.pinvh(np.nan_to_num(scales * curvature), rtol=1e-13))


def _contrast(fit: Fit, k: int, left: int, middle: int, right: int) -> Array:
    """Rows that give, from the parameters, a knot's value and slope less those that its two neighbours imply."""
    system, knots = fit.system, fit.system.curves[k].knots
    first = system.shape_edges[k]
    rows = np.zeros((2, len(fit.parameters)))
    rows[:, first + 2 * middle : first + 2 * middle + 2] = np.eye(2)
    for place, unit in zip((2 * left, 2 * left + 1, 2 * right, 2 * right + 1), np.eye(4), strict=True):
        rows[:, first + place] = -Curve(knots[[left, right]], unit.reshape(2, 2)).at(knots[[middle]])[0]
    return rows
