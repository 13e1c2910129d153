"""One call from recordings to a dynamic model: it tries both kinds, and chooses by held-out forecasts."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from gpenv import checks
from gpenv.dynamics import frames
from gpenv.dynamics.dynamic_model import DynamicModel
from gpenv.dynamics.narx.model import Narx
from gpenv.dynamics.recordings import Recording, longest_recording
from gpenv.dynamics.state_space.model import StateSpace
from gpenv.dynamics.validation import choice, screening
from gpenv.dynamics.validation.choice import Sources, TimeLimit
from gpenv.dynamics.validation.held_out import Folds, Trial
from gpenv.errors import GpenvError
from gpenv.numerics import Array, Indices

_SEARCH_SHARE, _FIT_SHARE = 0.75, 0.93  # of the seconds: by then the search ends, and the last fit
_SMALL = {"size": 100, "sample": 300, "starts": 1, "rounds": 0, "most_rows": 5000, "mean": "linear", "progress": False}
_LARGE = {**_SMALL, "size": 300, "sample": 600, "rounds": 1, "most_rows": 20_000}
_QUICK = {**_SMALL, "size": 200, "sample": 400}
_QUICK_PATIENCE, _QUICK_TRIALS = 2, 15  # of each search in `from_rest`
_LAST_SAMPLE, _FINISHING = 1000, 5.0  # rows, and the seconds that their hyperparameters may take
_LARGE_COST = 15  # of a large model, in fits of a small one
_PENALTY = 1.05  # the factor on a Narx's score, as on that of a StateSpace of a few states and curves
_FILTER_PARTS = 5  # on a short record its penalty follows its parts: each output lag, or its filters
_MOST_REGRESSORS = 40
_DOUBLING = (1, 2, 4, 8, 16, 32)


def identify(
    u: Any, y: Any, seconds: float = 120, seed: int = 0, *, dt: float | None = None, progress: bool | None = None
) -> Any:
    """Finds a dynamic model of recorded data: the `StateSpace` or `Narx` with the best forecasts on held-out stretches.

    u and y are arrays, tables, or lists with one for each recording. y may have columns, and u may be None.
    A NaN is a gap. A controller may have made u. `dt` is the seconds of a sample, unless a table's clock gives them.
    The search ends before `seconds` once it stops gaining, and then depends on `seed` alone. Else it warns.
    `progress` shows a bar on standard error. By default it does in a terminal.
    """
    from tqdm import tqdm

    from gpenv.numerics.jit import working_time

    started, seconds = working_time(), checks.positive("seconds", seconds)
    seed = checks.whole("seed", seed, least=0)
    quiet = None if progress is None else not checks.flag("progress", progress)
    u, y, dt = frames.timed(u, y, dt=dt)
    input_names = checks.names_of(u)
    data = screening.informative(checks.in_order("u", u, input_names), y, skip_missing=True)
    folds = Folds(data, loop=screening.exciting_loop(data))
    limit = TimeLimit(started + _SEARCH_SHARE * seconds, started + _FIT_SHARE * seconds)

    shape = "identifying: {bar} {n:.0f} of at most {total:.0f} s{postfix}"
    with tqdm(total=seconds, bar_format=shape, disable=quiet) as bar:

        def report(candidates: list[dict[str, Any]]) -> None:
            bar.n = min(working_time() - started, seconds)
            bar.set_postfix_str(f"{len(candidates)} tried, the best is {described(candidates[0])}")

        model = choice.chosen(folds, _trials(folds, seed, limit), limit, report)
    model.input_names, model.dt = input_names, dt
    model.name_outputs(checks.names_of(y) or _name_of_series(y))
    return model


def from_rest(u: list[Array], y: list[Array], options: dict[str, Any], seed: int, dt: float | None) -> DynamicModel:
    """The best model of a short search, for recordings that start at rest. No clock ends it.

    `options` are those of the `Narx` with filters.
    """
    folds, limit = Folds(screening.informative(u, y, skip_missing=True), at_rest=True, several=False), TimeLimit()
    filtered = _narx_trial(folds, {"output_lags": 0, "input_lags": [], "filters": True}, options)
    lagged = (_narx_trial(folds, {"output_lags": 0, "input_lags": order}, _QUICK | {"seed": seed}) for order in (1, 3))
    state_spaces = StateSpace(increments=False, at_rest=True, seed=seed).candidates_on(folds, limit)
    searches = {"lags": filter(None, itertools.chain([filtered], lagged)), **state_spaces.of_free_runs(_QUICK_PATIENCE)}
    shortened = {name: itertools.islice(search, _QUICK_TRIALS) for name, search in searches.items()}
    model = choice.chosen(folds, choice.in_turn(folds, shortened, limit), limit)
    model.dt = dt
    return model


def _name_of_series(y: Any) -> list[str] | None:
    name = getattr(y[0] if isinstance(y, list | tuple) else y, "name", None)
    return [name] if isinstance(name, str) else None


def described(candidate: dict[str, Any]) -> str:
    """A candidate as the call that makes such a model, without the options that are off."""
    arguments = []
    for name, value in candidate.items():
        is_off = name in ("delays", "increments") and not np.any(value)
        if name not in ("kind", "method", "error", "score") and not is_off:
            arguments.append(f"{name}={value!r}")
    method = f" by {candidate['method']}" if "method" in candidate else ""
    return f"{candidate['kind']}({', '.join(arguments)}){method}"


def _trials(folds: Folds, seed: int, limit: TimeLimit) -> Iterator[Trial]:
    def on_lags(choices: Iterator[dict[str, Any]]) -> Sources:
        return {"models on lags": _narx_trials(folds, choices, seed, limit)}

    if not folds.data[0].u.shape[1]:
        return choice.in_turn(folds, on_lags(_series_lags()), limit)
    candidates = StateSpace(seed=seed).candidates_on(folds, limit)
    if folds.probes.is_one_move:  # a model on lags is free to learn it by heart
        return candidates.trials()
    lags = _lags_under_feedback(candidates.dead_times) if folds.loop.is_closed else _lags(folds)
    return candidates.trials(on_lags(lags))


def _lags_under_feedback(delays: Indices) -> Iterator[dict[str, Any]]:
    """All have output lags, which are their model of the disturbance."""
    for order in (2, 3, 5):
        yield {"output_lags": order, "input_lags": [list(range(delay, delay + order + 1)) for delay in delays]}


def _lags(folds: Folds) -> Iterator[dict[str, Any]]:
    """The options of `Narx` that are tried, the likeliest first."""
    yield {"output_lags": 2, "input_lags": 2}
    yield {"output_lags": 0, "input_lags": [], "filters": True}
    if any(folds.delays):
        for order in (1, 2, 3):
            lags = [list(range(max(delay - 2, 0), delay + order + 2)) for delay in folds.delays]
            yield {"output_lags": order, "input_lags": lags}
    if folds.may_be_sums:
        for order in (1, 2):
            yield {"output_lags": order, "input_lags": order, "increments": True}
    for order in (1, 3, 5):
        yield {"output_lags": order, "input_lags": order}
    for order in (1, 3, 8):
        yield {"output_lags": 0, "input_lags": order}
    for output_lags in (1, list(_DOUBLING[:4])):
        yield {"output_lags": output_lags, "input_lags": [0, *_DOUBLING]}


def _series_lags() -> Iterator[dict[str, Any]]:
    for lags, increments in itertools.product((1, 2, 3, 5, 8, 13, 25), (False, True)):
        yield {"output_lags": lags, "increments": increments}


def _narx_trials(folds: Folds, choices: Iterator[dict[str, Any]], seed: int, limit: TimeLimit) -> Iterator[Trial]:
    """Small models with each choice of lags. The best lags then get a thorough one, and a large one."""
    from gpenv.numerics.jit import working_time

    best: Trial | None = None
    for lags in choices:
        started = working_time()
        trial = _narx_trial(folds, lags, _SMALL | {"seed": seed}, limit)
        if trial is not None:
            if best is None or trial.score < best.score:
                best, best_lags, took = trial, lags, working_time() - started
            yield trial
    for options in (_SMALL | {"sample": _LAST_SAMPLE}, _LARGE) if best is not None else ():
        if limit.allows("larger models on lags", limit.search, _LARGE_COST * took):
            yield from filter(None, [_narx_trial(folds, best_lags, options | {"seed": seed}, limit)])


def _narx_trial(
    folds: Folds, lags: dict[str, Any], options: dict[str, Any], limit: TimeLimit | None = None
) -> Trial | None:
    """The trial of a `Narx` with these lags. None if the recordings are too short for them, or have too many signals.

    If a `limit` allows it, the last fit takes its hyperparameters from more samples, so that the seed matters less.
    """

    def fitted(data: list[Recording], **more: Any) -> DynamicModel:
        narx = Narx(**lags, **options | more)
        inputs, outputs = zip(*(recording for recording in data if len(recording.y) > narx.order), strict=True)
        return narx.fit(list(inputs), list(outputs), skip_missing=True, check=False)

    def finish(deadline: float) -> DynamicModel:
        is_thorough = limit is not None and limit.allows("a thorough last fit", deadline, _FINISHING)
        return fitted(folds.data, sample=_LAST_SAMPLE) if is_thorough else fitted(folds.data)

    unfitted = Narx(**lags, **options)
    u, y = longest_recording(folds.data)
    width = len(unfitted.lags.output) * y.shape[1] + len(unfitted.lags.places(u.shape[1])[0])
    if width > _MOST_REGRESSORS or 2 * unfitted.order > len(y):
        return None
    try:
        models = [fitted(data) for data in folds.training]
    except GpenvError:
        return None
    size = {"size": options["size"]} if "size" in options else {}
    parts = _FILTER_PARTS if lags.get("filters") else 1 + len(unfitted.lags.output)
    penalty = folds.penalty(parts) if folds.is_short or folds.loop.is_closed else _PENALTY
    return folds.trial({"kind": "Narx", **lags, **size}, models, penalty, finish)
