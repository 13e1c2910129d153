"""Each page's Python and `gpenv` commands run, in order, in an empty folder with a few files."""

import html
import re
import shlex
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pandas
import pytest
from click.testing import CliRunner

import gpenv
from gpenv.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(page for page in ROOT.glob("docs/**/*.md") if page.parent.name != "tutorials")]
SHORTER = {
    r"(runs[ =])100": r"\g<1>2",
    r"(budget[ =])(\d\d\d|[6-9]\d|35)": r"\g<1>12",
    r"range\(\d{4}\)": "range(300)",
    r"steps 500": "steps 50",
    r"track arm": "track arm --seconds 4 --size 3 --option optimize=false",
    r"run valve": "run valve --budget 2",
    r"discover co2.csv": "discover co2.csv --seconds 1",
}
ENGINE = """
safe_start = [2000, 20]
inputs = [{name = "speed", low = 1000, high = 6000}, {name = "load", low = 0, high = 100}]
responses = [{name = "fuel"}, {name = "exhaust", high = 880}]
"""


@pytest.fixture
def files(tmp_path, monkeypatch, random):
    monkeypatch.chdir(tmp_path)
    angle, speed, noise = random.normal(size=(3, 60))
    table = pandas.DataFrame({"angle": angle, "speed": speed, "torque": np.sin(angle) + speed + noise / 10})
    table.assign(y=table.torque.ewm(2).mean()).to_csv("train.csv", index=False)
    for name in ("test.csv", "new.csv"):
        Path(name).write_bytes(Path("train.csv").read_bytes())
    drive = random.normal(size=3400).cumsum() / 30
    for name in ("recording.csv", "second.csv"):
        pandas.DataFrame({"u": drive, "y": random.normal(drive, 0.01)}).to_csv(name, index=False)
    pandas.DataFrame({"year": angle, "co2_ppm": angle + noise}).to_csv("co2.csv", index=False)
    speed, load = 2000 + 500 * speed.clip(-2, 2), 20 + 5 * angle
    speed[:4], load[:4] = 2000, 20
    pandas.DataFrame({"speed": speed, "load": load, "fuel": speed / 1000, "exhaust": 680 + noise}).to_csv(
        "old.csv", index=False
    )
    gpenv.make_model("exact").fit(angle, noise).save("torque.gpenv")
    Path("engine.toml").write_text(ENGINE)
    Path("my_plant.py").write_text("import gpenv\nmake = lambda: gpenv.make_env('engine')\n")


def blocks(page):
    text = page.read_text(encoding="utf-8")
    for long, short in SHORTER.items():
        text = re.sub(long, short, text)
    return re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_its_code_runs(page, files, fresh_registry, monkeypatch):
    monkeypatch.setitem(sys.modules, "page", module := types.ModuleType("page"))
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), vars(module))
        for line in re.findall(r"^gpenv (.*)", code, re.MULTILINE):
            result = CliRunner().invoke(main, shlex.split(line, comments=True))
            assert result.exit_code == 0, (line, result.output)


def test_the_map_of_the_sources_names_files_that_exist():
    text = (ROOT / "benchmarks/sources/README.md").read_text(encoding="utf-8").split("## From the sources")[1]
    paths = [re.sub("^(models|agents)/", r"plugins/gpenv_\1/", path) for path in re.findall(r"`(\S+/\S*)`", text)]
    assert len(paths) > 30 and [path for path in paths if not (ROOT / path).exists()] == []


@pytest.mark.slow
def test_the_built_manual_shows_the_code_of_each_example(tmp_path):
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--strict", "-q", "-d", tmp_path], cwd=ROOT, check=True)
    pages = "".join(page.read_text(encoding="utf-8") for page in tmp_path.rglob("*.html"))
    shown = html.unescape(re.sub("<.*?>", "", pages))
    programs = list(ROOT.glob("examples/*.py"))
    assert programs and [path.name for path in programs if path.read_text(encoding="utf-8").strip() not in shown] == []


def test_the_readmes_links_lead_to_files():
    links = re.findall(r"\]\((?!http)([^)#]+)", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert links and [link for link in links if not (ROOT / link).exists()] == []
