"""The settings of `safe-opt`, which goes nearer to a limit than `safe-al`, and on a short budget takes longer steps."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

import gpenv
from gpenv.safety import Settings

_QUIET, _NOISY = 0.06, 0.12  # the std of the readings at the start, as a share of the margin there
_BOLD = Settings(least_share=0.5, repeat_gap=18, is_hurried=True)
_LEAST_ROOM = {"widening": 1.2, "buffer": 0.4, "kept": 0.2}
_LONGEST_STEPS = {
    "first_step": 0.003, "warning_used": 0.85, "step_near_limit": 0.5, "flat_step": 0.044, "error_used": 0.6,
    "least_spacing": 0.15, "step": 1.5,
}  # fmt: skip


def quietness(agent: gpenv.Agent) -> float:
    """1 if the readings at the start are quiet, and 0 if their noise would hide the first signs of a limit."""
    rows = agent.history.start.rows(_BOLD.start_readings)
    margins = agent.plant.margins(agent.history.responses[rows])
    if len(rows) < _BOLD.start_readings or not np.all(np.median(margins, axis=0) > 0):
        return 0.0
    noise = margins.std(axis=0, ddof=1) / np.median(margins, axis=0)
    return float(np.interp(noise.max(initial=0.0), [_QUIET, _NOISY], [1.0, 0.0]))


def _towards(boldest: dict[str, float], share: float) -> dict[str, Any]:
    """The usual settings, moved by that share of the way to the `boldest`."""
    usual = vars(Settings())
    return {name: share * most + (1 - share) * usual[name] for name, most in boldest.items()}


@functools.cache
def bolder(quiet: float, haste: float, pace: float) -> Settings:
    """`quiet` lessens the room to a limit, and with `haste` it lengthens the steps. Both go from 0 to 1.

    `pace` is the warning as a share of the usual one, and at most 1. Steps that a short warning has shortened already
    shrink less towards a limit, or they would get nowhere.
    """
    steps = _towards(_LONGEST_STEPS, quiet * haste)
    steps["step_near_limit"] = min(steps["step_near_limit"] / pace, 1.0)
    return replace(_BOLD, **steps, **_towards(_LEAST_ROOM, quiet))
