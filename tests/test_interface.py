"""The public interface, as docs/api.md lists it, is what interface.txt says."""

import inspect
import json
import os
import pkgutil
import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from click.testing import CliRunner

import gpenv
from gpenv import checks
from gpenv.agents.making import agent_class
from gpenv.cli import main
from gpenv.models.making import model_class
from gpenv.registry import hookspecs, loader

PINNED = Path(__file__).with_name("interface.txt")
LISTED = re.findall(
    r"::: (\S+)\n(?:(.*)\[(.*)\])?", (Path(__file__).parents[1] / "docs/api.md").read_text(encoding="utf-8")
)
SESSION = """
run sinc --budget 6
run valve --budget 1
study parabola --budget 6 --runs 1 --jobs 1 --minimize loss
fit t.csv --target y --test t.csv
fit t.csv --target y --output-lags 1
identify r.csv --target y --test r.csv --seconds 1e-9 --initial 5
compare t.csv --target y --models exact
discover t.csv --target y --seconds 1e-9
track arm --seconds 4 --size 3 --option optimize=false
tell c --file t.csv
ask c
status c
best c --minimize y
dump c --out d
list
"""
BY_USERS_NAMES = re.compile(r"^(inputs|predicted|margins|std|models(?=\.y$)|summaries|env_ids)\..*")


def signature(thing):
    try:
        parameters = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        return ""
    return str(
        inspect.Signature([p.replace(annotation=p.empty) for p in parameters if p.name != "self" and p.name[0] != "_"])
    )


def python_lines():
    for name, options, members in LISTED:
        called = name not in ("gpenv.hookimpl", "gpenv.Ability") and "merge_init" not in options
        yield name + signature(thing := pkgutil.resolve_name(name)) * called
        for member in filter(None, members.split(", ")):
            assert hasattr(thing, member) or re.search(rf"\b{member}\b.*[:=]", inspect.getsource(thing)), member
            yield f"{name}.{member}{signature(getattr(thing, member, None))}"
    yield from (f"ability {ability}" for ability in gpenv.Ability)
    yield from (f"hook {name}{signature(hook)}" for name, hook in vars(hookspecs).items() if name.startswith("gpenv_"))


def plugin_lines():
    for kind, find in (("model", model_class), ("agent", agent_class)):
        for name, path in loader.plugins().offers(kind).items():
            if str(path).startswith(("gpenv_models", "gpenv_agents")):
                yield f"{kind} {name}: {' '.join(sorted(checks.keywords(find(name))))}"
    for name, id in loader.plugins().offers("env").items():
        if id.startswith("gpenv/"):
            plant = (env := gymnasium.make(id).unwrapped).plant
            options = [option for option in checks.keywords(type(env)) if option != "plant"]
            yield f"env {name} {id}: {' '.join(options)}; {' '.join(plant.input_names + plant.response_names)}"


def keys(value, prefix=""):
    if isinstance(value, dict):
        return {found for key, item in value.items() for found in keys(item, f"{prefix}.{key}")} or {prefix}
    return {found for item in value for found in keys(item, prefix)} | {prefix} if isinstance(value, list) else {prefix}


def command_lines():
    for name, command in main.commands.items():
        yield f"gpenv {name} {' '.join(sorted(flag for parameter in command.params for flag in parameter.opts))}"
    x = np.linspace(0, 1, 20)
    np.savetxt("t.csv", np.column_stack([x, x + np.sin(99 * x) / 50]), delimiter=",", header="x,y", comments="")
    np.savetxt("r.csv", np.sin(np.outer(np.arange(200) ** 2, [0.3, 0.2])), delimiter=",", header="x,y", comments="")
    gpenv.Campaign.init("c", gpenv.Plant([gpenv.Input("x", 0, 1)], [gpenv.Response("y", high=3)], [0.5]), "sobol")
    for line in SESSION.strip().splitlines():
        result = CliRunner().invoke(main, [*line.split(), "--json"])
        found = {BY_USERS_NAMES.sub(r"\1", key[1:]) for key in keys(json.loads(result.stdout))}
        yield from (
            f"json of {' '.join(line.split()[:2])}: {key}" for key in found if not key.endswith(("eight", "star"))
        )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::gpenv.GpenvWarning")
def test_it_is_as_pinned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = sorted({*python_lines(), *plugin_lines(), *command_lines()})
    if os.environ.get("UPDATE"):
        PINNED.write_text("\n".join(lines) + "\n", encoding="utf-8")
    assert lines == PINNED.read_text(encoding="utf-8").splitlines()


def test_the_reference_lists_all_that_is_exported():
    modules = (gpenv, gpenv.kernels, gpenv.metrics, gpenv.control, gpenv.safety, gpenv.testing)
    exported = {f"{m.__name__}.{name}" for m in modules for name in m.__all__ if not inspect.ismodule(getattr(m, name))}
    assert exported | {"gpenv.sklearn.Regressor", "gpenv.gest.Generator"} == {name for name, *_ in LISTED}
