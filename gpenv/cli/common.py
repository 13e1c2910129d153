"""The flags that commands share, and the parsing of their values."""

import ast
import csv
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from gpenv.agents.making import agent_class
from gpenv.cli.progress import SHOWS_PROGRESS
from gpenv.models.making import model_class
from gpenv.plants.plant import Plant
from gpenv.tables.cells import typed_number
from gpenv.tables.layout import matching

PLOT_FORMATS = (".png", ".svg", ".pdf")
_WORDS = {"true": True, "false": False, "none": None, "null": None}


def _value(text: str) -> Any:
    """The value of an --option: a word such as true or none, a Python literal, or else the text itself."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return text


def _parse_options(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not key or not equals:
            raise click.BadParameter(f"{pair!r} is not KEY=VALUE.")
        *parents, name = key.split(".")
        level = options
        for parent in parents:
            if isinstance(level, dict):
                level = level.setdefault(parent, {})
        if not isinstance(level, dict) or name in level:
            raise click.BadParameter(f"{key} is given twice.")
        level[name] = _value(text)
    return options


def number(text: str) -> float:
    value = typed_number(text)
    if math.isinf(value):
        raise click.BadParameter(f"{text!r} is not plainly a number. Write it as 1234.5, or nan.")
    return value


def pairs(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str] | None:
    """The texts of NAME=VALUE pairs by their names, or None if none is given."""
    texts: dict[str, str] = {}
    for pair in given:
        name, _equals, text = pair.rpartition("=")
        if not name or name in texts:
            raise click.BadParameter(f"{pair!r} is not NAME=VALUE, or that name is given twice.")
        texts[name] = text
    return texts or None


def parsed(
    plant: Plant, texts: dict[str, str] | None, parse: Callable[[str], Any] = number,
    parse_choice: Callable[[str], Any] = str,
) -> dict[str, Any] | None:  # fmt: skip
    """The values in the texts that `pairs` gave: by `parse_choice` for the plant's choices, and else by `parse`."""
    choices = [choice.name for choice in plant.choices.values()]
    values = {}
    for name, text in (texts or {}).items():
        try:
            values[name] = parse_choice(text) if matching(name, choices) else parse(text)
        except click.BadParameter as error:
            raise click.BadParameter(f"In {f'{name}={text}'!r}: {error.message}") from None
    return values or None


def merged(options: dict[str, Any], **flags: Any) -> dict[str, Any]:
    """The --option pairs, and the flags that were set. One setting given both ways is refused."""
    context = click.get_current_context()
    for name in flags.keys() & options.keys():
        if context.get_parameter_source(name) is not click.core.ParameterSource.DEFAULT:
            raise click.UsageError(f"{name} is given both as --{name} and as --option. Give it once.")
    return {**{name: value for name, value in flags.items() if value is not None}, **options}


def writable(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    """Refuses an output file before the work, not after it."""
    if path is not None and not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise click.BadParameter(f"{path.parent} is not a folder that can be written to.")
    return path


def refuse_overwriting(out: Path | None, *tables: Path | None) -> None:
    """Refuses an output file that is one of the tables which are read."""
    if out is not None and out.exists() and any(out.samefile(table) for table in tables if table):
        raise click.BadParameter(f"{out} holds your data. Name another file.", param_hint="--out")


def listed(_: click.Context, __: click.Parameter, text: str | None) -> list[str] | None:
    """The names in a list such as A,B. A name that holds a comma may be quoted."""
    if not text:
        return None
    names = next(csv.reader([text], skipinitialspace=True))
    return [name.strip() for name in names if name]


def ending_in(suffixes: Sequence[str]) -> Callable[[click.Context, click.Parameter, Path | None], Path | None]:
    """A check that an output file is `writable`, and has one of these suffixes."""

    def check(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
        if path is not None and path.suffix.lower() not in suffixes:
            raise click.BadParameter(f"{path} must end in {', '.join(suffixes)}.")
        return writable(context, parameter, path)

    return check


def _noted_as_quiet(context: click.Context, _: click.Parameter, quiet: bool) -> bool:
    context.meta[SHOWS_PROGRESS] = not quiet
    return quiet


INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)

directory_argument = click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
seed_flag = click.option("--seed", type=int, default=0, show_default=True, help="The seed of all randomness.")
quiet_flag = click.option("--quiet", is_flag=True, callback=_noted_as_quiet, help="Show no progress bar.")
class_flag = click.option(
    "--model", metavar="file.py:Class", expose_value=False, callback=lambda _, __, name: name and model_class(name),
    help="The model's class, if it is not an installed plugin.",
)  # fmt: skip
encoding_flag = click.option("--encoding", help="A text table's encoding, such as cp1252 or utf-16.  [default: UTF-8]")
model_out_flag = click.option("--out", type=OUTPUT_FILE, callback=writable, help="Where to save the model.")
missing_flag = click.option(
    "--missing", multiple=True, metavar="VALUE",
    help="A code for a missing value, as in --missing=-999. May be repeated.",
)  # fmt: skip
plot_flag = click.option(
    "--plot", type=OUTPUT_FILE, callback=ending_in(PLOT_FORMATS), help="A .png, .svg or .pdf file for a plot."
)
json_flag = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
option_flag = click.option(
    "--option", "options", multiple=True, metavar="KEY=VALUE", callback=_parse_options,
    help="A further option of the agent or model. May be repeated.",
)  # fmt: skip


def class_flags(command: Any) -> Any:
    """Adds --agent and --model, which import classes that a journal names. A journal itself never causes an import."""
    agent_flag = click.option(
        "--agent", metavar="file.py:Class", expose_value=False, callback=lambda _, __, name: name and agent_class(name),
        help="The agent's class, if it is not an installed plugin.",
    )  # fmt: skip
    return agent_flag(class_flag(command))


def column_flags(command: Any) -> Any:
    """Adds the flags that pick the data from a table."""
    text = "The columns to learn it from.  [default: all others]"
    inputs = click.option("--inputs", metavar="A,B", callback=listed, help=text)
    target = click.option("--target", required=True, metavar="COL", help="The column to learn.")
    return target(inputs(encoding_flag(missing_flag(command))))


def table_flags(command: Any) -> Any:
    """Adds the argument DATA, and the flags that pick the data from that table."""
    return click.argument("data", type=INPUT_FILE)(column_flags(command))


def agent_flags(command: Any) -> Any:
    """Adds --agent, and the flags that set an agent up."""
    text = "A name, or file.py:Class.  [default: safe-al; safe-opt with a goal; bezier-al on a dynamic plant]"
    return click.option("--agent", "agent_name", help=text)(setting_flags(command))


def setting_flags(command: Any) -> Any:
    """Adds the flags for the options that most agents take."""
    flags = [
        click.option("--model", help="The agent's model: a name, or file.py:Class.  [default: the agent's]"),
        click.option(
            "--budget", type=int, help="The number of measurements, or of targets on a dynamic plant.  [default: 100]"
        ),
        click.option("--delta", type=float, help="The accepted chance of any violation in a run.  [default: 0.1]"),
        click.option(
            "--warning", type=float,
            help="The shortest change of the inputs, as a share of the box, that may use up a margin.  [default: 0.1]",
        ),
        seed_flag,
    ]  # fmt: skip
    for flag in reversed(flags):
        command = flag(command)
    return command
