"""Safety as a part to build on: an agent that needs only a score, and the guards that it stands on."""

import importlib
from typing import TYPE_CHECKING, Any

from gpenv.guards.guard import Guard
from gpenv.guards.safe_set import SafeSet
from gpenv.guards.settings import Settings
from gpenv.safety.guarded_agent import GuardedAgent

if TYPE_CHECKING:
    from gpenv.guards.outlook import Outlook

__all__ = ["Guard", "GuardedAgent", "Outlook", "SafeSet", "Settings"]


def __getattr__(name: str) -> Any:
    """A stationary plant needs none of what judges paths."""
    if name == "Outlook":
        return importlib.import_module("gpenv.guards.outlook").Outlook
    raise AttributeError(f"module 'gpenv.safety' has no attribute {name!r}")
