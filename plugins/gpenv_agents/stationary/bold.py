"""The guards of `safe-opt`, which goes nearer to a limit than `safe-al`, and on a short budget takes longer steps."""

from dataclasses import replace
from typing import Any

from gpenv.safety import SafeSet, Settings

_LONGEST_STEPS = {
    "first_step": 0.003, "quick_growth": 2.5, "warning_used": 0.85, "step_near_limit": 0.5, "flat_step": 0.044,
    "error_used": 0.6, "least_spacing": 0.15, "step": 1.5,
}  # fmt: skip


class BoldSafeSet(SafeSet):
    """An optimum mostly lies at a limit, so it keeps less room to one."""

    settings = Settings(widening=1.2, buffer=0.4, kept=0.2)

    def __init__(self, *arguments: Any, haste: float = 0.0, **terms: Any) -> None:
        """With a `haste` of 0 its steps are those of `safe-al`, and with 1 the longest."""
        usual = vars(self.settings)
        mixed: dict[str, Any] = {
            name: haste * most + (1 - haste) * usual[name] for name, most in _LONGEST_STEPS.items()
        }
        self.settings = replace(self.settings, **mixed)
        super().__init__(*arguments, **terms)
