"""The commands of a campaign on a real plant."""

from pathlib import Path
from typing import Any

import click

import gpenv
from gpenv.campaigns import progress
from gpenv.cli import common, goals, printing
from gpenv.cli.common import directory_argument
from gpenv.cli.printing import shown
from gpenv.plants.plant import units_by_name
from gpenv.tables.cells import is_number


@click.command()
@directory_argument
@click.option("--plant", type=common.INPUT_FILE, metavar="TOML", help="The plant's description.")
@click.option(
    "--like", type=click.Path(path_type=Path), metavar="DIR",
    help="The campaign of a similar machine, whose models become the prior.",
)  # fmt: skip
@common.agent_flags
@goals.goal_flags
@goals.over_flag
@common.option_flag
def init(
    directory: Path, plant: Path | None, like: Path | None, agent_name: str | None, options: dict[str, Any],
    **flags: Any,
) -> None:  # fmt: skip
    """Start a campaign on a real plant, in a new directory.

    With --like, the plant is by default that campaign's.
    """
    if plant is not None:
        described = gpenv.Plant.from_toml(plant)
    elif like is not None:
        described = gpenv.Campaign(like).plant
    else:
        raise click.UsageError("Missing option '--plant'.")
    options = common.merged(options, **goals.stated(described, flags))
    gpenv.Campaign.init(directory, described, agent_name, like=like, **options)
    click.echo(f"The campaign is in {directory}. Next: gpenv ask {directory}")


@click.command()
@directory_argument
@goals.at_flag
@click.option("--count", type=int, metavar="N", help="Keep N proposals pending, to be told in any order.")
@click.option(
    "--sheet", is_flag=False, flag_value="", metavar="[CSV]",
    help="Write a run sheet to fill in, which tell --file takes back.  [default: DIR/sheet.csv]",
)  # fmt: skip
@common.class_flags
@common.json_flag
def ask(directory: Path, at: dict[str, str] | None, count: int | None, sheet: str | None, as_json: bool) -> None:
    """Propose the next measurement.

    The proposal stays the same until it is told, or the campaign is amended.
    """
    campaign = gpenv.Campaign(directory)
    path = None if sheet is None else sheet or directory / "sheet.csv"
    answer = campaign.ask(at=common.parsed(campaign.plant, at) if at else None, count=count, sheet=path)
    if as_json:
        return printing.print_json(answer)
    plant = campaign.plant
    if answer["done"]:
        click.echo(f"done: {answer['stop_reason']}")
    elif answer["waiting"]:
        click.echo(f"waiting: {answer['reason']}")
    else:
        for proposal in answer.get("proposals", [answer]):
            _print_proposal(plant, proposal)
    if "sheet" in answer:
        click.echo(f"Fill in {path}. Next: gpenv tell {directory} --file {path}")
    if "reason" in answer and not answer["waiting"]:
        click.echo(answer["reason"])
    if "way_back" in answer:
        _print_way_back(answer["way_back"])


def _print_proposal(plant: gpenv.Plant, proposal: dict[str, Any]) -> None:
    units = units_by_name(plant)
    inputs = {"play": proposal["file"]} if "file" in proposal else shown(proposal["inputs"], units)
    margins = shown(proposal["margins"], {str(limit): units[limit.name] for limit in plant.limits})
    if proposal["nearest_limit"] is not None:
        margins[proposal["nearest_limit"]] += "  (the nearest limit)"
    printing.print_sections(
        {
            f"measurement {proposal['id']}": inputs,
            "predicted": printing.marking_traces(shown(proposal["predicted"], units), plant.layout.traces),
            "margin to each limit": margins,
        }
    )


def _print_way_back(way: list[dict[str, Any]] | None) -> None:
    if way is None:
        return click.echo("No healthy measurements lead back to the safe start within max_step.")
    steps = [" ".join(f"{name}={value}" for name, value in shown(inputs).items()) for inputs in way]
    printing.print_sections({"the way back to the safe start": {f"{k}.": step for k, step in enumerate(steps, 1)}})


@click.command()
@directory_argument
@click.argument("values", nargs=-1, metavar="NAME=VALUE...", callback=common.pairs)
@click.option("--id", type=int, help="The id that ask gave. Telling an id again stores nothing new.")
@click.option("--failed", is_flag=True, help="The measurement failed, so its place is unsafe.")
@click.option("--file", type=common.INPUT_FILE, help="A run sheet with ids, older measurements, or a recording.")
@click.option("--trace", type=common.INPUT_FILE, multiple=True, help="A table with a column for each trace.")
@click.option("--note", default="", metavar="TEXT", help="Words to keep with it, for the page and the report.")
@common.encoding_flag
@common.missing_flag
@common.json_flag
def tell(directory: Path, values: dict[str, str] | None, as_json: bool, **told: Any) -> None:
    """Report what was measured.

    Give each response as NAME=VALUE, and any input that was not reached exactly. Give traces with --trace.
    """

    def number_or_code(text: str) -> float | str:
        is_code = text in told["missing"] and not is_number(text)
        return text if is_code else common.number(text)

    campaign = gpenv.Campaign(directory)
    answer = campaign.tell(common.parsed(campaign.plant, values, number_or_code), **told)
    if as_json:
        return printing.print_json(answer)
    what = f"measurement {answer['id']}" if answer["rows"] == 1 else f"{answer['rows']:,} rows, id {answer['id']}"
    remark = f" Failed or over a limit: {answer['violations']}." if answer["violations"] else ""
    if answer["doubted"]:
        remark += f" In doubt until a repeat confirms it: {', '.join(answer['doubted'])}."
    click.echo(f"{'Stored' if answer['new'] else 'Already stored, and counted once'}: {what}.{remark}")


def _ids(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[int]:
    return [click.INT(id, option, context) for text in given for id in text.split(",")]


@click.command()
@directory_argument
@click.option("--plant", type=common.INPUT_FILE, metavar="TOML", help="The plant with other limits, box or responses.")
@click.option("--budget", type=int, help="The new budget, which includes what is already spent.")
@click.option("--delta", type=float, help="The accepted chance of any violation, for the measurements to come.")
@click.option("--discard", multiple=True, callback=_ids, metavar="ID[,ID...]", help="Forget these measurements.")
@click.option("--warning", type=float, help="The shortest change of the inputs that may use up a margin, from now on.")
@goals.goal_flags
@goals.over_flag
@common.class_flags
def amend(directory: Path, **changes: Any) -> None:
    """Change a limit or the goal, go on longer, or drop a bad reading."""
    campaign = gpenv.Campaign(directory)
    plant = gpenv.Plant.from_toml(changes["plant"]) if changes["plant"] else campaign.plant
    campaign.amend(**goals.stated(plant, changes))
    click.echo("Amended. Any proposal is withdrawn: ask again.")


@click.command()
@directory_argument
@common.json_flag
def status(directory: Path, as_json: bool) -> None:
    """Show a campaign's progress."""
    status = gpenv.Campaign(directory).status()
    if as_json:
        return printing.print_json(status)
    stages = status.pop("progress")
    advice = status.pop("advice")
    pending = status.pop("all_pending")
    rows = status | {"pending": ", ".join(map(str, pending)) or None}
    for title, texts in progress.as_texts(stages).items():
        rows[title] = "  ".join(f"{text:>9}" for text in texts)
    printing.print_rows(rows | {"advice": advice})


@click.command()
@directory_argument
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="DIR", help="A new directory.")
@common.class_flags
@common.json_flag
def dump(directory: Path, out: Path, as_json: bool) -> None:
    """Write measurements.csv, and a model file for each response."""
    files = gpenv.Campaign(directory).dump(out)
    if as_json:
        return printing.print_json(files)
    click.echo("\n".join([files["measurements"], *files["models"].values()]))


@click.command()
@directory_argument
@click.option(
    "--out", type=common.OUTPUT_FILE, callback=common.writable, help="The page to write.  [default: DIR/report.html]"
)
@common.class_flags
def report(directory: Path, out: Path | None) -> None:
    """Write an HTML page on a run, a campaign or a study."""
    click.echo(gpenv.write_report(directory, out))
