"""Pictures and pages of runs, campaigns, studies and envs."""

from pathlib import Path


def write_report(directory: str | Path, out: str | Path | None = None) -> Path:
    """One self-contained HTML page on a run, a campaign or a study: by default report.html in its directory."""
    from gpenv.report import page

    return page.write(Path(directory), Path(directory, "report.html") if out is None else Path(out))
