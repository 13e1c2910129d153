"""`gpenv study`."""

from pathlib import Path
from typing import Any

import click

import gpenv
from gpenv.cli import common


@click.command()
@click.argument("env_name", metavar="ENV")
@common.agent_flags
@click.option("--runs", type=int, default=100, show_default=True, help="They have the seeds from --seed on.")
@click.option("--jobs", type=int, help="Local processes.  [default: one for each core]")
@click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler, in their place.")
@click.option("--minimize", metavar="NAME", help="Also score the best safe point for this response.")
@click.option("--maximize", metavar="NAME", help="The same, for its largest value.")
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="Keeps each result, so that it can resume.")
@common.plot_flag
@common.option_flag
@common.quiet_flag
@common.json_flag
def study(
    env_name: str, agent_name: str | None, plot: Path | None, options: dict[str, Any], quiet: bool, as_json: bool,
    **flags: Any,
) -> None:  # fmt: skip
    """Measure an agent's risk on a simulated plant, over many seeds.

    ENV is a name from `gpenv list`, a Gymnasium id, or file.py:name.
    """
    try:
        result = gpenv.study(env_name, agent_name, **{"progress": not quiet, **common.merged(options, **flags)})
    except KeyboardInterrupt:
        raise KeyboardInterrupt("The same command goes on from here." if flags["out"] else "") from None
    if plot is not None:
        result.plot(plot)
    if as_json:
        common.print_json(result.summary())
    else:
        click.echo(result)
