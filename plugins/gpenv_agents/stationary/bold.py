"""The guards of `safe-opt`, whose steps are bolder than those of `safe-al` as far as the budget is short."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import gpenv
from gpenv.safety import SafeSet

_SHORT_FOR_EACH_INPUT, _SHORT_BESIDES = 15, 5  # measurements in a short budget
_BOLDEST = {
    "first_step": 0.003, "quick_growth": 2.5, "warning_used": 0.85, "step_near_limit": 0.5, "flat_step": 0.044,
    "error_used": 0.6, "least_spacing": 0.15, "step": 1.5, "widening": 1.2, "buffer": 0.4, "kept": 0.2,
}  # fmt: skip


class BoldSafeSet(SafeSet):
    """A short run follows one path, so few of its steps lie near a limit, and each may take more of the risk.

    A longer one has more such steps, and its settings go back towards the usual ones in proportion.
    """

    def __init__(self, history: Any, new_model: Callable[..., gpenv.Model], *, budget: int, **terms: Any) -> None:
        short = _SHORT_FOR_EACH_INPUT * len(history.plant.inputs) + _SHORT_BESIDES
        boldness, usual = min(short / budget, 1.0), vars(self.settings)
        mixed: dict[str, Any] = {
            name: boldness * bold + (1 - boldness) * usual[name] for name, bold in _BOLDEST.items()
        }
        self.settings = replace(self.settings, **mixed)
        super().__init__(history, new_model, budget=budget, **terms)
