"""The command line. A command parses, calls the library and prints."""

from gpenv.cli.commands import main, program

__all__ = ["main", "program"]
