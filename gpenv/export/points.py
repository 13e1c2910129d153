"""Points that several C functions share, so that each is stored once."""

from typing import NamedTuple

import numpy as np

from gpenv.export.syntax import Syntax
from gpenv.numerics import Array, Indices


class Points:
    """A table that begins with the `known` rows, and gains each further one that is asked for."""

    def __init__(self, known: Array) -> None:
        self._rows = list(map(tuple, known.tolist()))
        self._places = {row: place for place, row in enumerate(self._rows)}
        self._width = known.shape[1]

    def places(self, rows: Array) -> Indices:
        """Where each of these rows stands in the table."""
        wanted = list(map(tuple, rows.tolist()))
        for row in wanted:
            if row not in self._places:
                self._places[row] = len(self._rows)
                self._rows.append(row)
        return np.array([self._places[row] for row in wanted], np.intp)

    @property
    def rows(self) -> Array:
        return np.reshape(self._rows, (len(self._rows), self._width))


class Centres(NamedTuple):
    """How a C function finds the centres of its expansion."""

    definitions: str
    fetch: str  # a statement that declares z as centre number j


def in_table(syntax: Syntax, name: str, places: Indices, width: int) -> Centres:
    """Centres at these places of the C array `centres`. Those that follow one another need no list."""
    first = places[0] if len(places) else 0
    if np.array_equal(places, first + np.arange(len(places))):
        return Centres("", f"const {syntax.real} *z = centres + ({first} + j) * {width};")
    fetch = f"const {syntax.real} *z = centres + {name}_places[j] * {width}L;"
    return Centres(syntax.array(f"{name}_places", places), fetch)
