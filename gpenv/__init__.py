"""Learn a machine's behaviour from few measurements, without damaging it."""

import importlib
from typing import TYPE_CHECKING, Any

from gpenv import control, metrics
from gpenv.campaigns import Campaign
from gpenv.comparison import Comparison, compare
from gpenv.discovery import Discovery, discover
from gpenv.dynamics.narx import Narx
from gpenv.env import FunctionEnv, PlantEnv
from gpenv.errors import DivergenceError, GpenvError, GpenvWarning
from gpenv.export import export_c
from gpenv.hookspecs import hookimpl
from gpenv.loader import register_envs as _register_envs
from gpenv.loop import run
from gpenv.multi_output import MultiOutput
from gpenv.plant import Plant
from gpenv.plant_parts import Constraint, Input, Response
from gpenv.protocols.agent import Agent
from gpenv.protocols.model import Ability, Model
from gpenv.protocols.targets import Targets
from gpenv.registry import make_agent, make_env, make_model, register_plugin
from gpenv.report import write_report
from gpenv.result import Run, load_run
from gpenv.scoring import score_safe_set
from gpenv.storage.model_file import load
from gpenv.studies import load_study, study
from gpenv.studies.result import Study

if TYPE_CHECKING:
    from gpenv import kernels
    from gpenv.dynamics.filters import Filters

__all__ = [
    "Ability", "Agent", "Campaign", "Comparison", "Constraint", "Discovery", "DivergenceError", "Filters",
    "FunctionEnv", "GpenvError", "GpenvWarning", "Input", "Model", "MultiOutput", "Narx", "Plant", "PlantEnv",
    "Response", "Run", "Study", "Targets", "compare", "control", "discover", "export_c", "hookimpl", "kernels", "load",
    "load_run", "load_study", "make_agent", "make_env", "make_model", "metrics", "register_plugin", "run",
    "score_safe_set", "study", "write_report",
]  # fmt: skip


def __dir__() -> list[str]:
    return [*__all__, "sklearn", "testing"]


def __getattr__(name: str) -> Any:
    if name in ("kernels", "sklearn", "testing"):  # they load large libraries, as `Filters` does
        return importlib.import_module(f"gpenv.{name}")
    if name == "Filters":
        return importlib.import_module("gpenv.dynamics.filters").Filters
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("gpenv")
    raise AttributeError(f"module 'gpenv' has no attribute {name!r}")


_register_envs()
