"""Choosing among trials by their held-out free runs."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from gpenv.dynamics.dynamic_model import DynamicModel
from gpenv.dynamics.validation.calibration import fitted_band
from gpenv.dynamics.validation.held_out import Folds, Trial
from gpenv.dynamics.validation.screening import warn_if_useless
from gpenv.errors import GpenvError

_MOST_NEGLECT = 3.0  # the best search gets at most so many times the turns of another


class _Search:
    """A source of trials, with the turns that it has had and the best score that it has given."""

    def __init__(self, trials: Iterator[Trial]) -> None:
        self.trials, self.turns, self.score = trials, 0, math.inf

    def priority(self, best: float) -> float:
        """The search with the lowest goes next. One whose score lags behind the `best` gets fewer turns."""
        if not self.turns:
            return 0.0
        return self.turns * min(self.score / best, _MOST_NEGLECT)


def _in_turn(folds: Folds, sources: Sequence[Iterator[Trial]], deadline: float) -> Iterator[Trial]:
    """Trials from the sources in turn until the deadline, and at least one.

    No clock decides their order, so that a seed repeats it.
    """
    searches, best = [_Search(trials) for trials in sources], math.inf
    while searches and (time.monotonic() < deadline or best == math.inf):
        search = min(searches, key=lambda search: search.priority(best))
        trial = next(search.trials, None)
        if trial is None:
            searches.remove(search)
            continue
        search.turns += 1
        search.score, best = min(search.score, trial.score), min(best, trial.score)
        yield trial
        if trial.score == best and folds.leaves_only_noise(trial):
            return


def chosen(
    folds: Folds, sources: Sequence[Iterator[Trial]], deadlines: tuple[float, float] = (math.inf, math.inf),
    report: Callable[[list[dict[str, Any]]], object] | None = None,
) -> DynamicModel:  # fmt: skip
    """The best trial's model, fitted to all the data, with its band checked and its `candidates` listed.

    `deadlines` are those of the search and of that last fit. `report` gets the candidates after each trial.
    """
    from gpenv.numerics import threads

    best: Trial | None = None
    candidates: list[dict[str, Any]] = []
    search_deadline, fit_deadline = deadlines
    with threads.single_thread, np.errstate(all="ignore"):
        for trial in _in_turn(folds, sources, search_deadline):
            if best is None or trial.score < best.score:
                best = trial
            error = trial.rmse.tolist() if len(trial.rmse) > 1 else float(trial.rmse[0])
            candidates.append({**trial.options, "error": error, "score": trial.score})
            candidates.sort(key=lambda candidate: candidate["score"])
            if report is not None:
                report(candidates)
        if best is None:
            raise GpenvError("No model could be fitted to these recordings. Give longer ones, or fewer signals.")
        band = fitted_band(folds, best)
        model = best.finish(fit_deadline)
    model.band_correction, model.candidates = band, candidates
    if model.inputs:
        warn_if_useless(best.rmse, folds.data, "The inputs may not drive it, or the record may be too short.")
    return model
