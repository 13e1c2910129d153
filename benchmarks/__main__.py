"""Runs benchmarks, and replaces the table above each one's command, in docs/ or in benchmarks/sources/README.md."""

import inspect
import re
from pathlib import Path

import click

from benchmarks import (
    ablation,
    choosing,
    classic,
    control,
    discovery,
    dynamic_safety,
    export,
    forecasting,
    identification,
    machine,
    operators_page,
    optimization,
    practice,
    predictive,
    race,
    real_bench,
    real_tables,
    reinforcement,
    safety,
    sensors,
    shield,
    sparse,
    speed,
    steering,
    tables,
    transient,
    waits,
)
from benchmarks.sources import exploration, survey
from benchmarks.sources import sparse as sparse_sources

BENCHMARKS = {
    "safety": safety.tuned_on,
    "safety-hard": safety.hard,
    "safety-trial": safety.trial,
    "safety-baselines": safety.baselines,
    "ablation": ablation.rules,
    "ablation-practice": ablation.in_practice,
    "widths": safety.widths,
    "cliff": safety.cliff,
    "sensor-faults": sensors.faults,
    "sensors-sound": sensors.sound,
    "optimum": optimization.tuned_on,
    "optimum-trial": optimization.trial,
    "optimum-longer": optimization.longer,
    "optimum-peers": optimization.beside_peers,
    "practice": practice.tuned_on,
    "practice-untuned": practice.untuned,
    "practice-warning": practice.with_true_warning,
    "practice-traces": practice.with_traces,
    "practice-xopt": practice.beside_xopt,
    "pass-or-fail": practice.pass_or_fail,
    "many-inputs": practice.many_inputs,
    "map": optimization.motor_map,
    "front": optimization.fronts,
    "bench-al": real_bench.exploring,
    "bench-opt": real_bench.optimising,
    "classic": classic.classic_agent,
    "valve": transient.valve,
    "valve-steady": dynamic_safety.steady_valve,
    "cstr": dynamic_safety.reactor,
    "dynamic-plants": dynamic_safety.tuned_on,
    "rail": dynamic_safety.rail,
    "dynamic-trial": dynamic_safety.trial,
    "trip": dynamic_safety.no_warning,
    "explored": dynamic_safety.explored,
    "mpc": predictive.tuned_on,
    "mpc-untuned": predictive.untuned,
    "mpc-tclab": predictive.on_tclab,
    "mpc-gain": predictive.changed_gain,
    "mpc-speed": predictive.speed,
    "mpc-scaling": predictive.scaling,
    "shield": shield.dynamic,
    "shield-pi": shield.under_pi,
    "shield-oracle": predictive.shielded_oracle,
    "shield-gymnasium": reinforcement.on_gymnasium,
    "shield-stationary": shield.stationary,
    "shield-speed": shield.speed,
    "ppo": reinforcement.ppo,
    "region": export.region,
    "identify": identification.real,
    "identify-peers": identification.peers,
    "identify-generated": forecasting.generated,
    "identify-short": forecasting.short,
    "identify-simulated": identification.simulated,
    "identify-scaling": identification.scaling,
    "scikit-learn": speed.beside_scikit_learn,
    "waits": waits.commands,
    "limits": waits.limits,
    "seeds": waits.seeds,
    "real-tables": real_tables.defaults,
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
    "power-sizes": steering.by_size,
    "page": operators_page.loading,
    "tables": tables.reading,
    "kin40k": choosing.kin40k,
    "low-dimensional": choosing.low_dimensional,
    "gpytorch": choosing.beside_gpytorch,
    "failings": choosing.failings,
    "extrapolation": choosing.extrapolation,
    "series": discovery.series,
    "deletion": sparse_sources.deletion,
    "em": sparse_sources.selection_by_em,
    "mixture": exploration.mixture,
    "sinc-levels": exploration.sinc,
    "cartpole-levels": exploration.cartpole,
    "structures": survey.structures,
    "terrain": survey.terrain,
    "race": race.to_the_peers_error,
}
GROUPS = {"sources": ["deletion", "em", "mixture", "sinc-levels", "cartpole-levels", "structures", "terrain"]}


def line(cells):
    return f"| {' | '.join(map(str, cells))} |\n"


def publish(name, rows, merge):
    """With `merge`, a row takes the place of the one with the same first cell, and the others stay."""
    command = f"`make benchmarks ONLY={name}`"
    captioned = re.compile(rf"((?:^\|.*\n)+)\n{command} .*\n", re.MULTILINE)
    pages = [*machine.DOCS.rglob("*.md"), machine.SOURCES]
    (page,) = [page for page in pages if captioned.search(page.read_text(encoding="utf-8"))]
    content, lines = page.read_text(encoding="utf-8"), [line(row.values()) for row in rows]
    if merge:
        old = captioned.search(content)[1].splitlines(keepends=True)[2:]
        lines = {each.split("|")[1]: each for each in old + lines}.values()
    table = line(rows[0]) + "|---" * len(rows[0]) + "|\n" + "".join(lines)
    text = f"{table}\n{command} at {machine.commit()}; {machine.description()}.\n"
    page.write_text(captioned.sub(lambda _: text, content), encoding="utf-8")
    click.echo(text)


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice([*BENCHMARKS, *GROUPS]))
@click.option("--data", type=click.Path(exists=True, file_okay=False, path_type=Path), help="The public data sets.")
@click.option("--plants", metavar="A,B", help="Of the long benchmarks, only these plants' rows.")
def main(names, data, plants):
    for name in [member for given in names or BENCHMARKS for member in GROUPS.get(given, [given])]:
        takes = inspect.signature(BENCHMARKS[name]).parameters
        if "data" in takes and data is None:
            click.echo(f"{name}: skipped, because it needs --data\n")
            continue
        try:
            if "plants" in takes:  # these take hours, so each row is kept as it comes
                for row in BENCHMARKS[name](*[data] * ("data" in takes), plants and plants.split(",")):
                    publish(name, [row], merge=True)
            else:
                publish(name, BENCHMARKS[name](*[data] * ("data" in takes)), merge=False)
        except ModuleNotFoundError as error:
            click.echo(f"{name}: skipped, because it needs {error.name}. Run: pip install '.[peers]'\n")


if __name__ == "__main__":
    main()
