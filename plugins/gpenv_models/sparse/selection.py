"""Greedy insertion, in blocks.

Adding one row at a time takes a pass over the data for each, and is bound by memory. A round here takes the rows with
the best scores as candidates, picks a block among them alone, and adds it with matrix products.
"""

import bisect
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gpenv.kernels import Expansion, Mean
from gpenv.numerics import Indices
from gpenv_models.sparse import criteria
from gpenv_models.sparse.candidates import Candidates, MeasuredCandidates, Remaining, TooCostly
from gpenv_models.sparse.cross_covariance import CrossCovariance
from gpenv_models.sparse.projection import Projection
from gpenv_models.sparse.rows import Rows

_GROWTH = 5  # a block is a fifth of the active set so far
_BEST, _RANDOM = 16, 3  # candidates for each place in the block: the best ones, or random ones for a costly criterion
_SOME = 20  # rows for each active one, that the first half is selected from
_STAGES = (0.66, 0.82, 1.0)  # of the size, each after a pass over all rows
_WORST = 2  # rows for each active one, that such a pass adds to the sample
EVERY_ROW = slice(None)
_MOST_BLOCK, _MOST_CANDIDATES = 250, 1500  # the candidates' covariance matrix is computed whole


@dataclass(frozen=True)
class Selection:
    criterion: criteria.Criterion
    memory: float
    block: int | None = None  # the most rows in a round
    candidates: int = 59  # the fewest that a costly criterion sees
    error: float = 0.0  # the RMSE to stop at

    def grow(
        self, projection: Projection, size: int, random: np.random.Generator, among: Indices | slice = EVERY_ROW,
        report: Callable[[int], object] = lambda _: None,
    ) -> Projection:  # fmt: skip
        """Until `size` rows are active, the error is met, or the kernel matrix runs out of rank."""
        first, size = len(projection.active), min(size, projection.rows.count)
        cross = CrossCovariance(projection.prior.kernel, projection.rows.inputs, size, self.memory)
        remaining = Remaining(projection, among, cross, random)
        some = _SOME * (size + 100)
        if not first and among is EVERY_ROW and self.block is None and projection.rows.count > 4 * some:
            start = self._of_some(projection, size, some, random, report)
            projection, explained = projection.with_active(start.active, start.factor[:, :0], start.factor, cross)
            remaining.advance(projection, explained)
        while (room := size - len(projection.active)) > 0 and not self._met(projection):
            if not len(eligible := remaining.eligible):
                break
            count = min(max(len(projection.active) // _GROWTH, 1), _MOST_BLOCK)
            count = min(room if room < 1.5 * count else count, self.block or room)
            candidates = self._candidates(remaining, eligible, count, cross, random)
            while len(candidates.picks) < count and (stable := candidates.stable).any():
                candidates.pick(int(np.argmax(np.where(stable, criteria.scores(self.criterion, candidates), -np.inf))))
            picks = candidates.places[candidates.picks]
            if len(picks):
                below = candidates.projected[candidates.picks]
                try:
                    projection, explained = projection.with_active(
                        remaining.places(picks), below, candidates.corner, cross
                    )
                except np.linalg.LinAlgError:  # rounding error has outgrown the noise: this is all the rank there is
                    if not len(projection.active):
                        raise
                    break
                remaining.advance(projection, explained)
                report(len(picks))
            remaining.novelty[picks if len(picks) else candidates.places] = 0.0  # what is left is rounding error
        if self._met(projection):
            sizes = range(first, len(projection.active) + 1)
            return projection.leading(
                sizes[bisect.bisect(sizes, False, key=lambda m: self._met(projection.leading(m)))]
            )
        return projection

    def _of_some(
        self, empty: Projection, size: int, count: int, random: np.random.Generator, report: Callable[[int], object]
    ) -> Projection:
        """Most rounds select the first half. Of very many rows a sample is enough for that.

        By the largest errors it selects the rest too, from the rows that a pass over all shows to be the worst.
        """
        places, rows = np.sort(random.choice(empty.rows.count, count, replace=False)), empty.rows
        some = Rows.of(rows.inputs[places], rows.residuals[places], rows.noise[places])
        start = self.grow(replace(empty, rows=some), size // 2, random, slice(0, None), report)
        by_errors = self.criterion is criteria.maximum_error and not self.error
        for share in _STAGES if by_errors else ():
            fitted = Expansion(start.centres, start.weights, start.prior.kernel, Mean())
            errors, most = abs(rows.residuals - fitted(rows.inputs)), min(_WORST * size, rows.count - 1)
            worst = np.argpartition(-errors, most)[:most]
            new = np.setdiff1d(worst, places)
            start = start.with_rows(rows.inputs[new], rows.residuals[new] + start.prior.mean(rows.inputs[new]))
            places = np.append(places, new)
            start = self.grow(start, round(share * size), random, np.flatnonzero(np.isin(places, worst)), report)
        return replace(start, active=places[start.active])

    def _met(self, projection: Projection) -> bool:
        return self.error > 0 and projection.rmse <= self.error

    def _candidates(
        self, remaining: Remaining, eligible: Indices, count: int, cross: CrossCovariance, random: np.random.Generator
    ) -> Candidates:
        try:
            scores = criteria.scores(self.criterion, remaining)[eligible]
        except TooCostly:
            wanted = min(self.candidates + _RANDOM * (count - 1), len(eligible))
            return MeasuredCandidates(remaining, np.sort(random.choice(eligible, wanted, replace=False)), count, cross)
        wanted = min(_BEST * count, _MOST_CANDIDATES, len(eligible))
        return Candidates(remaining, eligible[np.sort(np.argpartition(-scores, wanted - 1)[:wanted])], count)
