"""Choosing among trials by their held-out free runs."""

import math
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from gpenv import checks
from gpenv.dynamics.dynamic_model import DynamicModel, Extent
from gpenv.dynamics.held_out import LEAST_SAMPLES, Folds, Trial
from gpenv.dynamics.recordings import Recording, recordings
from gpenv.dynamics.verdicts import fitted_band, warn_if_useless
from gpenv.errors import GpenvError, GpenvWarning
from gpenv.numerics import Array

_MOST_NEGLECT = 3.0  # the best search gets at most so many times the turns of another
_MOST_STRETCHES = 100  # each has its own first state to be fitted
_WILD = 5.0  # ranges of the middle 98% of an output
_LEAST_STRETCH = 20  # samples: a shorter recording beside longer ones is all start, and no run


def informative(u: Any, y: Any, skip_missing: bool) -> list[Recording]:
    """The recordings, unless they are too short or too dull to tell any dynamics."""
    data = recordings(u, checks.in_order("y", y, checks.names_of(y)), skip_missing=skip_missing)
    kept = [recording for recording in data if len(recording.y) >= _LEAST_STRETCH]
    if len(kept) > _MOST_STRETCHES:
        message = f"The data fall into {len(kept):,} stretches, of which the {_MOST_STRETCHES} longest are used."
        warnings.warn(f"{message} Fill short gaps in u, so that they split nothing.", GpenvWarning, stacklevel=3)
        kept = sorted(kept, key=lambda recording: -len(recording.y))[:_MOST_STRETCHES]
    known = int(np.min(sum(np.count_nonzero(~np.isnan(y), axis=0) for _, y in kept)))
    if known < LEAST_SAMPLES:
        raise GpenvError(
            f"The record is too short: {sum(len(y) for _, y in data)} samples, of which {known} are known and lie in "
            f"stretches of {_LEAST_STRETCH} or more. Give at least {LEAST_SAMPLES} such samples."
        )
    _, low, high = Extent.of(kept)
    if np.any(low == high):
        raise GpenvError(f"{_which('output', low == high)} constant, and shows no dynamics. Leave it out.")
    _warn_of_wild(np.concatenate([y for _, y in kept]))
    constant = np.ptp(np.concatenate([u for u, _ in kept]), axis=0) == 0
    if len(constant) and constant.all():
        raise GpenvError(
            f"{_which('input', constant)} constant, so the data cannot show what it does. Record while it moves, "
            "or give u=None to model y as a series."
        )
    if constant.any():
        message = f"{_which('input', constant)} constant. The model cannot know its effect, and takes it to have none."
        warnings.warn(message, GpenvWarning, stacklevel=3)
    return kept


def _warn_of_wild(y: Array) -> None:
    """One such value has more squared error than all others together, and the fit would serve it alone."""
    low, high = np.nanquantile(y, [0.01, 0.99], axis=0)
    wild = (high > low) & (np.maximum(y - high, low - y) > _WILD * (high - low))
    if wild.any():
        message = f"y holds {wild.sum()} wild values, such as {y[wild][0]:g}, and they are learned from."
        warnings.warn(f"{message} If they are wrong, make them NaN or give --missing.", GpenvWarning, stacklevel=4)


def _which(signal: str, flags: Any) -> str:
    return f"The {signal} is" if len(flags) == 1 else f"The {signal} in column {np.argmax(flags) + 1} is"


class _Search:
    """A source of trials, with the turns that it has had and the best score that it has given."""

    def __init__(self, trials: Iterator[Trial]) -> None:
        self.trials, self.turns, self.score = trials, 0, math.inf

    def claim(self, best: float) -> float:
        """The lowest goes next. One that lags behind gets fewer turns."""
        return self.turns * min(self.score / best, _MOST_NEGLECT) if self.turns else 0.0


def _in_turn(folds: Folds, sources: Sequence[Iterator[Trial]], deadline: float) -> Iterator[Trial]:
    """Until the deadline, but at least one. No clock decides their order, so that a seed repeats it."""
    searches, best = [_Search(trials) for trials in sources], math.inf
    while searches and (time.monotonic() < deadline or best == math.inf):
        search = min(searches, key=lambda search: search.claim(best))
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

    best, candidates = None, list[dict[str, Any]]()
    with threads.single_thread, np.errstate(all="ignore"):
        for trial in _in_turn(folds, sources, deadlines[0]):
            best = trial if best is None or trial.score < best.score else best
            error = trial.rmse.tolist() if len(trial.rmse) > 1 else float(trial.rmse[0])
            candidates.append({**trial.options, "error": error, "score": trial.score})
            candidates.sort(key=lambda candidate: candidate["score"])
            if report is not None:
                report(candidates)
        if best is None:
            raise GpenvError("No model could be fitted to these recordings. Give longer ones, or fewer signals.")
        band = fitted_band(folds, best)
        model = best.finish(deadlines[1])
    model.band_correction, model.candidates = band, candidates
    if model.inputs:
        warn_if_useless(best.rmse, folds.data, "The inputs may not drive it, or the record may be too short.")
    return model
