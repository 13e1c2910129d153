"""`gpenv discover` and `gpenv compare`."""

from pathlib import Path
from typing import Any

import click

import gpenv
from gpenv.cli import common
from gpenv.fitting import tabular


@click.command()
@common.table_flags
@click.option("--seconds", type=float, default=40.0, show_default=True, help="The search's time budget.")
@click.option("--nested", is_flag=True, help="Keep products of sums.")
@common.seed_flag
@click.option("--out", type=common.OUTPUT_FILE, callback=common.writable, help="Where to save the model.")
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
    common.spare(out, table["data"])
    found = gpenv.discover(
        *tabular.frames(**table)["train"], seconds=seconds, seed=seed, progress=not quiet, nested=nested
    )
    if out is not None:
        found.model.save(out)
    if plot is not None:
        found.plot(plot)
    if as_json:
        return common.print_json(found.summary())
    ending = "" if found.finished else " (the time ran out: more --seconds may find a better one)"
    click.echo(f"{found}\n")
    common.print_rows({"outline": found.outline + ending, "BIC": f"{found.bic:.1f}", "kernel": found.kernel})


@click.command()
@common.table_flags
@click.option("--models", metavar="A,B", callback=common.listed, help="[default: a few that suit the data]")
@click.option("--test", type=common.INPUT_FILE, metavar="DATA", help="[default: a fifth of DATA is held out]")
@common.seed_flag
@common.plot_flag
@common.option_flag
@common.quiet_flag
@common.json_flag
def compare(
    models: list[str] | None, seed: int, plot: Path | None, options: dict[str, Any], quiet: bool, as_json: bool,
    **table: Any,
) -> None:  # fmt: skip
    """Measure the error, the calibration and the time of several models."""
    sets, options = tabular.frames(**table), {"progress": not quiet, **common.merged(options, seed=seed)}
    result = gpenv.compare(*sets["train"], models, test=sets.get("test"), **options)
    if plot is not None:
        result.plot(plot)
    common.print_json(result.summary()) if as_json else click.echo(result)
