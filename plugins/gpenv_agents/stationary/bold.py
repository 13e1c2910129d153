"""The settings of `safe-opt`, which goes nearer to a limit than `safe-al`, and on a short budget takes longer steps."""

from dataclasses import replace
from typing import Any

import numpy as np

import gpenv
from gpenv.safety import Settings

_BRISK: dict[str, Any] = {"least_share": 0.5, "repeat_gaps": (18, 40)}  # more for the best choice, and fewer repeats
_QUIET, _NOISY = 0.06, 0.12  # the std of the readings at the start, as a share of the margin there
_LEAST_ROOM = {"widening": 1.2, "buffer": 0.4, "kept": 0.2}
_LONGEST_STEPS = {
    "first_step": 0.003, "quick_growth": 2.5, "warning_used": 0.85, "step_near_limit": 0.5, "flat_step": 0.044,
    "error_used": 0.6, "least_spacing": 0.15, "step": 1.5,
}  # fmt: skip


def quietness(agent: gpenv.Agent) -> float:
    """1 if the readings at the start are quiet, and 0 if noise would hide the first signs of a limit."""
    history, count = agent.history, Settings().start_readings
    margins = agent.plant.margins(history.responses[history.start.rows(count)])
    if len(margins) < count or not np.all(np.median(margins, axis=0) > 0):
        return 0.0
    noise = np.max(margins.std(axis=0, ddof=1) / np.median(margins, axis=0), initial=0.0)
    return float(np.interp(noise, [_QUIET, _NOISY], [1.0, 0.0]))


def _towards(settings: Settings, boldest: dict[str, float], share: float) -> Settings:
    """The settings, moved by that share of the way to the `boldest` values."""
    mixed: dict[str, Any] = {name: share * most + (1 - share) * vars(settings)[name] for name, most in boldest.items()}
    return replace(settings, **mixed)


def bolder(settings: Settings, nearness: float, haste: float) -> Settings:
    """`nearness` lessens the room that is kept to a limit, and `haste` lengthens the steps. Each goes from 0 to 1.

    What a user has changed in the `settings` stays as it is.
    """
    usual = Settings()
    bold = _towards(_towards(replace(usual, **_BRISK), _LEAST_ROOM, nearness), _LONGEST_STEPS, haste)
    return replace(bold, **{name: value for name, value in vars(settings).items() if value != vars(usual)[name]})
