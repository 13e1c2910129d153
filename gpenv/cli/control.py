"""`gpenv track` and `gpenv export`."""

from pathlib import Path
from typing import Any

import click

import gpenv
from gpenv import checks, registry
from gpenv.cli import common
from gpenv.storage import journal

_EVERY = 3  # rows: the dataset is low-passed, so neighbours say the same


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
    env, options = gpenv.make_env(env_name), common.merged(options, **flags)
    learned = gpenv.MultiOutput(model, **checks.taken_by(registry.model_class(model), progress=not quiet) | options)
    if out is not None:
        journal.claim(out)
    X, Y = (part[::_EVERY] for part in gpenv.control.record(env, seconds, options["seed"]).dataset())
    if not quiet:
        click.echo(f"Learning {Y.shape[1]} torques from {len(Y):,} rows.", err=True)
    learned.fit(X, Y).input_names = [f"{kind}{k + 1}" for kind in ("q", "qd", "qdd") for k in range(Y.shape[1])]
    learned.target_names = [f"tau{k + 1}" for k in range(Y.shape[1])]
    if out is not None:
        learned.save(out / "feedforward.gpenv")
    feedforwards = {"linear": gpenv.control.linear_feedforward(X, Y), "learned": learned}
    comparison = gpenv.control.compare(env, feedforwards, options["seed"] + 1)
    if out is not None:
        comparison.plot(out / "tracking.png")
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
