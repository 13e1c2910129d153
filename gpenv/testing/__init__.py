"""Checks for a plugin's own tests. Each raises an AssertionError that names every rule that is broken."""

from gpenv.testing.agents import check_agent
from gpenv.testing.envs import check_env
from gpenv.testing.forecasters import check_forecaster
from gpenv.testing.models import check_model

__all__ = ["check_agent", "check_env", "check_forecaster", "check_model"]
