"""Why a guarded agent cannot go on, in words."""

from statistics import NormalDist

import numpy as np

from gpenv.agents.state import State
from gpenv.guards.points.safe_set import SafeSet
from gpenv.plants.history import History
from gpenv.plants.start import trailing

START_TRIES = 12  # each makes the models a little surer, but more than these seldom help
_PATIENCE = 20  # asks for an input, by when the steps have long grown to the most that is allowed
_LEAST_LEFT = 0.15  # of the start's first margin, under which a drift has all but used it up
_MOST_VIOLATIONS = 2  # in a row at the safe start, since one may be noise

STUCK = (
    "The bench has not changed {}, though it was asked to. If it rounds them, give each its step; a grid may be too "
    "coarse for a step that is known to be safe. Set them more finely, or give a larger warning if the plant allows it."
)


def stuck_inputs(history: History) -> list[str]:
    """The names of the settable inputs that have never moved, though they were often asked to."""
    asked_elsewhere = abs(history.asked - history.inputs) > 0
    is_stuck = (asked_elsewhere.sum(axis=0) >= _PATIENCE) & history.plant.settable
    if is_stuck.any():
        is_stuck &= np.ptp(history.inputs, axis=0) == 0
    return [name for name, stuck in zip(history.plant.input_names, is_stuck, strict=True) if stuck]


def unsafe_start(history: History) -> str | None:
    """The reason to stop if the safe start has just failed, been over a limit twice, or drifted to one. Else None."""
    visits = history.start.visits
    last_failed = np.any(history.labels[visits][-1:] < 0)
    if last_failed or trailing(history.violated_since()[visits]) >= _MOST_VIOLATIONS:
        return (
            "start not safe: the safe start has failed, or is over a limit. Check the plant. If that reading was "
            "wrong, discard it."
        )
    return drifted_start(history)


def drifted_start(history: History) -> str | None:
    """The reason to stop if a drift has all but used up the margin at the safe start. Else None."""
    if not history.drift.shown:
        return None
    first = np.flatnonzero(history.start.visits & history.healthy)[:1]
    margins_then = history.plant.margins(history.responses[first])
    margins_now = history.plant.margins(history.present_responses[first])
    if np.any(margins_now < _LEAST_LEFT * margins_then):
        return f"start not safe: a drift has moved {history.drift}, and the safe start to a limit. Check the plant."
    return None


def no_step(safe_set: SafeSet) -> str:
    """The reason to stop when all tries at the start have shown no safe step."""
    readings = len(safe_set.history.start.rows(START_TRIES))
    if readings < safe_set.settings.start_readings:
        return (
            f"start not measured: {START_TRIES} tries gave {readings} complete readings at the safe start. "
            "Check the sensors, and that the plant reaches that setting."
        )
    return (
        f"no safe point: no step is safe with probability {NormalDist().cdf(safe_set.terms.nu()):.4g}, even after "
        "measuring the start again. Choose a start farther from the limits, average out some noise, or raise delta."
    )


def no_way(state: State) -> str:
    """The reason to stop when the safe start is out of reach."""
    return (
        f"no safe way: from {state.position.tolist()} no healthy measurements lead back to the safe "
        "start within max_step. Take the plant there, and tell the agent of a measurement."
    )


def waiting(state: State) -> str:
    """The reason to wait when nothing is safe at the values that are held, or beside the rest of a batch."""
    held = zip(state.plant.inputs, state.held, strict=True)
    pairs = [(signal, value) for signal, value in held if not np.isnan(value)]
    if not pairs:
        return "Nothing more is known to be safe until a pending measurement is told."
    values = " and ".join(f"{signal.name} = {signal.value(value)!r}" for signal, value in pairs)
    return (
        f"Nothing is known to be safe at {values}, so the agent is waiting. Ask again at values nearer to those "
        "that it has measured. If you know a safe setting there, add it to safe_points, or tell a measurement of it."
    )
