"""What a command shows while the user waits."""

import contextlib
import logging
import sys
from collections.abc import Iterator

import click

import gpenv

SHOWS_PROGRESS = "gpenv.shows_progress"  # in the context's `meta`: whether a command with --quiet was run without it


class _Notice(logging.Handler):
    def __init__(self, context: click.Context) -> None:
        super().__init__()
        self._context = context

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        if self._context.meta.get(SHOWS_PROGRESS, sys.stderr.isatty()):
            tqdm.write(record.getMessage(), sys.stderr)  # above any bar


@contextlib.contextmanager
def telling_of_compilation(context: click.Context) -> Iterator[None]:
    """Shows a notice while Numba compiles, unless the command is quiet."""
    logger, notice = logging.getLogger("gpenv.compiling"), _Notice(context)
    logger.setLevel(logging.INFO)
    logger.addHandler(notice)
    try:
        yield
    finally:
        logger.removeHandler(notice)


class ProgressBar:
    """An observer of a run. It draws on standard error, and remembers the result even of a run that was interrupted."""

    def __init__(self, quiet: bool) -> None:
        from tqdm import tqdm

        self._new_bar, self._quiet, self._violations = tqdm, quiet, 0
        self._bar = None
        self.result: gpenv.Run | None = None

    @gpenv.hookimpl
    def gpenv_run_started(self, agent: gpenv.Agent) -> None:
        unit = "step" if agent.targets is None else "target"
        self._bar = self._new_bar(desc=agent.name, total=agent.budget, unit=unit, disable=self._quiet, mininterval=0.25)

    @gpenv.hookimpl
    def gpenv_step_finished(self, agent: gpenv.Agent, info: dict[str, float]) -> None:
        if self._bar is not None:
            self._violations += bool(info.get("cost"))
            self._bar.set_postfix_str(f"violations {self._violations}", refresh=False)
            self._bar.update(agent.spent - self._bar.n)

    @gpenv.hookimpl
    def gpenv_run_finished(self, result: gpenv.Run) -> None:
        self.result = result
        if self._bar is not None:
            self._bar.close()
