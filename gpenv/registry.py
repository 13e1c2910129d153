"""From a name to a model, an agent or an env."""

import hashlib
import importlib.util
import inspect
import pkgutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium

from gpenv import checks
from gpenv.errors import GpenvError, unknown
from gpenv.loader import plugins
from gpenv.plant import Plant
from gpenv.protocols.model import Model

if TYPE_CHECKING:
    from gpenv.protocols.agent import Agent

DEFAULT_AGENTS = {"stationary": "safe-al", "dynamic": "bezier-al"}  # by the kind of plant


def register_plugin(plugin: object) -> None:
    """Adds a module, class or object with `@gpenv.hookimpl` functions, as if it had an entry point."""
    if inspect.ismodule(plugin) or inspect.isclass(plugin):
        name = plugin.__name__ if inspect.ismodule(plugin) else _path_of(plugin)
    else:
        offers = any(hook.startswith("gpenv_register_") for hook in dir(plugin))
        name = _path_of(type(plugin)) + ("" if offers else f" at {id(plugin):#x}")
    if plugin not in plugins().loaded.values() or name in plugins().loaded:
        plugins().add(name, plugin)


def make_model(model: str | type[Model], /, **options: Any) -> Model:
    """A new model, from its name or class. The options are its constructor's keywords."""
    kind = model_class(model)
    checks.options(f"the model {name_of('model', kind)}", kind, options)
    return kind(**options)


def make_agent(agent: "str | type[Agent]", /, plant: Plant, **options: Any) -> "Agent":
    """A new agent for `plant`, from its name or class. An option that only its model takes goes to the model."""
    kind = agent_class(agent)
    own = checks.keywords(kind)
    if "model_options" in own:
        theirs = checks.keywords(model_class(options.get("model") or kind.default_model))
        for name in [name for name in options if name not in own]:
            if name not in theirs:
                raise unknown(f"option of the agent {name_of('agent', kind)} or its model:", name, own[1:] + theirs)
            options["model_options"] = {**(options.get("model_options") or {}), name: options.pop(name)}
    checks.options(f"the agent {name_of('agent', kind)}", kind, options, plant)
    return kind(plant, **options)


def make_env(env: str, /, **options: Any) -> gymnasium.Env[Any, Any]:
    """A new env, from a short name, a Gymnasium id, or "file.py:name" of an env or of what makes one."""
    short_names = plugins().offers("env")
    if is_file(env) and env not in short_names:
        found = _from_file(env)
        made = found(**options) if callable(found) else found
        if not isinstance(made, gymnasium.Env):
            raise GpenvError(f"{env} gives {made!r}. Name an env, or a class or function that makes one.")
        return made
    try:
        return gymnasium.make(short_names.get(env, env), **options)
    except (gymnasium.error.Error, ImportError) as error:
        if env in short_names or env in gymnasium.registry or ":" in env:
            raise GpenvError(f"Cannot make the env {env!r}: {error}") from None
        raise _missing("env", env, [*short_names, *env_ids()]) from None


def env_ids() -> list[str]:
    """The Gymnasium ids that came through entry points."""
    from importlib.metadata import entry_points

    return sorted(entry_points(group="gpenv.envs").names & gymnasium.registry.keys())


def model_class(model: str | type[Model]) -> type[Model]:
    found: type[Model] = _resolve("model", model, Model)
    return found


def agent_class(agent: "str | type[Agent]") -> "type[Agent]":
    from gpenv.protocols.agent import Agent

    found: type[Agent] = _resolve("agent", agent, Agent)
    return found


def name_of(kind: str, cls: type) -> str:
    """The name that a class is registered under, or else its path."""
    for name, target in plugins().offers(kind).items():
        if target is cls or (isinstance(target, str) and _if_imported(target) is cls):
            return name
    return _path_of(cls)


def stored_class(kind: str, name: str, base: type) -> Any:
    """The class that `name_of` gave `name`. A name from a file never causes an import of its own choosing."""
    if name in plugins().offers(kind):
        return _resolve(kind, name, base)
    descendants = [base]
    for cls in descendants:
        descendants += cls.__subclasses__()
    # A script's module has another name when it is run than when it is imported.
    for depth in (0, -1):
        if matches := [cls for cls in descendants if _path_of(cls).split(":")[depth:] == name.split(":")[depth:]]:
            return matches[-1]
    raise GpenvError(
        f"This needs the {kind} {name!r}. Install its plugin, or import its class first "
        f"(on the command line: --{kind} file.py:Class).{_failures()}"
    )


def _path_of(cls: Any) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def _if_imported(path: str) -> Any:
    module, _, name = path.partition(":")
    return getattr(sys.modules.get(module), name, None)


def _resolve(kind: str, wanted: Any, base: type) -> Any:
    offers: Mapping[str, Any] = plugins().offers(kind) if isinstance(wanted, str) else {}
    found = wanted
    if isinstance(wanted, str):
        if wanted not in offers and not is_file(wanted):
            raise _missing(kind, wanted, list(offers))
        found = offers[wanted] if wanted in offers else _from_file(wanted)
    if isinstance(found, str):
        try:
            found = pkgutil.resolve_name(found)
        except Exception as error:
            raise GpenvError(f"The {kind} {wanted!r} cannot be imported from {found}: {error!r}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise GpenvError(f"{wanted!r} is no {kind}. Give a name, or a subclass of gpenv.{base.__name__}.")
    if missing := sorted(getattr(found, "__abstractmethods__", ())):
        raise GpenvError(f"The {kind} {found.__name__} must implement {', '.join(missing)}.")
    return found


def _missing(kind: str, name: str, known: list[str]) -> GpenvError:
    return GpenvError(f"{unknown(kind, name, known)}{_failures()}")


def _failures() -> str:
    return "".join(f" The plugin {name} failed to load: {why}" for name, why in plugins().failed.items())


def is_file(name: str) -> bool:
    """Whether it is a "file.py:name"."""
    return name.rpartition(":")[0].endswith(".py")


def _from_file(reference: str) -> Any:
    file, _, name = reference.rpartition(":")
    path = Path(file).resolve()
    module_name = f"{path.stem}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    if module_name not in sys.modules:
        spec = importlib.util.spec_from_file_location(module_name, path)
        if not path.is_file() or spec is None or spec.loader is None:
            raise GpenvError(f"There is no file {file}. Check its path.")
        sys.modules[module_name] = module = importlib.util.module_from_spec(spec)
        sys.path.append(str(path.parent))  # as for a script: it may import the files beside it
        try:
            spec.loader.exec_module(module)
        except Exception as error:
            del sys.modules[module_name]
            raise GpenvError(f"Running {file} failed: {type(error).__name__}: {error}") from error
    names = vars(sys.modules[module_name])
    if name not in names:
        raise unknown(f"name in {file}:", name, [other for other in names if not other.startswith("_")])
    return names[name]
