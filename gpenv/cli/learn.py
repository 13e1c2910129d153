"""`gpenv fit` and `gpenv predict`."""

from pathlib import Path
from typing import Any

import click

import gpenv
from gpenv import tables
from gpenv.cli import common, printing
from gpenv.fitting import tabular
from gpenv.fitting.recipes import EXACT_ROWS


def _lags(text: str) -> int | list[int]:
    try:
        if "," in text:
            return [int(lag) for lag in text.strip(", ").split(",")]
        return int(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is neither a count, such as 5, nor chosen lags, such as 1,2,8.") from None


@click.command()
@click.argument("data", type=common.INPUT_FILE, nargs=-1, required=True)
@common.column_flags
@click.option("--model", help=f"A name, or file.py:Class.  [default: exact up to {EXACT_ROWS:,} rows, else dtc-me]")
@click.option("--choices", metavar="A,B", callback=common.listed, help="Inputs whose numbers are labels with no order.")
@click.option("--size", type=int, help="The most active points of a sparse model.  [default: as needed]")
@click.option("--output-lags", type=_lags, metavar="P", help="Learn from the target's last P rows too, or from 1,2,8.")
@click.option("--input-lags", type=_lags, metavar="Q", help="Learn from the inputs' last Q rows too, or from 0,1,8.")
@common.seed_flag
@click.option("--test", type=common.INPUT_FILE, metavar="DATA", help="A second table, to measure the error on.")
@common.model_out_flag
@common.option_flag
@common.quiet_flag
@common.json_flag
def fit(
    data: tuple[Path, ...], target: str, inputs: list[str] | None, model: str | None, test: Path | None,
    out: Path | None, options: dict[str, Any], encoding: str | None, missing: tuple[str, ...], quiet: bool,
    choices: list[str] | None, as_json: bool, **flags: Any,
) -> None:  # fmt: skip
    """Learn one column from the others, in one table or several.

    With lags the rows are samples in time, each table is a recording, and the errors are those of a free run.
    """
    common.refuse_overwriting(out, *data, test)
    options = common.merged(options, **flags)
    fitted, report = tabular.fit_table(
        data, target, inputs, model, test, options, not quiet, encoding, missing, choices or ()
    )
    if out is not None:
        fitted.save(out)
    if as_json:
        return printing.print_json(report)
    rows = _rows_of(report)
    printing.print_rows(rows if out is None else {**rows, "saved": out})


def _rows_of(report: dict[str, Any]) -> dict[str, str]:
    rows = {
        "model": f"{report['model']}, fitted in {report['seconds']:.1f} s",
        "data": f"{report['rows']:,} rows: {report['target']} from {', '.join(report['inputs'])}",
    }
    if "kernel" in report:
        rows["kernel"] = report["kernel"]
    for name, texts in report.get("choices", {}).items():
        rows[f"choices of {name}"] = ", ".join(texts)
    for role in ("train", "test"):
        if role in report:
            rows |= _error_rows(role, report[role])
    if "cross_validated" in report:
        rows["cross-validated"] = _listed(report["cross_validated"])
    return rows


def _error_rows(role: str, found: dict[str, Any]) -> dict[str, str]:
    """One row of errors for a static model. A dynamic one has a row for a free run, and one for single steps."""
    errors = dict(found)
    one_step = errors.pop("one_step", None)
    if not one_step:
        return {role: _listed(errors)}
    free_run = "diverged" if errors.pop("diverged") else _listed(errors)
    return {f"{role}, free run": free_run, f"{role}, one step": _listed(one_step)}


def _listed(errors: dict[str, float]) -> str:
    return "   ".join(f"{name} {value:.4g}" for name, value in errors.items())


@click.command()
@click.argument("file", type=common.INPUT_FILE)
@click.argument("data", type=common.INPUT_FILE)
@common.class_flag
@common.encoding_flag
@common.missing_flag
@click.option("--noisy", is_flag=True, help="Give the std of a measurement, noise included.")
def predict(file: Path, data: Path, encoding: str | None, missing: tuple[str, ...], noisy: bool) -> None:
    """Print a saved model's mean and std, as CSV.

    There is a row for each row of DATA. Without --noisy, the std is that of the latent function.
    A dynamic model makes a free run from the target's first values, and its std is that of a measurement.
    """
    names, rows = tabular.predict_table(gpenv.load(file), data, encoding, missing, noisy)
    click.echo(tables.as_text(names, rows), nl=False)
