"""A safe region as a C function, which accepts no more than its terms do. Its size is linear in the measurements."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpenv.export import expansions, neighbours
from gpenv.export.points import Centres, Points
from gpenv.export.syntax import DOUBLE, Syntax
from gpenv.guards.points.map_terms import Bound, MapTerms, Region, RegionPart
from gpenv.models.predictor import Feature
from gpenv.numerics import Array

_SLACK = 1e-8  # of the box, and of the start's margin
_ROUNDING = 1e-12  # of a prior variance or of an input's size: thousands of times a double's
_SUM_ROUNDING = 4 * float(np.finfo(float).eps)  # of the sizes of a mean's terms, which Python adds in another order


def _bound(name: str, prefix: str, bound: Bound, table: Points) -> str:
    """The C function `name_holds(u)`. The mean is the model's own, and the std is bounded from above."""
    variance = bound.expansion.variance
    assert variance is not None
    order = neighbours.coarse_to_fine(variance)
    mean = dataclasses.replace(bound.expansion, centres=variance.centres[order], weights=bound.expansion.weights[order])
    d, priors = mean.centres.shape[1], mean.kernel.diagonal(mean.centres)
    places = DOUBLE.array(f"{name}_places", table.places(mean.centres))
    centres = Centres(places, f"double at[{d}], *z = {prefix}_point({name}_places[j], at);")
    return expansions.mean_function(DOUBLE, f"{name}_mean", mean, centres, "double") + DOUBLE.render(
        "bound.c",
        name=name,
        prefix=prefix,
        d=d,
        count=len(order),
        kernel=expansions.kernel_code(DOUBLE, name, *variance.arrays[:2], d),
        searched=neighbours.searched(len(order), d),
        noise=min(neighbours.most_noise(variance) + _ROUNDING * priors.max(), np.finfo(float).max),
        stds=bound.stds,
        slack=_SLACK + _SUM_ROUNDING * priors.max() * abs(mean.weights).sum(),
        rounding=_ROUNDING,
    )


def _arrays(terms: MapTerms, table: Points) -> dict[str, Any]:
    plant = terms.plant
    arrays = {"directions": terms.directions, "heights": terms.heights}
    places = {name: table.places(getattr(terms, name)) for name in ("healthy", "violations", "missing")}
    if terms.slopes.bounds:
        places["known"] = table.places(plant.to_unit(terms.slopes.known))
    errors = _ROUNDING * np.maximum(abs(plant.low), abs(plant.high))  # of a setting that comes back from the unit box
    for k, (slope, room) in enumerate(terms.slopes.bounds):
        slopes = np.broadcast_to(slope, len(plant.inputs))
        arrays |= {f"slopes{k}": slopes, f"room{k}": room - _SLACK * abs(room) - slopes @ errors}
    return arrays | places


def _part(prefix: str, part: RegionPart, centres: Array, features: Sequence[Feature]) -> dict[str, Any]:
    """Most of its points are the responses' `centres` on the unit box, and it stores only the others."""
    plant = part.terms.plant
    ends, is_logarithm = np.array([plant.low, plant.high]), [signal.log for signal in plant.inputs]
    low, high = np.log(ends, out=ends, where=is_logarithm)
    wanted = [Feature(column, is_logarithm=log) for column, log in zip(part.columns, is_logarithm, strict=True)]
    columns = [features.index(feature) for feature in wanted if feature in features]
    shared = (centres[:, columns] - low) / (high - low) if len(columns) == len(low) else np.zeros((0, len(low)))
    table = Points(shared)
    bounds = [_bound(f"{prefix}_bound{k}", prefix, bound, table) for k, bound in enumerate(part.terms.bounds)]
    arrays = _arrays(part.terms, table)
    return {
        "prefix": prefix,
        "terms": part.terms,
        "columns": part.columns,
        "levels": [(column, value, tolerance * (1 - _SLACK)) for column, value, tolerance in part.levels],
        "shared": {"count": len(shared), "width": centres.shape[1], "columns": np.array(columns, np.intp)},
        "bounds": bounds,
        "arrays": arrays | {"origin": low, "widths": high - low, "points": table.rows[len(shared) :]},
    }


def function(syntax: Syntax, name: str, region: Region, centres: Array, features: Sequence[Feature]) -> str:
    """`int name_is_safe(const real *x)`, which computes in double. The C array `centres` has rows of `features`."""
    parts = [_part(f"branch{k}", part, centres, features) for k, part in enumerate(region.parts)]
    return DOUBLE.render("region.c", name=name, given=syntax.real, plant=region.plant, parts=parts, slack=_SLACK)
