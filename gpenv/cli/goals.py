"""The flags that state a goal, and the commands that answer one."""

import math
from pathlib import Path
from typing import Any

import click
import numpy as np

import gpenv
from gpenv import disk, tables
from gpenv.cli import common, printing
from gpenv.optima.goal import MOST_CELLS


def _finite(text: str) -> float:
    value = common.number(text)
    if math.isnan(value):
        raise click.BadParameter(f"{text!r} is not a number.")
    return value


def _held(text: str) -> float | list[float | None]:
    """The condition of a --where: one value, or the ends of LOW:HIGH with None for one that is left out."""
    if ":" not in text:
        return _finite(text)
    return [_finite(end) if end.strip() else None for end in text.split(":")]


def _levels(text: str) -> list[float]:
    """The evenly spaced values of an --over, rounded so that 0.3 is not 0.30000000000000004."""
    if text.count(":") != 2:
        raise click.BadParameter(f"{text!r} is not LOW:HIGH:COUNT.")
    low, high, count = map(_finite, text.split(":"))
    if not (count.is_integer() and 1 <= count <= MOST_CELLS) or (count == 1 and low != high):
        raise click.BadParameter(f"The COUNT in {text!r} must be a whole number from 2 to {MOST_CELLS:,}.")
    return [float(f"{value:.15g}") for value in np.linspace(low, high, int(count))]


def _names(_: click.Context, __: click.Parameter, names: tuple[str, ...]) -> str | list[str] | None:
    if not names:
        return None
    return names[0] if len(names) == 1 else list(names)


at_flag = click.option(
    "--at", multiple=True, metavar="NAME=VALUE", callback=common.pairs,
    help="Fix an input. May be repeated.",
)  # fmt: skip
over_flag = click.option(
    "--over", multiple=True, metavar="NAME=LOW:HIGH:COUNT", callback=common.pairs,
    help="An input or a response that a map runs over; for a choice, NAME=A,B. May be repeated.",
)  # fmt: skip


def goal_flags(command: Any) -> Any:
    """Adds --minimize, --maximize and --where."""
    text = "Hold a signal to a value, or to LOW:HIGH with either end left out. May be repeated."
    where = click.option("--where", multiple=True, metavar="NAME=VALUE", callback=common.pairs, help=text)
    command = where(command)
    for flag, size in (("--maximize", "large"), ("--minimize", "small")):
        text = f"A response to make {size}. For a front, name two or three responses in all."
        command = click.option(flag, multiple=True, metavar="NAME", callback=_names, help=text)(command)
    return command


def stated(plant: gpenv.Plant, flags: dict[str, Any]) -> dict[str, Any]:
    """The flags, with values in place of the texts of --at, --where and --over."""
    parsers = {"at": (common.number, str), "where": (_held, str), "over": (_levels, lambda text: text.split(","))}
    return flags | {word: common.parsed(plant, flags[word], *parsers[word]) for word in parsers if word in flags}


def print_best(answer: dict[str, Any], title: str = "inputs") -> None:
    predicted = {name: f"{value:.6g} ± {answer['std'][name]:.2g}" for name, value in answer["predicted"].items()}
    predicted = printing.marking_traces(predicted, answer.get("traces", ()))
    printing.print_sections({title: printing.shown(answer["inputs"]), "predicted": predicted})
    click.echo("This point has been measured." if answer["measured"] else "This point has not been measured.")


def print_table(rows: Any, out: Path | None = None) -> None:
    text = tables.as_text(list(rows), rows.to_numpy())
    if out is None:
        return click.echo(text, nl=False)
    with disk.whole_file(out) as file:
        file.write(text.encode())


def _table_flags(command: Any) -> Any:
    text = "A .csv file to write the table to, in place of printing it."
    out = click.option("--out", type=common.OUTPUT_FILE, callback=common.ending_in([".csv"]), help=text)
    return at_flag(out(common.plot_flag(common.class_flags(command))))


@click.command()
@common.directory_argument
@goal_flags
@at_flag
@common.class_flags
@common.json_flag
def best(directory: Path, as_json: bool, **goal: Any) -> None:
    """Give the best operating point that is held safe.

    Without --minimize or --maximize, the objective is that of the campaign's own goal.
    """
    campaign = gpenv.Campaign(directory)
    answer = campaign.best(**stated(campaign.plant, goal))
    if as_json:
        printing.print_json(answer)
    else:
        print_best(answer)


@click.command()
@common.directory_argument
@goal_flags
@_table_flags
def front(directory: Path, out: Path | None, **goal: Any) -> None:
    """Print the safe trade-offs between responses, as CSV."""
    campaign = gpenv.Campaign(directory)
    print_table(campaign.front(**stated(campaign.plant, goal)), out)


@click.command("map")
@common.directory_argument
@goal_flags
@over_flag
@_table_flags
def map_(directory: Path, out: Path | None, **goal: Any) -> None:
    """Print the best safe setting for each operating point, as CSV.

    A cell in which nothing is held safe has nan.
    """
    campaign = gpenv.Campaign(directory)
    print_table(campaign.map(**stated(campaign.plant, goal)), out)
