"""`gpenv track` and `gpenv export`."""

from pathlib import Path
from typing import Any

import click

import gpenv
from gpenv.cli import common
from gpenv.control.learning import learn_and_compare


@click.command()
@click.argument("env_name", metavar="ENV")
@click.option("--model", default="dtc-me", show_default=True, help="A name, or file.py:Class.")
@click.option("--size", type=int, help="The most active points for each joint.  [default: 500]")
@click.option("--seconds", type=float, default=600, show_default=True, help="Of random motion, to learn from.")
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
        common.print_json({name: comparison.measure(name) for name in measures})
    else:
        click.echo(comparison)


@click.command()
@click.argument("file", type=common.INPUT_FILE)
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), metavar="DIR", help="For the two files."
)
@click.option("--name", default="model", show_default=True, help="Of the files, and the start of each name in C.")
@click.option("--precision", type=click.Choice(["double", "float"]), default="double", show_default=True)
@common.class_flag
def export(file: Path, out: Path, name: str, precision: str) -> None:
    """Write a saved model's mean as C99."""
    click.echo("\n".join(map(str, gpenv.export_c(gpenv.load(file), out, name, precision))))
