"""Maximum-error selection (Schreiter 2020, 3.26), in blocks.

Adding one row at a time takes a pass over the data for each, and is bound by memory. A round here takes the
rows with the largest errors as candidates, picks a block among them alone, and adds it with matrix products.
"""

from dataclasses import replace

import numpy as np

from gpenv.numerics import Array, Indices, Mask, linalg
from gpenv_models.cross_covariance import CrossCovariance
from gpenv_models.projection import RANK_TOLERANCE, Projection

_GROWTH = 5  # a block is a fifth of the active set so far
_CANDIDATES = 16  # for each place in the block
_MOST_CANDIDATES = 4000  # their covariance matrix is held whole
_SMALL_PIVOT = 1e-5  # of the prior variance


def grow(projection: Projection, size: int, block: int | None, memory: float) -> Projection:
    """Until `size` rows are active, or the kernel matrix runs out of rank. `block` caps the rows in a round."""
    size, kernel = min(size, len(projection.inputs)), projection.prior.kernel
    if len(projection.active) >= size or projection.novelty.max() <= 0:
        return projection
    cross, variances = (
        CrossCovariance(kernel, projection.inputs, size, memory),
        kernel.diagonal(projection.inputs, white=False),
    )
    while (room := size - len(projection.active)) and len(
        eligible := np.flatnonzero(_stable(projection.novelty, variances))
    ):
        count = min(max(len(projection.active) // _GROWTH, 1), room, block or room)
        errors, wanted = projection.errors(cross), min(_CANDIDATES * count, _MOST_CANDIDATES, len(eligible))
        candidates = eligible[np.sort(np.argpartition(-abs(errors[eligible]), wanted - 1)[:wanted])]
        try:
            projection = _add_best(projection, candidates, errors[candidates], count, cross)
        except np.linalg.LinAlgError:  # rounding error has outgrown the noise: this is all the rank there is
            if not len(projection.active):
                raise
            return replace(projection, novelty=np.minimum(projection.novelty, 0.0))
    return projection


def _stable(novelty: Array, variances: Array) -> Mask:
    """The rows that may be picked. A tiny pivot waits until the others are as small, or L⁻¹ would blow up."""
    return np.asarray(novelty > np.clip(0.1 * novelty.max(), 0.0, _SMALL_PIVOT * variances))


def _add_best(
    projection: Projection, candidates: Indices, errors: Array, count: int, cross: CrossCovariance
) -> Projection:
    X = projection.inputs[candidates]
    projected, covariance = projection.project(X), projection.prior.kernel(X, X)
    variances = covariance.diagonal().copy()
    covariance -= linalg.inner(projected, projected)
    picks, columns = _pivot(covariance, variances, errors, count)
    if picks:
        return projection.with_active(candidates[picks], projected[picks], np.tril(columns[:, picks].T), cross)
    novelty = projection.novelty.copy()
    novelty[candidates] = 0.0  # what seemed new in them was rounding error
    return replace(projection, novelty=novelty)


def _pivot(covariance: Array, variances: Array, errors: Array, count: int) -> tuple[list[int], Array]:
    """A Cholesky factorisation that pivots on the largest error, and gives its picks and its columns as rows.

    Each pick corrects the errors of its neighbours, so that they are not picked as well.
    """
    picks: list[int] = []
    columns, left = np.empty((count, len(errors))), covariance.diagonal().copy()
    while len(picks) < count and (stable := _stable(left - RANK_TOLERANCE * variances, variances)).any():
        pick, done = int(np.argmax(np.where(stable, abs(errors), -1.0))), columns[: len(picks)]
        column = (covariance[pick] - np.einsum("i,ij->j", done[:, pick], done)) / np.sqrt(left[pick])
        errors = errors - column * errors[pick] / column[pick]
        left -= column**2
        left[pick], columns[len(picks)] = 0.0, column
        picks.append(pick)
    return picks, columns[: len(picks)]
