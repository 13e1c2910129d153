"""Greedy search. Each move is tried briefly on a few rows, and the most promising ones in full."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpenv.discovery.structures import Moves, Structure, is_plain, kernel_of, outline, parameter_count, refilled
from gpenv.errors import GpenvError
from gpenv.models.making import make_model
from gpenv.numerics import Array, threads

_FEW_ROWS, _FEW_STEPS = 250, 12
_FINALISTS, _STEPS = 4, 50
_PATIENCE = 3  # parents in a row with no better child
_CLEAR = 2.0  # the least fall of the BIC that counts


class Fit(NamedTuple):
    structure: Structure
    model: Any
    bic: float

    @property
    def noise(self) -> float:
        return float(self.model.noise_variance)


def _fit(structure: Structure, noise: float | None, X: Array, y: Array, steps: int) -> Fit | None:
    model: Any = make_model("exact", kernel=kernel_of(structure), noise_variance=noise, starts=1, steps=steps)
    try:
        learned = refilled(structure, model.fit(X, y).kernel, X)
    except GpenvError:
        return None
    bic = parameter_count(learned) * math.log(len(X)) - 2 * model.log_evidence()
    return Fit(learned, model, bic) if is_plain(learned, X) else None


def _ranked(starts: list[tuple[Structure, float]], X: Array, y: Array, steps: int, deadline: float) -> list[Fit]:
    """The best of each outline."""
    fits = threads.map_items(lambda s: _fit(s[0], s[1], X, y, steps) if time.monotonic() < deadline else None, starts)
    best = {outline(fit.structure): fit for fit in sorted(filter(None, fits), key=lambda fit: -fit.bic)}
    return sorted(best.values(), key=lambda fit: fit.bic)


def search(
    moves: Moves, X: Array, y: Array, seconds: float, random: np.random.Generator, report: Callable[[Fit], object]
) -> tuple[Fit, bool]:
    """The best fit, and whether the search ended before its time. It goes on from the best that it has not left yet."""
    deadline, few, whole = time.monotonic() + seconds, random.permutation(len(X))[:_FEW_ROWS], True
    if (best := _fit((), None, X, y, _STEPS)) is None:
        raise GpenvError("Not even noise could be fitted to the target. Check its scale.")
    waiting, seen, idle = [best], {outline(()): best.bic}, 0
    while waiting and idle < _PATIENCE and (left := deadline - time.monotonic()) > 0:
        parent = waiting.pop(0)
        following = moves.following(parent.structure, y - parent.model.predict(X), parent.noise)
        starts = [(following[k], parent.noise) for k in random.permutation(len(following))]
        screened = _ranked(starts, X[few], y[few], _FEW_STEPS, deadline - left / 4)
        whole &= time.monotonic() < deadline - left / 4
        fresh = [fit for fit in screened if outline(fit.structure) not in seen][:_FINALISTS]
        fresh += [fit for fit in screened[:2] if outline(fit.structure) in seen]
        idle += 1
        for child in _ranked([(fit.structure, fit.noise) for fit in fresh], X, y, _STEPS, deadline):
            if child.bic < seen.get(name := outline(child.structure), math.inf) - _CLEAR:
                seen[name] = child.bic
                waiting += [child] * (child.bic < parent.bic + 2 * math.log(len(X)))
            simpler = parameter_count(child.structure) < parameter_count(best.structure)
            if child.bic < best.bic - _CLEAR * (not simpler):
                best, idle = child, 0
        waiting.sort(key=lambda fit: fit.bic)
        report(best)
    return best, whole and time.monotonic() < deadline
