import re
import shutil
import subprocess

import pytest

import gpenv

HOSTILE = "<script>document.title='ran'</script>$"


def text_of(directory):
    return gpenv.write_report(directory).read_text(encoding="utf-8")


@pytest.mark.slow
def test_it_gives_the_verdicts_the_pictures_and_the_error(campaign):
    made = campaign(20)
    page = text_of(made.directory)
    assert "self-check passed" in page and page.count("data:image/png") == 4 and "http" not in page.replace("http-", "")
    assert 1 < float(re.search(r"<td>exhaust</td><td>([\d.]+)</td>", page)[1]) < 10  # the noise is 3
    made.tell(id=(id := made.ask()["id"]), failed=True)
    assert f"self-check failed: the measurement with id {id}" in text_of(made.directory)


def test_an_empty_campaign_and_a_study_have_pages(campaign, tmp_path):
    assert "Nothing has been measured" in text_of(campaign().directory)
    gpenv.study("parabola", "sobol", runs=3, jobs=1, budget=8, out=tmp_path / "study")
    assert "The risk is above the accepted 10.0%" in text_of(tmp_path / "study")
    with pytest.raises(gpenv.GpenvError, match=r"must end in \.html"):
        gpenv.write_report(tmp_path / "study", tmp_path / "study" / "journal.sqlite")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser_a_hostile_name_is_text(tmp_path):
    plant = gpenv.Plant([gpenv.Input(HOSTILE, 0, 1, unit="<b>")], [gpenv.Response("y", high=2)], [0])
    gpenv.run(
        gpenv.FunctionEnv(plant, lambda x: x), gpenv.make_agent("safe-al", plant, budget=10), out=tmp_path / "run"
    )
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", f"--user-data-dir={tmp_path}/profile"]
    command = ["chromium", *flags, "--dump-dom", gpenv.write_report(tmp_path / "run").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=200, check=True).stdout
    assert "<title>gpenv report: run</title>" in dom and "<td>&lt;script&gt;" in dom and "<script" not in dom
