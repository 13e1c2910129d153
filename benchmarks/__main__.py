"""Runs benchmarks, and puts each one's table between its two marks in docs/."""

import inspect
import re
from pathlib import Path

import click

from benchmarks import (
    campaign,
    choosing,
    classic,
    control,
    discovery,
    identification,
    machine,
    race,
    safety,
    sparse,
    speed,
    steering,
    transient,
)

BENCHMARKS = {
    "safety": safety.tuned_on,
    "safety-held-out": safety.held_out,
    "safety-dynamic": safety.dynamic,
    "cliff": safety.cliff,
    "proposals": safety.proposals,
    "classic": classic.classic_agent,
    "valve": transient.valve,
    "dynamic-plants": transient.other_plants,
    "silverbox": identification.silverbox,
    "tanks": identification.tanks,
    "scikit-learn": speed.beside_scikit_learn,
    "selection": sparse.selection,
    "scaling": sparse.scaling,
    "online": sparse.online,
    "accuracy": sparse.accuracy,
    "criteria": sparse.criteria,
    "evidence": race.evidence,
    "prediction": race.prediction,
    "tracking": control.tracking,
    "payload": control.payload,
    "latency": control.latency,
    "simulators": control.simulators,
    "power": steering.power,
    "campaign": campaign.campaign,
    "tables": campaign.tables,
    "kin40k": choosing.kin40k,
    "low-dimensional": choosing.low_dimensional,
    "gpytorch": choosing.beside_gpytorch,
    "failings": choosing.failings,
    "extrapolation": choosing.extrapolation,
    "series": discovery.series,
    "structures": discovery.structures,
    "race": race.to_the_peers_error,
}


def table(rows):
    lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def publish(name, text):
    marks = re.compile(rf"(<!-- benchmark {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    (page,) = [page for page in machine.DOCS.glob("*.md") if marks.search(page.read_text(encoding="utf-8"))]
    content = marks.sub(lambda found: found[1] + text + found[2], page.read_text(encoding="utf-8"))
    page.write_text(content, encoding="utf-8")


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
@click.option("--data", type=click.Path(exists=True, file_okay=False, path_type=Path), help="The public data sets.")
def main(names, data):
    for name in names or BENCHMARKS:
        needs_data = "data" in inspect.signature(BENCHMARKS[name]).parameters
        if needs_data and data is None:
            click.echo(f"{name}: skipped, because it needs --data\n")
            continue
        try:
            rows = BENCHMARKS[name](data) if needs_data else BENCHMARKS[name]()
        except ModuleNotFoundError as error:
            click.echo(f"{name}: skipped, because it needs {error.name}. Run: pip install '.[peers]'\n")
            continue
        text = f"\n{table(rows)}\nFrom `make benchmarks ONLY={name}`, on {machine.description()}.\n"
        click.echo(f"{name}:\n{text}")
        publish(name, text)


if __name__ == "__main__":
    main()
