"""Safety as a part to build on: an agent that needs only a score, and the guards that it stands on."""

import importlib
from typing import TYPE_CHECKING, Any

from gpenv.guards.guard import Guard
from gpenv.guards.points.safe_set import SafeSet
from gpenv.guards.points.settings import Settings
from gpenv.safety.guarded_agent import GuardedAgent

if TYPE_CHECKING:
    from gpenv.guards.paths.outlook import Outlook

__all__ = ["Guard", "GuardedAgent", "Outlook", "SafeSet", "Settings"]


def __getattr__(name: str) -> Any:
    """A stationary plant needs none of what judges paths."""
    if name == "Outlook":
        return importlib.import_module("gpenv.guards.paths.outlook").Outlook
    raise AttributeError(f"module 'gpenv.safety' has no attribute {name!r}")
