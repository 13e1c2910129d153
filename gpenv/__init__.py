"""Learn a machine's behaviour from few measurements, without damaging it."""

import importlib
from typing import TYPE_CHECKING, Any

from gpenv import metrics
from gpenv.agents.agent import Agent
from gpenv.agents.making import make_agent
from gpenv.agents.targets import Targets
from gpenv.campaigns import Campaign
from gpenv.dynamics.identification import identify
from gpenv.dynamics.narx import Narx
from gpenv.dynamics.state_space import StateSpace
from gpenv.errors import DivergenceError, GpenvError, GpenvWarning, WaitingError
from gpenv.models import log_target as _log_target  # noqa: F401  (so that `load` knows its tag)
from gpenv.models.choices import WithChoices
from gpenv.models.making import make_model
from gpenv.models.model import Ability, Model
from gpenv.models.model_file import load
from gpenv.models.multi_output import MultiOutput
from gpenv.models.residual import Residual
from gpenv.optima.goal import Goal
from gpenv.plants.env import FunctionEnv, PlantEnv
from gpenv.plants.making import make_env
from gpenv.plants.parts import Choice, Constraint, Input, Response
from gpenv.plants.plant import Plant
from gpenv.registry import register_plugin
from gpenv.registry.hookspecs import hookimpl
from gpenv.registry.loader import register_envs as _register_envs

if TYPE_CHECKING:
    from gpenv import control, kernels, safety
    from gpenv.discovery import Discovery, discover
    from gpenv.dynamics.filters import Filters
    from gpenv.export import export_c, export_fmu, to_casadi
    from gpenv.fitting.comparison import Comparison, compare
    from gpenv.plants.adapting import wrap
    from gpenv.report import write_report
    from gpenv.runs.loop import run
    from gpenv.runs.result import Run, load_run
    from gpenv.runs.scoring import score_safe_set
    from gpenv.safety.shield import Shield
    from gpenv.studies import load_study, study
    from gpenv.studies.crossing import study_table
    from gpenv.studies.result import Study
    from gpenv.studies.table import StudyTable

__all__ = [
    "Ability", "Agent", "Campaign", "Choice", "Comparison", "Constraint", "Discovery", "DivergenceError", "Filters",
    "FunctionEnv", "Goal", "GpenvError", "GpenvWarning", "Input", "Model", "MultiOutput", "Narx", "Plant", "PlantEnv",
    "Residual", "Response", "Run", "Shield", "StateSpace", "Study", "StudyTable", "Targets", "WaitingError",
    "WithChoices", "compare", "control", "discover", "export_c", "export_fmu", "hookimpl", "identify", "kernels",
    "load", "load_run", "load_study", "make_agent", "make_env", "make_model", "metrics", "register_plugin", "run",
    "safety", "score_safe_set", "study", "study_table", "to_casadi", "wrap", "write_report",
]  # fmt: skip

# What a campaign does not need is imported at its first use, since a bench starts a process for each call.
_LATE = {
    "discovery": ("Discovery", "discover"),
    "dynamics.filters": ("Filters",),
    "export": ("export_c", "export_fmu", "to_casadi"),
    "fitting.comparison": ("Comparison", "compare"),
    "plants.adapting": ("wrap",),
    "report": ("write_report",),
    "runs.loop": ("run",),
    "runs.result": ("Run", "load_run"),
    "runs.scoring": ("score_safe_set",),
    "safety.shield": ("Shield",),
    "studies": ("load_study", "study"),
    "studies.crossing": ("study_table",),
    "studies.result": ("Study",),
    "studies.table": ("StudyTable",),
}


def __dir__() -> list[str]:
    return [*__all__, "gest", "sklearn", "testing"]


def __getattr__(name: str) -> Any:
    if name in ("control", "gest", "kernels", "safety", "sklearn", "testing"):
        return importlib.import_module(f"gpenv.{name}")
    for module, names in _LATE.items():
        if name in names:
            return getattr(importlib.import_module(f"gpenv.{module}"), name)
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("gpenv")
    raise AttributeError(f"module 'gpenv' has no attribute {name!r}")


_register_envs()
