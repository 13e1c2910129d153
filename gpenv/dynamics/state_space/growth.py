"""Growing a `System` by one mode or one curve at a time.

A new part starts with no effect on the rest, so the fit never gets worse. Many such parts are proposed. Those whose
first step should gain most get a few steps, and the best of these is fitted to the end.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import linalg

from gpenv.dynamics.recordings import Recording, all_outputs
from gpenv.dynamics.state_space import knots
from gpenv.dynamics.state_space.curves import Curve
from gpenv.dynamics.state_space.descent import Fit, correlation_time, descend, expected_gain, standardised
from gpenv.dynamics.state_space.system import System
from gpenv.numerics import Array, Indices

_ROUNDS = ((6, 6), (2, 25))  # how many proposals go on, and the steps that each then gets
_STEPS, _TOLERANCE = 60, 0.004  # of a descent to the end
_UNSTABLE = 0.5  # what instability adds to the `misfit` of a proposal
_SETBACK = 1.5  # in `misfit`: a system that is so much worse on samples that it has not seen has run away there

_TIME_CONSTANTS, _FREQUENCIES = 10, 12  # how many are proposed, for a real pole and for a complex pair
_DAMPING_RATIOS = (0.1, 0.6)
_SHORTEST_TIME, _HIGHEST_FREQUENCY = 0.3, 2.8  # in samples, and in radians a sample
_DRIVERS = 2  # signals that are tried as the input of each new pole

_RANDOM_DIRECTIONS = 16
_SHARP = 0.08  # the width of a step such as dry friction's, in stds of its argument
_STEEPNESS = 2.5  # a step is tanh of so many times its argument over its width
_CONSTANT = 1e-9  # the std under which a signal counts as constant
_KNOT_ROUNDS = 5

_EXCERPT, _EXCERPT_TIMES = 4000, 50  # an excerpt's least length: in samples, and in correlation times of an output
_WINDOWS = 4  # in an excerpt
_DELAY_CHANGES = (-4, -2, -1, 0, 1, 2)  # samples
_DELAY_STEPS = 15  # of the descent that judges a change


def static(data: list[Recording], delays: Indices, deadline: float) -> Fit:
    """The system with no state and no curve, which predicts the mean."""
    inputs, outputs = data[0].u.shape[1], data[0].y.shape[1]
    system = System(0, np.zeros((outputs, inputs + 1)), np.zeros((0, inputs + 1)), (), np.zeros((0, 0)))
    return Fit(system, delays, data, np.zeros((len(data), 0)), deadline)


def grown(fit: Fit, states: int, random: np.random.Generator) -> Fit:
    """The fit with more `states`: 1 for a real pole, or 2 for a complex pair. With 0 it gets one more curve."""
    part = _excerpt(fit)
    proposals = list(_modes(part, states, random) if states else _curves(part, random))
    proposals.sort(key=lambda proposal: -expected_gain(proposal, part.weights))
    finalists = proposals
    for count, steps in _ROUNDS:
        finalists = [descend(proposal, steps, _TOLERANCE) for proposal in finalists[:count]]
        finalists.sort(key=lambda proposal: proposal.misfit + _UNSTABLE * (not proposal.is_stable))
    if part is not fit:
        starts = np.pad(fit.starts, [(0, 0), (0, states)])
        finalists = [replace(each, data=fit.data, starts=starts) for each in [*finalists, proposals[0]]]
    sound = (each for each in finalists if each.is_bounded and each.misfit < fit.misfit + _SETBACK)
    return refined(next(sound, finalists[-1]))


def _excerpt(fit: Fit) -> Fit:
    """The fit on a few windows of long recordings, which are enough to choose among proposals."""
    outputs = np.nan_to_num(all_outputs(fit.data))
    length = int(max(_EXCERPT, _EXCERPT_TIMES * max(map(correlation_time, outputs.T))))
    if len(outputs) < 2 * length:
        return fit
    width = length // _WINDOWS + 2 * max(int(fit.delays.max(initial=0)), fit.skipped)
    places = [(k, first) for k, (u, _) in enumerate(fit.data) for first in range(0, len(u) - fit.skipped, width)]
    places = [(k, first) for k, first in places if np.isfinite(fit.data[k].y[first : first + width]).mean() > 0.5]
    if len(places) <= _WINDOWS:
        return fit
    shortness = width / np.mean([min(width, len(fit.data[k].u) - first) for k, first in places])
    chosen = [places[i] for i in np.linspace(0, len(places) - 1, round(_WINDOWS * shortness)).astype(int)]
    data = [Recording(*(signal[first : first + width] for signal in fit.data[k])) for k, first in chosen]
    starts = np.array([fit.traces[k].signals[first, : fit.system.states] for k, first in chosen])
    return replace(fit, data=data, starts=starts)


def _modes(fit: Fit, states: int, random: np.random.Generator) -> Iterator[Fit]:
    """Poles from the fastest to the slowest that the recordings could show. Each is driven by an input or a curve."""
    system, longest = fit.system, max(len(u) for u, _ in fit.data)
    drivers = system.states + np.flatnonzero(np.ptp(fit.signals[:, system.states :], axis=0))
    if states == 1:
        times = _scattered(_SHORTEST_TIME, longest / 3, _TIME_CONSTANTS, random)
        blocks = [np.array([[np.exp(-1 / time)]]) for time in times]
    else:
        frequencies = _scattered(min(20 / longest, 0.3), _HIGHEST_FREQUENCY, _FREQUENCIES, random)
        blocks = [
            linalg.expm(w * np.array([[-ratio, -1], [1, -ratio]])) for w in frequencies for ratio in _DAMPING_RATIOS
        ]
    if not len(drivers):
        drivers = np.array([system.linear - 1])  # the constant
    for block in blocks:
        for driver in random.permutation(drivers)[:_DRIVERS]:
            yield _with_block(fit, block, driver)


def _scattered(low: float, high: float, count: int, random: np.random.Generator) -> Array:
    """A random value in each of `count` equal parts of a logarithmic range."""
    return np.asarray(low * (high / low) ** ((np.arange(count) + random.random(count)) / count))


def _with_block(fit: Fit, block: Array, driver: int) -> Fit:
    """The fit with new states, whose dynamics are `block`. The signal `driver` moves them, and they move nothing."""
    system, n, added = fit.system, fit.system.states, len(block)
    grown = system.with_states(n, added)
    grown.matrix[n : n + added, n : n + added] = block
    grown.matrix[n, driver + added] = 1.0
    unscaled = replace(fit, system=grown, starts=np.pad(fit.starts, [(0, 0), (0, added)]))
    basis = np.diag(np.append(np.ones(n), np.full(added, 1 / (unscaled.signals[:, n].std() or 1.0))))
    return replace(unscaled, system=grown.in_basis(np.zeros(n + added), basis))


def _curves(fit: Fit, random: np.random.Generator) -> Iterator[Fit]:
    """Proposals of a new curve: of each state, input and output, of each output's change, and of random mixtures."""
    system, n = fit.system, fit.system.states
    slopes, width = system.slopes(fit.sample), system.linear - 1
    changes = slopes[n:, :n] @ (slopes[:n] - np.eye(n, width))
    plain = np.vstack([np.eye(width), slopes[n:], changes])
    mixtures = random.normal(size=(_RANDOM_DIRECTIONS, width)) * (np.ptp(fit.signals[:, :width], axis=0) > 0)
    mixtures[::2, n:] = 0.0
    of_the_plant = np.arange(width) >= system.disturbances
    for k, direction in enumerate(of_the_plant * np.vstack([plain, mixtures])):
        z = fit.signals[:, :width] @ direction
        if z.std() < _CONSTANT:
            continue
        matrix = np.pad(system.matrix, [(0, 0), (0, 1)])
        directions = np.vstack([system.directions, np.append(direction, -z.mean()) / z.std()])
        z = (z - z.mean()) / z.std()
        shapes = [_parabola(z), _step(z, 1.0)]
        if k < len(plain):
            shapes.append(_step(z, _SHARP))
        for curve in shapes:
            curved = replace(system, matrix=matrix, directions=directions, curves=(*system.curves, curve))
            yield replace(fit, system=curved)


def _first_knots(z: Array, width: float) -> Array:
    return np.array([z.min(), max(-width, z.min() / 2), 0, min(width, z.max() / 2), z.max()])


def _parabola(z: Array) -> Curve:
    at = _first_knots(z, 1.0)
    return Curve(at, np.column_stack([(at**2 - 1) / 2, at]))


def _step(z: Array, width: float) -> Curve:
    at = _first_knots(z, width)
    values = np.tanh(_STEEPNESS * at / width)
    return Curve(at, 2 * np.column_stack([values, _STEEPNESS / width * (1 - values**2)]))


def refined(fit: Fit) -> Fit:
    """The fit after a descent to the end, with better delays, and with knots where the data ask for them."""
    standard = _unless_diverged(standardised(fit), fit)
    fit = _settled(knots.covered(standard), fit)
    if fit.delays.any() and not fit.system.is_predictor:
        fit = _settled(_with_better_delays(fit), fit)
    if fit.system.curves:
        fit = _with_better_knots(fit)
    return knots.covered(fit)


def _with_better_knots(fit: Fit) -> Fit:
    """Adds knots while they gain, and then takes out those that bring too little."""
    for _ in range(_KNOT_ROUNDS):
        finer = knots.with_more(fit, _excerpt(fit))
        if finer is fit:
            break
        fit = _settled(finer, fit)
    coarser = knots.with_fewer(fit)
    return fit if coarser is fit else _settled(coarser, fit)


def _unless_diverged(new: Fit, old: Fit) -> Fit:
    """In a chaotic system, a change as small as rounding can end in a run that diverges."""
    return new if new.is_bounded else old


def _settled(changed: Fit, old: Fit) -> Fit:
    """The `changed` fit after a descent, standardised. If the change made it diverge, the `old` one descends."""
    descended = descend(_unless_diverged(changed, old), _STEPS, _TOLERANCE)
    return _unless_diverged(standardised(descended), descended)


def _with_better_delays(fit: Fit) -> Fit:
    """Tries each delay a little shorter and longer. At first it stands in for lags, which later become states."""
    for column in np.flatnonzero(fit.delays):
        part, changes = _excerpt(fit), np.outer(_DELAY_CHANGES, np.arange(len(fit.delays)) == column)
        others = [replace(part, delays=delays) for delays in np.unique(np.maximum(fit.delays + changes, 0), axis=0)]
        best = min((descend(other, _DELAY_STEPS, _TOLERANCE) for other in others), key=lambda each: each.misfit)
        moved = replace(best, data=fit.data, starts=best.starts if part is fit else fit.starts)
        if np.any(moved.delays != fit.delays) and moved.is_bounded:
            fit = min(fit, descend(moved, _STEPS, _TOLERANCE), key=lambda each: each.misfit)
    return fit
