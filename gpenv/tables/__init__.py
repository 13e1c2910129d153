"""Tables of numbers, as people and programs save them. What is ambiguous is refused, not guessed."""

from gpenv.tables.table import Table
from gpenv.tables.writing import as_text

__all__ = ["Table", "as_text"]
