"""A second model of each margin, made to be exact and not cautious. It draws the map, and never chooses a step."""

from typing import NamedTuple

import numpy as np

from gpenv.guards.learners import Learners, sample
from gpenv.kernels import Matern52
from gpenv.models.model import Model
from gpenv.numerics import Array, thinning

_BENDS = (-40, -6, 0.01, 0.8, 2.4)  # see `_warped`
_STRAIGHT = 2  # the index of the bend that leaves the margins nearly as they are
_ROWS = 200  # that choose the bend and the hyperparameters
_FIRST_NOISE_VARIANCE = 0.01


def _warped(margins: Array, bend: float) -> tuple[Array, Array]:
    """Margins of up to 1 under a warp that keeps 0 and 1, and the logarithm of its slope at each.

    A positive bend straightens a response that explodes near its limit, and a negative one a response that levels off.
    """
    if bend > 0:
        return np.expm1(bend * margins) / np.expm1(bend), bend * margins + np.log(bend / np.expm1(bend))
    steepness, whole = -bend, np.log1p(-bend)
    slopes = steepness / whole / (1 + steepness * abs(margins))
    return np.sign(margins) * np.log1p(steepness * abs(margins)) / whole, np.log(slopes)


class _Trial(NamedTuple):
    evidence: float
    place: int  # its bend, as a position in `_BENDS`
    model: Model
    warped: Array


def fitted(learners: Learners, U: Array, margins: Array) -> Model:
    """A model of one margin, under the warp with the most evidence. That lets it place the limit, which stays at 0."""
    known = ~np.isnan(margins)
    U, margins = U[known], margins[known]
    rows, scaled = sample(len(U), _ROWS), margins / max(margins.max(), 1.0)

    def tried(place: int, earlier: Model | None) -> _Trial:
        warped, log_slopes = _warped(scaled, _BENDS[place])
        first = {"kernel": Matern52(np.ones(U.shape[1]), 1.0), "noise_variance": _FIRST_NOISE_VARIANCE}
        first = {name: getattr(earlier, name, value) for name, value in first.items()}
        model = learners.learning_from(roughly=True, mean="constant", **first).fit(U[rows], warped[rows])
        return _Trial(model.log_evidence() + np.sum(log_slopes[rows]), place, model, warped)

    # The evidence has one peak over the bends, so it is climbed from the straight one.
    best = tried(_STRAIGHT, None)
    for places in (range(_STRAIGHT + 1, len(_BENDS)), range(_STRAIGHT - 1, -1, -1)):
        if best.place != _STRAIGHT:
            break
        for place in places:
            trial = tried(place, best.model)
            if not trial.evidence > best.evidence:
                break
            best = trial
    return thinning.taught(best.model, int(rows.sum()), U[~rows], best.warped[~rows])
