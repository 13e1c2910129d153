"""States for what moves the outputs and is not measured."""

from dataclasses import replace

import numpy as np

from gpenv.dynamics.recordings import Recording, unbroken
from gpenv.dynamics.state_space.descent import Fit, descend, standardised, started
from gpenv.dynamics.state_space.system import System
from gpenv.numerics import LASTING, SMALL
from gpenv.numerics.poles import pole_radius

_POLES = (0.9, 0.0)  # from which the first and the second state of each output start
_LEAST_ROWS, _MOST_ROWS = 10, 5000
_STEPS, _TOLERANCE = 30, 1e-3


def with_more(fit: Fit) -> Fit:
    """The predictor with one more state of the disturbance for each output, after a descent."""
    count, m = fit.system.outputs, fit.system.disturbances
    pole, new = _POLES[min(m // count, 1)], np.arange(count)
    system = replace(fit.system.with_states(0, count), disturbances=m + count)
    system.matrix[new, new], system.gain[new, new] = pole, np.sqrt((1 - pole**2) / fit.variances)
    grown = replace(fit, system=system, starts=np.pad(fit.starts, [(0, 0), (count, 0)]))
    return descend(grown, _STEPS, _TOLERANCE)


def of_errors(fit: Fit) -> System:
    """A predictor of the errors of a fit's free runs. It has no inputs, and no states if they are white."""
    count, sizes = fit.system.outputs, np.sqrt(fit.variances)
    errors = [Recording(u[:, :0], (y - run.y) / sizes) for (u, y), run in zip(fit.runs, fit.traces, strict=True)]
    white = System(0, np.zeros((count, 1)), np.zeros((0, 1)), (), np.zeros((0, count)))
    pieces = unbroken(errors, _LEAST_ROWS, _MOST_ROWS // count)
    if not pieces or not fit.is_bounded:
        return white
    best = Fit(white, fit.delays[:0], pieces, np.zeros((len(pieces), 0)), fit.deadline)
    for _ in _POLES:
        richer = with_more(best)
        if not richer.criterion < best.criterion:
            break
        best = standardised(richer)
    matrix = best.system.matrix.copy()
    matrix[-count:] *= sizes[:, None]
    return replace(best.system, matrix=matrix, gain=best.system.gain / sizes)


def attached(plant: System, errors: System) -> System:
    """The predictor that adds the disturbance of `of_errors` to the outputs of a system that takes no measurements."""
    m, predictor = errors.states, replace(plant, gain=np.zeros((plant.states, plant.outputs)))
    system = replace(predictor.with_states(0, m), disturbances=m)
    system.matrix[:m, :m], system.matrix[system.states :, :m] = np.vsplit(errors.matrix[:, :m], [m])
    system.gain[:m] = errors.gain
    return system


def apart(fit: Fit) -> Fit:
    """The predictor's plant with a disturbance that only adds to its outputs, as in a model of Box and Jenkins."""
    system, m = fit.system, fit.system.disturbances
    plant = System(
        system.plant_states,
        system.matrix[m:, m:],
        system.directions[:, m:],
        system.curves,
        np.zeros((system.plant_states, 0)),
    )
    alone = started(replace(fit, system=plant), fit.data)
    return started(replace(fit, system=attached(plant, of_errors(alone))), fit.data)


def fading(system: System) -> System:
    """The system with a disturbance that does not grow by itself. No record can show that it would for long."""
    m, matrix = system.disturbances, system.matrix.copy()
    matrix[:m, :m] *= min(LASTING / (pole_radius(matrix[:m, :m]) + SMALL), 1.0)
    return replace(system, matrix=matrix)
