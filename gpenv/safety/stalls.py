"""Why a guarded agent cannot go on, in words."""

from statistics import NormalDist

import numpy as np

from gpenv.agents.state import State
from gpenv.guards.safe_set import SafeSet
from gpenv.plants.history import History
from gpenv.plants.start import trailing

_PATIENCE = 20  # asks for an input, by when the steps have long grown to the most that is allowed
_LEAST_LEFT = 0.15  # of the start's first margin, under which a drift has all but used it up

STUCK = (
    "The bench has not changed {}, though it was asked to. If it rounds them, give each its step; a grid may be too "
    "coarse for a step that is known to be safe. Set them more finely, or give a larger warning if the plant allows it."
)


def stuck_inputs(history: History) -> list[str]:
    """Those that can be set and have never moved, though they were often asked to."""
    asked_elsewhere = abs(history.asked - history.inputs) > 0
    is_stuck = (asked_elsewhere.sum(axis=0) >= _PATIENCE) & history.plant.settable
    if is_stuck.any():
        is_stuck &= np.ptp(history.inputs, axis=0) == 0
    return [name for name, stuck in zip(history.plant.input_names, is_stuck, strict=True) if stuck]


def unsafe_start(history: History) -> str | None:
    """If the last measurement there failed, the last two were over a limit, or a drift is about to take it there."""
    visits = history.start.visits
    if np.any(history.labels[visits][-1:] < 0) or trailing(history.violated_since()[visits]) >= 2:
        return (
            "start not safe: the safe start has failed, or is over a limit. Check the plant. If that reading was "
            "wrong, discard it."
        )
    return drifted_start(history)


def drifted_start(history: History) -> str | None:
    """If a drift has all but used up the margin at the safe start."""
    if not history.drift.shown:
        return None
    plant, rows = history.plant, np.flatnonzero(history.start.visits & history.healthy)[:1]
    if np.any(plant.margins(history.present_responses[rows]) < _LEAST_LEFT * plant.margins(history.responses[rows])):
        return f"start not safe: a drift has moved {history.drift}, and the safe start to a limit. Check the plant."
    return None


def no_step(safe_set: SafeSet) -> str:
    """After all tries at the start."""
    tries = safe_set.settings.start_tries
    readings = len(safe_set.history.start.rows(tries))
    if readings < safe_set.settings.start_readings:
        return (
            f"start not measured: {tries} tries gave {readings} complete readings at the safe start. "
            "Check the sensors, and that the plant reaches that setting."
        )
    return (
        f"no safe point: no step is safe with probability {NormalDist().cdf(safe_set.nu):.4g}, even after "
        "measuring the start again. Choose a start farther from the limits, average out some noise, or raise delta."
    )


def no_way(state: State) -> str:
    """If the safe start is out of reach."""
    return (
        f"no safe way: from {state.position.tolist()} no healthy measurements lead back to the safe "
        "start within max_step. Take the plant there, and tell the agent of a measurement."
    )


def waiting(state: State) -> str:
    """If nothing is safe at the values that are held, or beside the rest of a batch."""
    pairs = [
        (signal, value) for signal, value in zip(state.plant.inputs, state.held, strict=True) if not np.isnan(value)
    ]
    if not pairs:
        return "Nothing more is known to be safe until a pending measurement is told."
    values = " and ".join(f"{signal.name} = {signal.value(value)!r}" for signal, value in pairs)
    return (
        f"Nothing is known to be safe at {values}, so the agent is waiting. Ask again at values nearer to those "
        "that it has measured. If you know a safe setting there, add it to safe_points, or tell a measurement of it."
    )
