"""The settings of `safe-opt`, which goes nearer to a limit than `safe-al`, and on a short budget takes longer steps."""

import functools
from dataclasses import replace
from typing import Any

from gpenv.safety import Settings

_BOLD = Settings(least_share=0.5, repeat_gap=18, is_hurried=True, widening=1.2, buffer=0.4, kept=0.2)
_LONGEST_STEPS = {
    "first_step": 0.003, "warning_used": 0.85, "step_near_limit": 0.5, "flat_step": 0.044, "error_used": 0.6,
    "least_spacing": 0.15, "step": 1.5,
}  # fmt: skip


@functools.cache
def bolder(haste: float, pace: float) -> Settings:
    """`haste` lengthens the steps, from 0 to 1. `pace` is the warning as a share of the usual one, and at most 1.

    Steps that a short warning has shortened already shrink less towards a limit, or they would get nowhere.
    """
    usual = vars(Settings())
    steps: dict[str, Any] = {name: haste * most + (1 - haste) * usual[name] for name, most in _LONGEST_STEPS.items()}
    steps["step_near_limit"] = min(steps["step_near_limit"] / pace, 1.0)
    return replace(_BOLD, **steps)
