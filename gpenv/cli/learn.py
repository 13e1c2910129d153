"""`gpenv fit` and `gpenv predict`."""

import csv
import sys
from pathlib import Path
from typing import Any

import click

import gpenv
from gpenv import registry, tabular
from gpenv.cli import common
from gpenv.storage import tables

_INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("data", type=_INPUT_FILE)
@click.option("--target", required=True, metavar="COL", help="The column to learn.")
@click.option("--inputs", metavar="A,B", help="The columns to learn it from.  [default: all others]")
@click.option(
    "--model", help=f"A name, or file.py:Class.  [default: exact up to {tabular.EXACT_ROWS:,} rows, else dtc-me]"
)
@click.option("--size", type=int, help="The most active points of a sparse model.  [default: 500]")
@common.seed_flag
@click.option("--test", type=_INPUT_FILE, metavar="DATA", help="A second table, to measure the error on.")
@click.option("--out", type=common.OUTPUT_FILE, callback=common.writable, help="Where to save the model.")
@common.option_flag
@common.json_flag
def fit(
    data: Path, target: str, inputs: str | None, model: str | None, test: Path | None, out: Path | None,
    options: dict[str, Any], as_json: bool, **flags: Any,
) -> None:  # fmt: skip
    """Learn one column of a table from the others."""
    if out is not None and out.exists() and any(out.samefile(table) for table in (data, test) if table):
        raise click.BadParameter(f"{out} holds your data. Name another file.", param_hint="--out")
    names = next(csv.reader([inputs], skipinitialspace=True)) if inputs else None
    fitted, report = tabular.fit_table(data, target, names, model, test, common.merged(options, **flags))
    if out is not None:
        fitted.save(out)
    if as_json:
        return common.print_json(report)
    rows = {
        "model": f"{report['model']}, fitted in {report['seconds']:.1f} s",
        "data": f"{report['rows']:,} rows: {report['target']} from {', '.join(report['inputs'])}",
    }
    for role in [role for role in ("train", "test") if role in report]:
        rows[role] = "   ".join(f"{name} {value:.4g}" for name, value in report[role].items())
    common.print_rows(rows if out is None else {**rows, "saved": out})


@click.command()
@click.argument("file", type=_INPUT_FILE)
@click.argument("data", type=_INPUT_FILE)
@click.option("--model", metavar="file.py:Class", help="The model's class, if it is not an installed plugin.")
def predict(file: Path, data: Path, model: str | None) -> None:
    """Print a saved model's mean and std, as CSV.

    There is a row for each row of DATA. The std is that of the latent function, without the noise.
    """
    if model is not None:
        registry.model_class(model)
    tables.write(sys.stdout, *tabular.predict_table(gpenv.load(file), data))
