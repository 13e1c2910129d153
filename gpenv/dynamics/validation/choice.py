"""Choosing among trials by their held-out forecasts."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpenv.dynamics import forecast_band
from gpenv.dynamics.band import Correction
from gpenv.dynamics.dynamic_model import DynamicModel
from gpenv.dynamics.validation import calibration
from gpenv.dynamics.validation.held_out import Folds, Trial
from gpenv.dynamics.validation.screening import warn_if_useless
from gpenv.errors import GpenvError, GpenvWarning

Sources = Mapping[str, Iterator[Trial]]  # by the words for what each tries

_MOST_NEGLECT = 3.0  # the best search gets at most so many times the turns of another


@dataclass
class TimeLimit:
    """When a search and the last fit must end, by `working_time`; and what they have left out for that."""

    search: float = math.inf
    fit: float = math.inf
    untried: list[str] = field(default_factory=list)

    def allows(self, what: str, deadline: float, seconds: float = 0.0) -> bool:
        """Whether so many seconds are left before the deadline. If not, `what` counts as untried."""
        from gpenv.numerics.jit import working_time

        has_time = working_time() + seconds < deadline
        if not has_time and what not in self.untried:
            self.untried.append(what)
        return has_time


class _Search:
    """A source of trials, with the turns that it has had and the best score that it has given."""

    def __init__(self, name: str, trials: Iterator[Trial]) -> None:
        self.name, self.trials, self.turns, self.score = name, trials, 0, math.inf

    def priority(self, best: float) -> float:
        """The search with the lowest goes next. One whose score lags behind the `best` gets fewer turns."""
        if not self.turns:
            return 0.0
        return self.turns * min(self.score / best, _MOST_NEGLECT)


def in_order(sources: Sources, limit: TimeLimit) -> Iterator[Trial]:
    """All trials of one source after the other until the deadline, and at least one."""
    has_given = False
    for name, trials in sources.items():
        if not has_given or limit.allows(name, limit.search):
            for trial in trials:
                has_given = True
                yield trial


def in_turn(folds: Folds, sources: Sources, limit: TimeLimit) -> Iterator[Trial]:
    """Trials from the sources in turn until the deadline, and at least one.

    No clock decides their order, so that a seed repeats it.
    """
    searches = [_Search(*pair) for pair in sources.items()]
    while searches:
        search = min(searches, key=lambda search: search.priority(folds.best_score))
        is_wanted = folds.best_score == math.inf or limit.allows(search.name, limit.search)
        trial = next(search.trials, None) if is_wanted else None
        if trial is None:
            limit.allows(search.name, limit.search)  # it may have ended for lack of time
            searches.remove(search)
            continue
        search.turns, search.score = search.turns + 1, min(search.score, trial.score)
        yield trial
        if trial.score == folds.best_score and folds.leaves_only_noise(trial):
            return


def chosen(
    folds: Folds, trials: Iterator[Trial], limit: TimeLimit,
    report: Callable[[list[dict[str, Any]]], object] | None = None,
) -> DynamicModel:  # fmt: skip
    """The best trial's model, fitted to all the data, with its bands checked and its `candidates` listed.

    `report` gets the candidates after each trial.
    """
    from gpenv.numerics import threads

    best: Trial | None = None
    candidates: list[dict[str, Any]] = []
    with threads.single_thread, np.errstate(all="ignore"):
        for trial in trials:
            if best is None or trial.score < best.score:
                best = trial
            error = trial.rmse.tolist() if len(trial.rmse) > 1 else float(trial.rmse[0])
            candidates.append({**trial.options, "error": error, "score": trial.score})
            candidates.sort(key=lambda candidate: candidate["score"])
            if report is not None:
                report(candidates)
        if best is None:
            raise GpenvError("No model could be fitted to these recordings. Give longer ones, or fewer signals.")
        model = best.finish(limit.fit)
        limit.allows("the end of the last fit", limit.fit)
        band = Correction() if folds.loop.is_closed else calibration.fitted_band(folds, best)
        model.band_correction = band._replace(ahead=forecast_band.factors(model, folds.data))
    model.candidates, model.untried = candidates, limit.untried
    if limit.untried:
        message = f"The time ran out, and cut the search short. It did not get to: {'; '.join(limit.untried)}."
        warnings.warn(f"{message} Give it more seconds.", GpenvWarning, stacklevel=3)
    if model.inputs and model.stable and not folds.loop.is_closed:
        warn_if_useless(best.rmse, folds.data, "The inputs may not drive it, or the record may be too short.")
    return model
