"""`gpenv identify`."""

from pathlib import Path
from typing import Any

import click
import numpy as np

from gpenv.cli import common, printing
from gpenv.dynamics.identification import described
from gpenv.fitting.recorded import identify_tables

_SHOWN = 5  # candidates


def _numbers(values: Any, shape: str) -> str:
    return ", ".join(format(value, shape) for value in np.ravel(values))


def _errors(found: dict[str, Any]) -> str:
    if found["diverged"]:
        return "diverged"
    rmse, in_band = (found.get(f"{name}_of_each", found[name]) for name in ("rmse", "in_band"))
    return f"rmse {_numbers(rmse, '.4g')}   in the 95% band {_numbers(in_band, '.1%')}"


def _pole(real: float, imaginary: float) -> str:
    return f"{real:.4g} ± {imaginary:.3g}i" if imaginary else f"{real:.4g}"


def _dynamics(report: dict[str, Any]) -> dict[str, str]:
    """The rows of the poles, of each pair of an input and an output, and of the residuals."""
    unit, rows = "s" if report["dt"] else "samples", {}
    if report["dt"]:
        rows["sample time"] = f"{report['dt']:g} s"
    poles = ", ".join(_pole(*pole) for pole in report["poles"] if pole[1] >= 0) or "none"
    rows["poles"] = f"{poles}   {'stable' if report['stable'] else 'not stable'}"
    for target, gains, dead_times in zip(report["targets"], report["gains"], report["dead_times"], strict=True):
        for name, gain, dead_time in zip(report["inputs"], gains, dead_times, strict=True):
            steady = f"gain {gain:.4g}   " if report["stable"] else ""
            rows[f"{name} to {target}"] = (
                "no effect" if np.isnan(dead_time) else f"{steady}dead time {dead_time:g} {unit}"
            )
    rmse, correlation = report["residuals"].values()
    return rows | {"residuals": f"rmse {_numbers(rmse, '.4g')}   autocorrelation {_numbers(correlation, '.2f')}"}


@click.command()
@click.argument("data", type=common.INPUT_FILE, nargs=-1, required=True)
@click.option(
    "--target", "targets", required=True, metavar="Y[,Y2]", callback=common.listed, help="The columns of the outputs."
)
@click.option(
    "--inputs", metavar="A,B", callback=common.listed,
    help="The columns of the inputs.  [default: all others but the time]",
)  # fmt: skip
@common.encoding_flag
@common.missing_flag
@click.option("--test", type=common.INPUT_FILE, metavar="DATA", help="A second recording, to measure the error on.")
@click.option(
    "--initial", type=int, default=50, show_default=True, metavar="N",
    help="The number of first rows that set the state of a free run.",
)  # fmt: skip
@click.option("--seconds", type=float, default=120, show_default=True, help="The search's time budget.")
@click.option("--dt", type=float, metavar="SECONDS", help="The sample time, if the tables have no clock.")
@common.seed_flag
@common.model_out_flag
@common.plot_flag
@click.option(
    "--report", "picture", type=common.OUTPUT_FILE, callback=common.ending_in(common.PLOT_FORMATS),
    help="A .png, .svg or .pdf file for the step responses, the poles and the residuals.",
)  # fmt: skip
@common.quiet_flag
@common.json_flag
def identify(
    data: tuple[Path, ...], targets: list[str] | None, test: Path | None, out: Path | None, quiet: bool, as_json: bool,
    **options: Any,
) -> None:  # fmt: skip
    """Find a dynamic model of recordings, with no lags to choose.

    Each table is a recording, with a row for each sample. The residuals are the errors one step ahead.
    """
    if not targets:
        raise click.BadParameter("Name at least one column.", param_hint="--target")
    common.refuse_overwriting(out, *data, test)
    model, report = identify_tables(data, targets, test=test, progress=not quiet, **options)
    if out is not None:
        model.save(out)
    if as_json:
        return printing.print_json(report)
    drivers = ", ".join(report["inputs"]) or "its own past"
    rows = {
        "model": f"{described(report['chosen'])}, found in {report['seconds']:.0f} s",
        "data": f"{report['rows']:,} rows: {', '.join(report['targets'])} from {drivers}",
        **_dynamics(report),
        **{f"{role}, free run": _errors(report[role]) for role in ("train", "test") if role in report},
    }
    printing.print_rows(rows if out is None else {**rows, "saved": out})
    click.echo(f"\nheld-out rmse of the best of {len(report['candidates'])} candidates")
    for candidate in report["candidates"][:_SHOWN]:
        click.echo(f"  {_numbers(candidate['error'], '<9.4g')}  {described(candidate)}")
