"""`gpenv run`."""

import time
from pathlib import Path
from typing import Any

import click

import gpenv
from gpenv.agents.making import agent_class, default_agent
from gpenv.cli import common, goals, printing
from gpenv.cli.progress import ProgressBar
from gpenv.plants.making import plant_of
from gpenv.runs import answers, scoring

_GOAL = ("minimize", "maximize", "where", "over")


@click.command()
@click.argument("env_name", metavar="ENV")
@common.agent_flags
@goals.goal_flags
@goals.over_flag
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="A new directory for the journal.")
@common.plot_flag
@common.option_flag
@common.quiet_flag
@common.json_flag
def run(
    env_name: str, agent_name: str | None, out: Path | None, plot: Path | None, options: dict[str, Any], quiet: bool,
    as_json: bool, **flags: Any,
) -> None:  # fmt: skip
    """Explore a simulated plant, or with a goal optimise it.

    ENV is a name from `gpenv list`, a Gymnasium id, or file.py:name.
    """
    env = gpenv.make_env(env_name)
    plant = plant_of(env)
    flags = goals.stated(plant, flags)
    options = common.merged(options, **flags)
    kind = agent_class(agent_name or default_agent(plant, options))
    stated = {word: flags[word] for word in _GOAL if flags[word] is not None}
    goal = gpenv.Goal(plant, **stated) if stated else None
    if not kind.takes_goal:  # such an agent explores as usual, and the goal is answered from its models afterwards
        options = {name: value for name, value in options.items() if name not in stated}
    agent = gpenv.make_agent(kind, plant, **options)
    progress, started = ProgressBar(quiet), time.perf_counter()
    try:
        result = gpenv.run(env, agent, options["seed"], out, observers=[progress])
    except KeyboardInterrupt:
        if out is None or progress.result is None:
            raise
        raise KeyboardInterrupt(f"The {progress.result.steps} measurements so far are in {out}.") from None
    summary = {"seconds": time.perf_counter() - started, **scoring.summary(env, agent, result)}
    if plot is not None:
        result.plot(plot)
    goal = goal or answers.own_goal(agent)
    if as_json:
        if goal is not None:
            summary[goal.kind] = _as_json(agent, goal)
        return printing.print_json(summary)
    _print(summary, {"journal": out, "plot": plot})
    if goal is not None and goal.kind == "best":
        goals.print_best(answers.best(agent, **goal.arguments()), "best inputs")
    elif goal is not None:
        goals.print_table(answers.table(agent, goal))


def _as_json(agent: gpenv.Agent, goal: gpenv.Goal) -> Any:
    if goal.kind == "best":
        return answers.best(agent, **goal.arguments())
    return answers.table(agent, goal).to_dict("records")


def _print(summary: dict[str, Any], files: dict[str, Path | None]) -> None:
    rows = {
        "measurements": f"{summary['steps']} in {summary['seconds']:.1f} s",
        "violations": summary["violations"],
        "lowest health": f"{summary['lowest_health']:.3g} (0 is at a limit)",
        "stopped": summary["stop_reason"],
    }
    if score := summary.get("safe_set"):
        rows["safe region"] = (
            f"{score['accepted']:.0%} accepted; {score['wrongly_accepted']:.1%} of what is accepted is unsafe"
        )
    if "plant_time" in summary:
        rows["plant time"] = f"{summary['plant_time']:.4g} s"
    if "targets" in summary:
        rows["targets"] = "{reached} of {targets} reached; {coverage:.0%} of the phase space covered".format(**summary)
    if summary["miscalibrated"]:
        rows["miscalibrated"] = "a measurement was far worse than predicted, so do not rely on delta for this plant"
    printing.print_rows({**rows, **{name: path for name, path in files.items() if path is not None}})
