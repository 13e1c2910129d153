"""A safe region as a C function."""

from typing import Any

import numpy as np

from gpenv.export import expansions
from gpenv.export.syntax import DOUBLE, Syntax
from gpenv.guards.map_terms import MapTerms, Region, RegionPart
from gpenv.guards.margins import NEARBY
from gpenv.numerics import Array

_SLACK = 1e-8  # of the box, and of the start's margin


def _arrays(terms: MapTerms) -> dict[str, Array]:
    arrays = {name: getattr(terms, name) for name in ("directions", "heights", "healthy", "violations", "missing")}
    for k, (slopes, room) in enumerate(terms.slopes.bounds):
        arrays |= {f"slopes{k}": np.broadcast_to(slopes, len(terms.plant.inputs)), f"room{k}": room}
        arrays["known"] = terms.slopes.known
    for k, bound in enumerate(terms.bounds):
        if bound.stale is not None:
            arrays |= {f"stale{k}": bound.stale, "measured": terms.measured}
    return arrays


def _part(prefix: str, part: RegionPart) -> dict[str, Any]:
    functions = []
    for k, bound in enumerate(part.terms.bounds):
        assert bound.expansion.variance is not None
        functions.append(expansions.mean_function(DOUBLE, f"{prefix}_mean{k}", bound.expansion))
        functions.append(expansions.variance_function(f"{prefix}_variance{k}", bound.expansion.variance))
    return {
        "prefix": prefix,
        "terms": part.terms,
        "columns": part.columns,
        "levels": [(column, value, tolerance * (1 - _SLACK)) for column, value, tolerance in part.levels],
        "definitions": "\n".join(functions),
        "arrays": _arrays(part.terms),
    }


def function(syntax: Syntax, name: str, region: Region) -> str:
    """`int name_is_safe(const real *x)`, which computes in double."""
    parts = [_part(f"branch{k}", part) for k, part in enumerate(region.parts)]
    return DOUBLE.render(
        "region.c", name=name, given=syntax.real, plant=region.plant, parts=parts, slack=_SLACK, nearby=NEARBY
    )
