"""Each tutorial runs as it is printed, but for smaller budgets, and gives the output that it shows.

With UPDATE=1 it has its own budgets, and the pages get the outputs and the pictures of this run.
"""

import contextlib
import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"
BLOCK = re.compile(r'```(?P<language>\w+)(?: title="(?P<file>.*?)")?\n(?P<content>.*?)```', re.DOTALL)
NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?")
SHORTER = {
    "fuel --budget 35": "fuel --budget 16",
    "speed=2000:3000:5": "speed=2000:2200:5",
    "heat --budget 18": "heat --budget 8",
    "seconds=300": "seconds=30",
    "size=200, sample=300": "size=30, sample=100",
    '"bezier-al", plant, budget=30': '"bezier-al", plant, budget=12',
}


def to_run(page):
    text = page.read_text(encoding="utf-8")
    for own, shorter in () if os.environ.get("UPDATE") else SHORTER.items():
        text = text.replace(own, shorter)
    return text


def printed_by_python(code, names):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(code, names)
    return output.getvalue()


def printed_by_shell(commands):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(["sh", "-ec", commands], env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextlib.contextmanager
def kept_running(command):
    """A block marked as console is a command that goes on in a terminal of its own. It is ready once it prints."""
    with subprocess.Popen([sys.executable, "-m", *command.split()], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
            yield
        finally:
            process.terminate()


def outputs(text, terminals):
    """What was printed since the last block of output, for each such block."""
    names, printed = {}, ""
    for block in BLOCK.finditer(text):
        if block["file"]:
            Path(block["file"]).write_text(block["content"], encoding="utf-8")
        elif block["language"] == "python":
            printed += printed_by_python(block["content"], names)
        elif block["language"] == "sh":
            printed += printed_by_shell(block["content"])
        elif block["language"] == "console":
            terminals.enter_context(kept_running(block["content"]))
        elif block["language"] == "text":
            yield printed
            printed = ""


def wording(output):
    """Figures depend on the processor, and so do the advice and the remark that follow from them."""
    return NUMBER.sub("0", re.sub(r"(?m)^(advice|This point has).*", "", output)).split()


def update(page, found):
    text, remaining = page.read_text(encoding="utf-8"), iter(found)
    text = BLOCK.sub(lambda block: f"```text\n{next(remaining)}```" if block["language"] == "text" else block[0], text)
    page.write_text(text, encoding="utf-8")
    for picture in Path().glob("*.png"):
        shutil.copy(picture, DOCS / "pictures")


@pytest.mark.slow
@pytest.mark.parametrize("page", sorted(DOCS.glob("tutorials/*.md")), ids=lambda page: page.stem)
def test_it_prints_what_it_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with contextlib.ExitStack() as terminals:
        found = list(outputs(to_run(page), terminals))
    if os.environ.get("UPDATE"):
        update(page, found)
    blocks = BLOCK.finditer(page.read_text(encoding="utf-8"))
    shown = [block["content"] for block in blocks if block["language"] == "text"]
    assert all(shown) and list(map(wording, found)) == list(map(wording, shown))
    assert list(Path().glob("*.png"))
