"""Several envs and agents in one table."""

import csv
import json
from functools import partial

import pytest
from click.testing import CliRunner

import gpenv
from gpenv.cli import main

QUICK = {"runs": 2, "jobs": 1, "budget": 8}


@pytest.mark.slow
def test_each_cell_is_the_study_of_its_pair():
    table = gpenv.study_table(["line", "branin"], ["safe-al", "sobol"], **QUICK)
    assert list(table.studies) == [("line", "safe-al"), ("line", "sobol"), ("branin", "safe-al"), ("branin", "sobol")]
    alone, row = gpenv.study("branin", "sobol", **QUICK), table.rows()[3]
    assert table.studies["branin", "sobol"].values("accepted").tolist() == alone.values("accepted").tolist()
    assert row["runs with a violation"] == "2 of 2" and row["risk (95% interval)"] == "100.0% (15.8% to 100.0%)"


def test_an_agent_is_left_out_on_a_plant_that_another_serves():
    table = gpenv.study_table(["line", "valve"], ["safe-al", "ramp"], runs=1, jobs=1, budget=1)
    assert list(table.studies) == [("line", "safe-al"), ("valve", "ramp")]


@pytest.mark.parametrize(
    ("envs", "agents", "message"),
    [(["line", "valve"], ["safe-al"], "serves stationary"), (["line", "lime"], [], "lime"), ("line", [], "a list")],
)
def test_a_mistake_shows_before_any_run(tmp_path, envs, agents, message):
    with pytest.raises(gpenv.GpenvError, match=message):
        gpenv.study_table(envs, agents, **QUICK, out=tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_env_can_have_its_own_budget():
    table = gpenv.study_table(["line", "sinc"], ["sobol"], runs=1, jobs=1, budget=8, own_budget=True)
    assert [row["budget"] for row in table.rows()] == ["60", "8"]


def test_a_name_stays_text_in_every_format(tmp_path):
    name = r"a_b | 5% & $\x$, <i>"
    table = gpenv.study_table({name: partial(gpenv.make_env, "line")}, **QUICK, out=tmp_path / "out")
    for suffix in ("md", "csv", "tex"):
        table.save(tmp_path / f"table.{suffix}")
    table.plot(tmp_path / "risks.png")
    assert r"| a\_b \| 5% & $\\x$, \<i> |" in (tmp_path / "table.md").read_text()
    assert next(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))["env"] == name
    assert r"a\_b \textbar{} 5\% \& \$\textbackslash{}x\$, \textless{}i" in (tmp_path / "table.tex").read_text()


def test_the_command_goes_on_from_what_it_stored(tmp_path):
    def studies(runs):
        words = f"study line branin --runs {runs} --jobs 1 --budget 8 --warning 0.05 --quiet --json --out".split()
        result = CliRunner().invoke(main, [*words, str(tmp_path)], catch_exceptions=False)
        return json.loads(result.stdout)["studies"]

    first, second = studies(1), studies(2)
    assert [(each["env_name"], each["options"]["warning"]) for each in second] == [("line", 0.05), ("branin", 0.05)]
    assert [each["per_run"] for each in first] == [each["per_run"][:1] for each in second]  # with their seconds
