"""The command line. A command parses, calls the library and prints."""

import errno
import io
import sys
import warnings
from typing import Any

import click

from gpenv.cli import campaign, choose, control, explore, goals, identify, learn, listing, study
from gpenv.errors import GpenvError

_NO_ROOM = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)


class _Commands(click.Group):
    """A user's mistake is a message and exit status 2, and an interrupt is status 130."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        for stream in (sys.stdout, sys.stderr):  # on Windows a pipe has an old code page, which lacks most letters
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
                return super().invoke(ctx)
        except GpenvError as error:
            click.echo(f"Error: {error}", err=True)
            sys.exit(2)
        except OSError as error:
            if error.errno not in _NO_ROOM:
                raise
            click.echo(f"Error: Cannot write the output: {error.strerror}. Make room, and try again.", err=True)
            sys.stdout = io.StringIO()  # or Python would try the same write again as it ends
            sys.exit(2)
        except KeyboardInterrupt as interrupt:
            click.echo(f"Interrupted. {interrupt}".strip(), err=True)
            sys.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="gpenv")
def main() -> None:
    """Learn a machine's behaviour from few measurements, without damaging it."""


for _command in (
    explore.run, study.study, learn.fit, learn.predict, control.track, control.export, listing.list_, campaign.init,
    campaign.ask, campaign.tell, campaign.amend, campaign.status, campaign.dump, campaign.report, goals.best,
    goals.front, goals.map_, choose.discover, choose.compare, identify.identify,
):  # fmt: skip
    main.add_command(_command)
