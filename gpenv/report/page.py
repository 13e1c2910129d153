"""Writing a report as one HTML page."""

from pathlib import Path

import jinja2

from gpenv import disk
from gpenv.errors import GpenvError
from gpenv.report.campaign_page import of_campaign
from gpenv.report.study_page import of_study
from gpenv.runs import journal
from gpenv.studies.result import Study


def write_report(directory: str | Path, out: str | Path | None = None) -> Path:
    """One self-contained HTML page on a run, a campaign or a study: by default report.html in its directory."""
    directory = Path(directory)
    path = directory / "report.html" if out is None else Path(out)
    events = journal.read(directory)
    if path.suffix.lower() not in (".html", ".htm"):
        raise GpenvError(f"{path} must end in .html.")
    verdicts, sections = of_study(Study(events)) if events[0].kind == "study" else of_campaign(events, directory)
    pages = jinja2.Environment(loader=jinja2.PackageLoader("gpenv.report", "."), autoescape=True)
    text = pages.get_template("page.html").render(title=directory.resolve().name, verdicts=verdicts, sections=sections)
    with disk.whole_file(path) as file:
        file.write(text.encode(errors="replace"))
    return path
