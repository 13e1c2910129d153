"""Safety as a part to build on: an agent that needs only a score, and the guards that it stands on."""

from gpenv.guards.guard import Guard
from gpenv.guards.outlook import Outlook
from gpenv.guards.safe_set import SafeSet
from gpenv.guards.settings import Settings
from gpenv.safety.guarded_agent import GuardedAgent

__all__ = ["Guard", "GuardedAgent", "Outlook", "SafeSet", "Settings"]
