"""`gpenv track` and `gpenv export`."""

from pathlib import Path
from typing import Any

import click

import gpenv
from gpenv.cli import common, printing
from gpenv.control.learning import learn_and_compare


@click.command()
@click.argument("env_name", metavar="ENV")
@click.option("--model", default="dtc-me", show_default=True, help="A name, or file.py:Class.")
@click.option("--size", type=int, help="The most active points for each joint.  [default: 500]")
@click.option("--seconds", type=float, default=600, show_default=True, help="The length of the motion to learn from.")
@common.seed_flag
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="A new directory for the model and a plot.")
@common.option_flag
@common.quiet_flag
@common.json_flag
def track(
    env_name: str, model: str, seconds: float, out: Path | None, options: dict[str, Any], quiet: bool, as_json: bool,
    **flags: Any,
) -> None:  # fmt: skip
    """Learn a robot's feed-forward, and compare controllers.

    ENV is `arm`, or an env like it. The robot records a random motion, and then tracks a circle, an eight and a star.
    """
    comparison = learn_and_compare(
        gpenv.make_env(env_name), model, seconds, out, not quiet, common.merged(options, **flags)
    )
    if as_json:
        measures = "tool_rmse", "joint_rmse", "feedforward_share", "latency", "violations"
        printing.print_json({name: comparison.measure(name) for name in measures})
    else:
        click.echo(comparison)


@click.command()
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out", required=True, type=click.Path(path_type=Path), metavar="DIR",
    help="A directory for the C files, or a file NAME.fmu.",
)  # fmt: skip
@click.option("--name", default="model", show_default=True, help="The files' name, and the prefix of each name in C.")
@click.option(
    "--precision", type=click.Choice(["double", "float"]), default="double", show_default=True,
    help="The type of the numbers in C.",
)  # fmt: skip
@click.option("--std", is_flag=True, help="Also export the standard deviation of each output of a static model.")
@click.option(
    "--dt", type=float, metavar="SECONDS", help="For an FMU: the sample time of a model that does not know it."
)
@common.class_flag
def export(file: Path, out: Path, name: str, precision: str, std: bool, dt: float | None) -> None:
    """Write a model as C99 or as an FMU.

    FILE is a saved model, or a campaign's directory. Of a campaign, all responses and the safe region are exported.
    """
    is_fmu = out.suffix.lower() == ".fmu" and not out.is_dir()
    if is_fmu and (name, precision) != ("model", "double"):
        raise click.UsageError("An FMU is named after its file, and is in double. Leave out --name and --precision.")
    if not is_fmu and dt is not None:
        raise click.UsageError("--dt is for an FMU. Leave it out, or give --out NAME.fmu.")
    if not is_fmu and out.is_file():
        raise click.UsageError(f"--out {out} is a file. Give a directory, or a NAME.fmu.")
    model = gpenv.Campaign(file) if file.is_dir() else gpenv.load(file)
    if is_fmu:
        click.echo(gpenv.export_fmu(model, out, dt, std=std))
    else:
        paths = gpenv.export_c(model, out, name, precision, std)
        click.echo("\n".join(map(str, paths)))
