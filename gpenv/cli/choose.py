"""`gpenv discover` and `gpenv compare`."""

from pathlib import Path
from typing import Any

import click

import gpenv
from gpenv.cli import common, printing
from gpenv.fitting import tabular


@click.command()
@common.table_flags
@click.option("--seconds", type=float, default=40.0, show_default=True, help="The search's time budget.")
@click.option("--nested", is_flag=True, help="Let the kernel hold products of sums, which are not multiplied out.")
@common.seed_flag
@common.model_out_flag
@common.plot_flag
@common.quiet_flag
@common.json_flag
def discover(
    seconds: float,
    nested: bool,
    seed: int,
    out: Path | None,
    plot: Path | None,
    quiet: bool,
    as_json: bool,
    **table: Any,
) -> None:
    """Search for a kernel, and describe its components."""
    common.refuse_overwriting(out, table["data"])
    X, y = tabular.frames(**table)["train"]
    found = gpenv.discover(X, y, seconds=seconds, seed=seed, progress=not quiet, nested=nested)
    if out is not None:
        found.model.save(out)
    if plot is not None:
        found.plot(plot)
    if as_json:
        return printing.print_json(found.summary())
    ending = "" if found.finished else " (the time ran out: more --seconds may find a better one)"
    click.echo(f"{found}\n")
    printing.print_rows({"outline": found.outline + ending, "BIC": f"{found.bic:.1f}", "kernel": found.kernel})


@click.command()
@common.table_flags
@click.option(
    "--models", metavar="A,B", callback=common.listed,
    help="The models to compare.  [default: a few that suit the data]",
)  # fmt: skip
@click.option(
    "--test", type=common.INPUT_FILE, metavar="DATA",
    help="A second table, to measure the error on.  [default: a fifth of DATA is held out]",
)  # fmt: skip
@common.seed_flag
@common.plot_flag
@common.option_flag
@common.quiet_flag
@common.json_flag
def compare(
    models: list[str] | None, seed: int, plot: Path | None, options: dict[str, Any], quiet: bool, as_json: bool,
    **table: Any,
) -> None:  # fmt: skip
    """Measure the error, band and time of several models."""
    sets = tabular.frames(**table)
    options = {"progress": not quiet, **common.merged(options, seed=seed)}
    result = gpenv.compare(*sets["train"], models, test=sets.get("test"), **options)
    if plot is not None:
        result.plot(plot)
    if as_json:
        printing.print_json(result.summary())
    else:
        click.echo(result)
