"""The commands of a campaign on a real plant."""

from pathlib import Path
from typing import Any

import click

import gpenv
from gpenv.cli import common, goals
from gpenv.cli.common import directory_argument, shown


@click.command()
@directory_argument
@click.option("--plant", required=True, type=common.INPUT_FILE, metavar="TOML", help="The plant's description.")
@common.agent_flags
@goals.goal_flags
@goals.over_flag
@common.option_flag
def init(directory: Path, plant: Path, agent_name: str | None, options: dict[str, Any], **flags: Any) -> None:
    """Start a campaign on a real plant, in a new directory."""
    gpenv.Campaign.init(directory, plant, agent_name, **common.merged(options, **flags))
    click.echo(f"The campaign is in {directory}. Next: gpenv ask {directory}")


@click.command()
@directory_argument
@common.class_flags
@common.json_flag
def ask(directory: Path, as_json: bool) -> None:
    """Give the next measurement; the same one until it is told."""
    answer = gpenv.Campaign(directory).ask()
    if as_json:
        return common.print_json(answer)
    if answer["done"]:
        return click.echo(f"done: {answer['stop_reason']}")
    common.print_sections(
        {
            f"measurement {answer['id']}": {"play": answer["file"]} if "file" in answer else shown(answer["inputs"]),
            "predicted": shown(answer["predicted"]),
            "margin to each limit": shown(answer["margins"]),
        }
    )


@click.command()
@directory_argument
@click.argument("values", nargs=-1, metavar="NAME=VALUE...", callback=common.by_name(common.number))
@click.option("--id", type=int, help="The id that ask gave. The same id twice counts once.")
@click.option("--failed", is_flag=True, help="The measurement failed, so its place is unsafe.")
@click.option("--file", type=common.INPUT_FILE, help="A table of older measurements, or a dynamic plant's recording.")
@common.encoding_flag
@common.missing_flag
@common.json_flag
def tell(directory: Path, as_json: bool, **told: Any) -> None:
    """Report the responses, and any input that was not reached exactly."""
    answer = gpenv.Campaign(directory).tell(**told)
    if as_json:
        return common.print_json(answer)
    what = f"measurement {answer['id']}" if answer["rows"] == 1 else f"{answer['rows']:,} rows, id {answer['id']}"
    remark = f" Failed or over a limit: {answer['violations']}." if answer["violations"] else ""
    click.echo(f"{'Stored' if answer['new'] else 'Already stored, and counted once'}: {what}.{remark}")


@click.command()
@directory_argument
@click.option("--plant", type=common.INPUT_FILE, metavar="TOML", help="The plant with other limits, or another box.")
@click.option("--budget", type=int, help="The new total.")
@click.option("--delta", type=float, help="For the measurements to come.")
@click.option("--discard", type=int, metavar="ID", help="Forget this measurement.")
@common.class_flags
def amend(directory: Path, **changes: Any) -> None:
    """Change a limit, go on longer, or drop a bad reading."""
    gpenv.Campaign(directory).amend(**changes)
    click.echo("Amended. Any proposal is withdrawn: ask again.")


@click.command()
@directory_argument
@common.json_flag
def status(directory: Path, as_json: bool) -> None:
    """Show a campaign's progress."""
    (common.print_json if as_json else common.print_rows)(gpenv.Campaign(directory).status())


@click.command()
@directory_argument
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="DIR", help="A new directory.")
@common.class_flags
@common.json_flag
def dump(directory: Path, out: Path, as_json: bool) -> None:
    """Write measurements.csv, and a model file for each response."""
    files = gpenv.Campaign(directory).dump(out)
    if as_json:
        return common.print_json(files)
    click.echo("\n".join([files["measurements"], *files["models"].values()]))


@click.command()
@directory_argument
@click.option("--out", type=common.OUTPUT_FILE, callback=common.writable, help="[default: DIR/report.html]")
@common.class_flags
def report(directory: Path, out: Path | None) -> None:
    """Write one self-contained HTML page on a run, a campaign or a study."""
    click.echo(gpenv.write_report(directory, out))
